-- Looking into the binlog.

CREATE FUNCTION peek(source text, source_table text DEFAULT NULL, since text DEFAULT NULL, max_rows integer DEFAULT 100)
RETURNS TABLE (op text, source_table text, data jsonb, committed_at timestamptz, "position" text, gtid text)
LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_peek';
COMMENT ON FUNCTION peek IS
  'Shows committed changes from the source''s binlog, oldest first: those after since, or else the last of the current file. Applies nothing.';
