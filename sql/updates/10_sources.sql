-- New columns and tables for sources.

ALTER TABLE source_config ADD had_tls boolean NOT NULL DEFAULT false;

ALTER TABLE source_progress
  ADD rows_changed_at bigint NOT NULL DEFAULT 0,
  ADD resets bigint;

CREATE UNLOGGED TABLE unlogged_intact (
  source_id integer PRIMARY KEY
);
