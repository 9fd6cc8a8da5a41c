
DROP PROCEDURE pg_temp.extend_function;
