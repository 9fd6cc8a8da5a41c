
-- Nothing is open to anyone until it is granted, whatever the default privileges of the role that installs.
DO $$
DECLARE
  statement text;
BEGIN
  FOR statement IN
    WITH granted (kind, name, owner, acl) AS (
      SELECT 'TABLE', oid::regclass::text, relowner, relacl
      FROM pg_catalog.pg_class WHERE relnamespace = 'mysql_cdc'::regnamespace
      UNION ALL
      SELECT 'FUNCTION', oid::regprocedure::text, proowner, proacl
      FROM pg_catalog.pg_proc WHERE pronamespace = 'mysql_cdc'::regnamespace
    )
    SELECT DISTINCT pg_catalog.concat('REVOKE ALL ON ', kind, ' ', name, ' FROM ',
                                      CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END)
    FROM granted, pg_catalog.aclexplode(acl) a
    WHERE a.grantee <> owner
  LOOP
    EXECUTE statement;
  END LOOP;
END $$;

REVOKE ALL ON ALL FUNCTIONS IN SCHEMA mysql_cdc FROM PUBLIC;
