
-- Reading and trimming history, and taking a transaction back.

CREATE FUNCTION as_of_support(internal) RETURNS internal LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'cdc_as_of_support';
COMMENT ON FUNCTION as_of_support IS 'hands conditions on the key to as_of; called by the planner';

CREATE FUNCTION as_of(target anyelement, at timestamptz) RETURNS SETOF anyelement
  SUPPORT as_of_support LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_as_of';
COMMENT ON FUNCTION as_of(anyelement, timestamptz) IS
  'The live rows of a target with history, as they were at that time on the source''s clock. Pass NULL::target first.';

CREATE FUNCTION as_of(target anyelement, before text) RETURNS SETOF anyelement
  SUPPORT as_of_support LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_as_of';
COMMENT ON FUNCTION as_of(anyelement, text) IS
  'The live rows of a target with history, just before the transaction with that position or GTID.';

CREATE FUNCTION undo_sql(source text, transaction text) RETURNS SETOF text
  LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_undo_sql';
COMMENT ON FUNCTION undo_sql IS
  'The MySQL statements that take back the transaction with that position or GTID, cascades included. It runs none.';

CREATE FUNCTION purge_history(target regclass, before timestamptz) RETURNS bigint
  LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_purge_history';
COMMENT ON FUNCTION purge_history IS
  'Removes the history records older than that time, except those that as_of needs from then on. Returns their count.';

CREATE VIEW history_spans WITH (security_barrier) AS
SELECT
  t.source,
  l.source_table,
  t.target,
  t.history,
  s.from_at,
  s.until_at,
  s.from_position,
  s.until_position,
  s.ended_by,
  l.target_columns AS columns,
  l.types
FROM visible_source v
JOIN history_track t ON t.source = v.name
JOIN history_span s ON s.track = t.id
JOIN history_layout l ON l.id = s.layout
WHERE (s.ended_by IS NULL OR s.until_at > s.from_at OR s.until_position <> s.from_position)
  -- Once its mapping is gone, the source's name may have become another role's.
  AND (t.mapping IS NOT NULL OR pg_catalog.has_table_privilege(t.history, 'SELECT'));
COMMENT ON VIEW history_spans IS 'the stretches of time that each history covers; between two of them is a gap';
