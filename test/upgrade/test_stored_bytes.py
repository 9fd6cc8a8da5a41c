"""The bytes in the catalog carry no version, and an update or a restore hands them to the new library as they are.

So this build must write what 0.1.0 wrote, which both are held to here. test/unit/stored_forms_test.cpp has every kind
of value, and definitions.
"""

import hashlib
import struct
import sys

import pytest
from harness import Cdc, poll

pytestmark = pytest.mark.one_server


@pytest.fixture(params=[pytest.param("0.1.0", marks=pytest.mark.slow), "present"])
def either(request, my):
    server = (
        request.getfixturevalue("packages").server if request.param == "0.1.0" else request.getfixturevalue("pg_server")
    )
    return Cdc(my, server.create_database())


def records(data):
    """Splits byte strings that each follow their length."""
    found = []
    while data:
        end = 4 + int.from_bytes(data[:4], "little")
        assert end <= len(data)
        found.append(data[4:end])
        data = data[end:]
    return found


@pytest.mark.skipif(sys.byteorder != "little", reason="a target's keys are stored in the machine's byte order")
def test_keys_cursors_and_prepared_transactions(my, either, prepared_xa):
    cdc, pg = either, either.pg
    my.execute("""
        CREATE TABLE t (i INT, s VARCHAR(9) CHARSET latin1, d DATE, n DECIMAL(4, 2), PRIMARY KEY (i, s, d, n));
        CREATE TABLE zero (d DATE PRIMARY KEY);
        SET sql_mode = ''; INSERT INTO zero VALUES ('0000-00-00')""")
    my.execute("INSERT INTO t VALUES " + ",".join(f"({i}, 'é', '2000-01-03', 1.5)" for i in range(1, 201)))
    cdc.add_database()
    cdc.wait()

    # A replaced key: the SHA-256 of the target's key, and the source's key.
    minus_infinity = bytes.fromhex("01 00000080")
    assert pg.rows("SELECT target_key, source_key FROM mysql_cdc.replaced_key") == [
        (hashlib.sha256(minus_infinity).digest(), bytes.fromhex("07 0000 00 00 00 00 00 00000000"))
    ]

    # A prepared transaction: its table map and its row event as the server wrote them, without checksums.
    with prepared_xa("INSERT INTO t VALUES (999, 'a', '2000-01-03', 1.5)"):
        cdc.wait()
        ((xid, piece, events),) = pg.rows("SELECT xid, piece, events FROM mysql_cdc.xa_prepared")
    assert (xid, piece) == ("X'68656c64',X'',1", 0)
    table_map, row = records(events)
    assert table_map[4] == 19 and row[4] in (23, 30)
    assert row.endswith(bytes.fromhex("e7030000 0161 23a00f 8132"))
    cdc.wait()

    # A resync under way: the source's key of the last row read, and the target's key of each row seen.
    pg.server.set("mysql_cdc.chunk_rows", 1)
    pg.server.set("mysql_cdc.copy_rows_per_second", 2)
    cdc.call("resync", f"{my.name}.t")
    poll(lambda: pg.value("SELECT count(*) FROM mysql_cdc.sync_seen"))
    cdc.pause()
    ((cursor, count),) = pg.rows(
        "SELECT sync_cursor, rows_copied FROM mysql_cdc.mapping_progress WHERE sync_cursor IS NOT NULL"
    )
    rest = "0a 01000000 e9  07 d007 01 03 00 00 00 00000000  06 04000000 312e3530"
    assert cursor == struct.pack("<Bq", 2, count) + bytes.fromhex(rest)
    seen = records(pg.value("SELECT keys FROM mysql_cdc.sync_seen ORDER BY id LIMIT 1"))
    assert seen[0] == bytes.fromhex("01 01000000  01 02000000 c3a9  01 02000000  01 06000000 0081 0100 8813")
