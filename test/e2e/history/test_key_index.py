"""The worker orders the index on `key` with a function of its own, which must agree with PostgreSQL's."""

import random
from decimal import Decimal

import pytest


@pytest.mark.one_server
def test_another_session_finds_every_key(my, pg, cdc):
    my.execute("CREATE TABLE t (n DECIMAL(40, 6), name VARCHAR(300) COLLATE utf8mb4_bin, PRIMARY KEY (n, name))")
    target = cdc.follow("t", history=True)
    rng = random.Random(1)
    numbers = [
        Decimal(rng.randrange(-3, 20)).scaleb(rng.randrange(-6, 12)) + rng.choice([0, 1, 9999]) for _ in range(1500)
    ]
    names = ["", "a", "A", "ab", "é", "z", "x" * 300]
    rows = [value for number in numbers for value in (number, rng.choice(names))]
    my.execute("INSERT IGNORE INTO t VALUES " + ", ".join(["(%s, %s)"] * len(numbers)), rows)
    cdc.wait()
    history = f"{target}_history"
    pg.execute("SET enable_indexscan = off; SET enable_indexonlyscan = off")
    by_sort = pg.column(f"SELECT id FROM {history} ORDER BY key")
    pg.execute("RESET ALL; SET enable_sort = off")
    assert "Index Scan" in pg.column(f"EXPLAIN SELECT id FROM {history} ORDER BY key")[0]
    assert pg.column(f"SELECT id FROM {history} ORDER BY key") == by_sort
    assert len(by_sort) == my.value("SELECT count(*) FROM t") > 1000
