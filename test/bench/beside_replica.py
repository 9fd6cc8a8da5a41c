"""Backlogs that are played both to the worker and to a MySQL replica."""

from harness.compare import assert_rows_equal

from . import workloads
from .report import rate

REPLICA = "MySQL replica"


def oltp(lab):
    my, rows, transactions = lab.base, lab.sized(1_000_000), lab.sized(40_000)
    hard, one, two = (lab.follow(my, name) for name in ("hard", "one", "two"))
    soft = lab.follow(my, "soft", on_delete="soft")
    lab.play_to_replica()
    ours, marking, each_of_two, theirs = lab.median_rates(
        transactions * workloads.CHANGES_PER_OLTP_TRANSACTION,
        lambda number: workloads.oltp_write_only(my, transactions, rows, seed=number),
        lambda: lab.play("oltp", hard),
        lambda: lab.play("oltp-soft", soft),
        lambda: lab.play("oltp-two", one, two),
        lab.play_to_replica,
    )
    lab.assert_equal(my, hard, soft, one, two)
    lab.oltp_rate = ours
    return [
        rate("`oltp_write_only` backlog", ours, REPLICA, theirs, at_least=5, charted=True),
        rate("the same in `soft`", marking, "`hard`", ours, at_least=0.8),
        rate("the same from two sources at once, together", 2 * each_of_two, "one source", ours),
    ]


def bulk(lab):
    my = lab.mysql.create_database("bulk")
    workloads.create_sysbench_table(my)
    cdc = lab.follow(my, "bulk")
    lab.play_to_replica()
    rows = lab.sized(1_000_000 / lab.rounds)
    backlogs = {
        "inserts": (2, lambda number: workloads.insert_rows(my, number * rows, rows)),
        "updates": (1, lambda number: workloads.by_thousands(my, "UPDATE sbtest1 SET k = k + 1", number * rows, rows)),
        "deletes": (1, lambda number: workloads.by_thousands(my, "DELETE FROM sbtest1", number * rows, rows)),
    }
    figures = []
    for name, (goal, backlog) in backlogs.items():
        ours, theirs = lab.median_rates(rows, backlog, lambda name=name: lab.play(name, cdc), lab.play_to_replica)
        lab.assert_equal(my, cdc)
        lab.pg.execute("VACUUM ANALYZE bulk.sbtest1")
        figures.append(rate(f"{name}, 1,000 rows a transaction", ours, REPLICA, theirs, at_least=goal, charted=True))
    return figures


def wide(lab):
    my = lab.mysql.create_database("wide")
    my.execute(workloads.WIDE_TABLE)
    cdc = lab.follow(my, "wide", table="wide")
    lab.play_to_replica()
    rows = lab.sized(60_000)
    ours, theirs = lab.median_rates(
        rows,
        lambda number: workloads.insert_rows(my, number * rows, rows, table="wide", values=workloads.WIDE_VALUES),
        lambda: lab.play("wide", cdc),
        lab.play_to_replica,
    )
    assert_rows_equal(my, "wide", lab.pg, "wide.wide")
    assert lab.replica.admin.rows("CHECKSUM TABLE wide.wide") == my.rows("CHECKSUM TABLE wide.wide")
    return [rate("inserts into a wide table of 16 mixed types", ours, REPLICA, theirs, charted=True)]
