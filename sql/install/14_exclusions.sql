-- The names that a mapping's excluded columns had before they were renamed. Such a name still stands for the column in
-- exclude_columns, and a new column that takes it is excluded too.
CREATE TABLE excluded_rename (
  mapping_id integer NOT NULL,
  former_name text NOT NULL,
  present_name text NOT NULL,
  PRIMARY KEY (mapping_id, former_name)
);
