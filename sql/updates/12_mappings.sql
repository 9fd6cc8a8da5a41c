-- New columns and tables for mappings.

ALTER TABLE mapping_progress
  ADD sync_damage smallint NOT NULL DEFAULT 3,
  ADD sync_damage_after smallint NOT NULL DEFAULT 0,
  ADD cascaded_at bigint NOT NULL DEFAULT 1,
  ADD key_added_at bigint NOT NULL DEFAULT 0,
  ADD replaced_texts bigint NOT NULL DEFAULT 0,
  ADD replaced_dates bigint NOT NULL DEFAULT 0;

ALTER TABLE rule
  ADD removed_tables text[] NOT NULL DEFAULT '{}',
  ADD exclude_has_removals boolean NOT NULL DEFAULT true,
  ALTER copy_indexes DROP NOT NULL,
  ADD types text NOT NULL DEFAULT 'plain' CHECK (types IN ('plain', 'native')),
  ADD casts jsonb,
  ADD time_zone text,
  ADD exclude_columns text[];

ALTER TABLE mapping
  ADD copy_indexes boolean,
  ADD types text NOT NULL DEFAULT 'plain' CHECK (types IN ('plain', 'native')),
  ADD casts jsonb,
  ADD time_zone text,
  ADD exclude_columns text[];
CREATE INDEX ON mapping (source_id) WHERE exclude_columns IS NOT NULL;

CREATE TABLE former_name (
  mapping_id integer NOT NULL,
  database_name text NOT NULL,
  table_name text NOT NULL,
  renamed_at bigint NOT NULL,
  PRIMARY KEY (mapping_id, database_name, table_name)
);
CREATE INDEX ON former_name (database_name, table_name);

CREATE TABLE owned_objects (
  target regclass PRIMARY KEY,
  history regclass,
  deleted_column name,
  deleted_at_column name,
  key_indexes text[],
  live_view regclass,
  former_columns text[],
  deleted_table regclass
);
CREATE INDEX ON owned_objects (history) WHERE history IS NOT NULL;

INSERT INTO owned_objects
SELECT DISTINCT ON (target) target, history, deleted_column, deleted_at_column
FROM mapping
WHERE target IS NOT NULL AND (history IS NOT NULL OR deleted_column IS NOT NULL)
ORDER BY target, id;
