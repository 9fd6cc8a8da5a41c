
-- What is needed to read a history table: which columns its records have, and which moments they cover.
-- worker/history/README.md explains these tables. They outlive a mapping, and go when the target or its history is
-- dropped. A column that ends in _id holds the id of a record.

-- One source table's part of a history table. A route has one for each shard.
CREATE TABLE history_track (
  id serial PRIMARY KEY,
  history regclass NOT NULL,
  target regclass NOT NULL,
  mapping integer UNIQUE,  -- NULL once it has been removed
  source text NOT NULL,
  is_shard boolean NOT NULL,
  layout integer NOT NULL DEFAULT 0,  -- the present one
  base_id bigint NOT NULL,  -- the present rows follow from the records after this one
  has_old_records boolean NOT NULL,  -- of version 0.1.0, which name no layout
  needs_baseline boolean NOT NULL,  -- the target may hold what the records do not tell
  -- Where the track began. Before that, a route's target did not have this shard.
  joined_id bigint NOT NULL,
  joined_at timestamptz,
  joined_position text NOT NULL DEFAULT '',
  oldest_id bigint NOT NULL DEFAULT 0,  -- of the whole table, or 0. If it is missing, records were deleted by hand.
  purged_id bigint NOT NULL DEFAULT 0  -- up to here, purge_history has left only parts of transactions
);
CREATE INDEX ON history_track (history);
CREATE INDEX ON history_track (target);

-- The columns of a track between two schema changes. The arrays have an element for each, without a route's constants.
CREATE TABLE history_layout (
  id serial PRIMARY KEY,
  track integer NOT NULL,
  source_table text NOT NULL,
  has_query boolean NOT NULL,
  numbers integer[] NOT NULL,  -- a column keeps its number when it is renamed or retyped
  source_columns text[] NOT NULL,
  target_columns text[] NOT NULL,
  types text[] NOT NULL,
  time_zones text[] NOT NULL,  -- in which a DATETIME was read, or ''
  -- Of a column that this layout adds, what the older rows got: an SQL literal, DEFAULT if there were none, or '' if only
  -- a resync could tell.
  initial_values text[] NOT NULL,
  key integer[] NOT NULL  -- numbers; empty for a table with no key
);
CREATE INDEX ON history_layout (track);

-- A stretch of the binlog in which the records tell every change. What lies between two spans is a gap.
CREATE TABLE history_span (
  id bigserial PRIMARY KEY,
  track integer NOT NULL,
  layout integer NOT NULL,
  base_id bigint NOT NULL,
  first_id bigint NOT NULL,  -- the records up to this one give the rows at its start
  from_at timestamptz NOT NULL,
  from_position text NOT NULL,
  whole_seconds boolean NOT NULL,  -- the binlog's times have no fraction
  -- The rest is NULL while the span is open.
  last_id bigint,  -- also NULL while nothing has been recorded since its end
  until_at timestamptz,  -- the first time that is not covered
  until_position text,
  ends_in_transaction boolean,  -- the transaction at until_position is the one that ended it
  ended_by text CHECK (ended_by IN ('schema', 'refetch', 'resync', 'failure', 'binlog', 'drop', 'off', 'removal'))
);
CREATE INDEX ON history_span (track, id);
CREATE UNIQUE INDEX ON history_span (track) WHERE ended_by IS NULL;
