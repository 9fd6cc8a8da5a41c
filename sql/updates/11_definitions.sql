-- New columns for the stored definitions of source tables.
ALTER TABLE tracked_table
  ADD checked boolean NOT NULL DEFAULT false,
  ADD parents text[] NOT NULL DEFAULT '{?}';
CREATE INDEX ON tracked_table USING gin (parents) WITH (fastupdate = off);

ALTER TABLE charset_read ADD first_used_at text NOT NULL DEFAULT '';
