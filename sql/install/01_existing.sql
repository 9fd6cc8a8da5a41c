
-- Notes the relations and functions that the schema has before this script adds any, so that the last parts can tell
-- which are new. The setting ends with the script.
DO $$
BEGIN
  PERFORM pg_catalog.set_config('mysql_cdc_script.existing', ARRAY(
    SELECT pg_catalog.concat(tableoid, '/', oid) FROM pg_catalog.pg_class WHERE relnamespace = 'mysql_cdc'::regnamespace
    UNION ALL
    SELECT pg_catalog.concat(tableoid, '/', oid) FROM pg_catalog.pg_proc WHERE pronamespace = 'mysql_cdc'::regnamespace
  )::text, true);
END $$;
