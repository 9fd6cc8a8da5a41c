"""`make demo`: replicates a table between a throwaway MariaDB and PostgreSQL, and shows both sides at each step."""

import argparse
import itertools
from collections.abc import Mapping, Sequence

from harness import Cdc, MySQLDatabase, MySQLServer, PostgresDatabase, PostgresServer
from harness.playground import exit_on_signals, stay_up

ORDERS = """CREATE TABLE orders (id INT PRIMARY KEY, customer VARCHAR(20), total DECIMAL(8,2), status VARCHAR(8))"""
ROWS = """INSERT INTO orders VALUES (1, 'north', 19.90, 'new'), (2, 'east', 5.00, 'new'), (3, 'west', 42.50, 'new')"""
SALES = "SELECT customer, count(*) AS orders, sum(total) AS total FROM shop.orders GROUP BY customer"


def table_lines(title: str, rows: Sequence[Mapping[str, object]]) -> list[str]:
    cells = [list(rows[0]), *(["" if value is None else str(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)) for row in cells]
    return [title, lines[0], "-" * len(lines[0]), *lines[1:]]


class Demo:
    def __init__(self, my: MySQLDatabase, pg: PostgresDatabase) -> None:
        self.my = my
        self.pg = pg

    def mysql(self, statement: str) -> None:
        print(f"  mysql> {statement};")
        self.my.execute(statement)

    def postgres(self, statement: str) -> None:
        print(f"   psql> {statement};")
        self.pg.execute(statement)

    def show_sales(self) -> None:
        self.show("shop.sales", "customer, orders, total")
        assert self.pg.rows("SELECT * FROM mysql_cdc.verify('shop.sales')") == []

    def show(self, target: str = "shop.orders", columns: str = "*") -> None:
        self.postgres("SELECT mysql_cdc.wait_for('shop')")
        left = table_lines("MariaDB: shop.orders", self.my.dicts("SELECT * FROM orders ORDER BY id"))
        right = table_lines(f"PostgreSQL: {target}", self.pg.dicts(f"SELECT {columns} FROM {target} ORDER BY 1"))
        print()
        for source_line, target_line in itertools.zip_longest(left, right, fillvalue=""):
            print(f"    {source_line:32}|   {target_line}".rstrip())
        Cdc(self.my, self.pg, "shop").assert_equal("orders")

    def play(self) -> None:
        print("\n1. A table is copied.")
        self.mysql(ORDERS)
        self.mysql(ROWS)
        self.postgres("CREATE EXTENSION mysql_cdc")
        self.postgres(f"SELECT mysql_cdc.add_source('shop', '{self.my.server.url()}')")
        self.postgres("SELECT mysql_cdc.add_table('shop', 'shop.orders')")
        self.show()

        print("\n2. An update follows.")
        self.mysql("UPDATE orders SET status = 'paid' WHERE id = 1")
        self.show()

        print("\n3. A delete arrives.")
        self.mysql("DELETE FROM orders WHERE id = 2")
        self.show()

        print("\n4. After the switch to soft, a delete only marks the row.")
        self.postgres("SELECT mysql_cdc.set_delete_mode('shop.orders', 'soft')")
        self.mysql("DELETE FROM orders WHERE id = 3")
        self.show()

        print("\n5. The _live view leaves marked rows out.")
        self.show("shop.orders_live")

        print("\n6. A continuous query keeps a total.")
        self.mysql("INSERT INTO orders VALUES (4, 'north', 30.00, 'paid'), (5, 'east', 8.00, 'new')")
        self.postgres(f"SELECT mysql_cdc.add_query('shop.sales', '{SALES}')")
        self.show_sales()

        print("\n7. A delete in MySQL lowers it.")
        self.mysql("DELETE FROM orders WHERE id = 4")
        self.show_sales()
        print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", action="store_true", help="stay up afterwards, until Ctrl-C")
    keep = parser.parse_args().keep
    exit_on_signals()
    print("Starting a throwaway MariaDB and PostgreSQL on free loopback ports.", flush=True)
    with MySQLServer("mariadb") as mysql, PostgresServer() as postgres:
        my, pg = mysql.create_database("shop"), postgres.create_database("demo", extension=False)
        Demo(my, pg).play()
        if keep:
            stay_up(my, pg)
    print("Both servers are removed. To keep them up for your own psql, run: make demo KEEP=1")


if __name__ == "__main__":
    main()
