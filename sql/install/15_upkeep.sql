
-- Work on targets that is done beside the stream. worker/upkeep/README.md explains it.

-- DDL that may take long. A row goes when its work is done.
CREATE TABLE job (
  id bigserial PRIMARY KEY,
  source_id integer NOT NULL,
  target regclass NOT NULL,
  kind text NOT NULL CHECK (kind IN ('index', 'unique index', 'alter table', 'analyze', 'check rows')),
  name text NOT NULL,
  definition text NOT NULL,
  fallback text NOT NULL,
  -- The indexes that an interrupted build has left. They are listed by name, since pg_dump leaves invalid ones out.
  unfinished text[] NOT NULL DEFAULT '{}',
  attempts integer NOT NULL DEFAULT 0,
  not_before timestamptz NOT NULL DEFAULT '-infinity',
  failure text,
  UNIQUE (target, name)
);

-- The indexes that the extension has made, or is about to make, beside a target's key. It drops no others. They are
-- listed by name, since a restore loads these rows before it builds them.
CREATE TABLE owned_index (
  target regclass NOT NULL,
  name text NOT NULL,
  source_index text NOT NULL,  -- the name of the index that it copies; empty if it copies none
  -- 'mapping': a copy of the source's index, or one for cascades. 'query': on an input of continuous queries.
  -- 'history': on the column `key` of a history table, which is then the `target` here.
  purpose text NOT NULL DEFAULT 'mapping' CHECK (purpose IN ('mapping', 'query', 'history')),
  PRIMARY KEY (target, name)
);
CREATE INDEX ON owned_index (name);

-- A target that version 0.1.0 created has no row here until its indexes have been entered in owned_index.
CREATE TABLE target_notes (
  target regclass PRIMARY KEY,
  comments text[] NOT NULL DEFAULT '{}',  -- those on the table and its columns that came from the source
  omissions text[] NOT NULL DEFAULT '{}'  -- the events about indexes that are not copied, so that each comes once
);

-- Whether the target has to be compared with the table's indexes and comments, and whether it needs ANALYZE.
ALTER TABLE mapping_progress
  ADD upkeep_due boolean NOT NULL DEFAULT true,
  ADD analyze_due boolean NOT NULL DEFAULT false;
CREATE INDEX ON mapping_progress (mapping_id) WHERE upkeep_due;
