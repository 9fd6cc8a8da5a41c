-- Following one row.

CREATE FUNCTION trace_row(target regclass, key jsonb)
RETURNS TABLE (in_source boolean, in_target boolean, last_change jsonb, verdict text)
LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME', 'cdc_trace_row';
COMMENT ON FUNCTION trace_row IS
  'Says why the row with this key is, or is not, in the target, from the source, the target and the binlog that is left.';
