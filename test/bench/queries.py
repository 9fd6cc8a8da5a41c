"""Continuous queries, beside the same targets with no query and beside REFRESH MATERIALIZED VIEW."""

import functools
import itertools
import statistics

import psycopg
from harness.nexmark import Nexmark
from harness.tpch import Tpch

from . import report, workloads
from .timing import Rate, timed

_ORDERS_PER_CUSTOMER = 10
_SINGLE_CHANGES = 50  # in a round
_FIVE_GROUPS = """SELECT c.region, count(*) AS orders, sum(o.amount) AS total
                  FROM {0}.orders o JOIN {0}.customers c ON c.id = o.customer_id GROUP BY c.region"""


def _assert_current(pg, result, view):
    """The result has the rows of the materialized view."""
    columns = pg.value(
        "SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0",
        [view],
    )
    ours, theirs = f"SELECT {columns} FROM {result}", f"SELECT {columns} FROM {view}"
    wrong = pg.rows(f"({ours} EXCEPT ALL {theirs}) UNION ALL ({theirs} EXCEPT ALL {ours}) LIMIT 5")
    assert not wrong, f"{result} differs from its query in {wrong}"


def _refresh(pg, view):
    return timed(lambda: pg.execute(f"REFRESH MATERIALIZED VIEW {view}"))


class _Sales:
    """Orders of customers in five regions, and a source that keeps each region's total."""

    def __init__(self, lab, name, orders):
        self.orders = orders
        self._lab = lab
        self._newest = orders
        self._changed = itertools.count(1)
        self.my = lab.database(name, self._fill)
        self.cdc = lab.source(self.my, name)
        lab.copy(self.cdc)
        lab.settle(self.cdc)
        query = _FIVE_GROUPS.format(name)
        self.cdc.call("add_query", f"{name}.totals", query)
        self.cdc.wait(lab.patience)
        self.cdc.pause()
        lab.pg.execute(f"CREATE MATERIALIZED VIEW {name}.refreshed AS {query} WITH NO DATA")

    def sell(self, transactions):
        self.my.execute(f"CALL sell({self._newest + 1}, {self._newest + transactions})")
        self._newest += transactions

    def single_changes(self):
        """Times the median change from MySQL's statement to the commit of row and result, one change at a time."""
        # `sell` deletes only odd ids.
        ids = [2 * (next(self._changed) * 7919 % (self.orders // 2) + 1) for _ in range(_SINGLE_CHANGES)]
        updates = (f"UPDATE orders SET amount = amount + 1, written = NOW(6) WHERE id = {id}" for id in ids)

        def change():
            workloads.paced(self.my, updates, 50)
            self.cdc.wait(self._lab.patience)

        self.cdc.resume()
        self.cdc.wait(self._lab.patience)
        timing = self._lab.measure(f"{self.cdc.source}-single", change, self.cdc)
        self.cdc.pause()
        delays = workloads.delays(self._lab.pg, f"{self.cdc.source}.orders", f"id IN {tuple(ids)}")
        timing.seconds, timing.cpu = statistics.median(delays), timing.cpu / len(ids)
        return timing

    def refresh(self):
        return _refresh(self._lab.pg, f"{self.cdc.source}.refreshed")

    def assert_equal(self, *others):
        self._lab.assert_equal(self.my, self.cdc, *others, table="orders", columns="id, customer_id, amount")
        self._lab.assert_equal(self.my, self.cdc, *others, table="customers", columns="id, region, name")
        self.refresh()
        _assert_current(self._lab.pg, f"{self.cdc.source}.totals", f"{self.cdc.source}.refreshed")

    def _fill(self, my):
        customers = self.orders // _ORDERS_PER_CUSTOMER
        my.execute("""
            CREATE TABLE customers (id INT PRIMARY KEY, region VARCHAR(20) NOT NULL, name VARCHAR(40));
            CREATE TABLE orders (id INT PRIMARY KEY, customer_id INT NOT NULL, amount DECIMAL(10, 2) NOT NULL,
                                 written TIMESTAMP(6) NULL)""")
        workloads.fill(my, "customers", "id, CONCAT('region ', id % 5), MD5(id)", customers)
        workloads.fill(my, "orders", f"id, 1 + CRC32(id) % {customers}, id % 9000 / 100, NULL", self.orders)
        my.execute(f"""
            ALTER TABLE orders ADD INDEX (customer_id);
            CREATE PROCEDURE sell(n INT, last INT)
            WHILE n <= last DO
                START TRANSACTION;
                INSERT INTO orders VALUES (n, 1 + CRC32(n) % {customers}, n % 9000 / 100, NULL);
                UPDATE orders SET amount = amount + 1 WHERE id = 2 * (1 + CRC32(-n) % {self.orders // 2});
                DELETE FROM orders WHERE id = 2 * (n * 7919 % {self.orders // 2}) + 1;
                IF n % 20 THEN
                    UPDATE orders SET customer_id = 1 + customer_id % {customers}
                    WHERE id = 2 * (1 + CRC32(n / 2) % {self.orders // 2});
                ELSE
                    UPDATE customers SET region = CONCAT('region ', (RIGHT(region, 1) + 1) % 5)
                    WHERE id = 1 + CRC32(n) % {customers};
                END IF;
                COMMIT;
                SET n = n + 1;
            END WHILE""")


def five_groups(lab):
    rows, transactions = lab.sized(1_000_000), lab.sized(25_000)
    small = _Sales(lab, "sales", rows)
    plain = lab.follow(small.my, "plain")
    ours, without = lab.rates(
        4 * transactions,
        lambda _: small.sell(transactions),
        lambda: lab.play("query", small.cdc),
        lambda: lab.play("no-query", plain),
    )
    small.assert_equal(plain)
    work = f"small transactions under a join with five groups, of {rows:,} rows"
    yield report.rate(work, ours, "no query", without, at_least=(0.33, 0.6))

    huge = f"UPDATE orders SET amount = amount + 1 WHERE id <= {rows}"
    changed = small.my.value(f"{huge}; SELECT ROW_COUNT()")
    ours, without = (Rate(changed, [lab.play(f"{cdc.source}-huge", cdc)]) for cdc in (small.cdc, plain))
    small.assert_equal(plain)
    yield report.rate(f"the same under one transaction of {changed:,} updates", ours, "no query", without)

    lab.settle(small.cdc)
    large = _Sales(lab, "more_sales", 10 * rows)
    of_large, of_small, refreshed = lab.rates(1, None, large.single_changes, small.single_changes, small.refresh)
    large.assert_equal()
    small.assert_equal()
    work = "one change, from commit to the new total, of {:,} rows".format
    figure = report.rate(work(rows), of_small, "", refreshed)
    figure.result = report.duration(of_small.seconds)
    figure.beside = f"`REFRESH MATERIALIZED VIEW`: {report.duration(refreshed.seconds)}"
    yield figure
    yield report.slowdown(work(10 * rows), of_large, f"{rows:,} rows", of_small, at_most=(1.5,))


def _one_query(lab, work, schema, name, plain, cdc):
    """A single round, since there are many queries. Both sources have their worker running."""
    pg, query, result = lab.pg, schema.query(name, cdc.source), f"{cdc.source}.result_{name}"
    transactions = max(20, round(1000 * lab.scale))
    try:
        cdc.call("add_query", result, query)
    except psycopg.errors.FeatureNotSupported as refusal:
        return report.Figure(work, f"refused: {refusal.diag.message_primary}")
    with lab.held(plain, cdc) as release:
        for _ in range(transactions):
            schema.transact(5)
        without, ours = (Rate(transactions, [release(f"{each.source}-{name}", each)]) for each in (plain, cdc))
    # Over the same tables, so that it has the indexes that the query has made.
    pg.execute(f"CREATE MATERIALIZED VIEW refreshed AS {query} WITH NO DATA")
    refreshed = _refresh(pg, "refreshed")
    _assert_current(pg, result, "refreshed")
    cdc.call("remove_query", result)
    pg.execute(f"DROP MATERIALIZED VIEW refreshed; DROP TABLE {result} CASCADE")
    figure = report.rate(f"transactions under {work}", ours, "no query", without)
    figure.beside += f"; one `REFRESH`: {report.duration(refreshed.seconds)}"
    return figure


def _each_query(lab, name, title, make_schema):
    lab.be_patient()
    my = lab.mysql.create_database(name)
    my.execute("SET sql_log_bin = 0")
    schema = make_schema(my).create()
    my.execute("SET sql_log_bin = 1")
    plain, cdc = lab.source(my, f"{name}_plain"), lab.source(my, name)
    for each in (plain, cdc):
        lab.copy(each)
        lab.settle(each)
    lab.pg.execute(f"SET statement_timeout = '{lab.patience + 10}s'")
    for query in schema.QUERIES:
        yield _one_query(lab, f"{title}-like query {query}", schema, query, plain, cdc)
    for table in schema.TABLES:
        columns = [
            f"LEFT(CONCAT({name}), 19)" if kind.startswith("datetime") else name  # MySQL prints a fraction of zero.
            for name, kind, *_ in my.rows(f"DESCRIBE {table}")
        ]
        lab.assert_equal(my, plain, cdc, table=table, columns=", ".join(columns))


def tpch(lab):
    return _each_query(lab, "tpch", "TPC-H", functools.partial(Tpch, scale=lab.scale / 10))


def nexmark(lab):
    return _each_query(lab, "nexmark", "Nexmark", functools.partial(Nexmark, scale=lab.scale / 2))
