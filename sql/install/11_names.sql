
-- The names that a mapping's table was renamed away from. If another table takes one soon after, the mapping returns
-- to that name.
CREATE TABLE former_name (
  mapping_id integer NOT NULL,
  database_name text NOT NULL,
  table_name text NOT NULL,
  renamed_at bigint NOT NULL,  -- microseconds since 2000, on the source's clock
  PRIMARY KEY (mapping_id, database_name, table_name)
);
CREATE INDEX ON former_name (database_name, table_name);

-- What the extension has added to a target. The row stays after the mapping is removed, until the target is dropped.
CREATE TABLE owned_objects (
  target regclass PRIMARY KEY,
  history regclass,
  deleted_column name,
  deleted_at_column name,
  -- The indexes that stand in for the primary key, and that the extension drops when the key changes. They are listed by
  -- name, since a restore loads this row before it builds them. NULL if the target is older than this table.
  key_indexes text[]
);
CREATE INDEX ON owned_objects (history) WHERE history IS NOT NULL;
