"""purge_deleted, history tables, and the locked-down set-up as docs/delete-modes.md writes it."""

import re

import psycopg
import pytest
from harness import REPOSITORY, Cdc
from harness.refusals import refused


def test_the_documented_set_up(my, pg):
    page = (REPOSITORY / "docs/delete-modes.md").read_text()
    set_up, purge = re.findall(r"```sql\n(.*?)```", page.partition("## A locked-down set-up")[2], re.DOTALL)
    shop = my.server.create_database("shop")
    shop.execute("CREATE TABLE orders (id INT PRIMARY KEY, total INT); INSERT INTO orders VALUES (1,1), (2,2), (3,3)")
    pg.execute(set_up.replace("mysql://cdc:secret@127.0.0.1:3306", my.server.url()))
    assert pg.notices == []
    cdc = Cdc(shop, pg, "shop")
    cdc.wait()
    shop.execute("""
        DELETE FROM orders WHERE id = 1;
        DELETE FROM orders WHERE id = 2;
        ALTER TABLE orders MODIFY total BIGINT""")
    cdc.assert_equal()
    pg.execute("UPDATE shop.orders SET deleted_at = now() - interval '100 days' WHERE id = 1")

    writer, reader, purger = pg.session(), pg.session("shop_reader"), pg.session("shop_purger")
    writer.execute("SET ROLE cdc_writer")
    on_history = ["DELETE FROM shop.orders_history", "UPDATE shop.orders_history SET op = ''"]
    on_history += ["TRUNCATE shop.orders_history", "SELECT * FROM shop.orders_history", "TRUNCATE shop.orders"]
    for session, statements in [
        (writer, ["DELETE FROM shop.orders", "DELETE FROM shop.orders_live"]),
        (reader, ["SELECT * FROM shop.orders", "DELETE FROM shop.orders_live", purge]),
        (purger, ["SELECT total FROM shop.orders", "SELECT mysql_cdc.set_delete_mode('shop.orders', 'hard')"]),
    ]:
        for statement in statements + on_history:
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                session.execute(statement)

    assert reader.rows("SELECT * FROM shop.orders_live") == [(3, 3)]
    assert pg.value("SELECT reloptions FROM pg_class WHERE relname = 'orders_live'") == ["security_barrier=true"]
    assert purger.value(purge) == 1
    assert pg.rows("SELECT id, is_deleted FROM shop.orders ORDER BY id") == [(2, True), (3, False)]
    assert pg.column("SELECT data FROM shop.orders_history WHERE op = '-D' ORDER BY id") == [
        {"id": 1, "total": 1},
        {"id": 2, "total": 2},
    ]


@pytest.mark.one_server
def test_purge_takes_only_marked_rows_and_the_callers_rights(cdc, pg):
    cdc.my.execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)")
    target = cdc.follow("t")
    with refused("55000", "has no marks", "set_delete_mode"):
        cdc.call("purge_deleted", target, "infinity")
    with refused("42704", "not the target of a mapping", "mysql_cdc.tables"):
        cdc.call("purge_deleted", "pg_class", "infinity")
    with refused("22004", "before", ""):
        cdc.call("purge_deleted", target, None)

    cdc.call("set_delete_mode", target, "soft")
    cdc.my.execute("DELETE FROM t WHERE id < 3; INSERT INTO t VALUES (2)")
    cdc.wait()
    pg.execute(f"""CREATE ROLE p LOGIN; GRANT USAGE ON SCHEMA mysql_cdc, {cdc.my.name} TO p;
                   GRANT EXECUTE ON FUNCTION mysql_cdc.purge_deleted TO p; GRANT SELECT ON {target} TO p""")
    with refused("42501", "permission denied for table t", ""):
        pg.session("p").execute("SELECT mysql_cdc.purge_deleted(%s, 'infinity')", [target])
    assert cdc.call("purge_deleted", target, "-infinity") == 0
    assert cdc.call("purge_deleted", target, "infinity") == 1
    assert pg.column(f"SELECT id FROM {target} ORDER BY id") == [2, 3]


@pytest.mark.one_server
def test_history_is_turned_off_and_on(cdc, pg):
    cdc.my.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    target = cdc.follow("t")
    for key, history in enumerate([True, False, True]):
        cdc.call("alter_table", target, history=history)
        cdc.my.execute("INSERT INTO t VALUES (%s)", [key])
        cdc.wait()
    assert pg.column(f"SELECT (key->>'id') || cause FROM {target}_history ORDER BY id") == [
        "0change",
        "1copy",
        "2change",
    ]
    with refused("42710", "is the history of another target", "another target"):
        cdc.add_table("t", target=f"{target}_history", adopt=True)
