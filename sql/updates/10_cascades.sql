
ALTER TABLE source_progress ADD rows_changed_at bigint NOT NULL DEFAULT 0;

ALTER TABLE mapping_progress
  ADD sync_damage smallint NOT NULL DEFAULT 3,
  ADD sync_damage_after smallint NOT NULL DEFAULT 0,
  ADD cascaded_at bigint NOT NULL DEFAULT 1,
  ADD key_added_at bigint NOT NULL DEFAULT 0;

CREATE UNLOGGED TABLE unlogged_intact (
  source_id integer PRIMARY KEY
);
