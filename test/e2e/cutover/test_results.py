"""Continuous queries become materialized views at the cut-over."""

import pytest
from harness.cutover import cut_over, plan, prepare


@pytest.mark.one_server
def test_results_become_materialized_views(my, pg, cdc):
    my.execute("""
        CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, kind VARCHAR(9), n INT NOT NULL, note TEXT);
        INSERT INTO t (kind, n) VALUES ('a', 1), ('a', 2), ('b', 3), ('c', 4);
        UPDATE t SET note = repeat(md5(id), 2000)""")
    target = cdc.follow("t", on_delete="soft")
    cdc.call("add_query", "public.sums", f"SELECT kind, sum(n) AS total FROM {target} GROUP BY kind", on_delete="soft")
    cdc.call("add_query", "public.large", "SELECT kind FROM sums_live WHERE total > 2")
    cdc.call("add_query", "public.whole", f"SELECT * FROM {target}_live")
    for name in ("guarded", "left_out"):
        cdc.call("add_query", f"public.{name}", f"SELECT count(*) FROM {target}")
    pg.execute("""
        CREATE ROLE reader; GRANT SELECT ON sums TO reader; CREATE INDEX by_total ON sums (total);
        CREATE VIEW report AS SELECT max(total) FROM sums_live; ALTER TABLE guarded ENABLE ROW LEVEL SECURITY""")
    cdc.wait()
    my.execute("DELETE FROM t WHERE id = 4")
    prepare(cdc)
    my.execute("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (4, 'b', 4, '')")
    cdc.wait()
    assert pg.rows("SELECT kind, total FROM sums_live ORDER BY 1") == [("a", 2), ("b", 7)]

    items = plan(cdc)
    assert (items["sums"]["kind"], items["sums"]["status"], items["sums"]["target"]) == ("view", "todo", "sums")
    assert "materialized view" in items["sums"]["detail"]
    assert "row security" in plan(cdc, "manual")["guarded"]["detail"]
    cut_over(cdc, skip=["left_out"])

    assert pg.column("SELECT matviewname FROM pg_matviews ORDER BY 1") == ["large", "sums", "whole"]
    assert pg.column("SELECT relname FROM pg_class WHERE relname ~ '_cdc_result|_cdc_query|_marked'") == []
    assert pg.rows("TABLE sums ORDER BY 1") == pg.rows("TABLE sums_live ORDER BY 1") == [("a", 2), ("b", 7)]
    assert pg.rows("TABLE whole ORDER BY 1") == pg.rows("TABLE t ORDER BY 1")
    assert pg.column("SELECT kind FROM sums_deleted") == ["c"]
    assert pg.value("SELECT has_table_privilege('reader', 'sums', 'SELECT')")
    assert pg.column("SELECT indexname FROM pg_indexes WHERE tablename = 'sums'") == ["by_total"]
    assert pg.value("SELECT count FROM left_out") == 3

    pg.execute("DROP EXTENSION mysql_cdc; INSERT INTO t (kind, n) VALUES ('a', 10)")
    pg.execute("REFRESH MATERIALIZED VIEW sums; REFRESH MATERIALIZED VIEW large")
    assert pg.column("TABLE large ORDER BY 1") == ["a", "b"]
    assert pg.value("TABLE report") == 12


@pytest.mark.one_server
def test_default_privileges_open_neither_state_tables_nor_the_view(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, kind INT)")
    target = cdc.follow("t")
    pg.execute("CREATE ROLE guest; ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO guest, PUBLIC")
    cdc.call("add_query", "public.counts", f"SELECT kind, count(*) FROM {target} GROUP BY kind")
    pg.execute("REVOKE ALL ON counts FROM guest, PUBLIC")
    cdc.wait()
    rights = "SELECT DISTINCT has_table_privilege('guest', oid, 'SELECT, DELETE') FROM pg_class WHERE "
    assert pg.column(rights + "relkind = 'r' AND relname ~ '^query_[0-9]'") == [False]
    cut_over(cdc)
    assert pg.column(rights + "relkind = 'm'") == [False]


@pytest.mark.one_server
def test_a_users_column_keeps_the_result_a_table(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
    target = cdc.follow("t")
    cdc.call("add_query", "public.ids", f"SELECT id FROM {target}")
    cdc.wait()
    pg.execute("ALTER TABLE ids ADD _cdc_note text DEFAULT 'mine'")
    assert "further column _cdc_note" in plan(cdc, "manual")["ids"]["detail"]
    cut_over(cdc)
    assert pg.column("SELECT _cdc_note FROM ids") == ["mine"]
