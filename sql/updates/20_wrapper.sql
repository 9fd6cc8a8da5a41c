-- The wrapper gets its foreign tables.

COMMENT ON FUNCTION validate_options IS 'checks the options of a server, user mapping or foreign table of the wrapper';

CREATE FUNCTION handle_foreign_tables() RETURNS fdw_handler LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_handle_foreign_tables';
COMMENT ON FUNCTION handle_foreign_tables IS 'reads the foreign tables of the wrapper; called by PostgreSQL';

-- PostgreSQL warns that a new handler can change existing foreign tables, of which the last release allowed none.
DO $$
DECLARE
  level text := pg_catalog.current_setting('client_min_messages');
BEGIN
  PERFORM pg_catalog.set_config('client_min_messages', 'error', true);
  ALTER FOREIGN DATA WRAPPER mysql_cdc HANDLER mysql_cdc.handle_foreign_tables;
  PERFORM pg_catalog.set_config('client_min_messages', level, true);
END $$;
COMMENT ON FOREIGN DATA WRAPPER mysql_cdc IS 'connections to MySQL and MariaDB servers, for sources and foreign tables';
