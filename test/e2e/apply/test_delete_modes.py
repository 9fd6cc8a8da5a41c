"""hard, soft and ignore: switching between them, their marks, and the writer's rights."""

import pytest
from harness.refusals import refused, statement_in

RIGHTS = """SELECT array_agg(p ORDER BY p) FROM unnest('{SELECT,INSERT,UPDATE,DELETE,TRUNCATE}'::text[]) p
            WHERE has_table_privilege('w', %s, p)"""


@pytest.fixture(autouse=True)
def table(my):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1,1), (2,2), (3,3), (4,4), (5,5)")


def ids(pg, relation, where="true"):
    return pg.column(f"SELECT id FROM {relation} WHERE {where} ORDER BY id")


def delete(cdc, key):
    cdc.my.execute("DELETE FROM t WHERE id = %s", [key])
    cdc.wait()


def test_modes_switch_while_streaming(cdc, pg):
    target = cdc.follow("t")
    delete(cdc, 1)
    assert ids(pg, target) == [2, 3, 4, 5]

    cdc.call("set_delete_mode", target, "soft")
    delete(cdc, 2)
    assert pg.rows(f"SELECT id, n, deleted_at IS NOT NULL FROM {target} WHERE is_deleted") == [(2, 2, True)]
    assert pg.rows(f"SELECT * FROM {target}_live ORDER BY id") == [(3, 3), (4, 4), (5, 5)]

    cdc.call("set_delete_mode", target, "hard")
    delete(cdc, 3)
    cdc.call("resync", target)
    cdc.wait()
    assert (ids(pg, target), ids(pg, f"{target}_live")) == ([2, 4, 5], [4, 5])

    cdc.call("set_delete_mode", target, "ignore")
    delete(cdc, 4)
    assert ids(pg, f"{target}_live") == [4, 5]

    cdc.call("set_delete_mode", target, "soft")
    cdc.wait()
    assert ids(pg, target, "is_deleted") == [2, 4]

    cdc.my.execute("INSERT INTO t VALUES (2, 20)")
    cdc.assert_equal()
    assert pg.rows(f"SELECT n, is_deleted, deleted_at FROM {target} WHERE id = 2") == [(20, False, None)]


@pytest.mark.one_server
def test_a_switch_holds_for_changes_not_yet_applied_and_only_if_it_commits(cdc, pg):
    target = cdc.follow("t")
    with pg.connection.transaction(force_rollback=True):
        cdc.call("set_delete_mode", target, "soft")
    delete(cdc, 1)
    cdc.pause()
    cdc.my.execute("DELETE FROM t WHERE id = 2")
    cdc.call("set_delete_mode", target, "soft")
    cdc.resume()
    cdc.wait()
    assert (ids(pg, target), ids(pg, target, "is_deleted")) == ([2, 3, 4, 5], [2])


@pytest.mark.one_server
def test_rows_that_ignore_kept_survive_every_way_to_hard(cdc, pg):
    target = cdc.follow("t", on_delete="ignore")
    delete(cdc, 1)
    with refused("55000", "from ignore to hard", "Switch to soft"):
        cdc.call("set_delete_mode", target, "hard")
    cdc.pause()
    cdc.call("set_delete_mode", target, "soft")
    with refused("55000", "before the rows that ignore kept are marked", "wait_for"):
        cdc.call("set_delete_mode", target, "hard")
    cdc.resume()
    cdc.wait()
    cdc.call("set_delete_mode", target, "hard")
    cdc.call("resync", target)
    cdc.assert_equal()
    assert ids(pg, target, "is_deleted") == [1]


def test_soft_needs_no_right_to_delete(cdc, pg):
    pg.execute("CREATE ROLE w")
    cdc.add_source(writer="w")
    target = cdc.follow("t", on_delete="soft")
    assert pg.value(RIGHTS, [target]) == ["INSERT", "SELECT", "UPDATE"]
    assert pg.notices == []
    cdc.my.execute("DELETE FROM t WHERE id = 1; UPDATE t SET id = 6 WHERE id = 2; TRUNCATE t")
    cdc.assert_equal()
    assert ids(pg, target, "is_deleted") == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("way_on", ["grant", "soft"])
@pytest.mark.one_server
def test_hard_without_the_right_stops_and_goes_on(cdc, pg, way_on):
    pg.execute("CREATE ROLE w")
    cdc.add_source(writer="w")
    target = cdc.follow("t")
    assert pg.value(RIGHTS, [target]) == ["DELETE", "INSERT", "SELECT", "UPDATE"]
    cdc.call("set_delete_mode", target, "soft")
    cdc.call("set_delete_mode", target, "hard")
    assert pg.value(RIGHTS, [target]) == ["INSERT", "SELECT", "UPDATE"]
    assert pg.notices == [f"writer w lacks a right that it needs on {target}"]

    cdc.my.execute("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (6, 6)")
    fix = statement_in(cdc.wait_for_state("retrying")["last_error"])
    assert fix.startswith("GRANT DELETE ON")
    assert ids(pg, target) == [1, 2, 3, 4, 5]
    if way_on == "grant":
        pg.execute(fix)
    else:
        cdc.call("set_delete_mode", target, "soft")
    cdc.assert_equal()
    assert ids(pg, target, "id = 1") == ([] if way_on == "grant" else [1])


@pytest.mark.one_server
def test_an_existing_target_gets_warnings_and_no_grant(cdc, pg):
    pg.execute("CREATE ROLE w; CREATE TABLE t (id int PRIMARY KEY, n int); GRANT SELECT, TRUNCATE ON t TO w")
    cdc.add_source(writer="w")
    cdc.add_table("t", target="t", on_delete="soft")
    assert pg.value(RIGHTS, ["t"]) == ["SELECT", "TRUNCATE"]
    assert pg.notices == [
        "writer w lacks a right that it needs on public.t",
        "writer w can still delete rows from public.t",
    ]


@pytest.mark.one_server
def test_own_marks_are_used_as_they_are(cdc, pg):
    pg.execute("CREATE TABLE t (id int PRIMARY KEY, n int, is_deleted smallint, deleted_at timestamp)")
    cdc.follow("t", target="t", on_delete="soft")
    delete(cdc, 1)
    assert pg.column("SELECT is_deleted FROM t ORDER BY id") == [1, 0, 0, 0, 0]
    assert ids(pg, "t_live") == [2, 3, 4, 5]
    assert pg.value("SELECT mysql_cdc.purge_deleted('t', now() - interval '1 hour')") == 0
    assert pg.value("SELECT mysql_cdc.purge_deleted('t', now() + interval '1 hour')") == 1


@pytest.mark.one_server
def test_a_source_column_is_never_a_mark(cdc, pg):
    cdc.my.execute("ALTER TABLE t ADD Deleted_At INT DEFAULT 7")
    target = cdc.follow("t", on_delete="soft")
    assert "are _cdc_deleted and _cdc_deleted_at" in pg.notices[0]
    delete(cdc, 1)
    assert pg.rows(f"SELECT id, deleted_at FROM {target} WHERE _cdc_deleted") == [(1, 7)]
    with refused("42701", "is written from the source", "deleted_at_column"):
        cdc.call("set_delete_mode", target, "soft", deleted_at_column="deleted_at")
    with refused("42701", "both marks", "deleted_column"):
        cdc.call("set_delete_mode", target, "soft", "x", "x")

    cdc.call("set_delete_mode", target, "soft", "Gone", "gone at")
    delete(cdc, 2)
    assert ids(pg, target, '"Gone" AND "gone at" IS NOT NULL') == [1, 2]
    assert ids(pg, f"{target}_live") == [3, 4, 5]


@pytest.mark.one_server
def test_a_later_clash_moves_the_mark_aside(cdc, pg):
    target = cdc.follow("t", on_delete="soft")
    delete(cdc, 1)
    cdc.my.execute("ALTER TABLE t ADD is_deleted INT DEFAULT 1; INSERT INTO t VALUES (6, 6, 0)")
    cdc.assert_equal()
    assert ids(pg, target, "_cdc_deleted") == [1]
    assert pg.column(f"SELECT is_deleted FROM {target}_live ORDER BY id") == [1, 1, 1, 1, 0]


@pytest.mark.one_server
def test_a_column_that_the_source_dropped_does_not_become_a_mark(cdc, pg):
    cdc.my.execute("ALTER TABLE t ADD is_deleted INT DEFAULT 1")
    target = cdc.follow("t")
    cdc.my.execute("ALTER TABLE t DROP is_deleted")
    cdc.wait()
    cdc.call("set_delete_mode", target, "soft")
    assert cdc.table_status("t")["deleted_column"] == "_cdc_deleted"
    assert ids(pg, f"{target}_live") == [1, 2, 3, 4, 5]


@pytest.mark.one_server
def test_rows_that_ignore_kept_of_a_dropped_table_are_marked(cdc, my, pg):
    target = cdc.follow("t", on_delete="ignore", history=True)
    my.execute("DROP TABLE t")
    cdc.wait()
    cdc.pause()
    cdc.call("set_delete_mode", target, "soft")
    with refused("55000", "before the rows that ignore kept are marked", "wait_for"):
        cdc.call("set_delete_mode", target, "hard")
    cdc.resume()
    cdc.wait()
    assert ids(pg, target, "is_deleted AND deleted_at IS NOT NULL") == [1, 2, 3, 4, 5]
    assert cdc.table_status("t")["state"] == "dropped"

    cdc.call("set_delete_mode", target, "hard")
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (2, 0)")
    cdc.wait()
    assert (ids(pg, target), ids(pg, f"{target}_live")) == ([1, 2, 3, 4, 5], [2])


@pytest.mark.parametrize("names", [{}, {"deleted_column": "gone", "deleted_at_column": "gone at"}])
def test_marked_rows_survive_being_mapped_again_in_hard(cdc, pg, names):
    target = cdc.follow("t", on_delete="soft", **names)
    delete(cdc, 1)
    cdc.call("remove_table", target)
    cdc.my.execute("DELETE FROM t WHERE id = 2")
    cdc.follow("t", adopt=True)
    assert (ids(pg, target), ids(pg, f"{target}_live")) == ([1, 3, 4, 5], [3, 4, 5])
