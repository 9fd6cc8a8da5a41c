-- Checks of a source, its worker and its targets.

CREATE FUNCTION diagnose(source text) RETURNS TABLE (name text, status text, detail text, fix text)
LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_diagnose';
COMMENT ON FUNCTION diagnose IS
  'Checks the MySQL server, the worker and the targets of a source, and gives the fix for each problem.';
