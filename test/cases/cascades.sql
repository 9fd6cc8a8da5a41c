-- case: cascade-pads-a-varchar
CREATE TABLE p (id CHAR(4) PRIMARY KEY) CHARSET latin1;
CREATE TABLE c (id INT PRIMARY KEY, p VARCHAR(4), FOREIGN KEY (p) REFERENCES p(id) ON UPDATE CASCADE) CHARSET latin1;
INSERT INTO p VALUES ('a');
INSERT INTO c VALUES (1, 'a');
-- sync
UPDATE p SET id = 'b';

-- case: cascade-pads-by-bytes-and-row-format
SET NAMES utf8mb4;
CREATE TABLE p (id CHAR(4) PRIMARY KEY) COLLATE utf8mb4_general_ci;
CREATE TABLE r (id CHAR(4) PRIMARY KEY) COLLATE utf8mb4_general_ci ROW_FORMAT=REDUNDANT;
CREATE TABLE c (p VARCHAR(20), r VARCHAR(20), PRIMARY KEY (p, r),
  FOREIGN KEY (p) REFERENCES p(id) ON UPDATE CASCADE ON DELETE CASCADE,
  FOREIGN KEY (r) REFERENCES r(id) ON UPDATE CASCADE) COLLATE utf8mb4_general_ci;
INSERT INTO p VALUES ('a'), ('b'), ('c'), ('d');
INSERT INTO r VALUES ('a');
INSERT INTO c SELECT id, 'a' FROM p;
-- sync
UPDATE p SET id = 'é' WHERE id = 'a';
UPDATE p SET id = '山水' WHERE id = 'b';
UPDATE p SET id = 'x' WHERE id = 'c';
UPDATE p SET id = 'y' WHERE id = 'x';
UPDATE p SET id = 'z' WHERE id = 'd';
DELETE FROM p WHERE id = 'z';
UPDATE r SET id = 'ü';

-- case: cascade-pads-in-other-character-sets
-- refetches
-- resyncs
SET NAMES utf8mb4;
CREATE TABLE p (a CHAR(4) CHARSET ucs2 UNIQUE, b CHAR(4) CHARSET utf16 UNIQUE, c CHAR(4) CHARSET gbk UNIQUE,
  d CHAR(4) CHARSET sjis UNIQUE, e CHAR(4) CHARSET utf32 UNIQUE, id INT PRIMARY KEY);
CREATE TABLE c (a VARCHAR(9) CHARSET ucs2, b VARCHAR(9) CHARSET utf16, c VARCHAR(9) CHARSET gbk,
  d VARCHAR(9) CHARSET sjis, e VARCHAR(9) CHARSET utf32, id INT PRIMARY KEY,
  FOREIGN KEY (a) REFERENCES p(a) ON UPDATE CASCADE, FOREIGN KEY (b) REFERENCES p(b) ON UPDATE CASCADE,
  FOREIGN KEY (c) REFERENCES p(c) ON UPDATE CASCADE, FOREIGN KEY (d) REFERENCES p(d) ON UPDATE CASCADE,
  FOREIGN KEY (e) REFERENCES p(e) ON UPDATE CASCADE);
INSERT INTO p VALUES ('a', 'a', 'a', 'a', 'a', 1), ('b', 'b', 'b', 'b', 'b', 2);
INSERT INTO c SELECT * FROM p;
-- sync
UPDATE p SET a = 'é', b = '😀', c = 'x', d = 'x', e = '😀' WHERE id = 1;
-- wait
UPDATE p SET c = '山', d = 'ｱ' WHERE id = 2;

-- case: cascade-from-varchar-through-char
-- refetches
SET NAMES utf8mb4;
CREATE TABLE p (id VARCHAR(4) PRIMARY KEY) COLLATE utf8mb4_general_ci;
CREATE TABLE c (id CHAR(4) PRIMARY KEY, FOREIGN KEY (id) REFERENCES p(id) ON UPDATE CASCADE) COLLATE utf8mb4_general_ci;
CREATE TABLE g (id INT PRIMARY KEY, c VARCHAR(6), FOREIGN KEY (c) REFERENCES c(id) ON UPDATE CASCADE)
  COLLATE utf8mb4_general_ci;
INSERT INTO p VALUES ('a'), ('b');
INSERT INTO c VALUES ('a'), ('b');
INSERT INTO g VALUES (1, 'a'), (2, 'b');
-- sync
UPDATE p SET id = 'x ' WHERE id = 'a';
-- wait
UPDATE p SET id = 'é   ' WHERE id = 'b';

-- case: cascade-between-binary-and-varbinary
CREATE TABLE p (id BINARY(4) PRIMARY KEY, v VARBINARY(4) UNIQUE);
CREATE TABLE c (id INT PRIMARY KEY, p VARBINARY(6), v BINARY(4),
  FOREIGN KEY (p) REFERENCES p(id) ON UPDATE CASCADE, FOREIGN KEY (v) REFERENCES p(v) ON UPDATE CASCADE);
INSERT INTO p VALUES ('a', 'abcd');
INSERT INTO c SELECT 1, id, v FROM p;
-- sync
UPDATE p SET id = 'b', v = 'efgh';
UPDATE p SET id = 'c';

-- case: cascade-where-spaces-count-on-mariadb
-- servers: mariadb
-- refetches
CREATE TABLE p (id CHAR(4) PRIMARY KEY) COLLATE utf8mb4_nopad_bin;
CREATE TABLE c (id INT PRIMARY KEY, p VARCHAR(6), FOREIGN KEY (p) REFERENCES p(id) ON UPDATE CASCADE ON DELETE CASCADE)
  COLLATE utf8mb4_nopad_bin;
CREATE TABLE q (id VARCHAR(6) PRIMARY KEY) COLLATE utf8mb4_nopad_bin;
CREATE TABLE d (id INT PRIMARY KEY, q CHAR(4), FOREIGN KEY (q) REFERENCES q(id) ON DELETE CASCADE) COLLATE utf8mb4_nopad_bin;
INSERT INTO p VALUES ('a'), ('b');
INSERT INTO q VALUES ('a'), ('b   '), ('cdef');
SET foreign_key_checks = 0;
INSERT INTO c VALUES (1, 'a'), (2, 'b');
INSERT INTO d VALUES (1, 'a'), (2, 'b'), (3, 'cdef');
SET foreign_key_checks = 1;
-- sync
UPDATE p SET id = CONCAT(id, 'x');
DELETE FROM p WHERE id = 'ax';
DELETE FROM q WHERE id = 'a';
-- wait
DELETE FROM q;

-- case: cascade-where-spaces-count-on-mysql
-- servers: mysql80 mysql84 mysql96
-- refetches
CREATE TABLE p (id CHAR(4) PRIMARY KEY) COLLATE utf8mb4_0900_bin;
CREATE TABLE c (id INT PRIMARY KEY, p VARCHAR(6), FOREIGN KEY (p) REFERENCES p(id) ON UPDATE CASCADE ON DELETE CASCADE)
  COLLATE utf8mb4_0900_bin;
CREATE TABLE q (id VARCHAR(6) PRIMARY KEY) COLLATE utf8mb4_0900_bin;
CREATE TABLE d (id INT PRIMARY KEY, q CHAR(4), FOREIGN KEY (q) REFERENCES q(id) ON DELETE CASCADE) COLLATE utf8mb4_0900_bin;
INSERT INTO p VALUES ('a'), ('b');
INSERT INTO q VALUES ('a'), ('b   '), ('cdef');
SET foreign_key_checks = 0;
INSERT INTO c VALUES (1, 'a'), (2, 'b');
INSERT INTO d VALUES (1, 'a'), (2, 'b'), (3, 'cdef');
SET foreign_key_checks = 1;
-- sync
UPDATE p SET id = CONCAT(id, 'x');
DELETE FROM p WHERE id = 'ax';
DELETE FROM q WHERE id = 'a';
-- wait
DELETE FROM q;
