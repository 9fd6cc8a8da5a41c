
-- pg_dump carries all that the extension stores. It takes the rows, the position and the targets from one snapshot, so
-- they agree. The restored sources count as paused: see source_config.home.
DO $$
DECLARE
  member regclass;
BEGIN
  FOR member IN
    SELECT c.oid
    FROM pg_catalog.pg_class c
    JOIN pg_catalog.pg_depend d ON d.classid = c.tableoid AND d.objid = c.oid AND d.deptype = 'e'
    WHERE c.relnamespace = 'mysql_cdc'::regnamespace AND c.relkind IN ('r', 'S')
      AND NOT EXISTS (SELECT FROM pg_catalog.pg_extension WHERE c.oid = ANY (extconfig))
  LOOP
    PERFORM pg_catalog.pg_extension_config_dump(member, '');
  END LOOP;
END $$;
