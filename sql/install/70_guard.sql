
-- Only their owner may write the extension's tables and the shadow key tables; extension/triggers.cpp says why a trigger
-- must enforce that. Row security would not do: it lets BYPASSRLS through, and would make pg_dump fail for
-- pg_read_all_data.

CREATE OR REPLACE FUNCTION guard_table() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_guard_table';
COMMENT ON FUNCTION guard_table IS 'refuses writes by other roles than the table''s owner; called by a trigger';

DO $$
DECLARE
  guarded regclass;
BEGIN
  FOREACH guarded IN ARRAY ARRAY(
    SELECT c.oid
    FROM pg_catalog.pg_class c
    JOIN pg_catalog.pg_depend d ON d.classid = c.tableoid AND d.objid = c.oid AND d.deptype = 'e'
    WHERE c.relnamespace = 'mysql_cdc'::regnamespace AND c.relkind = 'r'
    UNION
    SELECT c.oid FROM pg_catalog.pg_class c JOIN mysql_cdc.mapping m ON m.target::oid = c.oid WHERE m.kind = 'link'
  ) LOOP
    EXECUTE pg_catalog.concat('CREATE OR REPLACE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON ', guarded,
                              ' EXECUTE FUNCTION mysql_cdc.guard_table()');
    EXECUTE pg_catalog.concat('ALTER TABLE ', guarded, ' ENABLE ALWAYS TRIGGER guard');
  END LOOP;
END $$;
