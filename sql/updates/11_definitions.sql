ALTER TABLE tracked_table ADD checked boolean NOT NULL DEFAULT false;

ALTER TABLE charset_read ADD first_used_at text NOT NULL DEFAULT '';
