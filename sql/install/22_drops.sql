
-- Dropping a target removes its mapping.

CREATE FUNCTION follow_drops() RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_follow_drops';
COMMENT ON FUNCTION follow_drops IS 'removes the mappings of dropped targets; called by an event trigger';

CREATE EVENT TRIGGER mysql_cdc_follow_drops ON sql_drop EXECUTE FUNCTION follow_drops();
ALTER EVENT TRIGGER mysql_cdc_follow_drops ENABLE ALWAYS;
COMMENT ON EVENT TRIGGER mysql_cdc_follow_drops IS 'removes the mappings of dropped targets';
