
ALTER TABLE rule ADD removed_tables text[] NOT NULL DEFAULT '{}';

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
  key_indexes text[]
);
CREATE INDEX ON owned_objects (history) WHERE history IS NOT NULL;

INSERT INTO owned_objects
SELECT DISTINCT ON (target) target, history, deleted_column, deleted_at_column
FROM mapping
WHERE target IS NOT NULL AND (history IS NOT NULL OR deleted_column IS NOT NULL)
ORDER BY target, id;
