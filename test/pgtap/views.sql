-- The views and metrics(), over rows as a restore would bring them. No source here has a server, or runs.
BEGIN;
SELECT no_plan();

CREATE ROLE alice;
CREATE ROLE bob;
CREATE ROLE monitor IN ROLE pg_monitor;
GRANT USAGE ON SCHEMA mysql_cdc TO PUBLIC;
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA mysql_cdc TO PUBLIC;
GRANT SELECT ON mysql_cdc.sources, mysql_cdc.tables, mysql_cdc.events TO PUBLIC;

INSERT INTO mysql_cdc.source_config (id, name, server, owns_server, owner, writer, on_error, on_ddl, server_id, home)
VALUES (1, 'shop', 'shop', false, 'alice', 'alice', 'stop', 'lenient', 7, 'elsewhere'),
       (2, E'a"b\\c\nd', 'odd', false, 'bob', 'bob', 'stop', 'lenient', 8, 'elsewhere');
INSERT INTO mysql_cdc.source_progress
VALUES (1, 'binlog.000002', 157, '', 'uuid', 0, 0, 0, 0, clock_timestamp() - interval '1 hour'),
       (2, 'binlog.000001', 4, '0-1-5', 'uuid', 0, 0, 0, 0, NULL);

CREATE TABLE target (id integer);
INSERT INTO mysql_cdc.mapping (id, source_id, kind, database_name, table_name, source_table, target, owner, created,
                               lowercase, source_columns, target_columns, on_delete)
SELECT n, 1, CASE n WHEN 7 THEN 'link' ELSE 'table' END, 'db', 't' || n, 'db.t' || n,
       CASE WHEN n <> 6 THEN 'target'::regclass END, 'alice', true, true, '{}', '{}', 'hard'
FROM generate_series(1, 7) n;
INSERT INTO mysql_cdc.mapping_progress
  (mapping_id, failure, dropped, copied, syncs_asked, syncs_started, syncs_done, rows_copied, rows_estimated)
VALUES (1, NULL, false, false, 1, 1, 0, 25, 100),
       (2, NULL, false, true, 1, 1, 1, 90, 100),
       (3, NULL, false, true, 2, 2, 1, 150, 100),
       (4, NULL, true, true, 1, 1, 1, 0, 0),
       (5, 'it broke', false, true, 1, 1, 1, 0, 0),
       (6, NULL, false, false, 1, 0, 0, 0, 0),
       (7, NULL, false, false, 1, 0, 0, 0, 0);
INSERT INTO mysql_cdc.event_log (source_id, kind, message) VALUES (1, 'error', 'of alice'), (2, 'error', 'of bob');

SELECT results_eq(
  'SELECT source_table, state, progress FROM mysql_cdc.tables ORDER BY 1',
  $$VALUES ('db.t1', 'copying', 25), ('db.t2', 'streaming', 100), ('db.t3', 'resyncing', 99), ('db.t4', 'dropped', 100),
           ('db.t5', 'failed', 100), ('db.t6', 'copying', 0)$$,
  'tables has the state of each mapping, and no link');
SELECT results_eq(
  $$SELECT state, position, gtid_set, lag BETWEEN '1 hour' AND '2 hours', pid FROM mysql_cdc.sources ORDER BY server_id$$,
  $$VALUES ('paused', 'binlog.000002:157', NULL, true, NULL::integer), ('paused', 'binlog.000001:4', '0-1-5', NULL, NULL)$$,
  'away from home a source is paused, and lags by the age of its last transaction');
SELECT throws_ok($$SELECT mysql_cdc.wait_for('shop')$$, '55000', 'source "shop" is paused');
SELECT throws_ok($$SELECT mysql_cdc.wait_for('shop', '-1 second')$$, '22023', 'timeout must not be negative');

SELECT ok(strpos(mysql_cdc.metrics(), E'\nmysql_cdc_source_state{source="a\\"b\\\\c\\nd",state="paused"} 1\n') > 0,
          'labels are escaped');

SET ROLE alice;
SELECT is(ARRAY(SELECT source FROM mysql_cdc.sources), '{shop}', 'a role sees its own source');
SELECT is(ARRAY(SELECT message FROM mysql_cdc.events), '{of alice}', 'and its own events');
SELECT throws_ok('TABLE mysql_cdc.source_config', '42501', NULL, 'but not the tables beneath');
SET ROLE bob;
SELECT is_empty('TABLE mysql_cdc.tables', 'a role does not see the tables of another');
SELECT unalike(mysql_cdc.metrics(), '%shop%', 'nor its metrics');
SET ROLE monitor;
SELECT is(count(*), 2::bigint, 'a monitor sees every source') FROM mysql_cdc.sources;
SELECT throws_ok($$SELECT mysql_cdc.pause('shop')$$, '42501', 'must be owner of source "shop"');
RESET ROLE;

SELECT * FROM finish();
ROLLBACK;
