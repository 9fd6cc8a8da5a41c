"""Records the binlogs in this folder anew. They are the input of binlog_test.cpp, and the fuzzers' seeds.

Run from test/: python3 -m unit.binlogs.record
"""

import shutil
from pathlib import Path

from harness import MySQLServer
from harness.mysql import FLAVOURS

EVERYWHERE = r"""
SET time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES', timestamp = 1900000000.25;
CREATE TABLE numbers (y YEAR, a TINYINT, b SMALLINT UNSIGNED, bits BIT(12), c MEDIUMINT, d DECIMAL(20,10),
  e INT UNSIGNED,
  f FLOAT, g DOUBLE, h BIGINT, i BIGINT UNSIGNED) CHARSET latin1;
INSERT INTO numbers VALUES (2155, -128, 65535, 2563, -8388608, -1000000000.000000007, 4294967295, 0.5, -2.25,
  -9223372036854775808, 18446744073709551615);
CREATE TABLE times (d DATE, a DATETIME, b DATETIME(3), s TIMESTAMP(6) NULL, t TIME, u TIME(2),
  v TIME(6)) CHARSET latin1;
INSERT INTO times VALUES ('2031-02-30', '9999-12-31 23:59:59', '2031-04-05 06:07:08.009', '1970-01-01 00:00:01.000002',
  '-838:59:59', '-00:00:00.07', '01:00:00.000003');
CREATE TABLE strings (p POINT, a CHAR(100) CHARSET utf8mb4, e ENUM('x','ü'), b BINARY(3),
  s SET('a','b','c') CHARSET ucs2,
  c VARCHAR(300), d TINYTEXT CHARSET gbk, f LONGBLOB) CHARSET latin1;
INSERT INTO strings VALUES (NULL, 'one  ', 'ü', 'a', 'a,c', 'two ', 'three', '');
UPDATE strings SET c = NULL;
SET binlog_row_image = MINIMAL;
CREATE TABLE pairs (id INT PRIMARY KEY, v INT) CHARSET latin1;
INSERT INTO pairs VALUES (1, 2), (3, 4);
UPDATE pairs SET v = 5 WHERE id = 1;
SET binlog_row_image = FULL, foreign_key_checks = 0;
XA START 'g1', 'b', 7; DELETE FROM pairs WHERE id = 3; XA END 'g1', 'b', 7; XA PREPARE 'g1', 'b', 7;
XA COMMIT 'g1', 'b', 7;
SET foreign_key_checks = 1;
"""
MYSQL = r"""
CREATE TABLE docs (id INT PRIMARY KEY, unused JSON, j JSON) CHARSET latin1;
INSERT INTO docs VALUES (1, NULL, JSON_OBJECT('a b', 'dark', 'list', JSON_ARRAY(1, -70000, TRUE, NULL, 0.5e0,
  1e15, 1e-16),
  'cost', 4.25, 'day', DATE'2031-05-06', 'at', TIMESTAMP'2031-05-06 07:08:09', 'for', TIME'-11:02:03.5', 'raw', x'C0DE',
  'big', 18000000000000000001));
"""
MYSQL8 = r"""
SET binlog_row_value_options = PARTIAL_JSON, binlog_row_image = MINIMAL;
UPDATE docs SET j = JSON_REMOVE(JSON_SET(j, '$."a b"', 'dim'), '$.list[0]');
SET binlog_row_image = FULL;
CREATE TABLE indexed (id INT PRIMARY KEY, j JSON, KEY ((CAST(j AS CHAR(9) ARRAY))), KEY ((id + 1)),
  KEY ((CAST(j->'$[9]' AS DECIMAL(5,2) ARRAY))), KEY ((CAST(j->'$[9]' AS DATETIME(3) ARRAY))), k JSON) CHARSET latin1;
INSERT INTO indexed VALUES (1, '["a"]', '["long enough to be patched", 2]');
UPDATE indexed SET k = JSON_SET(k, '$[1]', 3);
SET binlog_transaction_compression = ON;
BEGIN; INSERT INTO pairs VALUES (6, 7); INSERT INTO strings (f) VALUES (REPEAT('z', 300000)); COMMIT;
SET binlog_transaction_compression = OFF;
"""
MYSQL9 = r"""
CREATE TABLE vectors (v VECTOR(2), a VARCHAR(3) CHARSET gbk, b VARCHAR(3)) CHARSET latin1;
SET gtid_next = '01020304-0506-0708-090a-0b0c0dfe80ff:nightly:300';
INSERT INTO vectors VALUES (x'61626364', 'x', 'y');
SET gtid_next = AUTOMATIC;
"""
MARIADB = r"""
CREATE TABLE own (u UUID, a INET6, b INET4, c VARCHAR(255) COMPRESSED, d TEXT COMPRESSED, e TEXT CHARSET gbk,
  UNIQUE (e) USING HASH) CHARSET latin1;
INSERT INTO own VALUES ('6b1d2c3e-4f50-1a6b-8c7d-9e0f1a2b0000', '2001:db8::', '10.0.0.0', 'short',
  REPEAT('c', 2000), 'x');
SET GLOBAL mysql56_temporal_format = OFF;
CREATE TABLE old_times (a DATETIME, b DATETIME(3), r TIMESTAMP NULL, s TIMESTAMP(5) NULL, t TIME,
  u TIME(2)) CHARSET latin1;
INSERT INTO old_times VALUES ('9999-12-31 23:59:59', '2031-04-05 06:07:08.009', '1970-01-01 00:00:01',
  '1970-01-01 00:00:01.00002', '-838:59:59', '-00:00:00.07');
SET binlog_alter_two_phase = ON;
ALTER TABLE pairs FORCE;
SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10;
CREATE TABLE packed (f LONGBLOB) CHARSET latin1;
INSERT INTO packed VALUES (REPEAT('z', 300000));
UPDATE packed SET f = 'what is left';
"""
GTIDS = ["--gtid-mode=ON", "--enforce-gtid-consistency=ON"]
FULL = "--binlog-row-metadata=FULL"
RECORDINGS = {
    "mariadb": (EVERYWHERE + MARIADB, [FULL]),
    "mysql57": (EVERYWHERE + MYSQL, ["--binlog-checksum=NONE"]),
    "mysql80": (EVERYWHERE + MYSQL + MYSQL8, GTIDS),
    "mysql84": (EVERYWHERE + MYSQL + MYSQL8, [FULL]),
    "mysql96": (EVERYWHERE + MYSQL + MYSQL8 + MYSQL9, [*GTIDS, FULL]),
}


def record(flavour):
    script, options = RECORDINGS[flavour]
    with MySQLServer(flavour, *options) as server:
        database = server.create_database("db")
        database.execute("FLUSH BINARY LOGS")
        file = server.binlog_position().split(":")[0]
        database.execute(script)
        database.execute("FLUSH BINARY LOGS")
        following = server.binlog_position().split(":")[0]
        shutil.copyfile(server.data / file, Path(__file__).with_name(f"{flavour}.binlog"))
        if flavour == "mysql96":
            shutil.copyfile(server.data / following, Path(__file__).with_name(f"{flavour}-open.binlog"))


if __name__ == "__main__":
    for name in FLAVOURS:
        record(name)
