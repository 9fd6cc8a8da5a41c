-- What the extension stores. Configuration and progress are separate rows, so that a commit of the worker rewrites
-- little. Users read these tables only through the views.
--
-- There are no foreign keys: they would not act in a worker, and a parallel pg_restore would break on them. Rows go
-- with their source or mapping by the name of the column, source_id or mapping_id.

CREATE TABLE source_config (
  id serial PRIMARY KEY,
  name text NOT NULL UNIQUE,
  server name NOT NULL,
  owns_server boolean NOT NULL,
  owner regrole NOT NULL,
  writer regrole NOT NULL,
  on_error text NOT NULL CHECK (on_error IN ('stop', 'isolate')),
  on_ddl text NOT NULL CHECK (on_ddl IN ('lenient', 'evolve', 'stop')),
  server_id bigint NOT NULL,
  paused boolean NOT NULL DEFAULT false,
  -- Set by resume(new_server => true); the worker clears it at its next connection.
  accept_new_server boolean NOT NULL DEFAULT false,
  -- The schema change before which on_ddl = 'stop' paused the source. It passes once the source is resumed.
  halted_at text,
  -- Grows with every call that configures the source, so that an older state in shared memory is known as stale.
  version bigint NOT NULL DEFAULT 1,
  -- The cluster and database in which the source last ran. Anywhere else it is a copy, and counts as paused.
  home text NOT NULL,
  -- The last connection was encrypted, so ssl_mode = 'preferred' no longer falls back to plain TCP.
  had_tls boolean NOT NULL DEFAULT false
);

CREATE TABLE source_progress (
  source_id integer PRIMARY KEY,
  binlog_file text NOT NULL,
  binlog_offset bigint NOT NULL,
  gtid_set text NOT NULL,
  server text NOT NULL,
  file_created bigint NOT NULL,
  file_server_id bigint NOT NULL,
  -- The event that ended the last transaction read from the file: where it begins (0 for none), and its CRC-32.
  commit_offset bigint NOT NULL,
  commit_checksum bigint NOT NULL,
  committed_at timestamptz,
  -- When the source last updated or deleted a row of any table, in seconds since 1970 by its own clock.
  rows_changed_at bigint NOT NULL DEFAULT 0,
  -- The server's count of RESET statements, which tells apart two binlog files with the same name and time.
  resets bigint
) WITH (fillfactor = 20);

-- add_database and add_route: which tables join by themselves, and how.
CREATE TABLE rule (
  id serial PRIMARY KEY,
  source_id integer NOT NULL,
  kind text NOT NULL CHECK (kind IN ('database', 'route')),
  subject text NOT NULL,  -- the database, or the route's pattern
  owner regrole NOT NULL,
  target_schema name NOT NULL,
  target_table name,
  include text,
  exclude text,
  copy_indexes boolean NOT NULL,
  on_delete text NOT NULL CHECK (on_delete IN ('hard', 'soft', 'ignore')),
  history boolean NOT NULL,
  adopt boolean NOT NULL,
  lowercase boolean NOT NULL,
  deleted_column name,
  deleted_at_column name,
  -- Where the binlog ended when the source's tables were last listed for the rule.
  listed_at text NOT NULL DEFAULT '',
  listed_server text NOT NULL DEFAULT '',
  -- A database's tables that remove_table or the DROP of a target took out. No change of the patterns brings them back.
  removed_tables text[] NOT NULL DEFAULT '{}',
  UNIQUE (source_id, kind, subject)
);

-- The definition of each mapped table, and of its ancestors by cascading foreign keys, at the source's position.
CREATE TABLE tracked_table (
  source_id integer NOT NULL,
  database_name text NOT NULL,
  table_name text NOT NULL,
  definition text NOT NULL,
  -- Where the definition was read. The table's events that end at or before this position are passed over.
  read_file text NOT NULL,
  read_offset bigint NOT NULL,
  read_server text NOT NULL,
  -- False for what version 0.1.0 stored, until the worker has completed it from the source.
  checked boolean NOT NULL DEFAULT false,
  PRIMARY KEY (source_id, database_name, table_name)
);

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

-- One source table feeding one target.
CREATE TABLE mapping (
  id serial PRIMARY KEY,
  source_id integer NOT NULL,
  rule_id integer,
  -- A link is a table of the extension's own, with just the keys that cascades must be followed through.
  kind text NOT NULL CHECK (kind IN ('table', 'database', 'route', 'link')),
  database_name text NOT NULL,
  table_name text NOT NULL,
  source_table text NOT NULL,  -- those two as users write them
  target regclass,  -- NULL if a rule could not map the table
  owner regrole NOT NULL,
  created boolean NOT NULL,
  lowercase boolean NOT NULL,
  -- Each source column that is written, and the target's column for it. With a query, the query's output columns.
  source_columns text[] NOT NULL,
  target_columns text[] NOT NULL,
  query text,
  on_delete text NOT NULL CHECK (on_delete IN ('hard', 'soft', 'ignore')),
  -- Kept after leaving 'soft', since the marked rows stay.
  deleted_column name,
  deleted_at_column name,
  history regclass
);
CREATE INDEX ON mapping (source_id, database_name, table_name);
CREATE INDEX ON mapping (target);
CREATE INDEX ON mapping (history) WHERE history IS NOT NULL;

CREATE TABLE mapping_progress (
  mapping_id integer PRIMARY KEY,
  failure text,
  dropped boolean NOT NULL DEFAULT false,
  copied boolean NOT NULL DEFAULT false,
  -- Passes of sync are numbered. One is wanted while asked > done, and under way while started > done.
  syncs_asked bigint NOT NULL DEFAULT 0,
  syncs_started bigint NOT NULL DEFAULT 0,
  syncs_done bigint NOT NULL DEFAULT 0,
  marks_due bigint NOT NULL DEFAULT 0,  -- the pass that marks the rows which 'ignore' kept
  sync_restart boolean NOT NULL DEFAULT false,
  sync_cursor bytea,
  sync_read_all boolean NOT NULL DEFAULT false,
  sync_sweeps boolean NOT NULL DEFAULT false,  -- the target had rows when the pass began, so seen keys are kept
  sync_cascaded boolean NOT NULL DEFAULT false,  -- a cascade relied on the target's rows before they were right
  sync_differed boolean NOT NULL DEFAULT false,  -- the pass has found a row to mend
  rows_copied bigint NOT NULL DEFAULT 0,
  rows_estimated bigint NOT NULL DEFAULT 0,
  inserts bigint NOT NULL DEFAULT 0,
  updates bigint NOT NULL DEFAULT 0,
  deletes bigint NOT NULL DEFAULT 0,
  replaced_values bigint NOT NULL DEFAULT 0,
  -- On a cycle of foreign keys: the worst error that the target may have in the pass under way, and the worst that it
  -- may have after it. 0 is none, 1 leftover rows, 2 missing rows, and 3 wrong foreign keys.
  sync_damage smallint NOT NULL DEFAULT 3,
  sync_damage_after smallint NOT NULL DEFAULT 0,
  -- When a cascade last looked for rows in the target, and when the table last got a foreign key that the source did
  -- not check. Seconds since 1970 by the source's clock; 0 is never, and 1 is at an unknown time.
  cascaded_at bigint NOT NULL DEFAULT 1,
  key_added_at bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 50);

-- Whatever empties unlogged tables, such as a crash or a promotion, also takes a source's row from this one.
CREATE UNLOGGED TABLE unlogged_intact (
  source_id integer PRIMARY KEY
);

-- The keys that the pass under way has met, many to a row.
CREATE TABLE sync_seen (
  id bigserial,
  mapping_id integer NOT NULL,
  keys bytea NOT NULL,
  PRIMARY KEY (mapping_id, id)
);
ALTER TABLE sync_seen ALTER keys SET STORAGE EXTERNAL;

-- Rows to be read again from the source, because a change did not tell all their values.
CREATE TABLE sync_pending (
  id bigserial PRIMARY KEY,
  mapping_id integer NOT NULL,
  columns text[] NOT NULL,  -- those of a foreign key, or none for the table's key
  keys bytea NOT NULL
);
CREATE INDEX ON sync_pending (mapping_id, id);

-- The source's own key for each row whose key had a value replaced: a second key for that row is a collision.
CREATE TABLE replaced_key (
  mapping_id integer NOT NULL,
  target_key bytea NOT NULL,  -- SHA-256
  source_key bytea NOT NULL,
  PRIMARY KEY (mapping_id, target_key)
);

-- The events of XA transactions that are prepared and not yet committed, in pieces.
CREATE TABLE xa_prepared (
  source_id integer NOT NULL,
  xid text NOT NULL,
  piece integer NOT NULL,
  events bytea NOT NULL,
  PRIMARY KEY (source_id, xid, piece)
);

CREATE TABLE event_log (
  id bigserial PRIMARY KEY,
  at timestamptz NOT NULL DEFAULT clock_timestamp(),
  source_id integer NOT NULL,
  target text,
  kind text NOT NULL,
  message text NOT NULL
);
CREATE INDEX ON event_log (source_id, id);
