-- Keys and indexed values that are too long for an entry of a B-tree. Random bytes do not compress.

-- case: key-over-2704-bytes
CREATE TABLE t (k VARBINARY(3000) PRIMARY KEY, v INT);
INSERT INTO t VALUES ('short', 0), ('gone', 0);
-- sync
-- pg: CREATE PUBLICATION p FOR TABLE $db.t
INSERT INTO t VALUES (CONCAT(RANDOM_BYTES(1000), RANDOM_BYTES(1000), RANDOM_BYTES(720)), 1);
INSERT INTO t VALUES (CONCAT(RANDOM_BYTES(1000), RANDOM_BYTES(1000), RANDOM_BYTES(900)), 2);
-- restart
UPDATE t SET v = v + 10;
UPDATE t SET k = REVERSE(k) WHERE v = 11;
DELETE FROM t WHERE v = 12 OR k = 'gone';

-- case: long-prefix-key-in-the-copy
-- true: SELECT count(*) = 0 FROM mysql_cdc.verify('$db.t')
SET group_concat_max_len = 100000;
CREATE TABLE t (k TEXT, v INT, PRIMARY KEY (k(100))) CHARSET utf8mb4;
INSERT INTO t SELECT GROUP_CONCAT(SHA2(RAND(1), 512), 'é\\x'), 1 FROM (SELECT 1 FROM information_schema.collations LIMIT 200) n;
INSERT INTO t VALUES ('a\\b', 2), ('\\\\', 3);
-- sync
UPDATE t SET v = v + 1;
DELETE FROM t WHERE v = 3;
-- pg: SELECT mysql_cdc.resync('$db.t')

-- case: long-composite-key-changes-its-type-and-columns
-- resyncs
CREATE TABLE t (a INT, k VARCHAR(2900), b VARCHAR(9), v INT, PRIMARY KEY (a, k, b)) CHARSET latin1;
-- sync
SET group_concat_max_len = 2900, sql_mode = '';
SELECT GROUP_CONCAT(SHA2(RAND(1), 512)) INTO @k FROM information_schema.collations;
INSERT INTO t VALUES (1, @k, 'x', 1), (1, @k, 'y', 2), (2, @k, 'x', 3);
-- wait
ALTER TABLE t MODIFY k VARBINARY(2900);
UPDATE t SET v = v + 1;
ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (k, v);
DELETE FROM t WHERE b = 'y';
-- wait
ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (v);
UPDATE t SET a = 0;

-- case: key-widened-until-it-is-too-long
-- true: SELECT count(*) = 1 FROM pg_index WHERE indrelid = '$db.plain'::regclass AND indisprimary
CREATE TABLE t (k VARBINARY(20) PRIMARY KEY, v INT);
CREATE TABLE plain (k VARCHAR(768) PRIMARY KEY) CHARSET utf8mb4;
INSERT INTO t VALUES ('a', 1);
INSERT INTO plain VALUES ('a');
-- sync
-- pause
ALTER TABLE t MODIFY k VARBINARY(3000);
UPDATE t SET k = CONCAT(RANDOM_BYTES(1000), RANDOM_BYTES(1000), RANDOM_BYTES(900));
UPDATE t SET v = 2;
-- resume

-- case: long-keys-in-a-route
-- map: route o\d
CREATE TABLE o1 (k VARBINARY(3000) PRIMARY KEY, v INT);
CREATE TABLE o2 LIKE o1;
SET @k = CONCAT(RANDOM_BYTES(1000), RANDOM_BYTES(1000), RANDOM_BYTES(900));
INSERT INTO o1 VALUES (@k, 1);
-- sync
CREATE TABLE o3 LIKE o1;
INSERT INTO o2 VALUES (@k, 2);
INSERT INTO o3 VALUES (@k, 3);
-- wait
ALTER TABLE o1 DROP PRIMARY KEY, ADD PRIMARY KEY (k, v);
UPDATE o2 SET v = 5;
TRUNCATE o3;
INSERT INTO o1 VALUES (@k, 7);

-- case: cascades-through-long-keys
-- map: b t leaf
CREATE TABLE p (k VARBINARY(2900) PRIMARY KEY);
CREATE TABLE b (id INT PRIMARY KEY, k VARBINARY(2900), FOREIGN KEY (k) REFERENCES p (k) ON DELETE CASCADE);
CREATE TABLE middle (k VARBINARY(2900) PRIMARY KEY, FOREIGN KEY (k) REFERENCES p (k) ON DELETE CASCADE);
CREATE TABLE leaf (k VARBINARY(2900) PRIMARY KEY, FOREIGN KEY (k) REFERENCES middle (k) ON DELETE CASCADE);
CREATE TABLE q (k VARCHAR(3000) PRIMARY KEY) CHARSET latin1;
CREATE TABLE t (id INT PRIMARY KEY, k VARCHAR(3000), FOREIGN KEY (k) REFERENCES q (k) ON DELETE CASCADE) CHARSET latin1;
-- sync
SET group_concat_max_len = 3000, sql_mode = '';
SELECT GROUP_CONCAT(SHA2(RAND(1), 512)) INTO @text FROM information_schema.collations;
SET @k = CONCAT(RANDOM_BYTES(1000), RANDOM_BYTES(1000), RANDOM_BYTES(900));
INSERT INTO p VALUES (@k), (REVERSE(@k));
INSERT INTO b VALUES (1, @k), (2, REVERSE(@k));
INSERT INTO middle SELECT k FROM p;
INSERT INTO leaf SELECT k FROM p;
INSERT INTO q VALUES (@text), (REVERSE(@text));
INSERT INTO t VALUES (1, UPPER(@text)), (2, REVERSE(@text));
-- wait
DELETE FROM p WHERE k = @k;
DELETE FROM q WHERE k = @text;
