
ALTER TABLE source_config ADD had_tls boolean NOT NULL DEFAULT false;
ALTER TABLE source_progress ADD resets bigint;
