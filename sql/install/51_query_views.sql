-- What users see of continuous queries.

CREATE OR REPLACE VIEW queries WITH (security_barrier) AS
SELECT
  q.target,
  s.name AS source,
  q.query,
  q.on_delete,
  CASE
    WHEN q.failure IS NOT NULL THEN 'failed'
    WHEN EXISTS (SELECT FROM query_request r WHERE r.query_id = q.id) THEN 'building'
    ELSE 'streaming'
  END AS state,
  q.failure AS last_error,
  q.owner,
  q.inputs,
  q.time_zone,
  q.deleted_column,
  q.deleted_at_column,
  (SELECT l.view::regclass FROM owned_live_view l WHERE l.target = q.target::oid AND q.deleted_column IS NOT NULL)
    AS live_view,
  p.builds,
  p.rows_written,
  p.microseconds::double precision * interval '1 microsecond' AS busy_time
FROM visible_source s
JOIN continuous_query q ON q.source_id = s.id
JOIN query_progress p ON p.query_id = q.id;
COMMENT ON VIEW queries IS 'each continuous query with its result, state and cost';
