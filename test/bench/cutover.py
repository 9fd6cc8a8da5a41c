"""How long the application cannot write during a cut-over that has been prepared."""

from . import order_entry, report
from .timing import Rate

_ROWS_PER_ORDER = 4  # with its lines; customers and products come on top


def _cut_over(lab, name, rows):
    """The timings of the preparation, and of the pause: from making MySQL read-only until `cut_over` has returned."""
    shop = order_entry.Shop(rows // _ROWS_PER_ORDER // 20 * 20)
    my = lab.database(name, shop.fill)
    cdc = lab.source(my, name)
    lab.copy(cdc)
    prepared = lab.measure(f"{name}-prepare", lambda: (cdc.call("prepare_cutover", name), cdc.wait(lab.patience)), cdc)
    shop.sell(my, 200)
    try:
        paused = lab.measure(name, lambda: (my.execute("SET GLOBAL read_only = 1"), cdc.call("cut_over", name)))
    finally:
        my.execute("SET GLOBAL read_only = 0")
    for table, columns in order_entry.PLAIN_COLUMNS.items():
        lab.assert_equal(my, cdc, table=table, columns=columns)
    new_order = f"INSERT INTO {name}.orders (customer_id, total) VALUES (1, 1) RETURNING id"
    assert lab.pg.value(new_order) == shop.orders + 1
    foreign_keys = "SELECT count(*) FROM pg_constraint WHERE contype = 'f' AND connamespace = %s::regnamespace"
    assert lab.pg.value(foreign_keys, [name]) == 3
    return prepared, paused


def pause(lab):
    rows = lab.sized(1_000_000)
    _, of_few = _cut_over(lab, "moved_few", rows // 10)
    prepared, of_many = _cut_over(lab, "moved", rows)
    yield report.once(f"preparing a cut-over of {rows:,} rows", report.duration(prepared.seconds), prepared)
    figure = report.slowdown("its write pause", Rate(1, [of_many]), f"{rows // 10:,} rows", Rate(1, [of_few]))
    figure.result, figure.goal = report.duration(of_many.seconds), report.goal(of_many.seconds, " s", at_most=(1,))
    yield figure
