-- Wrong input to the source functions. Every call here is refused before it would connect.
CREATE EXTENSION mysql_cdc;

SELECT mysql_cdc.add_source(NULL);
SELECT mysql_cdc.add_source('');
SELECT mysql_cdc.add_source(repeat('x', 64));
SELECT mysql_cdc.add_source('mysql://cdc:secret@db.invalid');

SELECT mysql_cdc.add_source('shop', 'db.invalid:3306');
SELECT mysql_cdc.add_source('shop', 'postgres://cdc:secret@db.invalid');
SELECT mysql_cdc.add_source('shop', 'mysql://cdc:secret@db.invalid/shop/orders');
SELECT mysql_cdc.add_source('shop', 'mysql://cdc:secret@db.invalid?sll_mode=required');
SELECT mysql_cdc.add_source('shop', 'mysql://cdc:secret%FF@db.invalid');

SELECT mysql_cdc.add_source('shop', on_error => 'skip');
SELECT mysql_cdc.add_source('shop', on_ddl => 'ignore');
SELECT mysql_cdc.add_source('shop', server_id => 0);
SELECT mysql_cdc.add_source('shop', server_id => 4294967296);
SELECT mysql_cdc.add_source('shop', writer => 'regress_cdc_nobody');
SELECT mysql_cdc.add_source('shop', start_from => NULL);

-- Without a URL the server must be there, and with one it must not.
SELECT mysql_cdc.add_source('shop');
CREATE SERVER shop FOREIGN DATA WRAPPER mysql_cdc OPTIONS (host 'db.invalid');
SELECT mysql_cdc.add_source('shop', 'mysql://cdc:secret@db.invalid');
CREATE FOREIGN DATA WRAPPER other;
CREATE SERVER elsewhere FOREIGN DATA WRAPPER other OPTIONS (host 'db.invalid');
SELECT mysql_cdc.add_source('elsewhere');

BEGIN READ ONLY;
SELECT mysql_cdc.add_source('shop');
ROLLBACK;

SELECT mysql_cdc.alter_source('shop', on_error => 'isolate');
\set VERBOSITY sqlstate
SELECT mysql_cdc.remove_source('shop');
SELECT mysql_cdc.pause('shop');
SELECT mysql_cdc.resume('shop');
SELECT mysql_cdc.wait_for('shop');
\set VERBOSITY default

SELECT count(*) FROM mysql_cdc.sources;

SET client_min_messages = warning;
DROP FOREIGN DATA WRAPPER other CASCADE;
DROP EXTENSION mysql_cdc CASCADE;
