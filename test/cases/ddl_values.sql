-- Schema changes whose effect on values is easy to miss, and those that have none.

-- case: server-writes-the-ddl-in-utf8
-- servers: mariadb mysql57 mysql80 mysql84
-- map: database
CREATE TABLE a (id INT PRIMARY KEY, e ENUM('é'));
INSERT INTO a VALUES (1, 'é');
-- sync
SET NAMES latin1;
CREATE TABLE b SELECT * FROM a;
CREATE TABLE `é` ENGINE=MyISAM SELECT * FROM a;

-- case: server-writes-the-copy-of-a-temporary-table-in-utf8
-- map: database
CREATE TABLE a (id INT PRIMARY KEY, e ENUM('é'));
-- sync
CREATE TEMPORARY TABLE model LIKE a;
SET NAMES latin1;
CREATE TABLE `é` LIKE model;
INSERT INTO `é` VALUES (1, 1);

-- case: a-latin1-client-sends-what-looks-like-a-dump
-- map: database
-- sync
SET NAMES latin1;
CREATE TABLE `t` (
  `id` int NOT NULL,
  `e` enum('é') DEFAULT NULL
) ENGINE=InnoDB;
INSERT INTO t VALUES (1, 1);

-- case: a-latin1-client-drops-a-table
-- map: database
-- true: SELECT count(*) = 1 FROM mysql_cdc.tables WHERE state = 'dropped'
CREATE TABLE other (id INT PRIMARY KEY);
CREATE TABLE `Ã©` (id INT PRIMARY KEY);
-- sync
SET NAMES latin1;
DROP TABLE `é`;

-- case: server-loses-a-label-in-the-ddl-that-it-writes
-- map: database
-- resyncs
-- sync
CREATE TABLE a (id INT PRIMARY KEY, e ENUM('x', '🌲') CHARSET utf8mb4);
INSERT INTO a VALUES (1, '🌲');
CREATE TABLE b SELECT * FROM a;

-- case: modify-pads-a-char
-- resyncs
CREATE TABLE t (id INT PRIMARY KEY, c CHAR(4));
CREATE TABLE u LIKE t;
INSERT INTO t VALUES (1, 'a');
INSERT INTO u VALUES (1, 'a');
-- sync
SET sql_mode = 'PAD_CHAR_TO_FULL_LENGTH';
ALTER TABLE t MODIFY c VARCHAR(9);
ALTER TABLE u MODIFY c TEXT;

-- case: changes-that-change-no-value
CREATE TABLE t (id INT NOT NULL, n INT, at DATETIME, day DATE NOT NULL, ts TIMESTAMP NULL, z INT(5) ZEROFILL, d NUMERIC(5,2), s TEXT);
INSERT INTO t VALUES (1, 0, '2031-01-02', '2031-01-02', '2031-01-02', 1, 1, 'a');
-- sync
SET sql_mode = '';
ALTER TABLE t ADD PRIMARY KEY (id);
ALTER TABLE t MODIFY id INT(11) NOT NULL AUTO_INCREMENT;
ALTER TABLE t MODIFY n INTEGER NOT NULL, MODIFY at DATETIME(0) NOT NULL;
ALTER TABLE t MODIFY day DATE NULL, MODIFY ts TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP;
ALTER TABLE t MODIFY z INT(9) UNSIGNED, MODIFY d DECIMAL(5,2) COMMENT 'x', MODIFY s TEXT(1000);
ALTER TABLE t ENGINE=InnoDB, FORCE;

-- case: changes-that-replace-some-values
-- resyncs
CREATE TABLE nulls (id INT PRIMARY KEY, n INT);
CREATE TABLE zeros (id INT PRIMARY KEY);
CREATE TABLE serial (id INT PRIMARY KEY, n INT UNIQUE);
CREATE TABLE required (id INT PRIMARY KEY, d DATE);
CREATE TABLE optional (id INT PRIMARY KEY, d DATE NOT NULL);
SET sql_mode = '';
INSERT INTO nulls VALUES (1, NULL);
INSERT INTO zeros VALUES (0), (5);
INSERT INTO serial VALUES (1, NULL);
INSERT INTO required VALUES (1, '0000-00-00');
INSERT INTO optional VALUES (1, '0000-00-00');
-- sync
ALTER TABLE nulls MODIFY n INT NOT NULL;
ALTER TABLE zeros MODIFY id INT AUTO_INCREMENT;
SET sql_mode = 'STRICT_ALL_TABLES';
ALTER TABLE serial MODIFY n INT NOT NULL AUTO_INCREMENT;
ALTER TABLE required MODIFY d DATE NOT NULL;
ALTER TABLE optional MODIFY d DATE NULL;

-- case: a-database-is-altered-after-a-table-was-made-in-it
-- map: database
-- resyncs
-- true: SELECT count(*) = 0 FROM mysql_cdc.events WHERE kind = 'resync' AND target LIKE '%older'
CREATE TABLE older (id INT PRIMARY KEY);
-- sync
-- pause
CREATE TABLE newer (id INT PRIMARY KEY, s TEXT);
INSERT INTO newer VALUES (1, 'é');
ALTER DATABASE $db CHARACTER SET cp1250;
-- resume
