
-- What this script has added belongs to the extension's owner, whichever superuser runs it, and is open to no one else
-- until it is granted, whatever that superuser's default privileges. Older objects keep the grants that users made.
DO $$
DECLARE
  existing text[] := pg_catalog.current_setting('mysql_cdc_script.existing');
  owner regrole := (SELECT relowner FROM pg_catalog.pg_class WHERE oid = 'mysql_cdc.source_config'::regclass);
  added record;
  grantee text;
BEGIN
  FOR added IN
    SELECT *
    FROM (
      SELECT tableoid, oid, 'TABLE', oid::regclass::text, relacl, relkind = 'S'
      FROM pg_catalog.pg_class WHERE relnamespace = 'mysql_cdc'::regnamespace AND relkind IN ('r', 'v', 'S')
      UNION ALL
      SELECT tableoid, oid, 'ROUTINE', oid::regprocedure::text, coalesce(proacl, pg_catalog.acldefault('f', proowner)), false
      FROM pg_catalog.pg_proc WHERE pronamespace = 'mysql_cdc'::regnamespace
    ) object (class, id, kind, name, acl, is_sequence)
    WHERE pg_catalog.concat(class, '/', id) <> ALL (existing)
    ORDER BY is_sequence  -- that of a serial column can only follow its table to another owner
  LOOP
    EXECUTE pg_catalog.concat('ALTER ', added.kind, ' ', added.name, ' OWNER TO ', owner);
    FOR grantee IN
      SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
      FROM pg_catalog.aclexplode(added.acl) a
      WHERE a.grantee <> owner::oid
    LOOP
      EXECUTE pg_catalog.concat('REVOKE ALL ON ', added.kind, ' ', added.name, ' FROM ', grantee);
    END LOOP;
  END LOOP;
END $$;
