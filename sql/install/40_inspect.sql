
-- Read-only tools that run in the caller's session.

CREATE FUNCTION diagnose(source text) RETURNS TABLE (name text, status text, detail text, fix text)
LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_diagnose';
COMMENT ON FUNCTION diagnose IS
  'Checks the MySQL server, the worker and the targets of a source, and gives the fix for each problem.';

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

CREATE FUNCTION trace_row(target regclass, key jsonb)
RETURNS TABLE (in_source boolean, in_target boolean, last_change jsonb, verdict text)
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'cdc_trace_row';
COMMENT ON FUNCTION trace_row IS
  'Says why the row with this key is, or is not, in the target, from the source, the target and the binlog that is left.';
