-- What a statement does not tell about its outcome: the engine, foreign keys' names, and collations.

-- case: default-engine-ignores-foreign-keys
-- map: database
-- sync
CREATE TABLE p (id INT PRIMARY KEY);
SET default_storage_engine = MyISAM;
CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p(id) ON DELETE CASCADE);
INSERT INTO p VALUES (1);
INSERT INTO c VALUES (1, 1);
DELETE FROM p;

-- case: server-substitutes-the-engine
-- map: database
-- sync
SET sql_mode = '';
CREATE TABLE p (id INT PRIMARY KEY);
CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p(id) ON DELETE CASCADE) ENGINE=TokuDB;
INSERT INTO p VALUES (1);
INSERT INTO c VALUES (1, 1);
ALTER TABLE c ENGINE=TokuDB;
DELETE FROM p;

-- case: server-enforces-the-engine
-- servers: mariadb
-- map: database
-- sync
SET sql_mode = '', enforce_storage_engine = InnoDB;
CREATE TABLE p (id INT PRIMARY KEY);
CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p(id) ON DELETE CASCADE) ENGINE=MyISAM;
INSERT INTO p VALUES (1);
INSERT INTO c VALUES (1, 1);
DELETE FROM p;

-- case: default-engine-of-tables-that-changed-since
-- map: database
CREATE TABLE p (id INT PRIMARY KEY);
INSERT INTO p VALUES (1), (2);
-- sync
-- pause
SET default_storage_engine = MyISAM;
CREATE TABLE renamed (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p(id) ON DELETE CASCADE);
CREATE TABLE converted (id INT PRIMARY KEY, p INT);
ALTER TABLE converted ADD FOREIGN KEY (p) REFERENCES p(id) ON DELETE CASCADE;
INSERT INTO renamed VALUES (1, 1), (2, 2);
INSERT INTO converted VALUES (1, 1), (2, 2);
DELETE FROM p WHERE id = 1;
ALTER TABLE renamed CHANGE p parent INT;
RENAME TABLE renamed TO other;
ALTER TABLE converted ENGINE=InnoDB;
DELETE FROM p;
-- resume

-- case: engines-of-tables-that-were-dropped-since
-- map: database
-- modes: hard
-- true: SELECT (SELECT count(*) FROM $db.kept) = 1 AND (SELECT count(*) FROM $db.emptied) = 0
CREATE TABLE p (id INT PRIMARY KEY);
INSERT INTO p VALUES (1);
-- sync
-- pause
SET sql_mode = '', default_storage_engine = MyISAM;
CREATE TABLE kept (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p(id) ON DELETE CASCADE);
SET default_storage_engine = InnoDB;
CREATE TABLE emptied (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p(id) ON DELETE CASCADE) ENGINE=TokuDB;
INSERT INTO kept VALUES (1, 1);
INSERT INTO emptied VALUES (1, 1);
DELETE FROM p;
DROP TABLE kept, emptied;
-- resume

-- case: a-plain-migration-met-late
-- map: database
-- refetches
-- sync
-- pause
CREATE TABLE p (id INT PRIMARY KEY);
CREATE TABLE c (id INT PRIMARY KEY, p INT, q INT, FOREIGN KEY (p) REFERENCES p(id) ON DELETE CASCADE);
INSERT INTO p VALUES (1), (2), (3);
INSERT INTO c VALUES (1, 1, 3), (2, 2, 3), (3, 3, 2);
ALTER TABLE c ADD FOREIGN KEY (q) REFERENCES p(id) ON DELETE SET NULL;
DELETE FROM p WHERE id = 1;
ALTER TABLE c DROP FOREIGN KEY c_ibfk_1;
ALTER TABLE p RENAME TO parent;
ALTER TABLE c ENGINE=InnoDB;
RENAME TABLE c TO child;
DELETE FROM parent WHERE id = 2;
-- resume

-- case: server-numbers-the-foreign-key
-- servers: mariadb mysql80 mysql84 mysql96
CREATE TABLE p (id INT PRIMARY KEY);
CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p(id));
INSERT INTO p VALUES (1);
INSERT INTO c VALUES (1, 1);
-- sync
ALTER TABLE c DROP FOREIGN KEY c_ibfk_1, ADD FOREIGN KEY (p) REFERENCES p(id) ON DELETE CASCADE;
ALTER TABLE c DROP CONSTRAINT c_ibfk_2;
DELETE FROM p;

-- case: parent-renamed-by-a-copy
-- map: c
-- resyncs
CREATE TABLE p (id INT PRIMARY KEY);
CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p(id) ON DELETE CASCADE);
INSERT INTO p VALUES (1);
INSERT INTO c VALUES (1, 1);
-- sync
ALTER TABLE p RENAME p2, ADD x INT, ALGORITHM=COPY;
DELETE FROM p2;

-- case: tree-renamed-by-a-change-that-needs-a-copy
-- servers: mariadb mysql57
-- map: database
CREATE TABLE p (id INT PRIMARY KEY, up INT, n INT, FOREIGN KEY (up) REFERENCES p(id) ON DELETE CASCADE);
CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p(id) ON DELETE CASCADE);
INSERT INTO p VALUES (1, NULL, 0), (2, 1, 0);
INSERT INTO c VALUES (1, 1);
-- sync
-- pause
ALTER TABLE p RENAME p2, MODIFY n BIGINT;
DELETE FROM p2 WHERE id = 1;
ALTER TABLE c ADD x INT;
-- resume

-- case: child-rebuilt-after-its-parent-was-renamed-by-a-copy
-- map: c
CREATE TABLE p (id INT PRIMARY KEY);
CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p(id) ON DELETE CASCADE);
INSERT INTO p VALUES (1);
INSERT INTO c VALUES (1, 1);
-- sync
ALTER TABLE p RENAME p2, ALGORITHM=COPY;
ALTER TABLE c ENGINE=InnoDB;
DELETE FROM p2;

-- case: parent-renamed-in-place
-- map: c
CREATE TABLE p (id INT PRIMARY KEY);
CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p(id) ON DELETE CASCADE);
INSERT INTO p VALUES (1);
INSERT INTO c VALUES (1, 1);
-- sync
ALTER TABLE p RENAME p2, ADD x INT;
DELETE FROM p2;

-- case: key-dropped-after-its-parent-was-renamed-by-a-copy
-- map: c
-- resyncs
CREATE TABLE p (id INT PRIMARY KEY, n INT);
CREATE TABLE c (id INT PRIMARY KEY, p INT, CONSTRAINT k FOREIGN KEY (p) REFERENCES p(id) ON DELETE CASCADE);
INSERT INTO p VALUES (1, 0);
INSERT INTO c VALUES (1, 1);
-- sync
-- pause
ALTER TABLE p RENAME p2, MODIFY n BIGINT;
DELETE FROM p2;
ALTER TABLE c DROP FOREIGN KEY k;
-- resume

-- case: a-collation-that-is-not-the-default-everywhere
CREATE TABLE p (id VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY);
CREATE TABLE c (id INT PRIMARY KEY, p VARCHAR(9) COLLATE utf8mb4_general_ci, FOREIGN KEY (p) REFERENCES p(id) ON DELETE CASCADE);
INSERT INTO p VALUES ('Maße'), ('Masse');
INSERT INTO c VALUES (1, 'Maße'), (2, 'Masse');
-- sync
DELETE FROM p WHERE id = 'Masse';

-- case: the-session-chooses-the-default-collation
-- servers: mariadb118
-- map: database
-- sync
-- pause
CREATE TABLE p (id VARCHAR(9) PRIMARY KEY) CHARSET utf8mb4;
CREATE TABLE c (id INT PRIMARY KEY, p VARCHAR(9), FOREIGN KEY (p) REFERENCES p(id) ON DELETE CASCADE) CHARSET utf8mb4;
SET character_set_collations = 'utf8mb4=utf8mb4_general_ci';
CREATE TABLE p2 (id VARCHAR(9) PRIMARY KEY) CHARSET utf8mb4;
CREATE TABLE c2 (id INT PRIMARY KEY, p VARCHAR(9), FOREIGN KEY (p) REFERENCES p2(id) ON DELETE CASCADE) CHARSET utf8mb4;
INSERT INTO p VALUES ('Masse');
INSERT INTO p2 VALUES ('Maße'), ('Masse');
INSERT INTO c VALUES (1, 'Maße'), (2, 'Masse');
INSERT INTO c2 VALUES (1, 'Maße'), (2, 'Masse');
-- resume
-- wait
DELETE FROM p;
DELETE FROM p2 WHERE id = 'Masse';

-- case: the-session-chooses-the-collation-of-utf8mb4
-- servers: mysql80 mysql84 mysql96
-- map: database
-- sync
SET default_collation_for_utf8mb4 = utf8mb4_general_ci;
CREATE TABLE p (id VARCHAR(9) PRIMARY KEY) CHARSET utf8mb4;
CREATE TABLE c (id INT PRIMARY KEY, p VARCHAR(9), FOREIGN KEY (p) REFERENCES p(id) ON DELETE CASCADE) CHARSET utf8mb4;
INSERT INTO p VALUES ('Maße'), ('Masse');
INSERT INTO c VALUES (1, 'Maße'), (2, 'Masse');
-- wait
DELETE FROM p WHERE id = 'Masse';
