-- Erasing one row for good.

-- That a row's records were erased from a history table, and no more of it: as_of warns of the time in which the row
-- existed, and undo_sql refuses the transactions that changed it.
CREATE TABLE history_erasure (
  history regclass NOT NULL,
  -- The row was live only between these records and times.
  first_id bigint NOT NULL,
  last_id bigint NOT NULL,
  first_at timestamptz NOT NULL,
  last_at timestamptz NOT NULL,
  transactions text[] NOT NULL  -- their positions, and their GTIDs
);
CREATE INDEX ON history_erasure (history);
ALTER TABLE history_erasure REPLICA IDENTITY FULL;  -- it has no key, and a publication may cover all tables

-- The table <result>_deleted of a cut-over, and each target that the result's rows came from.
CREATE TABLE deleted_result (
  target regclass NOT NULL,
  deleted_table regclass NOT NULL,
  deleted_at_column name,  -- NULL if the result had no marks
  PRIMARY KEY (target, deleted_table)
);

CREATE FUNCTION erase(target regclass, key jsonb) RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_erase';
COMMENT ON FUNCTION erase IS
  'Removes every stored trace of a deleted row, with the caller''s own rights. Returns the count of rows and records removed.';
