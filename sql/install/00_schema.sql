-- The schema may have been there before. Whoever else can create objects in it could have this script, or the
-- extension's own statements, run code of theirs as a superuser.
DO $$
BEGIN
  IF EXISTS (
    SELECT FROM pg_catalog.pg_namespace n, pg_catalog.pg_roles r
    WHERE n.nspname OPERATOR(pg_catalog.=) 'mysql_cdc' AND r.oid OPERATOR(pg_catalog.=) n.nspowner AND NOT r.rolsuper
  ) THEN
    RAISE EXCEPTION 'schema "mysql_cdc" exists, and does not belong to a superuser'
      USING ERRCODE = 'insufficient_privilege', HINT = 'Drop or rename that schema.';
  END IF;
END $$;

COMMENT ON SCHEMA mysql_cdc IS 'replication from MySQL and MariaDB';

