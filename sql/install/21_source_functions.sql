
-- Sources.

CREATE FUNCTION add_source(
  source text,
  url text DEFAULT NULL,
  writer name DEFAULT NULL,
  start_from text DEFAULT 'latest',
  on_error text DEFAULT 'stop',
  on_ddl text DEFAULT 'lenient',
  server_id bigint DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_add_source';
COMMENT ON FUNCTION add_source IS 'checks a MySQL server and starts a worker that follows its binlog';

CREATE FUNCTION alter_source(
  source text,
  url text DEFAULT NULL,
  writer name DEFAULT NULL,
  on_error text DEFAULT NULL,
  on_ddl text DEFAULT NULL,
  server_id bigint DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_alter_source';
COMMENT ON FUNCTION alter_source IS 'changes what is named of a source, such as its password or host';

CREATE FUNCTION remove_source(source text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_remove_source';
COMMENT ON FUNCTION remove_source IS 'removes a source and its mappings; the target tables stay';

CREATE FUNCTION pause(source text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_pause';
COMMENT ON FUNCTION pause IS 'stops a source between two transactions';

CREATE FUNCTION resume(source text, new_server boolean DEFAULT false) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_resume';
COMMENT ON FUNCTION resume IS 'lets a source go on at once; new_server accepts another binlog, and resyncs all tables';

CREATE FUNCTION wait_for(source text, timeout interval DEFAULT '1 minute') RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_wait_for';
COMMENT ON FUNCTION wait_for IS 'returns once all that the source had committed at the call is in the targets';
