-- Changes to columns on which a user's objects in PostgreSQL depend.

-- case: column-widened-under-a-view
-- true: SELECT total = 12345678.90 FROM $db.report
CREATE TABLE t (id INT PRIMARY KEY, amount DECIMAL(5,2));
-- sync
-- pg: CREATE VIEW $db.report AS SELECT sum(amount) AS total FROM $db.t
ALTER TABLE t MODIFY amount DECIMAL(10,2);
INSERT INTO t VALUES (1, 12345678.90);

-- case: unused-column-widened-under-a-view-of-live-rows
-- modes: soft
-- true: SELECT count(*) = 1 FROM $db.report
CREATE TABLE t (id INT PRIMARY KEY, n INT);
-- sync
-- pg: CREATE VIEW $db.report AS SELECT id FROM $db.t_live
ALTER TABLE t MODIFY n BIGINT;
INSERT INTO t VALUES (1, 5000000000);

-- case: column-renamed-and-widened-under-a-view-of-live-rows
-- modes: soft
-- true: SELECT n = 5000000000 FROM $db.report
CREATE TABLE t (id INT PRIMARY KEY, n INT);
-- sync
-- pg: CREATE VIEW $db.report AS SELECT n FROM $db.t_live
ALTER TABLE t ADD x INT FIRST, CHANGE n m BIGINT;
INSERT INTO t VALUES (0, 1, 5000000000);

-- case: two-columns-that-a-view-compares-become-text
-- resyncs
-- true: SELECT count(*) = 1 FROM $db.report
CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT);
-- sync
-- pg: CREATE VIEW $db.report AS SELECT id FROM $db.t WHERE a = b
ALTER TABLE t MODIFY a VARCHAR(9), MODIFY b VARCHAR(9);
INSERT INTO t VALUES (1, 'x', 'x');

-- case: key-widened-under-a-view-that-groups-by-it
-- true: SELECT id = 5000000000 FROM $db.report
CREATE TABLE t (id INT PRIMARY KEY, n INT);
-- sync
-- pg: CREATE VIEW $db.report AS SELECT id, n FROM $db.t GROUP BY id
ALTER TABLE t MODIFY id BIGINT;
INSERT INTO t VALUES (5000000000, 1);

-- case: a-view-stays-with-a-column-whose-old-values-are-set-aside
-- modes: soft
-- resyncs
-- true: SELECT array_agg(qty ORDER BY id) = '{3,4}' FROM $db.report
CREATE TABLE t (id INT PRIMARY KEY, qty VARCHAR(5));
INSERT INTO t VALUES (1, 'many'), (2, '3');
-- sync
-- pg: CREATE VIEW $db.report AS SELECT id, qty FROM $db.t_live
DELETE FROM t WHERE id = 1;
ALTER TABLE t MODIFY qty INT;
INSERT INTO t VALUES (3, 4);

-- case: shard-joins-under-a-view
-- map: route o\d
-- true: SELECT zip = '01234' FROM $db.report
CREATE TABLE o0 (id INT PRIMARY KEY, zip INT);
-- sync
-- pg: CREATE VIEW $db.report AS SELECT zip FROM $db.merged
CREATE TABLE o1 (id INT PRIMARY KEY, zip VARCHAR(9));
INSERT INTO o1 VALUES (1, '01234');
