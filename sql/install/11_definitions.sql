
-- The definitions of source tables, with which row events are decoded.

-- The definition of each mapped table, and of its ancestors by cascading foreign keys, at the source's position.
CREATE TABLE tracked_table (
  source_id integer NOT NULL,
  database_name text NOT NULL,
  table_name text NOT NULL,
  definition text NOT NULL,
  -- Where the definition was read. The table's events that end at or before this position are skipped.
  read_file text NOT NULL,
  read_offset bigint NOT NULL,
  read_server text NOT NULL,
  -- False for what version 0.1.0 stored, until the worker has completed it from the source.
  checked boolean NOT NULL DEFAULT false,
  -- The tables that its foreign keys refer to, as `db`.`table`. '?' stands for any, in a row of version 0.1.0.
  parents text[] NOT NULL DEFAULT '{?}',
  PRIMARY KEY (source_id, database_name, table_name)
);
CREATE INDEX ON tracked_table USING gin (parents) WITH (fastupdate = off);

-- Where the binlog ended when a database's character set was last read for a CREATE TABLE that names none.
CREATE TABLE charset_read (
  source_id integer NOT NULL,
  database_name text NOT NULL,
  read_server text NOT NULL,
  read_file text NOT NULL,
  read_offset bigint NOT NULL,
  first_used_at text NOT NULL DEFAULT '',  -- definitions from before this position do not depend on it
  PRIMARY KEY (source_id, database_name)
);
