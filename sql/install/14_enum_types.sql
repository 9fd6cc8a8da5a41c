
-- The enum types that the extension has created for ENUM columns. It changes and drops no others.
CREATE TABLE enum_type (type regtype PRIMARY KEY);
COMMENT ON TABLE enum_type IS 'the enum types that the extension maintains';
