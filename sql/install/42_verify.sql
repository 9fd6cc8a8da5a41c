
CREATE FUNCTION verify(target regclass)
RETURNS TABLE (key jsonb, problem text, source_row jsonb, target_row jsonb)
LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_verify';
COMMENT ON FUNCTION verify IS
  'Compares a target with its source, and lists the rows that are missing, extra or different. It writes nothing, and leaves out rows that are only in flight.';
