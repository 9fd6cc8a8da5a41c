-- The validator takes each option where it belongs, and only good values.
CREATE EXTENSION mysql_cdc;

CREATE SERVER shop FOREIGN DATA WRAPPER mysql_cdc OPTIONS (
  host 'db.invalid', port '3307', ssl_mode 'verify_identity', ssl_ca 'ca.pem', ssl_cert 'cert.pem', ssl_key 'key.pem',
  connect_timeout '5');
CREATE USER MAPPING FOR CURRENT_USER SERVER shop OPTIONS (user 'cdc', password 'secret');

ALTER SERVER shop OPTIONS (ADD database 'shop');
ALTER SERVER shop OPTIONS (ADD password 'secret');
ALTER USER MAPPING FOR CURRENT_USER SERVER shop OPTIONS (ADD host 'db.invalid');
ALTER FOREIGN DATA WRAPPER mysql_cdc OPTIONS (ADD host 'db.invalid');

ALTER SERVER shop OPTIONS (SET host '');
ALTER SERVER shop OPTIONS (SET port '65536');
ALTER SERVER shop OPTIONS (SET port '33o6');
ALTER SERVER shop OPTIONS (SET ssl_mode 'on');
ALTER SERVER shop OPTIONS (SET connect_timeout '0');

CREATE FOREIGN TABLE orders (id integer OPTIONS (column_name 'ID')) SERVER shop OPTIONS (database 'shop', table 'orders');
ALTER FOREIGN TABLE orders OPTIONS (ADD table_name 'orders');

-- Only a superuser names files and sockets.
CREATE ROLE regress_cdc_user;
GRANT USAGE ON FOREIGN DATA WRAPPER mysql_cdc TO regress_cdc_user;
SET ROLE regress_cdc_user;
CREATE SERVER own FOREIGN DATA WRAPPER mysql_cdc OPTIONS (host 'db.invalid', ssl_mode 'required');
ALTER SERVER own OPTIONS (ADD socket 'mysql.sock');
ALTER SERVER own OPTIONS (ADD ssl_ca 'ca.pem');
ALTER SERVER own OPTIONS (ADD ssl_cert 'cert.pem');
ALTER SERVER own OPTIONS (ADD ssl_key 'key.pem');
RESET ROLE;

SET client_min_messages = warning;
DROP EXTENSION mysql_cdc CASCADE;
DROP ROLE regress_cdc_user;
