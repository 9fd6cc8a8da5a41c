"""The SQL of docs/continuous-queries.md runs as written."""

import re
from decimal import Decimal
from pathlib import Path

import pytest
from harness import Cdc

PAGE = Path(__file__).parents[3] / "docs/continuous-queries.md"


@pytest.mark.one_server
def test_the_dashboard(my, pg):
    my.execute("""
        CREATE TABLE customers (id INT PRIMARY KEY, region VARCHAR(10));
        CREATE TABLE orders (id INT PRIMARY KEY, customer_id INT, total DECIMAL(8, 2), status VARCHAR(10));
        INSERT INTO customers VALUES (1, 'north'), (2, 'south');
        INSERT INTO orders VALUES (1, 1, 10, 'paid'), (2, 1, 5.5, 'new'), (3, 2, 7, 'cancelled')""")
    cdc = Cdc(my, pg, "shop")
    cdc.add_database(target_schema="shop")
    for block in re.findall(r"^```sql\n(.*?)^```", PAGE.read_text(), re.MULTILINE | re.DOTALL):
        for statement in block.split(";\n"):
            pg.execute(statement)
    assert pg.value("SELECT revenue FROM dashboard.company") == Decimal("15.50")
    my.execute("DELETE FROM orders WHERE id = 1")
    cdc.wait()
    assert pg.value("SELECT revenue FROM dashboard.company") == Decimal("5.50")
    assert pg.rows("SELECT id, place FROM dashboard.top_orders_live ORDER BY id") == [(2, 1), (3, 1)]
