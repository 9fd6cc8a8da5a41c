-- Shards of one route whose definitions differ, for a while or for good.

-- case: shard-adds-the-name-that-another-renamed-to
-- map: route o\d
CREATE TABLE o0 (id INT PRIMARY KEY, a INT);
CREATE TABLE o1 LIKE o0;
INSERT INTO o1 VALUES (1, 20);
-- sync
ALTER TABLE o0 CHANGE a b INT;
ALTER TABLE o1 ADD b INT DEFAULT 5;
ALTER TABLE o1 DROP a;

-- case: shard-keeps-both-the-old-name-and-the-new
-- map: route o\d
-- resyncs
CREATE TABLE o0 (id INT PRIMARY KEY, a INT);
CREATE TABLE o1 LIKE o0;
INSERT INTO o0 VALUES (1, 10);
INSERT INTO o1 VALUES (1, 20), (2, 21);
-- sync
DELETE FROM o1 WHERE id = 2;
ALTER TABLE o0 CHANGE a b INT;
ALTER TABLE o1 ADD b VARCHAR(5) DEFAULT '05';
INSERT INTO o1 VALUES (3, 22, 'x');

-- case: shard-renames-to-the-name-that-another-added
-- map: route o\d
CREATE TABLE o0 (id INT PRIMARY KEY, a INT);
CREATE TABLE o1 LIKE o0;
INSERT INTO o0 VALUES (1, 10);
INSERT INTO o1 VALUES (1, 20);
-- sync
ALTER TABLE o1 ADD b INT DEFAULT 5;
ALTER TABLE o0 CHANGE a b INT;

-- case: shards-rename-one-column-differently
-- map: route o\d
CREATE TABLE o0 (id INT PRIMARY KEY, a INT);
CREATE TABLE o1 LIKE o0;
INSERT INTO o0 VALUES (1, 10);
INSERT INTO o1 VALUES (1, 20);
-- sync
ALTER TABLE o0 CHANGE a b INT;
ALTER TABLE o1 CHANGE a c INT;
INSERT INTO o0 VALUES (2, 11);

-- case: shards-rename-the-key-differently-and-then-agree
-- map: route o\d
-- true: SELECT count(*) = 1 FROM pg_index WHERE indrelid = '$db.merged'::regclass AND indisprimary
CREATE TABLE o0 (id INT PRIMARY KEY, a INT);
CREATE TABLE o1 LIKE o0;
INSERT INTO o0 VALUES (1, 10), (2, 11);
INSERT INTO o1 VALUES (1, 20), (2, 21);
-- sync
ALTER TABLE o0 CHANGE id k INT;
ALTER TABLE o1 CHANGE id j INT;
UPDATE o1 SET a = 22 WHERE j = 1;
DELETE FROM o0 WHERE k = 2;
ALTER TABLE o1 CHANGE j k INT;
UPDATE o1 SET a = 23 WHERE k = 2;

-- case: shard-uses-the-old-name-again
-- map: route o\d
CREATE TABLE o0 (id INT PRIMARY KEY, a INT);
CREATE TABLE o1 LIKE o0;
INSERT INTO o0 VALUES (1, 10);
INSERT INTO o1 VALUES (1, 20);
-- sync
ALTER TABLE o0 CHANGE a b INT, ADD a VARCHAR(5) DEFAULT 'new';
INSERT INTO o1 VALUES (2, 21);

-- case: shards-swap-columns-of-two-types
-- map: route o\d
-- true: SELECT bool_and(pg_typeof(b) = 'int'::regtype) FROM $db.merged
CREATE TABLE o0 (id INT PRIMARY KEY, a INT, b VARCHAR(5));
CREATE TABLE o1 LIKE o0;
INSERT INTO o0 VALUES (1, 10, '01');
INSERT INTO o1 VALUES (1, 20, 'x');
-- sync
ALTER TABLE o0 CHANGE a b INT, CHANGE b a VARCHAR(5);
INSERT INTO o1 VALUES (2, 21, 'y');
ALTER TABLE o1 CHANGE a b INT, CHANGE b a VARCHAR(5);

-- case: shard-joins-with-the-name-that-another-renamed-from
-- map: route o\d
CREATE TABLE o0 (id INT PRIMARY KEY, a INT);
CREATE TABLE o1 LIKE o0;
INSERT INTO o1 VALUES (1, 20);
-- sync
ALTER TABLE o0 CHANGE a b INT;
CREATE TABLE o2 LIKE o1;
INSERT INTO o2 VALUES (1, 30);

-- case: shards-differ-int-and-text
-- map: route o\d
CREATE TABLE o0 (id INT PRIMARY KEY, zip INT);
CREATE TABLE o1 (id INT PRIMARY KEY, zip VARCHAR(9));
INSERT INTO o1 VALUES (1, '01234');
-- sync

-- case: shards-differ-float-and-decimal
-- map: route o\d
-- true: SELECT sum(price) = 1234569.39 FROM $db.merged
CREATE TABLE o0 (id INT PRIMARY KEY, price FLOAT);
CREATE TABLE o1 (id INT PRIMARY KEY, price DECIMAL(12,2));
INSERT INTO o0 VALUES (1, 1.5);
-- sync
INSERT INTO o1 VALUES (1, 1234567.89);

-- case: shard-of-other-types-joins-later
-- map: route o\d
CREATE TABLE o0 (id INT PRIMARY KEY, n INT, at DATETIME, bits BIT(3), day DATE, f DOUBLE);
INSERT INTO o0 VALUES (1, 5, '2031-01-02 03:04:05', 5, '2031-01-02', 0.1), (2, 0, NULL, 0, NULL, 1e300);
-- sync
CREATE TABLE o1 (id VARCHAR(5) PRIMARY KEY, n DOUBLE, at TIMESTAMP NULL, bits BIT(9), day VARCHAR(9), f BIGINT);
INSERT INTO o1 VALUES ('01', 0.25, '2031-01-02 03:04:05', 300, 'someday', 9007199254740993), ('1', 1, NULL, 1, '', 1);
UPDATE o0 SET n = 6 WHERE id = 1;

-- case: a-third-shard-makes-a-number-text
-- map: route o\d
-- resyncs
-- true: SELECT array_agg(n ORDER BY _cdc_table) = '{5,1.50,05}' FROM $db.merged
CREATE TABLE o0 (id INT PRIMARY KEY, n INT);
CREATE TABLE o1 (id INT PRIMARY KEY, n DECIMAL(5,2));
INSERT INTO o0 VALUES (1, 5);
INSERT INTO o1 VALUES (1, 1.5);
-- sync
CREATE TABLE o2 (id INT PRIMARY KEY, n VARCHAR(5));
INSERT INTO o2 VALUES (1, '05');

-- case: shards-add-one-name-with-two-types
-- map: route o\d
-- resyncs
CREATE TABLE o0 (id INT PRIMARY KEY);
CREATE TABLE o1 LIKE o0;
INSERT INTO o0 VALUES (1);
INSERT INTO o1 VALUES (1);
-- sync
ALTER TABLE o0 ADD zip INT DEFAULT 7, ADD price FLOAT DEFAULT 0.5;
ALTER TABLE o1 ADD zip VARCHAR(9) DEFAULT '01234', ADD price DECIMAL(12,2) DEFAULT 1234567.89;

-- case: shard-returns-after-the-others-have-narrowed
-- map: route o\d
-- resyncs
CREATE TABLE o0 (id INT PRIMARY KEY, zip VARCHAR(9));
CREATE TABLE o1 LIKE o0;
INSERT INTO o0 VALUES (1, '7');
-- sync
DROP TABLE o1;
ALTER TABLE o0 MODIFY zip INT;
-- wait
CREATE TABLE o1 (id INT PRIMARY KEY, zip VARCHAR(9));
INSERT INTO o1 VALUES (1, '01234');
