
-- What users see. A role sees the sources whose owner's rights it has; a member of pg_read_all_stats sees all.

CREATE OR REPLACE VIEW visible_source WITH (security_barrier) AS
SELECT id, name
FROM source_config
WHERE pg_catalog.pg_has_role(owner::oid, 'USAGE') OR pg_catalog.pg_has_role('pg_read_all_stats'::name, 'USAGE');
COMMENT ON VIEW visible_source IS 'the sources that the current role may see; for the other views';

CREATE OR REPLACE FUNCTION source_status()
  RETURNS TABLE (source_id integer, state text, lag interval, lag_bytes bigint, last_error text, pid integer)
  ROWS 10 LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_source_status';
COMMENT ON FUNCTION source_status IS 'what the workers say of themselves; for the view sources';

CREATE OR REPLACE VIEW sources WITH (security_barrier) AS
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

CREATE OR REPLACE VIEW tables WITH (security_barrier) AS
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

CREATE OR REPLACE VIEW events WITH (security_barrier) AS
SELECT e.at, s.name AS source, e.target, e.kind, e.message
FROM visible_source s
JOIN event_log e ON e.source_id = s.id
ORDER BY e.id;
COMMENT ON VIEW events IS 'the newest schema changes, resyncs and errors of each source, oldest first';
