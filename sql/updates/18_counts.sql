
ALTER TABLE mapping_progress
  ADD replaced_texts bigint NOT NULL DEFAULT 0,
  ADD replaced_dates bigint NOT NULL DEFAULT 0;
