
-- Until PostgreSQL restarts it runs the old library, which cannot work with the new tables, and lacks this symbol.
DO $$
BEGIN
  CREATE FUNCTION pg_temp.probe() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_guard_table';
  DROP FUNCTION pg_temp.probe;
EXCEPTION WHEN undefined_function THEN
  RAISE EXCEPTION 'the mysql_cdc library of an earlier version is still loaded'
    USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Restart PostgreSQL, and then run the update again.';
END $$;

-- Monitoring goes on meanwhile, and takes its locks in any order. So the update takes the views and their tables
-- together, and lets go of them all before a wait could be taken for a deadlock. The caller's lock_timeout still holds.
DO $$
DECLARE
  patience text := pg_catalog.current_setting('lock_timeout');
  deadline timestamptz := pg_catalog.clock_timestamp() + nullif(patience::interval, '0');
BEGIN
  PERFORM pg_catalog.set_config('lock_timeout', (setting::integer / 5 + 1)::text, true)
  FROM pg_catalog.pg_settings WHERE name = 'deadlock_timeout';
  LOOP
    BEGIN
      LOCK sources, tables, events;
      EXIT;
    EXCEPTION WHEN lock_not_available THEN
      IF pg_catalog.clock_timestamp() > deadline THEN
        RAISE;
      END IF;
    END;
  END LOOP;
  PERFORM pg_catalog.set_config('lock_timeout', patience, true);
END $$;
