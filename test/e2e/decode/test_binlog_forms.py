"""Forms of the binlog that depend on a server's global settings, and so cannot be case files."""

import struct

import pymysql
import pytest
from harness import Cdc

TABLE = """CREATE TABLE t (id INT UNSIGNED PRIMARY KEY, y YEAR, n INT, s LONGTEXT, e ENUM('a','é'), at DATETIME(3),
             since TIMESTAMP(2) NULL, span TIME(4), day DATETIME, hours TIME) CHARSET latin1"""


def write(my, first):
    my.execute(f"""
        INSERT INTO t VALUES ({first}, 2031, -1, REPEAT('é', 3000), 'é', '2031-04-05 06:07:08.009',
            '2031-04-05 06:07:08.25', '-100:00:00.0001', '1000-01-01 00:00:01', '-00:00:01');
        INSERT INTO t (id) VALUES ({first + 1}), ({first + 2});
        UPDATE t SET s = REPEAT('u', 3000) WHERE id > {first};
        DELETE FROM t WHERE id = {first + 1}""")


def start(server, pg):
    my = server.create_database()
    my.execute(TABLE)
    cdc = Cdc(my, pg)
    cdc.follow("t")
    return my, cdc


def assert_streamed(cdc):
    """A resync would hide a wrong decoder."""
    cdc.assert_equal()
    assert cdc.events("resync") == []


def test_settings_that_change_while_it_streams(new_mysql, pg):
    server = new_mysql("--binlog-checksum=NONE")
    my, cdc = start(server, pg)
    settings = ["binlog_checksum = NONE", "binlog_checksum = CRC32", "binlog_checksum = NONE"]
    if server.flavour != "mysql57":
        settings += ["binlog_row_metadata = FULL", "binlog_row_metadata = MINIMAL"]
    if server.is_mariadb:
        settings += ["log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10"]
    elif server.flavour == "mysql57":
        settings += ["log_bin_use_v1_row_events = ON"]
    settings += ["binlog_checksum = CRC32"]
    for number, setting in enumerate(settings):
        my.execute(f"SET GLOBAL {setting}")
        my.execute(f"ALTER TABLE t COMMENT '{'long enough to be compressed ' * 5}', ADD KEY k{number} (n)")
        write(my, 10 * number)
        assert_streamed(cdc)
        if number % 3 == 1:
            cdc.pause()
            write(my, 10 * number + 5)
            cdc.resume()
    assert_streamed(cdc)
    assert cdc.events("error") == []


@pytest.mark.servers("mariadb")
def test_old_temporal_types(new_mysql, pg):
    my, cdc = start(new_mysql("--mysql56-temporal-format=OFF"), pg)
    write(my, 0)
    assert_streamed(cdc)


@pytest.mark.servers("mariadb")
def test_events_with_position_zero(new_mysql, pg):
    """MariaDB 11.4 gives no position to the events inside a transaction. Here they are erased from a closed file."""
    server = new_mysql("--binlog-checksum=NONE")
    my, cdc = start(server, pg)
    cdc.pause()
    file, offset = server.binlog_position().split(":")
    write(my, 0)
    end = server.binlog_position()
    my.execute("FLUSH BINARY LOGS")
    binlog = bytearray((server.data / file).read_bytes())
    offset = int(offset)
    while offset < len(binlog):
        kind, _, size = struct.unpack_from("<BII", binlog, offset + 4)
        if kind in (19, 23, 24, 25, 160):
            struct.pack_into("<I", binlog, offset + 13, 0)
        offset += size
    (server.data / file).write_bytes(binlog)
    assert cdc.select("peek", cdc.source, since="earliest")[-1]["position"] == end
    cdc.resume()
    assert_streamed(cdc)
    assert cdc.table_status("t")["inserts"] == 3


@pytest.mark.one_server
@pytest.mark.parametrize(("damage", "reason"), [("type", "type 99"), ("length", "malformed")])
def test_an_event_that_cannot_be_read_stops_the_source(new_mysql, pg, damage, reason):
    server = new_mysql("--binlog-checksum=NONE")
    my = server.create_database()
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(50) CHARSET latin1)")
    cdc = Cdc(my, pg)
    target = cdc.follow("t")
    cdc.pause()
    file, offset = server.binlog_position().split(":")
    my.execute("INSERT INTO t VALUES (1, 'needle'); FLUSH BINARY LOGS")
    events = my.dicts(f"SHOW BINLOG EVENTS IN '{file}' FROM {offset}")
    (rows,) = [event for event in events if event["Event_type"].startswith("Write_rows")]
    whole = (server.data / file).read_bytes()
    place = rows["Pos"] + 4 if damage == "type" else whole.rindex(b"needle") - 1
    (server.data / file).write_bytes(whole[:place] + bytes([99]) + whole[place + 1 :])
    cdc.resume()
    cdc.poll(lambda: reason in (cdc.status()["last_error"] or ""))
    assert pg.rows(f"SELECT * FROM {target}") == []

    (server.data / file).write_bytes(whole)
    cdc.resume()
    cdc.assert_equal()


def test_a_myisam_statement_that_fails_half_way(my, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY) ENGINE=MyISAM; INSERT INTO t VALUES (3)")
    cdc.follow("t")
    with pytest.raises(pymysql.IntegrityError):
        my.execute("INSERT INTO t VALUES (1), (2), (3), (4)")
    assert_streamed(cdc)
    assert cdc.table_status("t")["inserts"] == 2
