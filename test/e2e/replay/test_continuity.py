"""A purged binlog resyncs by itself. A reset, restored or replaced server fails with the targets untouched."""

import shutil

import pytest
from harness import Cdc, poll, replication
from harness.system import free_port


@pytest.fixture
def cdc(new_mysql, pg):
    """Follows a table with the rows 1 and 2, on a server of its own."""
    return follow_two_rows(new_mysql("--server-id=1"), pg)


def follow_two_rows(server, pg):
    cdc = Cdc(server.create_database("shop"), pg)
    cdc.my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    cdc.follow("t")
    cdc.my.execute("INSERT INTO t VALUES (2)")
    cdc.wait()
    return cdc


def ids(cdc):
    return cdc.pg.column("SELECT id FROM shop.t ORDER BY id")


def purge_all(cdc):
    cdc.my.execute("FLUSH BINARY LOGS")
    current = cdc.my.server.binlog_position().split(":")[0]

    # A file stays while a reader that has gone is not yet noticed, or MariaDB still needs it for recovery.
    def files_left():
        cdc.my.execute("PURGE BINARY LOGS TO %s", [current])
        return len(cdc.my.rows("SHOW BINARY LOGS"))

    cdc.poll(files_left, 1)


def reset_binlog(server, second):
    """Begins the binlog anew, with a file that gives `second` as its time."""
    poll(lambda: [row for row in server.admin.rows("SHOW PROCESSLIST") if row[4].startswith("Binlog Dump")], [])
    server.admin.execute(f"SET timestamp = {second}")
    server.reset_binlog()
    server.admin.execute("SET timestamp = DEFAULT")


def assert_fails_untouched(cdc, reason):
    assert reason in cdc.wait_for_state("failed")["last_error"]
    with pytest.raises(Exception, match="new_server"):
        cdc.wait()
    cdc.resume()
    cdc.wait_for_state("failed")
    assert ids(cdc) == [1, 2]


@pytest.mark.resyncs
def test_a_purged_binlog_resyncs(cdc):
    cdc.pause()
    cdc.my.execute("DELETE FROM t WHERE id = 1; ALTER TABLE t ADD c INT; INSERT INTO t VALUES (3, 3)")
    purge_all(cdc)
    cdc.resume()
    cdc.assert_equal("t")
    assert any("purged" in event["message"] for event in cdc.events("binlog"))


def test_with_gtids_a_purge_that_lost_nothing_causes_no_resync(new_mysql, flavour, pg):
    cdc = follow_two_rows(new_mysql(*replication.replica_options(flavour, 1)), pg)
    cdc.pause()
    purge_all(cdc)
    cdc.my.execute("DELETE FROM t WHERE id = 1")
    cdc.resume()
    cdc.assert_equal("t")
    assert cdc.events("resync") == []


def test_a_restart_or_crash_continues(cdc):
    cdc.my.server.restart()
    cdc.my.execute("INSERT INTO t VALUES (3)")
    cdc.my.server.kill()
    cdc.my.server.start()
    cdc.my.execute("DELETE FROM t WHERE id = 1")
    cdc.assert_equal("t")
    assert cdc.events("resync") == []


@pytest.mark.servers("mariadb")  # whose identity depends on the port
def test_a_server_that_moved_to_another_port_continues(cdc):
    replication.move_to(cdc.my.server, free_port())
    cdc.call("alter_source", "src", url=cdc.my.server.url())
    cdc.my.execute("DELETE FROM t WHERE id = 1")
    cdc.assert_equal("t")
    assert cdc.events("resync") == []


@pytest.mark.parametrize(
    ("seconds_later", "first_rows", "reason"),
    [
        pytest.param(1, "(3)", "another one of the same name", id="later"),
        pytest.param(0, "(3)", "has other events", id="same_second_and_offsets"),
        pytest.param(0, "(3), (4), (5)", "has other events", id="same_second"),
    ],
)
@pytest.mark.parametrize("checksum", ["CRC32", pytest.param("NONE", marks=pytest.mark.slow)])
@pytest.mark.resyncs
def test_a_reset_binlog_that_has_grown_past_the_position(new_mysql, pg, checksum, seconds_later, first_rows, reason):
    cdc = Cdc(new_mysql(f"--binlog-checksum={checksum}").create_database("shop"), pg)
    cdc.my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    second = cdc.my.value("SELECT UNIX_TIMESTAMP()")
    reset_binlog(cdc.my.server, second)
    cdc.follow("t")
    cdc.my.execute("INSERT INTO t VALUES (2)")
    cdc.wait()
    cdc.pause()

    reset_binlog(cdc.my.server, second + seconds_later)
    cdc.my.execute(f"INSERT INTO t VALUES {first_rows}; DELETE FROM t WHERE id = 1")
    cdc.resume()
    assert_fails_untouched(cdc, "reset or restored")
    assert reason in cdc.wait_for_state("failed")["last_error"]
    cdc.resume(new_server=True)
    cdc.assert_equal("t")


@pytest.mark.resyncs
def test_a_reset_with_the_same_time_before_any_transaction_was_read(new_mysql, pg):
    cdc = Cdc(new_mysql().create_database("shop"), pg)
    cdc.my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    second = cdc.my.value("SELECT UNIX_TIMESTAMP()")
    reset_binlog(cdc.my.server, second)
    cdc.follow("t")
    # From here on, a reset by the server's own clock makes a file with another time, which a restart cannot hide.
    assert cdc.my.value("SELECT UNIX_TIMESTAMP()") > second
    cdc.pause()
    cdc.resume()
    cdc.wait()
    assert cdc.events("resync") == []

    cdc.pause()
    cdc.my.execute("INSERT INTO t VALUES (1)")
    reset_binlog(cdc.my.server, second)
    cdc.my.execute("INSERT INTO t VALUES (2)")
    cdc.resume()
    cdc.assert_equal("t")
    assert any("RESET" in event["message"] for event in cdc.events("binlog"))


@pytest.mark.resyncs
def test_a_server_restored_from_an_older_copy(new_mysql, pg, tmp_path):
    server = new_mysql()
    cdc = Cdc(server.create_database("shop"), pg)
    cdc.my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    server.stop()
    shutil.copytree(server.data, tmp_path / "backup")
    server.start()
    cdc.my.execute("INSERT INTO t VALUES (2)")
    cdc.follow("t")
    server.kill()
    shutil.rmtree(server.data)
    shutil.move(tmp_path / "backup", server.data)
    server.start()
    assert_fails_untouched(cdc, "reset or restored")
    cdc.resume(new_server=True)
    cdc.assert_equal("t")


@pytest.mark.resyncs
def test_an_empty_server_at_the_same_address(cdc):
    cdc.my.execute("FLUSH BINARY LOGS")
    cdc.wait()
    cdc.my.server.reinitialize()
    assert_fails_untouched(cdc, "server")

    cdc.my.server.admin.execute("CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY)")
    cdc.my.execute("INSERT INTO t VALUES (7)")
    cdc.resume(new_server=True)
    cdc.assert_equal("t")


def test_an_unrelated_server_with_the_same_id_and_more_transactions(cdc, new_mysql):
    other = new_mysql("--server-id=1").create_database("shop")
    other.execute(
        "CREATE TABLE t (id INT PRIMARY KEY);" + "".join(f"INSERT INTO t VALUES ({n});" for n in range(5, 15))
    )
    cdc.call("alter_source", "src", url=other.server.url())
    assert_fails_untouched(cdc, "another server")

    cdc.call("alter_source", "src", url=cdc.my.server.url())
    cdc.my.execute("INSERT INTO t VALUES (3)")
    cdc.assert_equal("t")
    assert cdc.events("resync") == []
