"""add_route and remove_route: many tables, from one source or several, in one target."""

import re

import pytest
from harness import Cdc
from harness.refusals import refused, statement_in


def shard(my, name, columns="id INT PRIMARY KEY"):
    my.execute(f"CREATE TABLE {name} ({columns}); INSERT INTO {name} (id) VALUES (1), (2)")


def route(cdc, tables=r"o\d", target="orders", **options):
    return cdc.call("add_route", cdc.source, rf"{cdc.my.name}\.{tables}", target, **options)


def held(pg, relation="orders"):
    """The ids of each shard."""
    return dict(
        pg.rows(f"SELECT split_part(_cdc_table, '.', 2), array_agg(id ORDER BY id) FROM {relation} GROUP BY _cdc_table")
    )


@pytest.mark.parametrize("mode", ["hard", "soft"])
def test_what_happens_to_a_shard_touches_only_its_rows(cdc, my, pg, mode):
    for name in ("o1", "o2", "o3", "o4", "o55"):
        shard(my, name)
    cdc.add_source()
    assert route(cdc, on_delete=mode) == 4
    cdc.wait()
    live = "orders_live" if mode == "soft" else "orders"
    shard(my, "o5")
    my.execute("DELETE FROM o1 WHERE id = 1; TRUNCATE o2; DROP TABLE o3")
    cdc.wait()
    dropped = {} if mode == "soft" else {"o3": [1, 2]}
    assert held(pg, live) == {"o1": [2], "o4": [1, 2], "o5": [1, 2]} | dropped

    my.execute("SET sql_log_bin = 0; UPDATE o4 SET id = 3 WHERE id = 1; SET sql_log_bin = 1")
    cdc.call("resync", "orders")
    cdc.wait()
    assert held(pg, live) == {"o1": [2], "o4": [2, 3], "o5": [1, 2]} | dropped
    assert pg.value("SELECT count(*) FROM orders") == (11 if mode == "soft" else 7)


@pytest.mark.one_server
def test_two_sources_share_a_target_and_its_mode(cdc, my, pg):
    pg.execute("CREATE ROLE w")
    other = Cdc(my, pg, "other")
    shard(my, "o1")
    cdc.add_source()
    other.add_source(writer="w")
    route(cdc)
    with refused("22023", "other settings", "on_delete => 'hard'"):
        route(other, on_delete="soft")
    route(other)
    cdc.wait()
    other.wait()
    cdc.call("set_delete_mode", "orders", "soft")
    cdc.call("alter_table", "orders", history=True)
    shard(my, "o2")
    cdc.wait()
    other.wait()
    other.call("remove_route", "other", rf"{my.name}\.o\d")
    my.execute("DELETE FROM o2 WHERE id = 1")
    cdc.wait()
    assert pg.value("SELECT count(*) FROM orders") == 8
    assert pg.rows("SELECT _cdc_source, _cdc_table, id FROM orders WHERE is_deleted") == [("src", f"{my.name}.o2", 1)]
    assert pg.value("SELECT count(*) FROM orders_history WHERE cause <> 'copy'") == 5


@pytest.mark.one_server
def test_the_first_shard_creates_the_target_and_later_ones_widen_it(cdc, my, pg):
    cdc.add_source()
    assert route(cdc, target="ods.orders", on_delete="soft") == 0
    assert pg.notices == ["the route has no table yet"]
    shard(my, "o1")
    cdc.wait()
    pg.execute("ALTER TABLE ods.orders RENAME TO renamed")
    shard(my, "o2", "id BIGINT PRIMARY KEY, note CHAR(1) DEFAULT 'n'")
    my.execute("INSERT INTO o2 (id) VALUES (1 << 40)")
    cdc.wait()
    assert held(pg, "ods.renamed") == {"o1": [1, 2], "o2": [1, 2, 1 << 40]}
    assert pg.column("SELECT note FROM ods.orders_live ORDER BY _cdc_table") == [None, None, "n", "n", "n"]


@pytest.mark.one_server
def test_a_shard_with_another_key_fails_until_it_fits(cdc, my, pg):
    shard(my, "o1")
    shard(my, "o2", "id INT, n INT DEFAULT 0, PRIMARY KEY (id, n)")
    shard(my, "o3", "id INT")
    cdc.add_source()
    assert route(cdc) == 1
    assert "does not have the key" in cdc.table_status("o2")["last_error"]
    assert "has no key" in cdc.table_status("o3")["last_error"]
    cdc.pause()
    my.execute("ALTER TABLE o2 DROP PRIMARY KEY, ADD PRIMARY KEY (id); ALTER TABLE o3 ADD PRIMARY KEY (id)")
    cdc.call("resync", "orders")
    cdc.resume()
    cdc.wait()
    assert held(pg) == {"o1": [1, 2], "o2": [1, 2], "o3": [1, 2]}


@pytest.mark.one_server
def test_shards_without_a_key(cdc, my, pg):
    shard(my, "o1", "id INT")
    shard(my, "o2", "id INT, n INT")
    cdc.add_source()
    route(cdc)
    cdc.wait()
    my.execute("INSERT INTO o1 VALUES (1); DELETE FROM o2 WHERE id = 1; DELETE FROM o1 WHERE id = 2")
    cdc.wait()
    assert held(pg) == {"o1": [1, 1], "o2": [2]}
    (index,) = pg.column("SELECT indexdef FROM pg_indexes WHERE tablename = 'orders'")
    assert re.findall(r"\b(?:id|n)\b", index) == ["id"], "the index must serve both shards"


def test_shards_in_databases_that_come_and_go(cdc, my, pg):
    shard(my.server.create_database("shop_1"), "orders_1")
    cdc.add_source()
    cdc.call("add_route", cdc.source, r"shop_\d+\.orders_\d+|.*\.user", "orders", "soft")
    cdc.wait()
    for database in ("shop_2", "shop_x"):
        shard(my.server.create_database(database), "orders_1")
    my.execute("DROP DATABASE shop_1")
    cdc.wait()
    assert pg.rows("SELECT _cdc_table, is_deleted, count(*) FROM orders GROUP BY 1, 2 ORDER BY 1") == [
        ("shop_1.orders_1", True, 2),
        ("shop_2.orders_1", False, 2),
    ]


@pytest.mark.one_server
def test_overlapping_routes_write_a_table_once(cdc, my, pg):
    shard(my, "o1")
    shard(my, "o2")
    cdc.add_source()
    assert (route(cdc), route(cdc, "o[13]")) == (2, 0)
    cdc.wait()
    cdc.call("remove_route", cdc.source, rf"{my.name}\.o\d")
    my.execute("DELETE FROM o1 WHERE id = 1; DELETE FROM o2 WHERE id = 1")
    cdc.wait()
    assert held(pg) == {"o1": [2], "o2": [1, 2]}
    cdc.call("remove_table", "orders")
    shard(my, "o3")
    cdc.wait()
    assert cdc.mappings() == []


@pytest.mark.one_server
def test_refusals(cdc, my, pg):
    shard(my, "o1")
    cdc.add_table("o1", target="single")
    with refused("42710", "already the target", "remove_table"):
        route(cdc, target="single")
    with refused("2201B", "pattern: invalid regular expression", "whole name"):
        route(cdc, "(")
    with refused("22023", "pattern is empty", "db.table"):
        cdc.call("add_route", cdc.source, "", "orders")
    with refused("42704", "has no route", "add_route"):
        cdc.call("remove_route", cdc.source, "x")

    pg.execute("CREATE TABLE orders (id int)")
    for sqlstate, message in [("42703", "_cdc_source"), ("42703", "_cdc_table"), ("55000", "no unique index")]:
        with refused(sqlstate, message, "ALTER TABLE") as error:
            route(cdc)
        pg.execute(statement_in(error.hint))
    route(cdc)
    with refused("42710", "already has a route", "remove_route"):
        route(cdc)
    with refused("42710", "already the target", "remove_table"):
        cdc.add_table("o1", target="orders")
    with refused("0A000", "cannot have a query", "view"):
        cdc.call("alter_table", "orders", "SELECT id FROM o1")
    cdc.wait()
    assert held(pg) == {"o1": [1, 2]}
