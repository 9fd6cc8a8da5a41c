\echo Use "CREATE EXTENSION mysql_cdc" to load this file. \quit
-- The schema may have been there before. Whoever else can create objects in it could have this script, or the
-- extension's own statements, run code of theirs as a superuser.
DO $$
BEGIN
  IF EXISTS (
    SELECT FROM pg_catalog.pg_namespace n, pg_catalog.pg_roles r
    WHERE n.nspname OPERATOR(pg_catalog.=) 'mysql_cdc' AND r.oid OPERATOR(pg_catalog.=) n.nspowner AND NOT r.rolsuper
  ) THEN
    RAISE EXCEPTION 'schema "mysql_cdc" exists, and does not belong to a superuser'
      USING ERRCODE = 'insufficient_privilege', HINT = 'Drop or rename that schema.';
  END IF;
END $$;

COMMENT ON SCHEMA mysql_cdc IS 'replication from MySQL and MariaDB';

-- What the extension stores. Configuration and progress are separate rows, so that a commit of the worker rewrites
-- little. Users read these tables only through the views.
--
-- There are no foreign keys: they would not act in a worker, and a parallel pg_restore would break on them. Rows go
-- with their source or mapping by the name of the column, source_id or mapping_id.

CREATE TABLE source_config (
  id serial PRIMARY KEY,
  name text NOT NULL UNIQUE,
  server name NOT NULL,
  owns_server boolean NOT NULL,
  owner regrole NOT NULL,
  writer regrole NOT NULL,
  on_error text NOT NULL CHECK (on_error IN ('stop', 'isolate')),
  on_ddl text NOT NULL CHECK (on_ddl IN ('lenient', 'evolve', 'stop')),
  server_id bigint NOT NULL,
  paused boolean NOT NULL DEFAULT false,
  -- Set by resume(new_server => true); the worker clears it at its next connection.
  accept_new_server boolean NOT NULL DEFAULT false,
  -- The schema change before which on_ddl = 'stop' paused the source. It passes once the source is resumed.
  halted_at text,
  -- Grows with every call that configures the source, so that an older state in shared memory is known as stale.
  version bigint NOT NULL DEFAULT 1,
  -- The cluster and database in which the source last ran. Anywhere else it is a copy, and counts as paused.
  home text NOT NULL
);

CREATE TABLE source_progress (
  source_id integer PRIMARY KEY,
  binlog_file text NOT NULL,
  binlog_offset bigint NOT NULL,
  gtid_set text NOT NULL,
  server text NOT NULL,
  file_created bigint NOT NULL,
  file_server_id bigint NOT NULL,
  -- The event that ended the last transaction read from the file: where it begins (0 for none), and its CRC-32.
  commit_offset bigint NOT NULL,
  commit_checksum bigint NOT NULL,
  committed_at timestamptz
) WITH (fillfactor = 20);

-- add_database and add_route: which tables join by themselves, and how.
CREATE TABLE rule (
  id serial PRIMARY KEY,
  source_id integer NOT NULL,
  kind text NOT NULL CHECK (kind IN ('database', 'route')),
  subject text NOT NULL,  -- the database, or the route's pattern
  owner regrole NOT NULL,
  target_schema name NOT NULL,
  target_table name,
  include text,
  exclude text,
  copy_indexes boolean NOT NULL,
  on_delete text NOT NULL CHECK (on_delete IN ('hard', 'soft', 'ignore')),
  history boolean NOT NULL,
  adopt boolean NOT NULL,
  lowercase boolean NOT NULL,
  deleted_column name,
  deleted_at_column name,
  -- Where the binlog ended when the source's tables were last listed for the rule.
  listed_at text NOT NULL DEFAULT '',
  listed_server text NOT NULL DEFAULT '',
  UNIQUE (source_id, kind, subject)
);

-- The definition of each mapped table, and of its ancestors by cascading foreign keys, at the source's position.
CREATE TABLE tracked_table (
  source_id integer NOT NULL,
  database_name text NOT NULL,
  table_name text NOT NULL,
  definition text NOT NULL,
  -- Where the definition was read. The table's events that end at or before this position are passed over.
  read_file text NOT NULL,
  read_offset bigint NOT NULL,
  read_server text NOT NULL,
  PRIMARY KEY (source_id, database_name, table_name)
);

-- Where the binlog ended when a database's character set was last read for a CREATE TABLE that names none.
CREATE TABLE charset_read (
  source_id integer NOT NULL,
  database_name text NOT NULL,
  read_server text NOT NULL,
  read_file text NOT NULL,
  read_offset bigint NOT NULL,
  PRIMARY KEY (source_id, database_name)
);

-- One source table feeding one target.
CREATE TABLE mapping (
  id serial PRIMARY KEY,
  source_id integer NOT NULL,
  rule_id integer,
  -- A link is a table of the extension's own, with just the keys that cascades must be followed through.
  kind text NOT NULL CHECK (kind IN ('table', 'database', 'route', 'link')),
  database_name text NOT NULL,
  table_name text NOT NULL,
  source_table text NOT NULL,  -- those two as users write them
  target regclass,  -- NULL if a rule could not map the table
  owner regrole NOT NULL,
  created boolean NOT NULL,
  lowercase boolean NOT NULL,
  -- Each source column that is written, and the target's column for it. With a query, the query's output columns.
  source_columns text[] NOT NULL,
  target_columns text[] NOT NULL,
  query text,
  on_delete text NOT NULL CHECK (on_delete IN ('hard', 'soft', 'ignore')),
  -- Kept after leaving 'soft', since the marked rows stay.
  deleted_column name,
  deleted_at_column name,
  history regclass
);
CREATE INDEX ON mapping (source_id, database_name, table_name);
CREATE INDEX ON mapping (target);
CREATE INDEX ON mapping (history) WHERE history IS NOT NULL;

CREATE TABLE mapping_progress (
  mapping_id integer PRIMARY KEY,
  failure text,
  dropped boolean NOT NULL DEFAULT false,
  copied boolean NOT NULL DEFAULT false,
  -- Passes of sync are numbered. One is wanted while asked > done, and under way while started > done.
  syncs_asked bigint NOT NULL DEFAULT 0,
  syncs_started bigint NOT NULL DEFAULT 0,
  syncs_done bigint NOT NULL DEFAULT 0,
  marks_due bigint NOT NULL DEFAULT 0,  -- the pass that marks the rows which 'ignore' kept
  sync_restart boolean NOT NULL DEFAULT false,
  sync_cursor bytea,
  sync_read_all boolean NOT NULL DEFAULT false,
  sync_sweeps boolean NOT NULL DEFAULT false,  -- the target had rows when the pass began, so seen keys are kept
  sync_cascaded boolean NOT NULL DEFAULT false,  -- a cascade relied on the target's rows before they were right
  sync_differed boolean NOT NULL DEFAULT false,  -- the pass has found a row to mend
  rows_copied bigint NOT NULL DEFAULT 0,
  rows_estimated bigint NOT NULL DEFAULT 0,
  inserts bigint NOT NULL DEFAULT 0,
  updates bigint NOT NULL DEFAULT 0,
  deletes bigint NOT NULL DEFAULT 0,
  replaced_values bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 50);

-- The keys that the pass under way has met, many to a row.
CREATE TABLE sync_seen (
  id bigserial,
  mapping_id integer NOT NULL,
  keys bytea NOT NULL,
  PRIMARY KEY (mapping_id, id)
);
ALTER TABLE sync_seen ALTER keys SET STORAGE EXTERNAL;

-- Rows to be read again from the source, because a change did not tell all their values.
CREATE TABLE sync_pending (
  id bigserial PRIMARY KEY,
  mapping_id integer NOT NULL,
  columns text[] NOT NULL,  -- those of a foreign key, or none for the table's key
  keys bytea NOT NULL
);
CREATE INDEX ON sync_pending (mapping_id, id);

-- The source's own key for each row whose key had a value replaced: a second key for that row is a collision.
CREATE TABLE replaced_key (
  mapping_id integer NOT NULL,
  target_key bytea NOT NULL,  -- SHA-256
  source_key bytea NOT NULL,
  PRIMARY KEY (mapping_id, target_key)
);

-- The events of XA transactions that are prepared and not yet committed, in pieces.
CREATE TABLE xa_prepared (
  source_id integer NOT NULL,
  xid text NOT NULL,
  piece integer NOT NULL,
  events bytea NOT NULL,
  PRIMARY KEY (source_id, xid, piece)
);

CREATE TABLE event_log (
  id bigserial PRIMARY KEY,
  at timestamptz NOT NULL DEFAULT clock_timestamp(),
  source_id integer NOT NULL,
  target text,
  kind text NOT NULL,
  message text NOT NULL
);
CREATE INDEX ON event_log (source_id, id);

-- The wrapper lends its servers and user mappings to sources, so that no table of the extension holds a password.

CREATE FUNCTION validate_options(options text[], catalog oid) RETURNS void
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_validate_options';
COMMENT ON FUNCTION validate_options IS 'checks the options of a server or user mapping of the wrapper';

CREATE FOREIGN DATA WRAPPER mysql_cdc VALIDATOR validate_options;
COMMENT ON FOREIGN DATA WRAPPER mysql_cdc IS 'connections to MySQL and MariaDB servers, for sources';

-- Sources.

CREATE FUNCTION add_source(
  source text,
  url text DEFAULT NULL,
  writer name DEFAULT NULL,
  start_from text DEFAULT 'latest',
  on_error text DEFAULT 'stop',
  on_ddl text DEFAULT 'lenient',
  server_id bigint DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_add_source';
COMMENT ON FUNCTION add_source IS 'checks a MySQL server and starts a worker that follows its binlog';

CREATE FUNCTION alter_source(
  source text,
  url text DEFAULT NULL,
  writer name DEFAULT NULL,
  on_error text DEFAULT NULL,
  on_ddl text DEFAULT NULL,
  server_id bigint DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_alter_source';
COMMENT ON FUNCTION alter_source IS 'changes what is named of a source, such as its password or host';

CREATE FUNCTION remove_source(source text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_remove_source';
COMMENT ON FUNCTION remove_source IS 'removes a source and its mappings; the target tables stay';

CREATE FUNCTION pause(source text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_pause';
COMMENT ON FUNCTION pause IS 'stops a source between two transactions';

CREATE FUNCTION resume(source text, new_server boolean DEFAULT false) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_resume';
COMMENT ON FUNCTION resume IS 'lets a source go on at once; new_server accepts another binlog, and resyncs all tables';

CREATE FUNCTION wait_for(source text, timeout interval DEFAULT '1 minute') RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_wait_for';
COMMENT ON FUNCTION wait_for IS 'returns once all that the source had committed at the call is in the targets';

-- Dropping a target removes its mapping.

CREATE FUNCTION follow_drops() RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_follow_drops';
COMMENT ON FUNCTION follow_drops IS 'removes the mappings of dropped targets; called by an event trigger';

CREATE EVENT TRIGGER mysql_cdc_follow_drops ON sql_drop EXECUTE FUNCTION follow_drops();
ALTER EVENT TRIGGER mysql_cdc_follow_drops ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER mysql_cdc_follow_drops IS 'removes the mappings of dropped targets';
-- Making, changing and removing mappings.

CREATE FUNCTION add_table(
  source text, source_table text, on_delete text DEFAULT 'hard', target text DEFAULT NULL, query text DEFAULT NULL,
  snapshot boolean DEFAULT true, history boolean DEFAULT false, adopt boolean DEFAULT false,
  lowercase boolean DEFAULT true, deleted_column name DEFAULT NULL, deleted_at_column name DEFAULT NULL
) RETURNS regclass LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_add_table';
COMMENT ON FUNCTION add_table IS
  'Maps the source''s table db.table: copies it, then follows its changes. Returns the target.';

CREATE FUNCTION add_database(
  source text, database text, on_delete text DEFAULT 'hard', target_schema name DEFAULT NULL,
  include text DEFAULT NULL, exclude text DEFAULT NULL, copy_indexes boolean DEFAULT false,
  history boolean DEFAULT false, adopt boolean DEFAULT false, lowercase boolean DEFAULT true,
  deleted_column name DEFAULT NULL, deleted_at_column name DEFAULT NULL
) RETURNS integer LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_add_database';
COMMENT ON FUNCTION add_database IS
  'Maps every table of a database whose name passes the patterns, and those created later. Returns how many it mapped.';

CREATE FUNCTION add_route(
  source text, pattern text, target text, on_delete text DEFAULT 'hard', history boolean DEFAULT false,
  adopt boolean DEFAULT false, lowercase boolean DEFAULT true, deleted_column name DEFAULT NULL,
  deleted_at_column name DEFAULT NULL
) RETURNS integer LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_add_route';
COMMENT ON FUNCTION add_route IS
  'Merges all tables whose db.table matches the pattern, now or later, into one target. Returns how many it mapped.';

CREATE FUNCTION set_delete_mode(
  target regclass, on_delete text, deleted_column name DEFAULT NULL, deleted_at_column name DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_set_delete_mode';
COMMENT ON FUNCTION set_delete_mode IS
  'Switches a target to hard, soft or ignore, for every change that is not yet applied. New names rename the marks.';

CREATE FUNCTION alter_table(target regclass, query text DEFAULT NULL, history boolean DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_alter_table';
COMMENT ON FUNCTION alter_table IS
  'Changes a target''s query, which resyncs it, or turns its history on or off. An empty query clears it.';

CREATE FUNCTION alter_database(
  source text, database text, on_delete text DEFAULT NULL, include text DEFAULT NULL, exclude text DEFAULT NULL,
  history boolean DEFAULT NULL, adopt boolean DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_alter_database';
COMMENT ON FUNCTION alter_database IS
  'Changes what is named for a database''s present and future tables, and tries its failed tables again.';

CREATE FUNCTION remove_table(target regclass) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_remove_table';
COMMENT ON FUNCTION remove_table IS 'Removes the mapping of a target, or all routes into it. The table stays.';

CREATE FUNCTION remove_database(source text, database text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_remove_database';
COMMENT ON FUNCTION remove_database IS 'Removes the mappings that add_database made. The tables stay.';

CREATE FUNCTION remove_route(source text, pattern text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_remove_route';
COMMENT ON FUNCTION remove_route IS 'Removes a route. The target and its rows stay.';

CREATE FUNCTION purge_deleted(target regclass, before timestamptz)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_purge_deleted';
COMMENT ON FUNCTION purge_deleted IS
  'Removes the rows that were marked as deleted before that time, with the caller''s own rights. Returns their count.';

CREATE FUNCTION resync(target regclass) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_resync';
COMMENT ON FUNCTION resync IS 'Has the worker make a target equal to its source again, while it stays readable.';
-- Checks of a source, its worker and its targets.

CREATE FUNCTION diagnose(source text) RETURNS TABLE (name text, status text, detail text, fix text)
LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_diagnose';
COMMENT ON FUNCTION diagnose IS
  'Checks the MySQL server, the worker and the targets of a source, and gives the fix for each problem.';
-- Looking into the binlog.

CREATE FUNCTION peek(source text, source_table text DEFAULT NULL, since text DEFAULT NULL, max_rows integer DEFAULT 100)
RETURNS TABLE (op text, source_table text, data jsonb, committed_at timestamptz, "position" text, gtid text)
LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_peek';
COMMENT ON FUNCTION peek IS
  'Shows committed changes from the source''s binlog, oldest first: those after since, or else the last of the current file. Applies nothing.';

CREATE FUNCTION verify(target regclass)
RETURNS TABLE (key jsonb, problem text, source_row jsonb, target_row jsonb)
LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_verify';
COMMENT ON FUNCTION verify IS
  'Compares a target with its source, and lists the rows that are missing, extra or different. It writes nothing, and leaves out rows that are only in flight.';
-- Following one row.

CREATE FUNCTION trace_row(target regclass, key jsonb)
RETURNS TABLE (in_source boolean, in_target boolean, last_change jsonb, verdict text)
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'cdc_trace_row';
COMMENT ON FUNCTION trace_row IS
  'Says why the row with this key is, or is not, in the target, from the source, the target and the binlog that is left.';

-- What users see. A role sees the sources whose owner's rights it has; a member of pg_read_all_stats sees all.

CREATE VIEW visible_source WITH (security_barrier) AS
SELECT id, name
FROM source_config
WHERE pg_catalog.pg_has_role(owner::oid, 'USAGE') OR pg_catalog.pg_has_role('pg_read_all_stats'::name, 'USAGE');
COMMENT ON VIEW visible_source IS 'the sources that the current role may see; for the other views';

CREATE FUNCTION source_status()
  RETURNS TABLE (source_id integer, state text, lag interval, lag_bytes bigint, last_error text, pid integer)
  ROWS 10 LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_source_status';
COMMENT ON FUNCTION source_status IS 'what the workers say of themselves; for the view sources';

CREATE VIEW sources WITH (security_barrier) AS
SELECT
  c.name AS source,
  s.state,
  p.binlog_file || ':' || p.binlog_offset::text AS position,
  nullif(p.gtid_set, '') AS gtid_set,
  s.lag,
  s.lag_bytes,
  s.last_error,
  s.pid,
  c.owner,
  c.writer,
  c.on_error,
  c.on_ddl,
  c.server_id
FROM source_status() s
JOIN source_config c ON c.id = s.source_id
JOIN source_progress p ON p.source_id = c.id;
COMMENT ON VIEW sources IS 'each source with its state, position, lag and last error';

CREATE VIEW tables WITH (security_barrier) AS
SELECT
  s.name AS source,
  m.source_table,
  m.target,
  m.on_delete,
  m.deleted_column,
  CASE
    WHEN p.failure IS NOT NULL THEN 'failed'
    WHEN p.dropped THEN 'dropped'
    WHEN p.syncs_asked <= p.syncs_done AND m.target IS NOT NULL THEN 'streaming'
    WHEN p.copied THEN 'resyncing'
    ELSE 'copying'
  END AS state,
  p.rows_copied,
  -- The source only estimates its rows, so a pass under way stays below 100.
  CASE
    WHEN p.syncs_asked <= p.syncs_done AND m.target IS NOT NULL THEN 100
    WHEN p.syncs_started <= p.syncs_done OR p.sync_restart THEN 0
    ELSE least(99, 100 * p.rows_copied / greatest(p.rows_estimated, 1))::integer
  END AS progress,
  p.inserts,
  p.updates,
  p.deletes,
  p.replaced_values,
  p.failure AS last_error,
  m.deleted_at_column,
  m.history,
  m.query
FROM visible_source s
JOIN mapping m ON m.source_id = s.id
JOIN mapping_progress p ON p.mapping_id = m.id
WHERE m.kind <> 'link';
COMMENT ON VIEW tables IS 'each mapping with its target, delete mode, state and counts';

CREATE VIEW events WITH (security_barrier) AS
SELECT e.at, s.name AS source, e.target, e.kind, e.message
FROM visible_source s
JOIN event_log e ON e.source_id = s.id
ORDER BY e.id;
COMMENT ON VIEW events IS 'the newest schema changes, resyncs and errors of each source, oldest first';

-- The views in Prometheus's text format.

CREATE FUNCTION metrics() RETURNS text LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
  WITH family (place, name, type, help) AS (
    VALUES
      (1, 'source_state', 'gauge', 'Whether the source is in this state.'),
      (2, 'lag_seconds', 'gauge', 'Age of the newest moment at which the targets held all of the source.'),
      (3, 'lag_bytes', 'gauge', 'Binlog that is not applied yet.'),
      (4, 'table_state', 'gauge', 'The state of a mapping, as a label.'),
      (5, 'table_changes_total', 'counter', 'Row changes applied from the binlog.'),
      (6, 'table_replaced_values_total', 'counter', 'Values that PostgreSQL could not hold.'),
      (7, 'table_copied_rows', 'gauge', 'Rows read by the latest copy or resync.'),
      (8, 'table_copy_progress_ratio', 'gauge', 'Progress of the latest copy or resync.')
  ),
  s AS (SELECT ARRAY[['source', source]] AS labels, * FROM mysql_cdc.sources),
  t AS (
    SELECT ARRAY[['source', source], ['source_table', source_table], ['target', coalesce(target::text, '')]] AS labels, *
    FROM mysql_cdc.tables
  ),
  sample (name, labels, value) AS (
    SELECT 'source_state', labels || ARRAY['state', word], (state = word)::integer::numeric
    FROM s, unnest(ARRAY['starting', 'streaming', 'paused', 'retrying', 'failed']) word
    UNION ALL SELECT 'lag_seconds', labels, trim_scale(extract(epoch FROM lag)) FROM s
    UNION ALL SELECT 'lag_bytes', labels, lag_bytes FROM s
    UNION ALL SELECT 'table_state', labels || ARRAY['state', state], 1 FROM t
    UNION ALL SELECT 'table_changes_total', labels || ARRAY['op', op], count
    FROM t, LATERAL (VALUES ('insert', inserts), ('update', updates), ('delete', deletes)) change (op, count)
    UNION ALL SELECT 'table_replaced_values_total', labels, replaced_values FROM t
    UNION ALL SELECT 'table_copied_rows', labels, rows_copied FROM t
    UNION ALL SELECT 'table_copy_progress_ratio', labels, trim_scale(progress / 100.0) FROM t
  ),
  -- Mappings that have no target can have the same labels, and Prometheus takes a series only once.
  line (name, text) AS (
    SELECT name, format(E'mysql_cdc_%s{%s} %s\n', name, (
      SELECT string_agg(
        labels[i][1] || '="' || replace(replace(replace(labels[i][2], E'\\', E'\\\\'), '"', E'\\"'), E'\n', E'\\n') || '"',
        ',' ORDER BY i)
      FROM generate_subscripts(labels, 1) i
    ), max(value))
    FROM sample
    WHERE value IS NOT NULL
    GROUP BY name, labels
  )
  SELECT string_agg(
    format(E'# HELP mysql_cdc_%1$s %2$s\n# TYPE mysql_cdc_%1$s %3$s\n%4$s', name, help, type, lines), '' ORDER BY place)
  FROM family
  LEFT JOIN (SELECT name, string_agg(text, '' ORDER BY text) AS lines FROM line GROUP BY name) l USING (name)
$$;
COMMENT ON FUNCTION metrics IS 'lag, states and counts in Prometheus''s text format';

-- pg_dump carries all that the extension stores. It takes the rows, the position and the targets from one snapshot, so
-- they agree. The restored sources are away from home, and so paused.
DO $$
DECLARE
  member regclass;
BEGIN
  FOR member IN
    SELECT c.oid
    FROM pg_catalog.pg_class c
    JOIN pg_catalog.pg_depend d ON d.classid = c.tableoid AND d.objid = c.oid AND d.deptype = 'e'
    WHERE c.relnamespace = 'mysql_cdc'::regnamespace AND c.relkind IN ('r', 'S')
  LOOP
    PERFORM pg_catalog.pg_extension_config_dump(member, '');
  END LOOP;
END $$;

-- Nothing is open to anyone until it is granted, whatever the default privileges of the role that installs.
DO $$
DECLARE
  statement text;
BEGIN
  FOR statement IN
    WITH granted (kind, name, owner, acl) AS (
      SELECT 'TABLE', oid::regclass::text, relowner, relacl
      FROM pg_catalog.pg_class WHERE relnamespace = 'mysql_cdc'::regnamespace
      UNION ALL
      SELECT 'FUNCTION', oid::regprocedure::text, proowner, proacl
      FROM pg_catalog.pg_proc WHERE pronamespace = 'mysql_cdc'::regnamespace
    )
    SELECT DISTINCT pg_catalog.concat('REVOKE ALL ON ', kind, ' ', name, ' FROM ',
                                      CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END)
    FROM granted, pg_catalog.aclexplode(acl) a
    WHERE a.grantee <> owner
  LOOP
    EXECUTE statement;
  END LOOP;
END $$;

REVOKE ALL ON ALL FUNCTIONS IN SCHEMA mysql_cdc FROM PUBLIC;
