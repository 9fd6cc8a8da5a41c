
-- The keys that copies, resyncs and refetches keep between transactions.

-- The keys that the scan under way has seen, many to a row. Its delete-missing phase removes all other rows.
CREATE TABLE sync_seen (
  id bigserial,
  mapping_id integer NOT NULL,
  keys bytea NOT NULL,
  PRIMARY KEY (mapping_id, id)
);
ALTER TABLE sync_seen ALTER keys SET STORAGE EXTERNAL;

-- The keys of rows that await a refetch from the source, because the binlog did not give all their values.
CREATE TABLE sync_pending (
  id bigserial PRIMARY KEY,
  mapping_id integer NOT NULL,
  columns text[] NOT NULL,  -- those of a foreign key, or none for the table's key
  keys bytea NOT NULL
);
CREATE INDEX ON sync_pending (mapping_id, id);

-- Which source key owns each target row whose key had a value replaced. A second source key for that row is a
-- collision.
CREATE TABLE replaced_key (
  mapping_id integer NOT NULL,
  target_key bytea NOT NULL,  -- SHA-256
  source_key bytea NOT NULL,
  PRIMARY KEY (mapping_id, target_key)
);
