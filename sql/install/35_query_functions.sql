
-- Making and removing continuous queries.

CREATE FUNCTION add_query(target text, query text, on_delete text DEFAULT 'hard')
RETURNS regclass LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_add_query';
COMMENT ON FUNCTION add_query IS
  'Creates a table that always equals a query over the targets of one source. Returns that table.';

CREATE FUNCTION remove_query(target regclass) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_remove_query';
COMMENT ON FUNCTION remove_query IS 'Stops maintaining the result of a continuous query. The table stays.';

CREATE FUNCTION note_write() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_note_write';
COMMENT ON FUNCTION note_write IS 'has the continuous queries that read a table rebuilt; called by a trigger';
