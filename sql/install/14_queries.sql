
-- Continuous queries. worker/queries/README.md says how they are maintained.

CREATE TABLE continuous_query (
  id serial PRIMARY KEY,
  source_id integer NOT NULL,
  target regclass NOT NULL UNIQUE,
  owner regrole NOT NULL,
  query text NOT NULL,  -- as typed, until something that it names is renamed
  -- The query as PostgreSQL prints it, with qualified names. It is text, since a view would block DDL on the inputs.
  definition text NOT NULL,
  -- The search_path under which the definition is parsed: NULLIF, USING and the like cannot qualify their operator.
  operator_path text NOT NULL,
  time_zone text NOT NULL,
  columns text[] NOT NULL,  -- the target's column for each column of the query
  inputs regclass[] NOT NULL,
  members regclass[] NOT NULL,  -- the inputs and their partitions
  on_delete text NOT NULL CHECK (on_delete IN ('hard', 'soft', 'ignore')),
  deleted_column name,
  deleted_at_column name,
  indexes text[] NOT NULL DEFAULT '{}',  -- those on the inputs that were made for queries and that this one uses
  signature text NOT NULL DEFAULT '',  -- a digest of the plan by which the result and the state tables were built
  failure text,
  -- The settings under which the query was typed. It is read again when the types of its columns change.
  search_path text NOT NULL,
  date_style text NOT NULL
);
CREATE INDEX ON continuous_query (source_id);

CREATE TABLE query_progress (
  query_id integer PRIMARY KEY,
  builds bigint NOT NULL DEFAULT 0,
  rows_written bigint NOT NULL DEFAULT 0,
  microseconds bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 20);

-- A result is to be computed in full while it has a row here. Requests are only inserted and deleted, so that a user's
-- transaction that writes to an input never holds a lock that the worker needs.
CREATE TABLE query_request (
  id bigserial PRIMARY KEY,
  query_id integer NOT NULL,
  reason text NOT NULL
);
CREATE INDEX ON query_request (query_id);
