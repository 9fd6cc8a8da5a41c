
-- Which source table goes to which target, and how far each has come.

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
  copy_indexes boolean,  -- NULL: only for the targets that the extension creates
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
  -- True for a rule of version 0.1.0, whose remove_table appended names to exclude, until exclude is first replaced.
  exclude_has_removals boolean NOT NULL DEFAULT true,
  types text NOT NULL DEFAULT 'plain' CHECK (types IN ('plain', 'native')),
  casts jsonb,
  time_zone text,
  exclude_columns text[],
  UNIQUE (source_id, kind, subject)
);

-- One source table feeding one target.
CREATE TABLE mapping (
  id serial PRIMARY KEY,
  source_id integer NOT NULL,
  rule_id integer,
  -- 'link' is a shadow key table: the extension's own copy of the key columns that cascades are followed through.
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
  history regclass,
  copy_indexes boolean,  -- NULL for a mapping of version 0.1.0, which has its rule's setting
  types text NOT NULL DEFAULT 'plain' CHECK (types IN ('plain', 'native')),
  casts jsonb,
  time_zone text,
  exclude_columns text[]
);
CREATE INDEX ON mapping (source_id, database_name, table_name);
CREATE INDEX ON mapping (target);
CREATE INDEX ON mapping (history) WHERE history IS NOT NULL;
CREATE INDEX ON mapping (source_id) WHERE exclude_columns IS NOT NULL;

CREATE TABLE mapping_progress (
  mapping_id integer PRIMARY KEY,
  failure text,
  dropped boolean NOT NULL DEFAULT false,
  copied boolean NOT NULL DEFAULT false,
  -- The scans of a copy or resync are numbered. One is wanted while asked > done, and under way while started > done.
  syncs_asked bigint NOT NULL DEFAULT 0,
  syncs_started bigint NOT NULL DEFAULT 0,
  syncs_done bigint NOT NULL DEFAULT 0,
  marks_due bigint NOT NULL DEFAULT 0,  -- the scan that marks the rows which 'ignore' kept
  sync_restart boolean NOT NULL DEFAULT false,
  sync_cursor bytea,
  sync_read_all boolean NOT NULL DEFAULT false,
  sync_sweeps boolean NOT NULL DEFAULT false,  -- the target had rows at the start, so a delete-missing phase follows
  sync_cascaded boolean NOT NULL DEFAULT false,  -- a cascade relied on the target's rows before they were right
  sync_differed boolean NOT NULL DEFAULT false,  -- the scan has found a row to correct
  rows_copied bigint NOT NULL DEFAULT 0,
  rows_estimated bigint NOT NULL DEFAULT 0,
  inserts bigint NOT NULL DEFAULT 0,
  updates bigint NOT NULL DEFAULT 0,
  deletes bigint NOT NULL DEFAULT 0,
  replaced_values bigint NOT NULL DEFAULT 0,
  -- On a cycle of foreign keys: the worst error that the target may have in the scan under way, and the worst that it
  -- may have after it. 0 is none, 1 leftover rows, 2 missing rows, and 3 wrong foreign keys.
  sync_damage smallint NOT NULL DEFAULT 3,
  sync_damage_after smallint NOT NULL DEFAULT 0,
  -- When a cascade last looked for rows in the target, and when the table last got a foreign key that the source did
  -- not check. Seconds since 1970 by the source's clock; 0 is never, and 1 is at an unknown time.
  cascaded_at bigint NOT NULL DEFAULT 1,
  key_added_at bigint NOT NULL DEFAULT 0,
  -- The two kinds of replaced_values. What version 0.1.0 counted is in neither.
  replaced_texts bigint NOT NULL DEFAULT 0,
  replaced_dates bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 50);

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
  key_indexes text[],
  -- The view <target>_live, or '-' for none. NULL if it has not been recorded; see the view owned_live_view.
  live_view regclass,
  -- The columns <column>_former, which keep values that had to leave <column>. NULL if they have not been recorded.
  former_columns text[],
  deleted_table regclass  -- <target>_deleted, to which a cut-over has moved the marked rows
);
CREATE INDEX ON owned_objects (history) WHERE history IS NOT NULL;
