"""The index on a history's `key`: the worker orders it as PostgreSQL does, and replaces it for long keys."""

import random
import re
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


@pytest.mark.one_server
def test_a_longer_key_replaces_only_the_extensions_index(my, pg, cdc):
    my.execute("CREATE TABLE t (name VARCHAR(20) COLLATE utf8mb4_bin PRIMARY KEY)")
    target = cdc.follow("t", history=True)
    pg.execute(f"CREATE INDEX mine ON {target}_history (key)")
    my.execute("ALTER TABLE t MODIFY name VARCHAR(760) COLLATE utf8mb4_bin")
    cdc.wait()
    assert pg.rows("""SELECT indexname, substring(indexdef FROM 'USING (.*) .key.$') FROM pg_indexes
                      WHERE tablename = 't_history' AND indexdef ~ '[(]key' ORDER BY 1""") == [
        ("mine", "btree"),
        ("t_history_key_idx", "hash"),
    ]
    event = pg.value("SELECT message FROM mysql_cdc.events WHERE message ~ 'mine will refuse' LIMIT 1")
    pg.execute(re.search("DROP INDEX [^;]*", event)[0])
    rng = random.Random(1)
    my.execute("INSERT INTO t VALUES (%s)", ["".join(chr(rng.randrange(0x20000, 0x2A000)) for _ in range(670))])
    cdc.wait()
    assert pg.value(f"SELECT count(*) FROM {target}_history") == 1
