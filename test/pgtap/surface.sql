-- What CREATE EXTENSION leaves: the documented names, all with comments, none open to PUBLIC, all data dumped.
BEGIN;
SELECT no_plan();

CREATE TEMP TABLE functions AS
SELECT oid, proname, prosecdef FROM pg_proc WHERE pronamespace = 'mysql_cdc'::regnamespace;
CREATE TEMP TABLE relations AS
SELECT oid, relname, relkind FROM pg_class WHERE relnamespace = 'mysql_cdc'::regnamespace;

SELECT is(pg_get_function_arguments(('mysql_cdc.' || name)::regproc), arguments, name || ' has its arguments')
FROM (VALUES
  ('add_source', 'source text, url text DEFAULT NULL::text, writer name DEFAULT NULL::name, '
    'start_from text DEFAULT ''latest''::text, on_error text DEFAULT ''stop''::text, '
    'on_ddl text DEFAULT ''lenient''::text, server_id bigint DEFAULT NULL::bigint'),
  ('resume', 'source text, new_server boolean DEFAULT false'),
  ('wait_for', 'source text, timeout interval DEFAULT ''00:01:00''::interval')
) expected (name, arguments);

SELECT has_column('mysql_cdc', 'sources', name, 'sources has ' || name)
FROM unnest('{source,state,position,gtid_set,lag,lag_bytes,last_error,pid}'::name[]) name;
SELECT has_column('mysql_cdc', 'tables', name, 'tables has ' || name)
FROM unnest('{source,source_table,target,on_delete,deleted_column,state,rows_copied,progress,inserts,updates,deletes,
              replaced_values,last_error}'::name[]) name;
SELECT columns_are('mysql_cdc', 'events', '{at,source,target,kind,message}'::name[]);

SELECT is_empty($$SELECT proname FROM functions WHERE obj_description(oid, 'pg_proc') IS NULL$$,
                'every function has a comment');
SELECT is_empty($$SELECT relname FROM relations WHERE relkind = 'v' AND obj_description(oid, 'pg_class') IS NULL$$,
                'every view has a comment');
SELECT is_empty($$SELECT proname FROM functions WHERE has_function_privilege('public', oid, 'EXECUTE')$$,
                'PUBLIC may execute nothing');
SELECT is_empty($$SELECT proname FROM functions WHERE prosecdef$$, 'every function runs as its caller');
SELECT is_empty(
  $$SELECT relname FROM relations WHERE relkind IN ('r', 'v') AND has_table_privilege('public', oid, 'SELECT, UPDATE')$$,
  'PUBLIC may read and write nothing');
SELECT set_eq($$SELECT unnest(extconfig) FROM pg_extension WHERE extname = 'mysql_cdc'$$,
              $$SELECT oid FROM relations WHERE relkind IN ('r', 'S')$$, 'pg_dump takes every table and sequence');

SELECT set_eq(
  $$SELECT name, unit, context FROM pg_settings WHERE name LIKE 'mysql\_cdc.%' AND (unit IS NOT NULL OR context <> 'sighup')$$,
  $$VALUES ('mysql_cdc.max_sources', NULL, 'postmaster'), ('mysql_cdc.heartbeat_interval', 'ms', 'sighup'),
           ('mysql_cdc.max_retry_delay', 'ms', 'sighup')$$,
  'times have units, and only max_sources needs a restart');

-- Default privileges do not open the extension's tables.
CREATE ROLE reader;
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO reader;
DROP EXTENSION mysql_cdc;
CREATE EXTENSION mysql_cdc;
SELECT table_privs_are('mysql_cdc', 'source_config', 'reader', '{}'::name[]);

DROP EXTENSION mysql_cdc;
ALTER SCHEMA mysql_cdc OWNER TO reader;
SELECT throws_ok('CREATE EXTENSION mysql_cdc', '42501', NULL, 'the schema of another role is refused');

SELECT * FROM finish();
ROLLBACK;
