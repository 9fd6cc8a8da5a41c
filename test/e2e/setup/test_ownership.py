"""The extension maintains the views and columns that it has recorded as its own, and no others."""

import pytest

pytestmark = pytest.mark.one_server


def columns(pg, relation):
    return pg.column(
        "SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0 ORDER BY attnum", [relation]
    )


def test_a_new_comment_takes_the_live_view_over(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT)")
    cdc.follow("t", target="public.t", on_delete="soft")
    comment = pg.value("SELECT quote_literal(obj_description('t_live'::regclass))")
    pg.execute(f"""
        CREATE VIEW look_alike AS SELECT id FROM t; COMMENT ON VIEW look_alike IS {comment};
        ALTER VIEW t_live RENAME TO current_t""")
    # The new type rebuilds the view, which is then younger than the other.
    my.execute("ALTER TABLE t MODIFY a BIGINT; ALTER TABLE t ADD b INT")
    cdc.wait()
    assert cdc.table_status("t")["live_view"] == "current_t"
    assert columns(pg, "current_t") == ["id", "a", "b"]

    pg.execute("ALTER VIEW current_t RENAME TO t_live; COMMENT ON VIEW t_live IS 'mine'")
    my.execute("ALTER TABLE t ADD c INT")
    cdc.wait()
    assert cdc.table_status("t")["live_view"] is None
    assert (columns(pg, "t_live"), columns(pg, "look_alike")) == (["id", "a", "b"], ["id"])

    pg.execute(f"DROP VIEW t_live; CREATE VIEW t_live AS SELECT id FROM t; COMMENT ON VIEW t_live IS {comment}")
    my.execute("ALTER TABLE t ADD d INT")
    cdc.wait()
    assert columns(pg, "t_live") == ["id", "a", "b", "c", "d"]


def test_a_former_column_gives_way_whatever_its_default(my, pg, cdc):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT); INSERT INTO t VALUES (1, 10)")
    target = cdc.follow("t")
    my.execute("ALTER TABLE t DROP a; ALTER TABLE t ADD a INT DEFAULT 20")
    cdc.wait()
    pg.execute(f"ALTER TABLE {target} ALTER a_former SET DEFAULT 0")
    my.execute("ALTER TABLE t ADD a_former INT DEFAULT 30")
    cdc.assert_equal("t")
    assert pg.rows(f"SELECT a, a_former, a_former_former FROM {target}") == [(20, 30, 10)]
