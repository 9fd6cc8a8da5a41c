"""erase and exclude_columns reach the history that the real 0.1.0 wrote."""

import pytest
from harness import Cdc
from harness.dumps import assert_nowhere


@pytest.mark.one_server
def test_old_records_go_too(my, packages):
    my.execute("CREATE TABLE t (id INT PRIMARY KEY, name TEXT, tax_id TEXT)")
    cdc = Cdc(my, packages.server.create_database())
    target = cdc.follow("t", on_delete="soft", history=True)
    my.execute("""
        INSERT INTO t VALUES (1, 'Zelda', 'tax-1'), (2, 'Yann', 'tax-2'); UPDATE t SET id = 5 WHERE id = 1;
        ALTER TABLE t CHANGE id pk INT; UPDATE t SET name = 'Zee' WHERE pk = 5; DELETE FROM t WHERE pk = 5""")
    cdc.wait()
    packages.install_present()
    packages.server.restart()
    cdc.pg.execute("ALTER EXTENSION mysql_cdc UPDATE")
    cdc.wait()

    cdc.call("erase", target, "5")
    assert_nowhere(cdc.pg, "Zelda", "tax-1")
    cdc.call("alter_table", target, exclude_columns=["tax_id"])
    assert_nowhere(cdc.pg, "tax-2")
    assert set(cdc.pg.column(f"SELECT data ->> 'name' FROM {target}_history")) == {"Yann"}
