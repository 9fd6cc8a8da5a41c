"""The SQL of the guide "Migrate from MySQL" runs as written, in its order."""

import re
from pathlib import Path

import psycopg
import pytest

GUIDE = Path(__file__).parents[3] / "docs/migrating.md"


@pytest.mark.one_server
def test_the_guide_migrates_a_shop(new_mysql, pg):
    server = new_mysql()
    server.admin.execute("""
        DROP USER cdc; CREATE DATABASE shop; USE shop;
        CREATE TABLE customers (
          id INT AUTO_INCREMENT PRIMARY KEY, email VARCHAR(40) NOT NULL UNIQUE, active BOOL NOT NULL DEFAULT 1);
        CREATE TABLE orders (
          id INT AUTO_INCREMENT PRIMARY KEY, customer_id INT NOT NULL,
          CONSTRAINT buyer FOREIGN KEY (customer_id) REFERENCES customers (id));
        CREATE VIEW emails AS SELECT email FROM customers;
        INSERT INTO customers (email) VALUES ('ann@example.com'), ('bob@example.com');
        SET foreign_key_checks = 0; INSERT INTO orders (customer_id) VALUES (1), (9);
        DELETE FROM customers WHERE id = 2""")
    pg.execute("DROP EXTENSION mysql_cdc")
    results = {}
    for language, block in re.findall(r"^```(sql|mysql)\n(.*?)^```", GUIDE.read_text(), re.MULTILINE | re.DOTALL):
        for statement in block.splitlines():
            if language == "mysql":
                server.admin.execute(statement)
            elif (cursor := pg.connection.execute(statement.replace(":3306", f":{server.port}"))).description:
                results[cursor.description[0].name] = cursor.fetchall()

    assert [(name, status) for _, _, name, status, _ in results["target"]] == [
        ("buyer", "blocked"),
        ("emails", "manual"),
    ]
    assert results["id"] == [(3,)]
    assert pg.column("SELECT id FROM shop.customers WHERE active AND email = 'ANN@example.com'") == [1]
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        pg.execute("INSERT INTO shop.orders (customer_id) VALUES (9)")
