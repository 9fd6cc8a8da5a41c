
-- The wrapper lends its servers and user mappings to sources, so that no table of the extension holds a password.

CREATE FUNCTION validate_options(options text[], catalog oid) RETURNS void
  STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_validate_options';
COMMENT ON FUNCTION validate_options IS 'checks the options of a server or user mapping of the wrapper';

CREATE FOREIGN DATA WRAPPER mysql_cdc VALIDATOR validate_options;
COMMENT ON FOREIGN DATA WRAPPER mysql_cdc IS 'connections to MySQL and MariaDB servers, for sources';
