"""erase and exclude_columns beside as_of, undo_sql and the cut-over."""

import pytest
from harness.cutover import cut_over, plan, prepare
from harness.dumps import assert_nowhere
from harness.recovery import as_of, commit, undo_script
from harness.refusals import refused

pytestmark = pytest.mark.one_server

PEOPLE = "CREATE TABLE person (id INT PRIMARY KEY, name VARCHAR(40), tax_id VARCHAR(40) DEFAULT 'tax-none' UNIQUE)"


def test_after_a_cut_over(my, pg, cdc):
    my.execute(PEOPLE)
    target = cdc.follow("person", on_delete="soft", history=True, exclude_columns=["tax_id"])
    my.execute("INSERT INTO person VALUES (1, 'Zelda', 'tax-1'), (2, 'Yann', 'tax-2'), (3, 'Xenia', 'tax-3')")
    my.execute("INSERT INTO person VALUES (4, 'Wendy', 'tax-4')")
    cdc.call("add_query", "public.names", f"SELECT name FROM {target} WHERE id <> 2")
    cdc.call("add_query", "public.shouts", "SELECT upper(name) FROM names", "soft")
    cdc.wait()
    my.execute("DELETE FROM person WHERE id IN (1, 4)")
    prepare(cdc)
    assert cdc.call("erase", target, "4") == 4
    assert "tax-none" not in str(plan(cdc))
    cut_over(cdc)
    pg.execute("ALTER TABLE person_deleted RENAME TO gone")
    assert cdc.call("erase", target, "1") == 4
    with refused("55000", "the row is live", "Delete it, and then"):
        cdc.call("erase", target, "2")
    pg.execute("DELETE FROM person WHERE id = 2; DROP TABLE gone")
    assert cdc.call("erase", target, "2") == 1
    assert_nowhere(pg, "Zelda", "Yann", "Wendy", "tax-1", "tax-none")
    assert pg.column("SELECT data ->> 'name' FROM person_history") == ["Xenia"]


def test_a_result_column_that_is_named_like_a_mark_is_searched(my, pg, cdc):
    my.execute(PEOPLE + "; INSERT INTO person VALUES (1, 'Zelda', 'tax-1'), (2, 'Yann', 'tax-2')")
    target = cdc.follow("person", on_delete="soft")
    cdc.call("add_query", "public.names", f"SELECT name AS x_deleted_at FROM {target}", "soft")
    cdc.wait()
    my.execute("DELETE FROM person")
    cut_over(cdc)
    pg.execute("ALTER TABLE names_deleted RENAME deleted_at TO gone_at")
    assert pg.column("SELECT deleted_at_column FROM mysql_cdc.deleted_result") == ["gone_at"]
    cdc.call("erase", target, "1")
    assert pg.column("SELECT x_deleted_at FROM names_deleted") == ["Yann"]


def test_as_of_and_undo_sql_say_what_is_missing(my, pg, cdc):
    my.execute(PEOPLE)
    target = cdc.follow("person", history=True)
    commit(my, "INSERT INTO person VALUES (1, 'Yann', 'tax-1')")
    before_her = commit(my, "UPDATE person SET name = 'Yannick'")
    commit(my, "INSERT INTO person VALUES (2, 'Zelda', 'tax-2'), (3, 'Xenia', 'tax-3')")
    deleted = commit(my, "DELETE FROM person WHERE id > 1")
    after_her = commit(my, "UPDATE person SET name = 'Y'")
    cdc.wait()
    gtid = pg.value(f"SELECT max(gtid) FROM {target}_history WHERE position = %s", [deleted])
    cdc.call("erase", target, "2")

    for moment, ids, warns in [(before_her, [1], False), (deleted, [1, 3], True), (after_her, [1], False)]:
        pg.notices.clear()
        assert as_of(pg, target, moment, "id") == [(id,) for id in ids]
        assert ("have been erased" in str(pg.notices)) == warns
    for transaction in filter(None, [deleted, gtid]):
        with refused("55000", "a row that has been erased", "as_of"):
            undo_script(cdc, transaction)
    assert any(line.startswith("UPDATE") for line in undo_script(cdc, after_her))


@pytest.mark.resyncs
def test_an_excluded_column_is_not_in_the_past(my, pg, cdc):
    my.execute(PEOPLE + "; INSERT INTO person VALUES (1, 'Yann', 'tax-1'), (2, 'Zelda', 'tax-2')")
    target = cdc.follow("person", history=True)
    earlier = commit(my, "DELETE FROM person WHERE id = 1")
    cdc.wait()
    cdc.call("alter_table", target, exclude_columns=["tax_id"])
    later = commit(my, "DELETE FROM person")
    cdc.wait()
    assert as_of(pg, target, earlier) == [(1, "Yann"), (2, "Zelda")]
    for transaction in (earlier, later):
        with refused("55000", "", ""):
            undo_script(cdc, transaction)
    cdc.call("alter_table", target, exclude_columns=[])
    cdc.wait()
    assert as_of(pg, target, later) == [(2, "Zelda", None)]
    with refused("55000", "", ""):
        undo_script(cdc, later)


@pytest.mark.parametrize("mode", [pytest.param("hard", marks=pytest.mark.slow), "soft", "ignore"])
def test_the_results_of_queries(my, pg, cdc, mode):
    my.execute(PEOPLE + "; INSERT INTO person VALUES (1, 'Zelda', 'tax-1'), (2, 'Yann', 'tax-2'), (3, 'Xenia', NULL)")
    target = cdc.follow("person", on_delete=mode)
    queries = [
        ("hashes", f"SELECT id AS who, md5(name) AS hash FROM {target}", "soft"),
        ("again", "SELECT who, left(hash, 20) AS hash FROM hashes", "ignore"),
        ("names", f"SELECT upper(name) AS name, count(*) FROM {target} GROUP BY 1", "soft"),
        ("listed", f"SELECT string_agg(tax_id, ',' ORDER BY id) AS ids FROM {target}", "hard"),
    ]
    for result, query, on_delete in queries:
        cdc.call("add_query", f"public.{result}", query, on_delete)
    cdc.wait()
    with refused("2BP01", "cannot exclude column tax_id", "DROP TABLE public.listed"):
        cdc.call("alter_table", target, exclude_columns=["tax_id"])
    my.execute("DELETE FROM person WHERE id < 3")
    cdc.wait()
    hers = ["Zelda", "tax-1", pg.value("SELECT left(md5('Zelda'), 20)")]
    cdc.pause()
    cdc.call("erase", target, "1")
    assert_nowhere(pg, *hers)
    assert (set(pg.column("SELECT state FROM mysql_cdc.queries")) == {"building"}) == (mode == "ignore")
    cdc.resume()
    cdc.wait()
    assert_nowhere(pg, *hers)
    assert pg.column("SELECT who FROM again ORDER BY 1") == [2, 3]
    assert pg.column("SELECT name FROM names ORDER BY 1") == ["XENIA", "YANN"]
    assert [cdc.select("verify", result) for result, _, _ in queries] == [[]] * len(queries)
