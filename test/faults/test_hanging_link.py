"""A link that hangs keeps nobody waiting: not a DROP, not a shutdown, and not another source."""

import psycopg
import pytest
from harness import Cdc, poll
from harness.system import living_processes

pytestmark = pytest.mark.one_server


@pytest.fixture(params=["streaming", "copying", "connecting"])
def hanging(request, my, pg, cdc, proxy):
    """The process id of a worker that hangs on its link, with timeouts too long to free it during the test."""
    pg.server.set("mysql_cdc.heartbeat_interval", 60_000)
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES " + ", ".join(f"({n})" for n in range(2000)))
    cdc.add_source(proxy.url("connect_timeout=600"))
    if request.param == "copying":
        pg.server.set("mysql_cdc.chunk_rows", 1)
        pg.server.set("mysql_cdc.copy_rows_per_second", 100)
        cdc.add_table("t")
        poll(lambda: cdc.table_status("t")["rows_copied"])
    else:
        cdc.follow("t")

    connections = proxy.connections
    proxy.stall(new_links_too=True)
    if request.param == "connecting":
        proxy.cut()
        poll(lambda: proxy.connections > connections)
    pg.execute("SET statement_timeout = '30s'")
    return cdc.status()["pid"]


def assert_ends(pid):
    poll(lambda: pid not in living_processes(), timeout=30)


def test_drop_database(pg, hanging):
    pg.close()
    pg.server.admin.execute(f"DROP DATABASE {pg.name}")
    assert_ends(hanging)


def test_drop_extension(my, pg, hanging):
    pg.execute("DROP EXTENSION mysql_cdc CASCADE")
    assert_ends(hanging)
    assert pg.value(f"SELECT count(*) FROM {my.name}.t") > 0


def test_remove_source(cdc, hanging):
    cdc.call("remove_source", cdc.source)
    assert_ends(hanging)


def test_fast_shutdown(pg, cdc, proxy, hanging):
    pg.server.stop()
    assert "database system is shut down" in pg.server.log()
    assert "abnormal" not in pg.server.log()

    proxy.heal()
    pg.server.start()
    pg.server.set("mysql_cdc.chunk_rows", 1000)
    pg.server.set("mysql_cdc.copy_rows_per_second", 0)
    cdc.assert_equal()


def test_a_caller_can_give_up_and_other_sources_go_on(my, pg, cdc, hanging):
    pg.execute("SET statement_timeout = '300ms'")
    with pytest.raises(psycopg.errors.QueryCanceled):
        cdc.wait(timeout=600)
    pg.execute("RESET statement_timeout")

    other = Cdc(my.server.create_database(), pg, "other")
    other.my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    other.add_table("t")
    other.assert_equal()


@pytest.mark.servers("mariadb")
def test_a_dump_that_hangs_in_a_write_does_not_hold_up_the_next(my, cdc, proxy, impatient):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, b LONGBLOB)")
    cdc.add_source(proxy.url())
    cdc.follow("t")
    proxy.clog()
    my.execute(";".join(f"INSERT INTO t VALUES ({n}, REPEAT('x', 4000000))" for n in range(5)))
    cdc.wait(20)
    cdc.assert_equal()
