"""A query reads about as many rows as have changed, and its memory does not grow with a transaction."""

import re
from pathlib import Path

import pytest
from harness import poll
from harness.background import Repeat
from harness.generated import numbers
from harness.queries import Queries

pytestmark = pytest.mark.one_server

QUERIES = {
    "totals": """SELECT region, count(*), sum(amount), min(amount), max(o.id), count(DISTINCT amount) AS amounts
                 FROM {s}.customers c JOIN {s}.orders o ON o.customer = c.id GROUP BY region""",
    "regions": "SELECT r.id, count(o.id) FROM {s}.regions r LEFT JOIN {s}.orders o ON o.kind = r.id GROUP BY r.id",
    "top": """SELECT * FROM (SELECT kind, id, row_number() OVER (PARTITION BY kind ORDER BY id DESC) FROM {s}.orders) t
              WHERE row_number <= 3""",
    "idle": "SELECT id FROM {s}.customers c WHERE id NOT IN (SELECT customer FROM {s}.orders)",
    "large": "SELECT count(*) FROM {s}.orders WHERE amount > (SELECT avg(amount) FROM {s}.orders)",
    "neighbours": """SELECT count(*) FROM {s}.customers c CROSS JOIN unnest(ARRAY[c.id, c.id + 1]) n
                     JOIN {s}.orders o ON o.customer = n WHERE region >= 0""",
    "lines": "SELECT o.id, amount, region FROM {s}.orders o JOIN {s}.customers c ON c.id = o.customer",
}


def sell(my, orders):
    my.execute(f"""
        CREATE TABLE regions (id INT PRIMARY KEY); CREATE TABLE customers (id INT PRIMARY KEY, region INT);
        CREATE TABLE orders (id INT PRIMARY KEY, customer INT, kind INT, amount INT);
        INSERT INTO regions {numbers(0, 5)}; INSERT INTO customers SELECT n, n % 5 FROM ({numbers(1, orders // 4)}) t;
        INSERT INTO orders SELECT n, 1 + n % {orders // 4}, n % 5, n FROM ({numbers(1, orders)}) t""")


def rows_read(pg, cdc):
    """By all sessions, in targets, results and state tables. A process reports its counts when it ends."""
    worker = cdc.status()["pid"]
    pg.execute("SELECT pg_terminate_backend(%s, 60000)", [worker])
    poll(lambda: cdc.status()["pid"] not in (None, worker))
    cdc.wait()
    return pg.value(r"""SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_user_tables
                        WHERE schemaname <> 'mysql_cdc' OR relname ~ '^query_\d'""")


def test_a_change_reads_few_rows_of_huge_groups(my, pg, cdc):
    orders = 10_000
    sell(my, orders)
    cdc.add_database()
    queries = Queries(cdc)
    for name, sql in QUERIES.items():
        queries.add(name, sql)
    cdc.wait()
    before = rows_read(pg, cdc)
    for step in range(3):
        my.execute(f"""BEGIN; DELETE FROM orders WHERE id IN ({1 + step}, {orders - step});
                       UPDATE customers SET region = 0 WHERE id = {7 + step}; COMMIT""")
        cdc.wait()
    assert rows_read(pg, cdc) - before < orders / 10
    queries.assert_current()
    assert queries.rebuilt() == []


@pytest.mark.slow
def test_memory_under_one_huge_transaction(my, cdc):
    sell(my, 600_000)
    cdc.add_database()
    queries = Queries(cdc)
    queries.add(
        "totals", "SELECT region, sum(amount) FROM {s}.customers c JOIN {s}.orders o ON o.customer = c.id GROUP BY 1"
    )
    queries.add("lines", QUERIES["lines"])
    cdc.wait(600)
    status = Path(f"/proc/{cdc.status()['pid']}/status")
    sizes = []
    with Repeat(lambda: sizes.append(int(re.search(r"RssAnon:\s*(\d+)", status.read_text())[1])), pause=0.02):
        my.execute("BEGIN; UPDATE orders SET amount = amount + 1; UPDATE customers SET region = id % 7; COMMIT")
        cdc.wait(600)
    assert max(sizes) < 200 * 1024
    queries.assert_current()
    assert queries.rebuilt() == []
