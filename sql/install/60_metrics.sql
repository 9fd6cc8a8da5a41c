
-- The views in Prometheus's text format.

CREATE OR REPLACE FUNCTION metrics() RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  results jsonb;
  metrics text;
BEGIN
  -- A role whose grants are from version 0.1.0 has none on this view.
  IF has_table_privilege('mysql_cdc.queries', 'SELECT') THEN
    SELECT jsonb_agg(q) INTO results
    FROM (SELECT source, target::text, state, builds, rows_written, busy_time FROM mysql_cdc.queries) q;
  END IF;

  WITH family (place, name, type, help) AS (
    VALUES
      (1, 'source_state', 'gauge', 'Whether the source is in this state.'),
      (2, 'lag_seconds', 'gauge', 'Age of the newest moment at which the targets held all of the source.'),
      (3, 'lag_bytes', 'gauge', 'Binlog that is not applied yet.'),
      (4, 'table_state', 'gauge', 'The state of a mapping, as a label.'),
      (5, 'table_changes_total', 'counter', 'Row changes applied from the binlog.'),
      (6, 'table_replaced_values_total', 'counter', 'Values that PostgreSQL could not hold.'),
      (7, 'table_replaced_texts_total', 'counter', 'Replaced values that were text or JSON with a NUL or invalid bytes.'),
      (8, 'table_replaced_dates_total', 'counter', 'Replaced values that were zero or impossible dates.'),
      (9, 'table_copied_rows', 'gauge', 'Rows read by the latest copy or resync.'),
      (10, 'table_copy_progress_ratio', 'gauge', 'Progress of the latest copy or resync.'),
      (11, 'query_state', 'gauge', 'The state of a continuous query, as a label.'),
      (12, 'query_builds_total', 'counter', 'How often a result was computed in full.'),
      (13, 'query_rows_written_total', 'counter', 'Rows of a result that were inserted, updated or removed.'),
      (14, 'query_busy_seconds_total', 'counter', 'Time that the worker has spent on a continuous query.')
  ),
  q AS (
    SELECT ARRAY[['source', source], ['target', target]] AS labels, *
    FROM jsonb_to_recordset(results)
      r (source text, target text, state text, builds bigint, rows_written bigint, busy_time interval)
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
    UNION ALL SELECT 'table_replaced_texts_total', labels, replaced_texts FROM t
    UNION ALL SELECT 'table_replaced_dates_total', labels, replaced_dates FROM t
    UNION ALL SELECT 'table_copied_rows', labels, rows_copied FROM t
    UNION ALL SELECT 'table_copy_progress_ratio', labels, trim_scale(progress / 100.0) FROM t
    UNION ALL SELECT 'query_state', labels || ARRAY['state', state], 1 FROM q
    UNION ALL SELECT 'query_builds_total', labels, builds FROM q
    UNION ALL SELECT 'query_rows_written_total', labels, rows_written FROM q
    UNION ALL SELECT 'query_busy_seconds_total', labels, trim_scale(extract(epoch FROM busy_time)) FROM q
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
  INTO metrics
  FROM family
  LEFT JOIN (SELECT name, string_agg(text, '' ORDER BY text) AS lines FROM line GROUP BY name) l USING (name);
  RETURN metrics;
END
$$;
COMMENT ON FUNCTION metrics IS 'lag, states and counts in Prometheus''s text format';
