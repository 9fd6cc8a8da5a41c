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
  -- The schema change before which on_ddl = 'stop' paused the source. It is applied once the source is resumed.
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

-- A crash or a promotion empties all unlogged tables, this one too. A source with no row here resyncs its unlogged
-- targets.
CREATE UNLOGGED TABLE unlogged_intact (
  source_id integer PRIMARY KEY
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
