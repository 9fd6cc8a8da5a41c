
-- The wrapper has read-only foreign tables. It also lends its servers and user mappings to sources, so that no table of
-- the extension holds a password.

CREATE FUNCTION validate_options(options text[], catalog oid) RETURNS void
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_validate_options';
COMMENT ON FUNCTION validate_options IS 'checks the options of a server, user mapping or foreign table of the wrapper';

CREATE FUNCTION handle_foreign_tables() RETURNS fdw_handler LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_handle_foreign_tables';
COMMENT ON FUNCTION handle_foreign_tables IS 'reads the foreign tables of the wrapper; called by PostgreSQL';

CREATE FOREIGN DATA WRAPPER mysql_cdc HANDLER handle_foreign_tables VALIDATOR validate_options;
COMMENT ON FOREIGN DATA WRAPPER mysql_cdc IS 'connections to MySQL and MariaDB servers, for sources and foreign tables';
