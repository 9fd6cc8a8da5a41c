"""Backlogs that are played both to the worker and to a MySQL replica. Both have the source's indexes."""

from harness.compare import assert_rows_equal

from . import order_entry, workloads
from .report import rate
from .timing import Rate

REPLICA = "MySQL replica"
_CHILDREN = 100  # of each parent


def _sysbench_database(lab, name, rows, indexed):
    return lab.database(name, lambda my: workloads.create_sysbench_table(my, rows, indexed), replicated=True)


def _oltp(lab, name, indexed, at_least):
    rows, transactions = lab.sized(1_000_000), lab.sized(40_000)
    my = _sysbench_database(lab, name, rows, indexed)
    hard, soft = lab.follow(my, "hard"), lab.follow(my, "soft", on_delete="soft")
    history = lab.follow(my, "history", history=True)
    pair = [] if indexed else [lab.follow(my, "one"), lab.follow(my, "two")]
    theirs, ours, marking, recording, *both = lab.rates(
        transactions * workloads.CHANGES_PER_OLTP_TRANSACTION,
        lambda _: workloads.oltp_write_only(my, transactions, rows),
        lab.play_to_replica,
        lambda: lab.play(name, hard),
        lambda: lab.play(f"{name}-soft", soft),
        lambda: lab.play(f"{name}-history", history),
        *[lambda: lab.play(f"{name}-two", *pair)] * bool(pair),
    )
    lab.assert_equal(my, hard, soft, history, *pair)
    lab.assert_replica_equal(my)
    recorded = lab.pg.value("SELECT count(*) FROM history.sbtest1_history WHERE cause = 'change'")
    assert recorded >= lab.rounds * ours.changes, f"history has only {recorded} records"
    yield rate(f"small transactions, {_indexes(indexed)}", ours, REPLICA, theirs, at_least, charted=True)
    yield rate("the same in `soft`", marking, "`hard`", ours, at_least=(0.8, 0.95))
    yield rate("the same with history", recording, "without", ours, at_least=(0.4, 0.6))
    for each in both:
        yield rate("the same from two sources, together", Rate(2 * each.changes, each.timings), "one source", ours)


def _indexes(indexed):
    return "three indexes" if indexed else "key only"


def oltp(lab):
    return _oltp(lab, "oltp", False, at_least=(7, 12))


def oltp_indexed(lab):
    return _oltp(lab, "oltp_indexed", True, at_least=(7, 12))


def _bulk(lab, name, indexed, goals):
    my, rows = _sysbench_database(lab, name, 0, indexed), lab.sized(1_000_000 / lab.rounds)
    cdc = lab.follow(my, name)
    backlogs = {
        "inserts": lambda number: workloads.insert_rows(my, number * rows, rows),
        "updates": lambda number: workloads.by_thousands(my, "UPDATE sbtest1 SET k = k + 1", number * rows, rows),
        "deletes": lambda number: workloads.by_thousands(my, "DELETE FROM sbtest1", number * rows, rows),
    }
    for kind, backlog in backlogs.items():
        ours, theirs = lab.rates(rows, backlog, lambda kind=kind: lab.play(f"{name}-{kind}", cdc), lab.play_to_replica)
        lab.assert_equal(my, cdc)
        lab.assert_replica_equal(my)
        lab.settle(cdc)
        yield rate(f"bulk {kind}, {_indexes(indexed)}", ours, REPLICA, theirs, goals.get(kind), charted=True)


def bulk(lab):
    return _bulk(lab, "bulk", False, {"inserts": (2, 4), "updates": (1.5, 2.5)})


def bulk_indexed(lab):
    return _bulk(lab, "bulk_indexed", True, {"inserts": (2, 4), "updates": (1, 2)})


def wide(lab):
    my, rows = lab.database("wide", lambda my: my.execute(workloads.WIDE_TABLE), replicated=True), lab.sized(60_000)
    cdc = lab.follow(my, "wide")
    ours, theirs = lab.rates(
        rows,
        lambda number: workloads.insert_rows(my, number * rows, rows, table="wide", values=workloads.WIDE_VALUES),
        lambda: lab.play("wide", cdc),
        lab.play_to_replica,
    )
    assert_rows_equal(my, "wide", lab.pg, "wide.wide")
    lab.assert_replica_equal(my)
    yield rate("inserts into a wide table of 16 mixed types", ours, REPLICA, theirs, charted=True)


def orders(lab):
    shop, transactions = order_entry.Shop(lab.sized(100_000)), lab.sized(15_000)
    my = lab.database("shop", shop.fill, replicated=True)
    cdc = lab.follow(my, "shop")
    ours, theirs = lab.rates(
        transactions * order_entry.CHANGES_PER_TRANSACTION,
        lambda _: shop.sell(my, transactions),
        lambda: lab.play("orders", cdc),
        lab.play_to_replica,
    )
    for table in my.tables():
        assert_rows_equal(my, table, lab.pg, f"shop.{table}")
    lab.assert_replica_equal(my)
    yield rate("order entry", ours, REPLICA, theirs, at_least=(5, 10), charted=True)


def _cascade(lab, name, key_type, key, work):
    """`key` makes a key's SQL of a number's. A parent's children lie scattered, and a tenth of the parents stay."""
    children = lab.sized(1_000_000 / lab.rounds)
    deleted = children // _CHILDREN
    parents = deleted * lab.rounds * 11 // 10

    def fill(my):
        my.execute(f"""CREATE TABLE parent (id {key_type} PRIMARY KEY, number INT NOT NULL);
                       CREATE TABLE child (id INT PRIMARY KEY, parent_id {key_type} NOT NULL, note VARCHAR(40))""")
        workloads.fill(my, "parent", f"{key('id')}, id", parents)
        workloads.fill(my, "child", f"id, {key(f'1 + id % {parents}')}, MD5(id)", parents * _CHILDREN)
        my.execute("""SET foreign_key_checks = 0; ALTER TABLE child ADD INDEX (parent_id);
                      ALTER TABLE child ADD FOREIGN KEY (parent_id) REFERENCES parent (id) ON DELETE CASCADE""")

    def delete(number):
        for first in range(number * deleted + 1, (number + 1) * deleted + 1, 10):
            my.execute(f"DELETE FROM parent WHERE id IN ({', '.join(map(key, range(first, first + 10)))})")

    my = lab.database(name, fill, replicated=True)
    cdc = lab.follow(my, name)
    ours, theirs = lab.rates(children, delete, lambda: lab.play(name, cdc), lab.play_to_replica)
    assert my.value("SELECT COUNT(*) FROM child") == parents * _CHILDREN - lab.rounds * children
    lab.assert_equal(my, cdc, table="parent", columns="id, number")
    lab.assert_equal(my, cdc, table="child", columns="id, parent_id, note")
    lab.assert_replica_equal(my)
    yield rate(work, ours, REPLICA, theirs, at_least=(1, 2), charted=True)


def cascade(lab):
    return _cascade(lab, "by_number", "INT", str, "children deleted by a cascade")


def cascade_by_text(lab):
    key = "CONCAT('Müller-北京-', {})".format
    return _cascade(lab, "by_text", "VARCHAR(40)", key, "children deleted by a cascade, keys outside ASCII")
