
-- The cut-over, and what prepare_cutover keeps for it. worker/cutover/README.md explains both.

-- A target whose changes are logged, so that the cut-over need not read all its rows.
CREATE TABLE prepared_target (
  target regclass PRIMARY KEY,
  source_id integer NOT NULL,
  parking regclass,  -- the child table to which its marked rows have been moved
  indexes text[] NOT NULL DEFAULT '{}'  -- built for the cut-over; by name, since a restore loads these rows first
);
CREATE INDEX ON prepared_target (source_id);

-- A future constraint, as the queries that find the rows which break it: see worker/catalog/preparation.h.
CREATE TABLE row_check (
  id bigserial PRIMARY KEY,
  target regclass NOT NULL,
  parent regclass,
  is_marks boolean NOT NULL,
  condition text NOT NULL,
  scan text NOT NULL,
  orphans text NOT NULL,
  fingerprint text NOT NULL DEFAULT '',
  has_failed boolean NOT NULL DEFAULT false
);
CREATE INDEX ON row_check (target);
CREATE INDEX ON row_check (parent);

-- The rows that have changed since they were checked (check_id 0), and those that have failed a check.
CREATE TABLE suspect_rows (
  target regclass NOT NULL,
  check_id bigint NOT NULL,
  id bigserial,
  tids tid[] NOT NULL,
  lost_keys jsonb NOT NULL DEFAULT '[]',  -- referenced values that a deleted or updated row has had
  PRIMARY KEY (target, check_id, id)
);

-- The functions that the extension has made to stand for MySQL's collations. It calls and drops no others. They are listed
-- by name, since pg_upgrade refuses a column of type regprocedure.
CREATE TABLE owned_fold (
  schema_name name NOT NULL,
  name name NOT NULL,
  body_digest bytea NOT NULL,  -- tells it from a function that a user has put in its place
  PRIMARY KEY (schema_name, name)
);

CREATE FUNCTION log_change() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_log_change';
COMMENT ON FUNCTION log_change IS 'notes the changed rows of a target that is prepared for a cut-over; called by a trigger';

CREATE FUNCTION plan_cutover(source text)
RETURNS TABLE (target regclass, kind text, name text, status text, sql text, detail text)
LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_plan_cutover';
COMMENT ON FUNCTION plan_cutover IS
  'Lists what a cut-over would add to the targets, what is in its way, and what it cannot carry over. It changes nothing.';

CREATE FUNCTION prepare_cutover(source text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_prepare_cutover';
COMMENT ON FUNCTION prepare_cutover IS
  'Starts the slow part of a cut-over, which wait_for waits for, while the stream goes on.';

CREATE FUNCTION cut_over(source text, timeout interval DEFAULT '1 minute', skip text[] DEFAULT NULL) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_cut_over';
COMMENT ON FUNCTION cut_over IS
  'Catches up with a read-only MySQL, gives the targets its identities, defaults and constraints, and removes the source.';
