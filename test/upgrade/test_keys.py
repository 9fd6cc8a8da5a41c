"""Targets that 0.1.0 made and filled meet keys that it could not handle."""

import random

import pytest
from harness import Cdc, poll


@pytest.mark.resyncs
def test_long_keys_arrive_and_equal_keys_are_found(my, packages):
    my.execute("""CREATE TABLE wide (k VARBINARY(3000) PRIMARY KEY); CREATE TABLE t (k VARCHAR(9) PRIMARY KEY, v INT);
                  INSERT INTO wide VALUES ('a'); INSERT INTO t VALUES ('1', 1)""")
    pg = packages.server.create_database()
    cdc = Cdc(my, pg)
    pg.execute("CREATE TABLE t (k integer PRIMARY KEY, v int)")
    cdc.add_table("t", target="public.t")
    target = cdc.follow("wide")
    my.execute(f"INSERT INTO wide VALUES (x'{random.Random(1).randbytes(2900).hex()}')")
    cdc.wait_for_state("retrying")

    packages.install_present()
    packages.server.restart()
    pg.execute("ALTER EXTENSION mysql_cdc UPDATE")
    cdc.assert_equal("wide")
    assert cdc.select("verify", target) == []
    assert cdc.events("resync") == []
    my.execute("INSERT INTO t VALUES ('01', 2)")
    assert "(k)=(01) and (k)=(1)" in poll(lambda: cdc.table_status("t")["last_error"])
    assert pg.rows("SELECT * FROM t") == [(1, 1)]
