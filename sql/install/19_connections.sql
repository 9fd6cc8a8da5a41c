
-- What a source remembers of its last connection.

-- It was encrypted, so ssl_mode = 'preferred' no longer falls back to plain TCP.
ALTER TABLE source_config ADD had_tls boolean NOT NULL DEFAULT false;
-- The server's count of RESET statements, which tells two binlog files apart that have the same name and time.
ALTER TABLE source_progress ADD resets bigint;
