"""The main job at size: a million rows are added under sysbench's writes, with a crash during the copy and after it."""

import contextlib

import pytest
from harness import Cdc, poll
from harness.system import run, spawn

ROWS = 1_000_000


def sysbench(my, *arguments):
    connection = [f"--mysql-socket={my.server.socket}", "--mysql-user=root", f"--mysql-db={my.name}"]
    return ["sysbench", "oltp_write_only", *connection, f"--table-size={ROWS}", "--rand-seed=1", *arguments]


@contextlib.contextmanager
def load(my, log):
    process = spawn(sysbench(my, "--time=0", "--rate=300", "--rand-type=uniform", "run"), log)
    try:
        yield
        assert process.poll() is None, log.read_text()
    finally:
        process.kill()
        process.wait()
    poll(
        lambda: my.value("SELECT COUNT(*) FROM information_schema.processlist WHERE user = 'root' AND db = DATABASE()"),
        1,
    )


@pytest.mark.slow
@pytest.mark.servers("mysql84")
def test_a_million_rows_under_load_with_two_crashes(new_mysql, new_postgres, tmp_path):
    my = new_mysql("--innodb-buffer-pool-size=512M", "--innodb-redo-log-capacity=512M").create_database()
    pg = new_postgres({"shared_buffers": "512MB"}).create_database()
    cdc = Cdc(my, pg)
    run(sysbench(my, "--create_secondary=off", "prepare"))

    def total(counter):
        return sum(mapping[counter] for mapping in cdc.mappings())

    # The limit holds the copy open until the first crash, however fast the machine is.
    pg.server.set("mysql_cdc.copy_rows_per_second", 100_000)
    with load(my, tmp_path / "sysbench.log"):
        hard = cdc.add_table("sbtest1")
        soft = cdc.add_table("sbtest1", target="public.soft", on_delete="soft")
        poll(lambda: total("rows_copied") > ROWS / 4, timeout=300)
        pg.server.crash()
        assert "copying" in [mapping["state"] for mapping in cdc.mappings()]
        pg.server.set("mysql_cdc.copy_rows_per_second", 0)
        cdc.wait(timeout=600)

        updates = total("updates")
        poll(lambda: total("updates") > updates + 1000)
        pg.server.crash()
        updates = total("updates")
        poll(lambda: total("updates") > updates + 1000)

    # sysbench inserts again whatever it deletes.
    my.execute("DELETE FROM sbtest1 WHERE id <= 1000")
    cdc.assert_equal(timeout=600)
    assert pg.value(f"SELECT count(*) FROM {hard}") == ROWS - 1000
    assert pg.rows(f"SELECT count(*), count(*) FILTER (WHERE is_deleted) FROM {soft}") == [(ROWS, 1000)]
