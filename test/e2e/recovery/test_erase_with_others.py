"""erase and exclude_columns beside as_of, undo_sql and the cut-over."""

import pytest
from harness.cutover import cut_over, plan, prepare
from harness.dumps import assert_nowhere
from harness.refusals import refused

pytestmark = pytest.mark.one_server

PEOPLE = "CREATE TABLE person (id INT PRIMARY KEY, name VARCHAR(40), tax_id VARCHAR(40) DEFAULT 'tax-none' UNIQUE)"


def test_after_a_cut_over(my, pg, cdc):
    my.execute(PEOPLE)
    target = cdc.follow("person", on_delete="soft", history=True, exclude_columns=["tax_id"])
    my.execute("INSERT INTO person VALUES (1, 'Zelda', 'tax-1'), (2, 'Yann', 'tax-2'), (3, 'Xenia', 'tax-3')")
    my.execute("INSERT INTO person VALUES (4, 'Wendy', 'tax-4'); DELETE FROM person WHERE id IN (1, 4)")
    prepare(cdc)
    assert cdc.call("erase", target, "4") == 3
    assert "tax-none" not in str(plan(cdc))
    cut_over(cdc)
    pg.execute("ALTER TABLE person_deleted RENAME TO gone")
    assert cdc.call("erase", target, "1") == 3
    with refused("55000", "the row is live", "Delete it, and then"):
        cdc.call("erase", target, "2")
    pg.execute("DELETE FROM person WHERE id = 2; DROP TABLE gone")
    assert cdc.call("erase", target, "2") == 1
    assert_nowhere(pg, "Zelda", "Yann", "Wendy", "tax-1", "tax-none")
    assert pg.column("SELECT data ->> 'name' FROM person_history") == ["Xenia"]
