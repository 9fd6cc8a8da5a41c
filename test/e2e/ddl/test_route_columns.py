"""The columns of a route's target hold what each shard has, whatever the shards' definitions have been through."""

import random

import pytest
from harness import Cdc
from harness.compare import assert_rows_equal

pytestmark = pytest.mark.one_server


def route(cdc, tables=r"o\d", **options):
    cdc.add_source()
    cdc.call("add_route", cdc.source, rf"{cdc.my.name}\.{tables}", "public.orders", **options)
    cdc.wait()


def assert_shards_equal(my, pg, live="true"):
    for table in my.tables():
        assert_rows_equal(my, table, pg, "orders", f"_cdc_table = '{my.name}.{table}' AND {live}")


@pytest.mark.resyncs
def test_a_shard_of_another_source_converts_rows_as_the_worker_writes_them(my, pg, cdc):
    my.execute("""
        CREATE TABLE o0 (id INT PRIMARY KEY, at TIMESTAMP NULL, n INT, f DOUBLE);
        CREATE TABLE o1 (id INT PRIMARY KEY, at TIMESTAMP NULL, n DECIMAL(5,2), f DOUBLE);
        CREATE TABLE o2 (id INT PRIMARY KEY, at VARCHAR(9), n VARCHAR(9), f VARCHAR(9));
        INSERT INTO o0 VALUES (1, '2031-01-02 03:04:05', 5, 0.1e0 + 0.2e0);
        INSERT INTO o1 VALUES (1, '2031-01-02 03:04:05', 5, 0.1e0 + 0.2e0);
        INSERT INTO o2 VALUES (1, 'never', '05', '')""")
    route(cdc, "o[01]")
    pg.execute("SET DateStyle = German; SET extra_float_digits = 0")
    route(Cdc(my, pg, "far"), "o2")
    pg.execute("RESET ALL")
    cdc.wait()
    assert_shards_equal(my, pg)
    assert pg.column("SELECT n FROM orders ORDER BY _cdc_table") == ["5", "5.00", "05"]
    assert cdc.select("verify", "orders") == []


@pytest.mark.parametrize("resync", [True, False])
@pytest.mark.resyncs
def test_a_type_that_is_too_narrow_for_a_shard_is_mended(my, pg, cdc, resync):
    my.execute("""
        CREATE TABLE o0 (id INT PRIMARY KEY, zip INT); CREATE TABLE o1 (id INT PRIMARY KEY, zip VARCHAR(9));
        INSERT INTO o0 VALUES (1, 7); INSERT INTO o1 VALUES (1, '01234')""")
    route(cdc)
    cdc.pause()
    pg.execute("ALTER TABLE orders ALTER zip TYPE int USING zip::int")  # as 0.1.0 made it
    if resync:
        cdc.call("resync", "orders")
    cdc.resume()
    cdc.wait()
    assert_shards_equal(my, pg)


@pytest.mark.parametrize("resync", [True, False])
def test_a_shard_that_writes_to_a_spare_column_is_mended(my, pg, cdc, resync):
    my.execute("""
        CREATE TABLE o0 (id INT PRIMARY KEY, b INT); CREATE TABLE o1 (id INT PRIMARY KEY, a INT, b INT);
        INSERT INTO o0 VALUES (1, 10); INSERT INTO o1 VALUES (1, 20, 5)""")
    route(cdc)
    # As 0.1.0 left it, after o0 had renamed a to b, and o1 had added b.
    cdc.pause()
    pg.execute("""
        ALTER TABLE orders RENAME a TO b_former;
        UPDATE orders SET b = b_former, b_former = b WHERE _cdc_table LIKE '%o1';
        UPDATE mysql_cdc.mapping SET target_columns = '{id,b,b_former}' WHERE table_name = 'o1'""")
    if resync:
        cdc.call("resync", "orders")
    cdc.resume()
    cdc.wait()
    assert_shards_equal(my, pg)


def test_a_type_of_the_users_choice_stays(my, pg, cdc):
    my.execute("CREATE TABLE o0 (id INT PRIMARY KEY, flag BOOL, zip CHAR(5)); INSERT INTO o0 VALUES (1, 1, '7')")
    route(cdc)
    pg.execute("ALTER TABLE orders ALTER flag TYPE boolean USING flag <> 0, ALTER zip TYPE int USING zip::int")
    my.execute("CREATE TABLE o1 LIKE o0; INSERT INTO o1 VALUES (1, 0, '8')")
    cdc.wait()
    cdc.call("resync", "orders")
    cdc.wait()
    assert pg.rows("SELECT flag, zip FROM orders ORDER BY _cdc_table") == [(True, 7), (False, 8)]


@pytest.mark.parametrize(
    ("seed", "mode", "on_ddl"), [(1, "hard", "lenient"), (2, "soft", "evolve"), (3, "soft", "lenient")]
)
@pytest.mark.resyncs
def test_shards_change_at_random_and_then_agree(my, pg, cdc, seed, mode, on_ddl):
    rng = random.Random(seed)
    names, types = "abcd", ["INT", "BIGINT", "DECIMAL(12,2)", "DOUBLE", "VARCHAR(20)"]
    shards = {f"o{n}": {"a": "INT", "b": "INT"} for n in range(3)}
    for shard in shards:
        my.execute(f"CREATE TABLE {shard} (id INT PRIMARY KEY, a INT, b INT)")
    route(cdc, on_delete=mode)
    cdc.call("alter_source", cdc.source, on_ddl=on_ddl)
    for step in range(40):
        shard, columns = rng.choice(list(shards.items()))
        values = "".join(f", {rng.randrange(1000)}" for _ in columns)
        my.execute(f"INSERT INTO {shard} (id{''.join(', ' + name for name in columns)}) VALUES ({step}{values})")
        my.execute(f"DELETE FROM {shard} WHERE id = {rng.randrange(40)}")
        name, other, kind = *rng.sample(names, 2), rng.choice(types)
        if name not in columns:
            clause, columns[name] = f"ADD {name} {kind} DEFAULT {step}", kind
        elif other not in columns:
            clause, columns[other] = f"CHANGE {name} {other} {columns[name]}", columns.pop(name)
        elif step % 3 == 0:
            clause = f"CHANGE {name} {other} {columns[name]}, CHANGE {other} {name} {columns[other]}"
            columns[name], columns[other] = columns[other], columns[name]
        elif step % 3 == 1:
            clause, columns[name] = f"MODIFY {name} VARCHAR(20)", "VARCHAR(20)"
        else:
            clause = f"DROP {name}"
            del columns[name]
        my.execute(f"ALTER TABLE {shard} {clause}")
        cdc.wait()
    # A shard may still be writing under the name that another has renamed to. Once all have all names, none is.
    for shard, columns in shards.items():
        for name in sorted(set(names) - set(columns)):
            my.execute(f"ALTER TABLE {shard} ADD {name} INT DEFAULT 1")
    cdc.wait()
    assert_shards_equal(my, pg, "NOT is_deleted" if mode == "soft" else "true")
    assert cdc.select("verify", "orders") == []
