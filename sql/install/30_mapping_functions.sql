-- Making, changing and removing mappings.

CREATE FUNCTION add_table(
  source text, source_table text, on_delete text DEFAULT 'hard', target text DEFAULT NULL, query text DEFAULT NULL,
  snapshot boolean DEFAULT true, history boolean DEFAULT false, adopt boolean DEFAULT false,
  lowercase boolean DEFAULT true, deleted_column name DEFAULT NULL, deleted_at_column name DEFAULT NULL,
  copy_indexes boolean DEFAULT NULL, types text DEFAULT 'plain', casts jsonb DEFAULT NULL, time_zone text DEFAULT NULL,
  exclude_columns text[] DEFAULT NULL
) RETURNS regclass LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_add_table';
COMMENT ON FUNCTION add_table IS
  'Maps the source''s table db.table: copies it, then follows its changes. Returns the target.';

CREATE FUNCTION add_database(
  source text, database text, on_delete text DEFAULT 'hard', target_schema name DEFAULT NULL,
  include text DEFAULT NULL, exclude text DEFAULT NULL, copy_indexes boolean DEFAULT NULL,
  history boolean DEFAULT false, adopt boolean DEFAULT false, lowercase boolean DEFAULT true,
  deleted_column name DEFAULT NULL, deleted_at_column name DEFAULT NULL,
  types text DEFAULT 'plain', casts jsonb DEFAULT NULL, time_zone text DEFAULT NULL,
  exclude_columns text[] DEFAULT NULL
) RETURNS integer LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_add_database';
COMMENT ON FUNCTION add_database IS
  'Maps every table of a database whose name passes the patterns, and those created later. Returns how many it mapped.';

CREATE FUNCTION add_route(
  source text, pattern text, target text, on_delete text DEFAULT 'hard', history boolean DEFAULT false,
  adopt boolean DEFAULT false, lowercase boolean DEFAULT true, deleted_column name DEFAULT NULL,
  deleted_at_column name DEFAULT NULL,
  copy_indexes boolean DEFAULT NULL, types text DEFAULT 'plain', casts jsonb DEFAULT NULL, time_zone text DEFAULT NULL,
  exclude_columns text[] DEFAULT NULL
) RETURNS integer LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_add_route';
COMMENT ON FUNCTION add_route IS
  'Merges all tables whose db.table matches the pattern, now or later, into one target. Returns how many it mapped.';

CREATE FUNCTION set_delete_mode(
  target regclass, on_delete text, deleted_column name DEFAULT NULL, deleted_at_column name DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_set_delete_mode';
COMMENT ON FUNCTION set_delete_mode IS
  'Switches a target to hard, soft or ignore, for every change that is not yet applied. New names rename the marks.';

CREATE FUNCTION alter_table(
  target regclass, query text DEFAULT NULL, history boolean DEFAULT NULL,
  copy_indexes boolean DEFAULT NULL, types text DEFAULT NULL, casts jsonb DEFAULT NULL, time_zone text DEFAULT NULL,
  exclude_columns text[] DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_alter_table';
COMMENT ON FUNCTION alter_table IS
  'Changes what is named for one target. An empty value clears a setting.';

CREATE FUNCTION alter_database(
  source text, database text, on_delete text DEFAULT NULL, include text DEFAULT NULL, exclude text DEFAULT NULL,
  history boolean DEFAULT NULL, adopt boolean DEFAULT NULL,
  copy_indexes boolean DEFAULT NULL, types text DEFAULT NULL, casts jsonb DEFAULT NULL, time_zone text DEFAULT NULL,
  exclude_columns text[] DEFAULT NULL
) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_alter_database';
COMMENT ON FUNCTION alter_database IS
  'Changes what is named for a database''s present and future tables, and tries its failed tables again.';

CREATE FUNCTION remove_table(target regclass) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_remove_table';
COMMENT ON FUNCTION remove_table IS 'Removes the mapping of a target, or all routes into it. The table stays.';

CREATE FUNCTION remove_database(source text, database text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_remove_database';
COMMENT ON FUNCTION remove_database IS 'Removes the mappings that add_database made. The tables stay.';

CREATE FUNCTION remove_route(source text, pattern text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_remove_route';
COMMENT ON FUNCTION remove_route IS 'Removes a route. The target and its rows stay.';

CREATE FUNCTION purge_deleted(target regclass, before timestamptz)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_purge_deleted';
COMMENT ON FUNCTION purge_deleted IS
  'Removes the rows that were marked as deleted before that time, with the caller''s own rights. Returns their count.';

CREATE FUNCTION resync(target regclass) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'cdc_resync';
COMMENT ON FUNCTION resync IS 'Has the worker make a target equal to its source again, while it stays readable.';
