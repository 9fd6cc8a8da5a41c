"""Every shape of continuous query equals PostgreSQL's own answer, under seeded random changes to all its tables."""

import random
import re
from pathlib import Path

import pytest
from harness.nexmark import Nexmark
from harness.queries import Queries
from harness.tpch import Tpch

TABLES = """
    CREATE TABLE a (id INT PRIMARY KEY, g INT, name VARCHAR(10), x INT, d DECIMAL(6, 2));
    CREATE TABLE b (id INT PRIMARY KEY, a INT, g INT, y BIGINT, f DOUBLE, note TEXT);
    CREATE TABLE c (id INT PRIMARY KEY, b INT, z INT,
                    FOREIGN KEY (b) REFERENCES b (id) ON DELETE CASCADE ON UPDATE CASCADE);
    CREATE TABLE k (a INT, v INT)"""

SHAPES = dict(re.findall(r"^-- (\w+)\n(.*?);$", Path(__file__).with_name("shapes.sql").read_text(), re.M | re.S))
# Only a table's own key lets GROUP BY leave its other columns out.
BY_KEY = "SELECT a.id, name, count(y) FROM {s}.a a LEFT JOIN {s}.b b ON b.a = a.id GROUP BY a.id"


def random_change(dice):
    def maybe(value):
        return "NULL" if dice.random() < 0.15 else value

    def small():
        return maybe(dice.randint(0, 5))

    def word():
        return maybe(repr(dice.choice(["a", "A", "b", "ab", ""])))

    key = dice.randint(1, 9)
    table = dice.choice("aabbck")
    values = {
        "a": {"g": small(), "name": word(), "x": small(), "d": maybe(dice.randint(-300, 300) / 100)},
        "b": {"a": small(), "g": small(), "y": small(), "f": maybe(dice.randint(-8, 8) / 4), "note": word()},
        "c": {"b": small(), "z": small()},
        "k": {"a": small(), "v": maybe(dice.randint(0, 2))},
    }[table]
    which = f"a <=> {small()} LIMIT 2" if table == "k" else dice.choice([f"id = {key}"] * 4 + [f"id % 3 = {key % 3}"])
    choice = dice.random()
    if choice < 0.5:
        row = values if table == "k" else {"id": key, **values}
        return f"INSERT IGNORE INTO {table} ({', '.join(row)}) VALUES ({', '.join(map(str, row.values()))})"
    if choice < 0.6:
        return f"DELETE FROM {table} WHERE {which}"
    if choice < 0.65 and table != "k":
        return f"UPDATE IGNORE {table} SET id = {dice.randint(1, 9)} WHERE id = {key}"
    column = dice.choice(sorted(values))
    return f"UPDATE IGNORE {table} SET {column} = {values[column]} WHERE {which}"


def change_at_random(my, cdc, on_delete, seed, rounds):
    dice = random.Random(seed)
    my.execute(TABLES)
    my.execute("; ".join(random_change(dice) for _ in range(seed % 2 * 40)) or "DO 0")
    cdc.add_database(on_delete=on_delete)
    queries = Queries(cdc)
    for name, sql in SHAPES.items():
        queries.add(name, sql, on_delete=on_delete)
    queries.add("by_key", BY_KEY, oracle=f"{BY_KEY}, name", on_delete=on_delete)
    queries.assert_current()
    for _ in range(rounds):
        my.execute("; ".join(["BEGIN", *(random_change(dice) for _ in range(dice.choice([1, 3, 10, 30]))), "COMMIT"]))
        queries.assert_current()
    for name in queries.oracles:
        assert cdc.select("verify", f"r.{name}") == [], name
    for name, sql in SHAPES.items():
        assert queries.status(name)["query"] == sql.replace("{s}", my.name)
    my.execute("DELETE FROM b; TRUNCATE a; TRUNCATE k")
    queries.assert_current()
    assert queries.rebuilt() == []


@pytest.mark.one_server
@pytest.mark.parametrize(("on_delete", "seed"), [("hard", 1), ("soft", 2)])
def test_every_shape(my, cdc, on_delete, seed):
    change_at_random(my, cdc, on_delete, seed, rounds=12)


@pytest.mark.slow
@pytest.mark.parametrize("on_delete", ["hard", "soft"])
@pytest.mark.parametrize("seed", [3, 4])
def test_every_shape_at_length(my, cdc, on_delete, seed):
    change_at_random(my, cdc, on_delete, seed, rounds=100)


@pytest.mark.one_server
@pytest.mark.parametrize(
    ("schema", "on_delete", "rounds", "most_unchanged"),
    [
        (Tpch, "hard", 4, 11),
        pytest.param(Tpch, "soft", 30, 0, marks=pytest.mark.slow),
        pytest.param(Nexmark, "hard", 30, 0, marks=pytest.mark.slow),
    ],
)
def test_the_queries_of_benchmarks(my, cdc, schema, on_delete, rounds, most_unchanged):
    data = schema(my, nulls=True).create()
    cdc.add_database(on_delete=on_delete)
    queries = Queries(cdc)
    for name in schema.QUERIES:
        queries.add(f"q_{name}", schema.query(name, "{s}"))
    queries.assert_current()
    assert list(Tpch.QUERIES) == list(range(1, 23))
    # An empty result, or a sum over no rows, would be easy to get right.
    for name in queries.oracles:
        assert cdc.pg.value(f"SELECT count(*) FROM r.{name} r WHERE r IS NOT NULL") > 0, name
    written = {name: queries.status(name)["rows_written"] for name in queries.oracles}
    for _ in range(rounds):
        data.transact(40)
        queries.assert_current()
    unchanged = [name for name, rows in written.items() if queries.status(name)["rows_written"] == rows]
    assert len(unchanged) <= most_unchanged, unchanged
    assert queries.rebuilt() == []
