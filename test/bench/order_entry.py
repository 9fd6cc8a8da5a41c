"""A shop's schema, with text, JSON, decimals, secondary indexes and foreign keys, and the transactions that it sees."""

from concurrent.futures import ThreadPoolExecutor

from . import workloads

_CLIENTS = 2
_LINES = 3
# An order with its lines, the stock of each, its customer's balance, and an earlier order's status.
CHANGES_PER_TRANSACTION = 1 + 2 * _LINES + 2

_TABLES = """
    CREATE TABLE customers (
        id INT AUTO_INCREMENT PRIMARY KEY, email VARCHAR(80) NOT NULL UNIQUE, name VARCHAR(80) NOT NULL,
        address VARCHAR(200), balance DECIMAL(12, 2) NOT NULL DEFAULT 0, preferences JSON, INDEX (name));
    CREATE TABLE products (
        id INT AUTO_INCREMENT PRIMARY KEY, sku CHAR(12) NOT NULL UNIQUE, title VARCHAR(120) NOT NULL,
        price DECIMAL(10, 2) NOT NULL CHECK (price >= 0), stock INT NOT NULL DEFAULT 0, description TEXT);
    CREATE TABLE orders (
        id BIGINT AUTO_INCREMENT PRIMARY KEY, customer_id INT NOT NULL,
        status ENUM('new', 'paid', 'sent') NOT NULL DEFAULT 'new', total DECIMAL(12, 2) NOT NULL, shipping JSON,
        note TEXT, placed DATETIME(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6),
        changed TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3),
        INDEX (status, placed), FOREIGN KEY (customer_id) REFERENCES customers (id));
    CREATE TABLE order_lines (
        order_id BIGINT, line TINYINT, product_id INT NOT NULL, quantity SMALLINT NOT NULL DEFAULT 1,
        price DECIMAL(10, 2) NOT NULL, PRIMARY KEY (order_id, line),
        FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE,
        FOREIGN KEY (product_id) REFERENCES products (id))"""

# What a checksum of text can compare between the servers: JSON and times are printed differently.
PLAIN_COLUMNS = {
    "customers": "id, email, name, address, balance",
    "products": "id, sku, title, price, stock, description",
    "orders": "id, customer_id, status, total, note",
    "order_lines": "order_id, line, product_id, quantity, price",
}

_SHIPPING = "JSON_OBJECT('carrier', 'Überland', 'weight', id % 90 / 8e0, 'options', JSON_ARRAY('signed', id % 7))"
_NOTE = "IF(id % 4, NULL, 'Bitte klingeln – the door in the yard is open')"


class Shop:
    """Order n, and its customer and products, have ids of n's parity. So two clients never wait for each other."""

    def __init__(self, orders):
        self.orders = orders
        self._customers, self._products = orders // 10, orders // 20

    def fill(self, my):
        my.execute(f"{_TABLES}; SET foreign_key_checks = 0, unique_checks = 0")
        customer = """id, CONCAT(LEFT(MD5(id), 10), id, '@example.com'), CONCAT('Zoë Müller ', CRC32(id)),
                      CONCAT('北京市朝阳区建国路', id, '号'), 0, JSON_OBJECT('language', 'de', 'news', id % 2 = 0)"""
        workloads.fill(my, "customers", customer, self._customers)
        product = "id, LPAD(id, 12, 'SKU0'), CONCAT('Lamp ', MD5(id)), 5 + id % 500 / 7, 1000, REPEAT('très beau ', 20)"
        workloads.fill(my, "products", product, self._products)
        placed = "'2024-01-01' + INTERVAL id SECOND"
        order = f"id, {self._customer()}, 'new', id % 900 / 7, {_SHIPPING}, {_NOTE}, {placed}, '2024-06-01'"
        workloads.fill(my, "orders", order, self.orders)
        line = f"(id + {_LINES - 1}) DIV {_LINES}, id % {_LINES}, 1 + CRC32(id) % {self._products}, 1, 9.99"
        workloads.fill(my, "order_lines", line, self.orders * _LINES)
        lines = " ".join(
            f"""INSERT INTO order_lines VALUES (id, {line}, {self._product(line)}, 1 + id % 4, id % 500 / 7);
                UPDATE products p SET stock = stock - 1 WHERE p.id = {self._product(line)};"""
            for line in range(_LINES)
        )
        my.execute(f"""
            CREATE PROCEDURE sell(id BIGINT, last BIGINT)
            WHILE id <= last DO
                START TRANSACTION;
                UPDATE customers c SET balance = balance + 1 + id % 900 / 7 WHERE c.id = {self._customer()};
                INSERT INTO orders (id, customer_id, total, shipping, note)
                VALUES (id, {self._customer()}, id % 900 / 7, {_SHIPPING}, {_NOTE});
                {lines}
                UPDATE orders o SET status = 'paid' WHERE o.id = id - {self.orders // 2};
                COMMIT;
                SET id = id + {_CLIENTS};
            END WHILE""")

    def sell(self, my, transactions):
        def client(number):
            with my.session() as session:
                session.execute("SET transaction_isolation = 'READ-COMMITTED'")
                session.execute(f"CALL sell({self.orders + 1 + number}, {self.orders + transactions})")

        with ThreadPoolExecutor() as threads:
            list(threads.map(client, range(_CLIENTS)))
        self.orders += transactions

    def _customer(self):
        return _of_same_parity("id", self._customers)

    def _product(self, line):
        return _of_same_parity(f"id * {_LINES} + {line}", self._products)


def _of_same_parity(seed, count):
    return f"(CRC32({seed}) % {count // _CLIENTS} * {_CLIENTS} + 1 + (id + 1) % {_CLIENTS})"
