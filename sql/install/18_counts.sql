
-- The two kinds of replaced_values. What version 0.1.0 counted is in neither.
ALTER TABLE mapping_progress
  ADD replaced_texts bigint NOT NULL DEFAULT 0,
  ADD replaced_dates bigint NOT NULL DEFAULT 0;
