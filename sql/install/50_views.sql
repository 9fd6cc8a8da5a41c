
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

-- The live view that the extension maintains for each target: the one in owned_objects, or one that has been made again
-- under the usual name. With no record, as from version 0.1.0, it may have any name. In each case it must have the
-- comment that worker/setup/live_view.cpp gives it, since changing that is how a user takes the view over.
CREATE OR REPLACE VIEW owned_live_view AS
SELECT DISTINCT ON (t.oid) t.oid AS target, v.oid AS view
FROM pg_catalog.pg_class t
JOIN pg_catalog.pg_depend d ON d.refclassid = 'pg_catalog.pg_class'::regclass::oid AND d.refobjid = t.oid
JOIN pg_catalog.pg_rewrite r ON r.tableoid = d.classid AND r.oid = d.objid
JOIN pg_catalog.pg_class v ON v.oid = r.ev_class
LEFT JOIN owned_objects o ON o.target::oid = t.oid
WHERE (o.live_view IS NULL OR o.live_view::oid = v.oid
       OR (v.relnamespace = t.relnamespace AND v.relname::text = t.relname::text || '_live'::text))
  AND pg_catalog.obj_description(v.oid, 'pg_class')
    = 'The rows that are not marked as deleted. mysql_cdc knows the view by this comment.'
  -- Any reader can make a view with that comment. Rebuilt for the target's owner, it would keep the reader's grants.
  AND pg_catalog.pg_has_role(v.relowner, t.relowner, 'USAGE')
ORDER BY t.oid, o.live_view::oid = v.oid DESC, v.oid;
COMMENT ON VIEW owned_live_view IS 'the live view that the extension maintains for a target; for the view tables';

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
  -- The source only estimates its rows, so a scan under way stays below 100.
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
  m.query,
  (SELECT l.view::regclass FROM owned_live_view l WHERE l.target = m.target::oid AND m.deleted_column IS NOT NULL)
    AS live_view,
  (SELECT pg_catalog.jsonb_object_agg(c.source_column, c.target_column)
   FROM ROWS FROM (pg_catalog.unnest(m.source_columns), pg_catalog.unnest(m.target_columns))
     c (source_column, target_column)
   WHERE pg_catalog.lower(c.source_column) <> pg_catalog.lower(c.target_column)) AS renamed_columns,
  p.replaced_texts,
  p.replaced_dates,
  coalesce(m.copy_indexes, m.created AND (SELECT r.copy_indexes FROM rule r WHERE r.id = m.rule_id), false)
    AS copy_indexes,
  m.types,
  m.casts,
  m.time_zone,
  m.exclude_columns
FROM visible_source s
JOIN mapping m ON m.source_id = s.id
JOIN mapping_progress p ON p.mapping_id = m.id
WHERE m.kind <> 'link';
COMMENT ON VIEW tables IS 'each mapping with its target, delete mode, state and counts';

CREATE OR REPLACE VIEW rules WITH (security_barrier) AS
SELECT
  s.name AS source,
  r.kind,
  CASE r.kind WHEN 'database' THEN r.subject END AS database,
  CASE r.kind WHEN 'route' THEN r.subject END AS pattern,
  -- A route keeps to the target that it has, which may have been renamed.
  CASE r.kind WHEN 'route' THEN coalesce(
    (SELECT pg_catalog.quote_ident(n.nspname) || '.' || pg_catalog.quote_ident(c.relname)
     FROM mapping m
     JOIN pg_catalog.pg_class c ON c.oid = m.target::oid
     JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
     WHERE m.source_id = r.source_id AND m.rule_id = r.id LIMIT 1),
    pg_catalog.quote_ident(r.target_schema) || '.' || pg_catalog.quote_ident(r.target_table))
  END COLLATE "default" AS target,
  CASE r.kind WHEN 'database' THEN r.target_schema END AS target_schema,
  r.on_delete,
  r.include,
  r.exclude,
  r.removed_tables,
  coalesce(r.copy_indexes, true) AS copy_indexes,
  r.history,
  r.adopt,
  r.lowercase,
  r.deleted_column,
  r.deleted_at_column,
  r.owner,
  r.types,
  r.casts,
  r.time_zone,
  r.exclude_columns
FROM visible_source s
JOIN rule r ON r.source_id = s.id;
COMMENT ON VIEW rules IS 'each add_database and add_route with its present settings';

CREATE OR REPLACE VIEW events WITH (security_barrier) AS
SELECT e.at, s.name AS source, e.target, e.kind, e.message
FROM visible_source s
JOIN event_log e ON e.source_id = s.id
ORDER BY e.id;
COMMENT ON VIEW events IS 'the newest schema changes, resyncs and errors of each source, oldest first';
