"""A query keeps its meaning while its inputs get other columns and types."""

import random
from decimal import Decimal

import pytest
from harness import poll
from harness.queries import Queries
from harness.refusals import refused

pytestmark = [pytest.mark.one_server, pytest.mark.resyncs]


@pytest.fixture
def queries(my, cdc):
    my.execute("""
        CREATE TABLE t (id INT PRIMARY KEY, v INT, big BIGINT, word VARCHAR(10));
        CREATE TABLE u (id INT PRIMARY KEY, w INT);
        INSERT INTO t VALUES (1, 1, 0, 'a'), (2, 5, 0, '7'); INSERT INTO u VALUES (1, 1), (2, 2)""")
    cdc.add_source(on_ddl="evolve")
    cdc.add_database()
    return Queries(cdc)


def test_a_new_column_does_not_take_a_name_over(my, pg, cdc, queries):
    captured = "SELECT id FROM {s}.t t WHERE EXISTS (SELECT FROM {s}.u WHERE w = %s)"
    queries.add("captured", captured % "v", oracle=captured % "t.v")
    queries.add("joined", "SELECT id, w FROM {s}.t NATURAL JOIN {s}.u", oracle="SELECT id, w FROM {s}.u")
    queries.add("grouped", "SELECT count(*) FROM (SELECT DISTINCT * FROM {s}.u) u", oracle="SELECT 2")
    queries.add("ambiguous", "SELECT v FROM {s}.t JOIN {s}.u USING (id)", oracle="SELECT v FROM {s}.t")
    cdc.wait()
    my.execute("ALTER TABLE u ADD v INT")
    cdc.wait()
    for name in queries.oracles:
        cdc.call("resync", f"r.{name}")
    queries.assert_current()
    assert pg.column(queries.status("captured")["query"]) == [1]
    assert pg.column(queries.status("ambiguous")["query"] + " ORDER BY 1") == [1, 5]


def test_a_star_does_not_keep_old_casts(my, pg, cdc, queries):
    plain = "SELECT id, v, big, word, coalesce(v, big) AS first FROM {s}.t"
    queries.add("whole", "SELECT *, coalesce(v, big) AS first FROM {s}.t", oracle=plain)
    queries.add("nested", plain.replace("{s}.t", "(SELECT * FROM {s}.t) t WHERE EXISTS (TABLE {s}.u)"), oracle=plain)
    cdc.wait()
    my.execute("""ALTER TABLE t ADD later INT; ALTER TABLE u ADD later INT;
                  ALTER TABLE t MODIFY v DECIMAL(4, 1); UPDATE t SET v = 1.5""")
    queries.assert_current()
    assert pg.column("SELECT DISTINCT first FROM r.whole") == [Decimal("1.5")]
    assert "*" in queries.status("nested")["query"]


def test_the_callers_parser_settings_count(pg, cdc, queries):
    pg.execute("SET intervalstyle = sql_standard")
    queries.add("spans", "SELECT id, extract(epoch FROM interval '-1 2:00') FROM {s}.t")
    pg.execute("RESET intervalstyle")
    cdc.wait()
    assert pg.column("SELECT extract FROM r.spans") == [-26 * 3600] * 2


def test_a_natural_join_on_bookkeeping_is_refused(my, cdc, queries):
    for table in "tu":
        cdc.call("set_delete_mode", f"{my.name}.{table}", "soft")
        queries.add(table, f"SELECT id FROM {{s}}.{table}")
    for tables in ("{s}.t NATURAL JOIN {s}.u", "r.t NATURAL LEFT JOIN (TABLE r.u) u"):
        with refused("0A000", "NATURAL JOIN", "USING"):
            cdc.call("add_query", "r.x", f"SELECT id FROM {tables}".format(s=my.name))
    queries.add("views", "SELECT * FROM {s}.t_live NATURAL JOIN {s}.u_live")
    queries.assert_current()


def test_a_soft_result_takes_narrower_types(my, pg, cdc, queries):
    my.execute("ALTER TABLE t MODIFY v DECIMAL(4, 1); INSERT INTO t VALUES (3, 2.5, 0, '8')")
    cdc.wait()
    queries.add("marked", "SELECT id, v, word FROM {s}.t", on_delete="soft")
    cdc.wait()
    my.execute("DELETE FROM t WHERE id = 3; ALTER TABLE t MODIFY v INT")
    queries.assert_current()
    assert pg.rows("SELECT id, v FROM r.marked WHERE is_deleted") == [(3, 3)]

    cdc.pause()  # so that both arrive together
    my.execute("DELETE FROM t WHERE id = 1; ALTER TABLE t MODIFY word INT")
    cdc.resume()
    poll(lambda: queries.status("marked")["state"], "failed")
    assert "purge_deleted" in queries.status("marked")["last_error"]
    cdc.call("purge_deleted", "r.marked", "infinity")
    cdc.call("resync", "r.marked")
    queries.assert_current()


def test_a_failed_querys_index_does_not_stop_the_source(my, pg, cdc, queries):
    pg.execute(f"ALTER TABLE {my.name}.t ALTER word TYPE text")
    queries.add("pairs", "SELECT 1 / a.v FROM {s}.t a JOIN {s}.t b USING (word)")
    cdc.wait()
    my.execute("UPDATE t SET v = 0")
    poll(lambda: queries.status("pairs")["state"], "failed")
    word = random.Random(1).randbytes(4000).hex()
    my.execute(f"ALTER TABLE t MODIFY word TEXT; UPDATE t SET v = 1, word = '{word}'")
    poll(lambda: pg.column(f"SELECT DISTINCT word FROM {my.name}.t") == [word] or cdc.status()["last_error"])
    assert cdc.status()["last_error"] is None
    cdc.call("resync", "r.pairs")
    queries.assert_current()
