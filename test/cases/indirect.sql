-- Writes that reach a table in a roundabout way, or are logged in a misleading one.

-- case: heartbeat-of-a-managed-service
-- map: orders
-- modes: hard
CREATE TABLE orders (id INT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS mysql.rds_heartbeat2 (id INT PRIMARY KEY, value BIGINT);
-- sync
SET SESSION binlog_format = 'STATEMENT';
INSERT INTO `mysql`.`rds_heartbeat2`(id, value) VALUES (1, UNIX_TIMESTAMP()) ON DUPLICATE KEY UPDATE value = 7;
USE mysql;
INSERT INTO mysql.rds_heartbeat2 VALUES (1, 5) ON DUPLICATE KEY UPDATE value = value + 1;
DELETE FROM rds_heartbeat2 WHERE id = 1;

-- case: statement-joins-a-system-table
-- map: orders
-- modes: hard
-- resyncs
CREATE TABLE orders (id INT PRIMARY KEY);
INSERT INTO orders VALUES (1), (2);
CREATE TABLE IF NOT EXISTS mysql.rds_heartbeat2 (id INT PRIMARY KEY, value BIGINT);
REPLACE INTO mysql.rds_heartbeat2 VALUES (1, 5);
-- sync
USE mysql;
SET SESSION binlog_format = 'STATEMENT';
UPDATE rds_heartbeat2 h, $db.orders o SET o.id = 3 WHERE o.id = h.id;

-- case: statement-through-a-view-among-the-system-tables
-- map: orders
-- modes: hard
-- resyncs
CREATE TABLE orders (id INT PRIMARY KEY);
CREATE VIEW mysql.$db AS SELECT id FROM $db.orders;
-- sync
SET SESSION binlog_format = 'STATEMENT';
INSERT INTO mysql.$db VALUES (1);
-- wait
DROP VIEW mysql.$db;

-- case: insert-through-a-merge-table
-- map: a
-- resyncs
CREATE TABLE a (id INT PRIMARY KEY) ENGINE=MyISAM;
CREATE TABLE every (id INT PRIMARY KEY) ENGINE=MERGE UNION=(a) INSERT_METHOD=LAST;
-- sync
INSERT INTO every VALUES (1);

-- case: merge-table-is-gone-when-the-worker-comes
-- map: a
-- resyncs
CREATE TABLE a (id INT PRIMARY KEY) ENGINE=MyISAM;
INSERT INTO a VALUES (1), (2);
-- sync
-- pause
CREATE TABLE every (id INT PRIMARY KEY) ENGINE=MERGE UNION=(a);
DELETE FROM every WHERE id = 1;
DROP TABLE every;
-- resume

-- case: truncate-through-a-merge-table
-- map: a
-- resyncs
CREATE TABLE a (id INT PRIMARY KEY) ENGINE=MyISAM;
INSERT INTO a VALUES (1);
CREATE TABLE every (id INT PRIMARY KEY) ENGINE=MERGE UNION=(a);
-- sync
TRUNCATE every;

-- case: part-of-a-mapped-merge-table-changes
-- map: every
-- resyncs
CREATE TABLE a (id INT PRIMARY KEY) ENGINE=MyISAM;
CREATE TABLE every (id INT PRIMARY KEY) ENGINE=MERGE UNION=(a);
-- sync
INSERT INTO a VALUES (1);

-- case: mapped-merge-table-gains-a-part
-- map: database
-- resyncs
CREATE TABLE a (id INT PRIMARY KEY) ENGINE=MyISAM;
CREATE TABLE b LIKE a;
INSERT INTO b VALUES (2);
CREATE TABLE every (id INT PRIMARY KEY) ENGINE=MERGE UNION=(a) INSERT_METHOD=LAST;
-- sync
INSERT INTO every VALUES (1);
-- wait
ALTER TABLE every UNION=(a, b);

-- case: merge-table-made-over-filled-parts
-- map: database
-- resyncs
CREATE TABLE a (id INT PRIMARY KEY) ENGINE=MyISAM;
INSERT INTO a VALUES (1);
-- sync
CREATE TABLE every (id INT PRIMARY KEY) ENGINE=MERGE UNION=(a);

-- case: trigger-that-may-write-myisam-is-no-merge-table
-- servers: mariadb mysql57 mysql80 mysql84
-- map: a
-- modes: hard
CREATE TABLE a (id INT PRIMARY KEY) ENGINE=MyISAM;
CREATE TABLE t (id INT PRIMARY KEY);
CREATE TRIGGER log_t AFTER INSERT ON t FOR EACH ROW INSERT INTO a SELECT NEW.id FROM DUAL WHERE NEW.id > 1;
-- sync
INSERT INTO t VALUES (1);
INSERT INTO t VALUES (2);
TRUNCATE t;

-- case: savepoint-named-without-its-accent
-- servers: mariadb mysql57 mysql80 mysql84
-- map: t
CREATE TABLE t (id INT PRIMARY KEY);
CREATE TABLE m (id INT PRIMARY KEY) ENGINE=MyISAM;
-- sync
BEGIN;
INSERT INTO t VALUES (1);
SAVEPOINT e;
INSERT INTO t VALUES (2);
SAVEPOINT é;
INSERT INTO t VALUES (3);
SAVEPOINT ж;
INSERT INTO t VALUES (4);
INSERT INTO m VALUES (1);
ROLLBACK TO E;
COMMIT;

-- case: stored-generated-column-in-a-minimal-image
-- refetches
-- resyncs
CREATE TABLE t (id INT PRIMARY KEY, v INT, x INT AS (v + 1) STORED);
CREATE TABLE keyless (v INT, x INT AS (v + 1) STORED);
INSERT INTO t (id, v) VALUES (1, 1);
INSERT INTO keyless (v) VALUES (1);
-- sync
SET binlog_row_image = MINIMAL;
UPDATE t SET v = 5;
UPDATE keyless SET v = 5;
INSERT INTO t (id, v) VALUES (2, 2);

-- case: stored-generated-column-in-an-image-without-duplicates
-- servers: mariadb118
-- refetches
-- resyncs
CREATE TABLE t (id INT PRIMARY KEY, v INT, x INT AS (v + 1) STORED UNIQUE);
CREATE TABLE c (id INT PRIMARY KEY, x INT, FOREIGN KEY (x) REFERENCES t (x) ON UPDATE CASCADE);
INSERT INTO t (id, v) VALUES (1, 1);
INSERT INTO c VALUES (1, 2);
-- sync
SET binlog_row_image = FULL_NODUP;
UPDATE t SET v = 5;
