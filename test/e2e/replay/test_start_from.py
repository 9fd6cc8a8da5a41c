"""Every form of start_from, seen through a table that is added without a copy."""

import datetime
import re

import psycopg
import pytest
from harness import Cdc, replication
from harness.background import Repeat

INSERT = "INSERT INTO t VALUES ()"


def replayed(my, pg, name, start_from):
    """The ids that a new source, starting there, brings."""
    cdc = Cdc(my, pg, name)
    cdc.add_source(start_from=start_from)
    target = cdc.follow("t", target=f"public.{name}", snapshot=False)
    ids = pg.column(f"SELECT id FROM {target} ORDER BY id")
    cdc.call("remove_source", name)
    return ids


def next_second(my):
    now = my.value("SELECT UNIX_TIMESTAMP()")
    Cdc.poll(lambda: my.value("SELECT UNIX_TIMESTAMP()") > now)
    return datetime.datetime.fromtimestamp(now + 1, datetime.UTC)


def test_every_form(new_mysql, flavour, pg):
    my = new_mysql(*replication.replica_options(flavour, 1)).create_database()
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    position = my.server.binlog_position()
    my.execute("INSERT INTO t VALUES (2); FLUSH BINARY LOGS; INSERT INTO t VALUES (3)")
    gtids = my.value("SELECT @@global.gtid_binlog_pos" if my.server.is_mariadb else "SELECT @@global.gtid_executed")
    my.execute("INSERT INTO t VALUES (4)")
    instant = next_second(my)
    my.execute("INSERT INTO t VALUES (5); FLUSH BINARY LOGS; INSERT INTO t VALUES (6)")
    in_tokyo = instant.astimezone(datetime.timezone(datetime.timedelta(hours=9)))

    assert replayed(my, pg, "latest", "latest") == []
    assert replayed(my, pg, "earliest", "earliest") == [1, 2, 3, 4, 5, 6]
    assert replayed(my, pg, "by_position", position) == [2, 3, 4, 5, 6]
    assert replayed(my, pg, "by_file", "binlog.000002:4") == [3, 4, 5, 6]
    assert replayed(my, pg, "by_gtids", gtids) == [4, 5, 6]
    assert replayed(my, pg, "in_utc", instant.strftime("%Y-%m-%d %H:%M:%S")) == [5, 6]
    assert replayed(my, pg, "in_tokyo", in_tokyo.isoformat()) == [5, 6]


def test_the_gtid_set_of_latest_is_that_of_its_position_on_a_busy_server(new_mysql, flavour, pg):
    my = new_mysql(*replication.replica_options(flavour, 1)).create_database()
    my.execute("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY)")
    one, other = my.session(), my.session()
    with Repeat(lambda: one.execute(INSERT)), Repeat(lambda: other.execute(INSERT)):
        for number in range(5):
            cdc = Cdc(my, pg, f"src{number}")
            cdc.add_source()
            status = cdc.status()
            cdc.call("remove_source", cdc.source)
            file, offset = status["position"].split(":")
            before = [row for row in my.rows(f"SHOW BINLOG EVENTS IN '{file}'") if row[1] < int(offset)]
            # The server's only transactions are its own, numbered from 1.
            assert int(re.search(r"\d+$", status["gtid_set"])[0]) == sum(row[2] == "Gtid" for row in before)


def test_a_source_without_mappings_stays_at_its_start(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    cdc.add_source()
    my.execute("INSERT INTO t VALUES (2)")
    target = cdc.follow("t", snapshot=False)
    assert pg.column(f"SELECT id FROM {target}") == [2]


def test_places_that_do_not_exist(my, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    file, offset = my.server.binlog_position().split(":")
    lacking = "0-1-999999999" if my.server.is_mariadb else "3e11fa47-71ca-11e1-9e33-c80aa9429562:1-5"
    for start_from, message in [
        ("yesterday", "not a place in the binlog"),
        ("2031-02-30 00:00:00", "not a place in the binlog"),
        ("2999-01-01", "in the future"),
        ("binlog.999999:4", "no such binlog file"),
        (f"{file}:{int(offset) + 1000}", "the file has only"),
        (f"{file}:{int(offset) - 31}", "inside a transaction"),
        (lacking, "lacks transaction|gtid_mode"),
    ]:
        with pytest.raises(psycopg.errors.InvalidParameterValue, match=message):
            cdc.add_source(start_from=start_from)
