-- Drops what only this script needed.

DROP PROCEDURE pg_temp.extend_function;
