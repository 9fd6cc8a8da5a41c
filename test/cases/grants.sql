-- An account that may not read everything. What it lacks for one table must not stop the others.

-- case: select-revoked-before-a-resync
-- resyncs
-- account: narrow
-- fails: t
CREATE TABLE t (id INT PRIMARY KEY);
CREATE TABLE other (id INT PRIMARY KEY);
GRANT SELECT ON t TO narrow@'%';
GRANT SELECT ON other TO narrow@'%';
-- sync
REVOKE SELECT ON t FROM narrow@'%';
ALTER TABLE t ADD at DATETIME DEFAULT NOW();
INSERT INTO other VALUES (1);

-- case: a-column-is-added-that-no-grant-covers
-- resyncs
-- account: narrow
-- fails: t
CREATE TABLE t (id INT PRIMARY KEY);
CREATE TABLE other (id INT PRIMARY KEY);
GRANT SELECT (id), SHOW VIEW ON t TO narrow@'%';
GRANT SELECT ON other TO narrow@'%';
INSERT INTO t VALUES (1);
-- sync
ALTER TABLE t ADD at DATETIME DEFAULT NOW();
INSERT INTO other VALUES (1);
