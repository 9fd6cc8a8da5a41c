
-- The keys that copies, resyncs and refetches keep between transactions.

-- The keys that the pass under way has met, many to a row.
CREATE TABLE sync_seen (
  id bigserial,
  mapping_id integer NOT NULL,
  keys bytea NOT NULL,
  PRIMARY KEY (mapping_id, id)
);
ALTER TABLE sync_seen ALTER keys SET STORAGE EXTERNAL;

-- Rows to be read again from the source, because a change did not tell all their values.
CREATE TABLE sync_pending (
  id bigserial PRIMARY KEY,
  mapping_id integer NOT NULL,
  columns text[] NOT NULL,  -- those of a foreign key, or none for the table's key
  keys bytea NOT NULL
);
CREATE INDEX ON sync_pending (mapping_id, id);

-- The source's own key for each row whose key had a value replaced: a second key for that row is a collision.
CREATE TABLE replaced_key (
  mapping_id integer NOT NULL,
  target_key bytea NOT NULL,  -- SHA-256
  source_key bytea NOT NULL,
  PRIMARY KEY (mapping_id, target_key)
);
