-- Tables that take the name of one that was renamed aside, and names that would collide in PostgreSQL.

-- case: renamed-aside-then-made-anew
-- map: t
-- resyncs
CREATE TABLE t (id INT PRIMARY KEY);
INSERT INTO t VALUES (1);
-- sync
RENAME TABLE t TO t_old;
CREATE TABLE t (id INT PRIMARY KEY, v INT);
INSERT INTO t VALUES (1, 0), (2, 0);

-- case: a-view-stays-with-the-name
-- map: database
-- resyncs
-- true: SELECT count(*) = 2 FROM $db.report
CREATE TABLE t (id INT PRIMARY KEY);
INSERT INTO t VALUES (1);
-- sync
-- pg: CREATE VIEW $db.report AS SELECT id FROM $db.t
RENAME TABLE t TO t_old;
CREATE TABLE t (id INT PRIMARY KEY, v INT);
INSERT INTO t VALUES (1, 0), (2, 0);

-- case: history-stays-with-the-name-across-a-restart
-- map: database
-- resyncs
-- with: history => true
-- true: SELECT array_agg(DISTINCT id ORDER BY id) = '{1,2,3}' FROM $db.report
-- true: SELECT history = '$db.t_history'::regclass FROM mysql_cdc.tables WHERE target = '$db.t'::regclass
CREATE TABLE t (id INT PRIMARY KEY, at INT NOT NULL);
INSERT INTO t VALUES (1, 1), (2, 2);
-- sync
-- pg: CREATE VIEW $db.report AS SELECT (key->>'id')::int AS id FROM $db.t_history
ALTER TABLE t RENAME t_old;
-- restart
CREATE TABLE IF NOT EXISTS t (id INT, at INT, PRIMARY KEY (id, at));
INSERT INTO t SELECT * FROM t_old;
INSERT INTO t VALUES (3, 3);

-- case: the-same-migration-twice-met-late
-- map: database
-- resyncs
-- true: SELECT count(*) = 3 FROM $db.report
CREATE TABLE t (id INT PRIMARY KEY);
INSERT INTO t VALUES (1);
-- sync
-- pg: CREATE VIEW $db.report AS SELECT id FROM $db.t
-- pause
RENAME TABLE t TO t_old;
CREATE TABLE t LIKE t_old;
INSERT INTO t SELECT * FROM t_old;
INSERT INTO t VALUES (2);
DROP TABLE t_old;
RENAME TABLE t TO t_old;
CREATE TABLE t (PRIMARY KEY (id)) SELECT * FROM t_old;
INSERT INTO t VALUES (3);
DROP TABLE t_old;
-- resume

-- case: swapped-in-two-renames
-- map: database
-- resyncs
-- true: SELECT count(*) = 3 FROM $db.report
CREATE TABLE t (id INT PRIMARY KEY);
INSERT INTO t VALUES (1);
-- sync
-- pg: CREATE VIEW $db.report AS SELECT id FROM $db.t
CREATE TABLE t_new (id INT PRIMARY KEY, v INT);
INSERT INTO t_new VALUES (1, 0), (2, 0);
RENAME TABLE t TO t_old;
RENAME TABLE t_new TO t;
INSERT INTO t VALUES (3, 0);
INSERT INTO t_old VALUES (9);

-- case: an-unmapped-table-takes-the-name-after-the-old-one-is-gone
-- map: t
-- resyncs
CREATE TABLE t (id INT PRIMARY KEY);
CREATE TABLE t_new (v INT, id INT PRIMARY KEY);
INSERT INTO t VALUES (1);
INSERT INTO t_new VALUES (0, 2);
-- sync
RENAME TABLE t TO t_old;
ALTER TABLE t_old ADD note TEXT, RENAME t_older;
DROP TABLE t_older;
ALTER TABLE t_new RENAME t;
INSERT INTO t VALUES (0, 3);

-- case: renamed-aside-and-back
-- map: database
CREATE TABLE t (id INT PRIMARY KEY);
INSERT INTO t VALUES (1);
-- sync
RENAME TABLE t TO t_old;
RENAME TABLE t_old TO t;
INSERT INTO t VALUES (2);

-- case: a-shard-is-renamed-aside-and-made-anew
-- map: route o\d.*
CREATE TABLE o1 (id INT PRIMARY KEY);
-- sync
INSERT INTO o1 VALUES (1);
RENAME TABLE o1 TO o1_old;
CREATE TABLE o1 (id INT PRIMARY KEY, v INT);
INSERT INTO o1 VALUES (1, 0), (2, 0);

-- case: a-parent-is-renamed-aside-and-made-anew
-- map: p c
-- resyncs
CREATE TABLE p (id INT PRIMARY KEY);
CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);
INSERT INTO p VALUES (1), (2);
INSERT INTO c VALUES (1, 1), (2, 2);
-- sync
RENAME TABLE p TO p_old;
CREATE TABLE p LIKE p_old;
INSERT INTO p SELECT * FROM p_old;
DELETE FROM p WHERE id = 1;
DELETE FROM p_old WHERE id = 2;

-- case: deleted-at-added-by-a-migration
-- modes: soft
-- true: SELECT is_deleted AND _cdc_deleted_at IS NOT NULL AND deleted_at IS NULL FROM $db.t WHERE id = 9
-- true: SELECT count(deleted_at) = 1 FROM $db.t_live
CREATE TABLE t (id INT PRIMARY KEY);
INSERT INTO t VALUES (9);
-- sync
DELETE FROM t;
ALTER TABLE t ADD deleted_at TIMESTAMP NULL;
INSERT INTO t VALUES (1, '2024-01-01');

-- case: columns-take-one-name-of-the-marks-after-another
-- modes: soft
-- true: SELECT array_agg(id) = '{2}' FROM $db.report
CREATE TABLE t (id INT PRIMARY KEY, gone INT);
INSERT INTO t VALUES (1, 0), (2, 1), (3, 0);
-- sync
-- pg: CREATE VIEW $db.report AS SELECT id FROM $db.t WHERE NOT is_deleted
DELETE FROM t WHERE id = 1;
ALTER TABLE t CHANGE gone Is_Deleted INT;
ALTER TABLE t ADD _cdc_deleted INT DEFAULT 1;
DELETE FROM t WHERE id = 3;

-- case: shards-bring-the-names-of-the-marks
-- map: route o\d
-- modes: soft
CREATE TABLE o0 (id INT PRIMARY KEY);
CREATE TABLE o1 LIKE o0;
INSERT INTO o1 VALUES (1), (2);
-- sync
ALTER TABLE o0 ADD is_deleted INT DEFAULT 1;
CREATE TABLE o2 (id INT PRIMARY KEY, deleted_at DATE);
INSERT INTO o0 VALUES (1, 1);
INSERT INTO o2 VALUES (1, '2024-01-01');
DELETE FROM o1 WHERE id = 1;

-- case: a-table-has-the-name-that-the-rule-gives-the-mark
-- map: database
-- modes: soft
-- with: deleted_column => 'gone'
CREATE TABLE t (id INT PRIMARY KEY, gone INT, is_deleted INT, _cdc_deleted INT);
INSERT INTO t VALUES (1, 1, 1, 1), (2, 1, 1, 1);
-- sync
DELETE FROM t WHERE id = 1;

-- case: live-views-of-long-names-collide
-- map: database
-- modes: soft
-- with: history => true
-- true: SELECT count(DISTINCT live_view) = 2 AND count(DISTINCT history) = 2 FROM mysql_cdc.tables
CREATE TABLE warehouse_inventory_adjustment_request_approval_notice_mail_a (id INT PRIMARY KEY);
CREATE TABLE warehouse_inventory_adjustment_request_approval_notice_mail_b (id INT PRIMARY KEY);
-- sync

-- case: tables-named-like-our-own-objects
-- map: database
-- with: history => true
-- true: SELECT bool_and(target::text = source_table) FROM mysql_cdc.tables
CREATE TABLE t (id INT PRIMARY KEY);
CREATE TABLE t_pkey LIKE t;
CREATE TABLE t_live LIKE t;
CREATE TABLE t_history LIKE t;
INSERT INTO t VALUES (1);
-- sync

-- case: later-tables-named-like-our-own-objects
-- map: database
-- modes: soft
-- with: history => true, copy_indexes => true
-- true: SELECT bool_and(target::text = source_table) FROM mysql_cdc.tables
-- true: SELECT (live_view::text, history::text) = ('$db.t_live_3', '$db.t_history_2') FROM mysql_cdc.tables WHERE source_table = '$db.t'
-- true: SELECT count(n) = 1 FROM $db.t_live_3
-- true: SELECT count(*) = 1 FROM $db.t_history_2
CREATE TABLE t (id INT PRIMARY KEY, v INT, KEY (v));
CREATE TABLE u (id INT PRIMARY KEY);
-- sync
CREATE TABLE t_history_id_seq LIKE u;
CREATE TABLE t_history_pkey LIKE u;
CREATE TABLE t_history LIKE u;
CREATE TABLE t_v_idx LIKE u;
CREATE TABLE t_live LIKE u;
RENAME TABLE u TO t_live_2;
ALTER TABLE t ADD n INT;
INSERT INTO t VALUES (1, 1, 1);

-- case: table-names-equal-in-lower-case-or-in-63-bytes
-- map: database
-- true: SELECT array_agg(id) = '{2}' FROM $db.item
-- true: SELECT array_agg(id) = '{1}' FROM $db.report
CREATE TABLE Item (id INT PRIMARY KEY);
CREATE TABLE `请问您在过去十二个月里对本公司提供的售后服务满意` LIKE Item;
CREATE TABLE `请问您在过去十二个月里对本公司提供的售后服务投诉` LIKE Item;
INSERT INTO Item VALUES (1);
INSERT INTO `请问您在过去十二个月里对本公司提供的售后服务投诉` VALUES (5);
-- sync
-- pg: CREATE VIEW $db.report AS SELECT id FROM $db.item
CREATE TABLE item LIKE Item;
CREATE TABLE ITEM LIKE Item;
CREATE TABLE item_2 LIKE Item;
INSERT INTO item VALUES (2);
INSERT INTO ITEM VALUES (3);

-- case: column-names-equal-in-63-bytes
CREATE TABLE t (id INT PRIMARY KEY, `请问您在过去十二个月里对本公司提供的售后服务满意` INT, `请问您在过去十二个月里对本公司提供的售后服务投诉` INT);
INSERT INTO t VALUES (1, 5, 0);
-- sync
ALTER TABLE t CHANGE `请问您在过去十二个月里对本公司提供的售后服务投诉` complained INT;

-- case: a-later-column-has-a-name-that-we-chose
-- true: SELECT (xmin_, aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa) = (7, 8) FROM $db.t WHERE id = 1
CREATE TABLE t (id INT PRIMARY KEY, xmin INT, aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaax INT);
INSERT INTO t VALUES (1, 2, 3);
-- sync
ALTER TABLE t ADD aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaay INT DEFAULT 4 FIRST;
ALTER TABLE t ADD xmin_ INT DEFAULT 7, ADD aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa INT DEFAULT 8;
INSERT INTO t VALUES (10, 11, 12, 13, 14, 15);

-- case: shards-order-long-column-names-differently
-- map: route o\d
-- true: SELECT count(DISTINCT renamed_columns) = 1 FROM mysql_cdc.tables
CREATE TABLE o0 (id INT PRIMARY KEY, `请问您在过去十二个月里对本公司提供的售后服务满意` INT, `请问您在过去十二个月里对本公司提供的售后服务投诉` INT);
CREATE TABLE o1 (id INT PRIMARY KEY, `请问您在过去十二个月里对本公司提供的售后服务投诉` INT);
INSERT INTO o0 VALUES (1, 5, 0);
INSERT INTO o1 VALUES (1, 3);
-- sync
ALTER TABLE o1 ADD `请问您在过去十二个月里对本公司提供的售后服务满意` INT DEFAULT 4;

-- case: a-users-index-is-named-like-our-own
-- map: database
-- modes: soft
-- resyncs
-- true: SELECT array_agg(indexname::text ORDER BY indexname) = '{t_cdc_key,t_cdc_key2}' FROM pg_indexes WHERE tablename = 't'
CREATE TABLE t (id INT PRIMARY KEY, cdc INT);
INSERT INTO t (id) VALUES (1), (2);
-- sync
-- pg: ALTER TABLE $db.t ADD UNIQUE (cdc)
DELETE FROM t WHERE id = 1;
ALTER TABLE t ADD m INT NOT NULL AUTO_INCREMENT, DROP PRIMARY KEY, ADD PRIMARY KEY (m);
-- wait
-- pg: SELECT '$db.t_cdc_key1'::regclass
CREATE TABLE t_cdc_key1 (id INT PRIMARY KEY);
ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (m, id);
