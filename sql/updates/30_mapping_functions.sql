-- New arguments of the functions on mappings.

CREATE FUNCTION pg_temp.add_table(
  source text, source_table text, on_delete text DEFAULT 'hard', target text DEFAULT NULL, query text DEFAULT NULL,
  snapshot boolean DEFAULT true, history boolean DEFAULT false, adopt boolean DEFAULT false,
  lowercase boolean DEFAULT true, deleted_column name DEFAULT NULL, deleted_at_column name DEFAULT NULL,
  copy_indexes boolean DEFAULT NULL, types text DEFAULT 'plain', casts jsonb DEFAULT NULL, time_zone text DEFAULT NULL,
  exclude_columns text[] DEFAULT NULL
) RETURNS regclass LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_add_table';
CALL pg_temp.extend_function('add_table');

CREATE FUNCTION pg_temp.add_database(
  source text, database text, on_delete text DEFAULT 'hard', target_schema name DEFAULT NULL,
  include text DEFAULT NULL, exclude text DEFAULT NULL, copy_indexes boolean DEFAULT NULL,
  history boolean DEFAULT false, adopt boolean DEFAULT false, lowercase boolean DEFAULT true,
  deleted_column name DEFAULT NULL, deleted_at_column name DEFAULT NULL,
  types text DEFAULT 'plain', casts jsonb DEFAULT NULL, time_zone text DEFAULT NULL,
  exclude_columns text[] DEFAULT NULL
) RETURNS integer LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_add_database';
CALL pg_temp.extend_function('add_database');

CREATE FUNCTION pg_temp.add_route(
  source text, pattern text, target text, on_delete text DEFAULT 'hard', history boolean DEFAULT false,
  adopt boolean DEFAULT false, lowercase boolean DEFAULT true, deleted_column name DEFAULT NULL,
  deleted_at_column name DEFAULT NULL,
  copy_indexes boolean DEFAULT NULL, types text DEFAULT 'plain', casts jsonb DEFAULT NULL, time_zone text DEFAULT NULL,
  exclude_columns text[] DEFAULT NULL
) RETURNS integer LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_add_route';
CALL pg_temp.extend_function('add_route');

CREATE FUNCTION pg_temp.alter_table(
  target regclass, query text DEFAULT NULL, history boolean DEFAULT NULL,
  copy_indexes boolean DEFAULT NULL, types text DEFAULT NULL, casts jsonb DEFAULT NULL, time_zone text DEFAULT NULL,
  exclude_columns text[] DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_alter_table';
CALL pg_temp.extend_function('alter_table');
COMMENT ON FUNCTION mysql_cdc.alter_table IS
  'Changes what is named for one target. An empty value clears a setting.';

CREATE FUNCTION pg_temp.alter_database(
  source text, database text, on_delete text DEFAULT NULL, include text DEFAULT NULL, exclude text DEFAULT NULL,
  history boolean DEFAULT NULL, adopt boolean DEFAULT NULL,
  copy_indexes boolean DEFAULT NULL, types text DEFAULT NULL, casts jsonb DEFAULT NULL, time_zone text DEFAULT NULL,
  exclude_columns text[] DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_alter_database';
CALL pg_temp.extend_function('alter_database');
