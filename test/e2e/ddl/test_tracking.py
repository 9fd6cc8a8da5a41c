"""The definition that is tracked through DDL must be the one that SHOW CREATE TABLE gives afterwards."""

# ruff: noqa: E501
import itertools
import re

import pymysql
import pytest
from harness import Cdc

# A statement that a server refuses is left out there.
STATEMENTS = r"""
CREATE TABLE p (id INT PRIMARY KEY, a INT, b INT, UNIQUE (a, b))
CREATE TABLE n (a INTEGER(5) ZEROFILL, b INT1, c BOOL, d MIDDLEINT SIGNED, e INT8 UNSIGNED, f DEC, g NUMERIC(7), h FIXED(7,2))
ALTER TABLE n ADD (i FLOAT(30), j FLOAT(7,3) DEFAULT 1.5, k DOUBLE PRECISION, l REAL, m BIT, o YEAR(4), p SERIAL)
CREATE TABLE s (a CHAR, b NATIONAL CHAR VARYING(5), c NCHAR(2), d VARCHAR(5) BINARY, e CHAR(3) BYTE, f TEXT(70), g BLOB(300))
ALTER TABLE s ADD h LONG, ADD i LONG VARBINARY, ADD j CHAR(2) ASCII, ADD k TINYTEXT UNICODE, ADD l JSON, ADD m POINT
ALTER TABLE s ADD n VARCHAR(5) COLLATE utf8_bin, ADD o TEXT CHARSET binary, ADD p ENUM('a ', 'b''c', 'd\\e') DEFAULT 'A'
ALTER TABLE s CONVERT TO CHARACTER SET latin1 COLLATE latin1_bin
ALTER TABLE s CONVERT TO CHARACTER SET utf8mb4
ALTER TABLE s DEFAULT CHARSET gbk, ADD q CHAR(1), MODIFY a CHAR(2)
ALTER TABLE s COLLATE utf8mb4_unicode_ci
ALTER TABLE s CHARACTER SET DEFAULT, ADD r CHAR(1) DEFAULT 7
ALTER TABLE s ADD KEY (d(5)), ADD KEY (d(3), f(9) DESC), ADD FULLTEXT (h), ADD UNIQUE (c), ADD UNIQUE (b(2))
ALTER TABLE s MODIFY d VARCHAR(2), MODIFY b VARCHAR(5) NOT NULL, DROP f
ALTER TABLE s ADD UNIQUE (g), ADD UNIQUE INDEX hashed USING HASH (a)
ALTER TABLE s ADD t TEXT COMPRESSED, ADD u UUID, ADD v INET6 DEFAULT '::1', ADD w CHAR(1) COLLATE utf8mb4_uca1400_ai_ci
ALTER TABLE s ADD x VECTOR(3)
CREATE TABLE d (a TIMESTAMP(3) NULL, b DATETIME DEFAULT NOW() ON UPDATE NOW(), c TIME(1) DEFAULT '1:2:3', d DATE DEFAULT '2031-01-02')
SET sql_mode = '', explicit_defaults_for_timestamp = OFF
CREATE TABLE old (a TIMESTAMP, b TIMESTAMP, c TIMESTAMP NULL, d TIMESTAMP DEFAULT '2031-07-01 00:00:00')
ALTER TABLE old ADD e TIMESTAMP(2), ADD f TIMESTAMP FIRST
SET explicit_defaults_for_timestamp = ON
ALTER TABLE old ADD g TIMESTAMP, ADD h TIMESTAMP NOT NULL
CREATE TABLE c (id INT KEY, x INT, y INT, FOREIGN KEY (x) REFERENCES p (id) ON DELETE CASCADE, CONSTRAINT named FOREIGN KEY (x, y) REFERENCES p (a, b) ON UPDATE SET NULL)
ALTER TABLE c ADD z INT, ADD FOREIGN KEY by_z (z) REFERENCES c (id), ADD FOREIGN KEY (y) REFERENCES p (id)
ALTER TABLE c ADD w INT REFERENCES p (id) ON DELETE SET NULL
ALTER TABLE c ADD KEY wider (y, z), ADD CONSTRAINT positive CHECK (id > 0)
RENAME TABLE c TO child, p TO parent
ALTER TABLE parent CHANGE a aa INT
ALTER TABLE child DROP FOREIGN KEY child_ibfk_1, CHANGE x xx INT
ALTER TABLE child DROP CONSTRAINT positive
ALTER TABLE child DROP CONSTRAINT named
ALTER TABLE child RENAME INDEX wider TO renamed
CREATE TABLE twin LIKE child
CREATE TABLE plain (a INT, FOREIGN KEY (a) REFERENCES parent (id)) ENGINE = MyISAM, COMMENT 'x' PACK_KEYS 1
CREATE TABLE k (a INT NOT NULL, b INT, c INT NOT NULL, KEY (a), UNIQUE (b), UNIQUE (a), CONSTRAINT u UNIQUE (c))
ALTER TABLE k MODIFY b INT NOT NULL, DROP INDEX a_2
CREATE UNIQUE INDEX late USING BTREE ON k (a, b) COMMENT 'x' ALGORITHM = INPLACE
ALTER TABLE k ADD CONSTRAINT ignored PRIMARY KEY (b), ALTER a SET DEFAULT -1, ALGORITHM = COPY, LOCK = SHARED
ALTER TABLE k DROP c, ADD c BIGINT NOT NULL FIRST
DROP INDEX `PRIMARY` ON k
ALTER TABLE k ADD g INT GENERATED ALWAYS AS (a + (b * 2)) STORED, ADD v INT AS (a) VIRTUAL, ADD i INT INVISIBLE
ALTER TABLE k ADD KEY ((a + 1)), ADD KEY ((b + 1), a), ALTER i SET VISIBLE, ALTER INDEX late INVISIBLE
ALTER TABLE k ADD e INT DEFAULT (a + 1), RENAME COLUMN i TO j
ALTER TABLE k ADD IF NOT EXISTS a TEXT UNIQUE, ADD COLUMN IF NOT EXISTS (m INT), DROP IF EXISTS nothing, MODIFY IF EXISTS nowhere INT
ALTER TABLE k NOWAIT ADD INDEX IF NOT EXISTS late (m), DROP KEY IF EXISTS never, DROP FOREIGN KEY IF EXISTS none
CREATE OR REPLACE INDEX late ON k (m)
CREATE TABLE r (id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION a VALUES LESS THAN (9) ENGINE InnoDB, PARTITION b VALUES LESS THAN MAXVALUE)
ALTER TABLE r REORGANIZE PARTITION b INTO (PARTITION b VALUES LESS THAN (99), PARTITION c VALUES LESS THAN MAXVALUE)
ALTER TABLE r ADD n INT PARTITION BY HASH (id) PARTITIONS 2
ALTER TABLE r ADD o INT REMOVE PARTITIONING
ALTER TABLE r ORDER BY id, n
""".strip().splitlines()


def definitions(cdc):
    rows = cdc.pg.rows(
        "SELECT table_name, definition FROM mysql_cdc.tracked_table JOIN mysql_cdc.source_config ON id = source_id "
        "WHERE name = %s",
        [cdc.source],
    )
    # Servers print an index's expression in their own way.
    return {table: re.sub(r"(?<=[(,])\('\(.*?\)'\)", "()", definition).splitlines() for table, definition in rows}


def without_open_defaults(tracked, shown):
    """Servers print an expression in their own way, and work out the defaults that the parser leaves open."""
    strip = re.compile(r" DEFAULT .*")
    for mine, theirs in itertools.zip_longest(tracked, shown, fillvalue=""):
        yield (strip.sub("", mine), strip.sub("", theirs)) if " DEFAULT (" in mine else (mine, theirs)


@pytest.mark.resyncs
def test_tracked_definitions_are_those_that_the_server_shows(my, pg, cdc, flavour):
    cdc.add_database()
    witness = Cdc(my, pg, "witness")
    witness.add_source()
    witness.pause()
    refused = []
    for statement in STATEMENTS:
        try:
            my.execute(statement.replace(" by_z", "") if flavour == "mysql57" else statement)
        except pymysql.MySQLError:
            refused.append(statement)
            continue
        cdc.wait()
        tracked = definitions(cdc)
        with pg.connection.transaction(force_rollback=True):
            witness.add_database(target_schema="witness")
            shown = definitions(witness)
        assert tracked.keys() == shown.keys(), statement
        for table in tracked:
            lines = without_open_defaults(tracked[table], shown[table])
            differences = [(mine, theirs) for mine, theirs in lines if mine != theirs]
            assert not differences, f"after {statement}: {differences}"
    assert len(refused) < len(STATEMENTS) / 2, refused
    assert [event["message"] for event in cdc.events() if "read again" in event["message"]] == []
