
-- Gives the function mysql_cdc.NAME the definition of pg_temp.NAME, which may have further arguments with defaults, and
-- further result columns, after the present ones.
--
-- CREATE OR REPLACE refuses that. DROP FUNCTION would fail on users' views and lose their grants, and a GRANT in this
-- script would count as the extension's own, which pg_dump leaves out. So the row in pg_proc is changed in place, as
-- PostgreSQL's own contrib modules do. Stored calls stay valid, since defaults are filled in when a query is planned.
CREATE PROCEDURE pg_temp.extend_function(function_name name) LANGUAGE plpgsql AS $$
DECLARE
  present pg_catalog.pg_proc;
  wanted pg_catalog.pg_proc;
BEGIN
  SELECT * INTO STRICT present FROM pg_catalog.pg_proc
  WHERE proname = function_name AND pronamespace = 'mysql_cdc'::regnamespace;
  SELECT * INTO STRICT wanted FROM pg_catalog.pg_proc
  WHERE proname = function_name AND pronamespace = pg_catalog.pg_my_temp_schema();

  IF (wanted.prolang, wanted.prorettype, wanted.proretset) <> (present.prolang, present.prorettype, present.proretset)
    OR wanted.pronargs - wanted.pronargdefaults > present.pronargs - present.pronargdefaults
    OR NOT pg_catalog.starts_with(pg_catalog.pg_get_function_identity_arguments(wanted.oid),
                                  pg_catalog.pg_get_function_identity_arguments(present.oid))
    OR NOT pg_catalog.starts_with(pg_catalog.pg_get_function_result(wanted.oid),
                                  pg_catalog.rtrim(pg_catalog.pg_get_function_result(present.oid), ')'))
  THEN
    RAISE EXCEPTION 'the new definition of mysql_cdc.% does not extend the present one', function_name;
  END IF;

  UPDATE pg_catalog.pg_proc
  SET (pronargs, pronargdefaults, proargtypes, proallargtypes, proargmodes, proargnames, proargdefaults, prosrc)
    = (wanted.pronargs, wanted.pronargdefaults, wanted.proargtypes, wanted.proallargtypes, wanted.proargmodes,
       wanted.proargnames, wanted.proargdefaults, wanted.prosrc)
  WHERE oid = present.oid;
  EXECUTE pg_catalog.concat('DROP FUNCTION ', wanted.oid::regprocedure);
END $$;
