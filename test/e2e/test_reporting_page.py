"""The SQL of docs/reporting.md runs as written, and gives MySQL's answers."""

import re
from datetime import date

from harness import REPOSITORY, Cdc


def statements(language):
    blocks = re.findall(rf"^```{language}\n(.*?)^```", (REPOSITORY / "docs/reporting.md").read_text(), re.M | re.S)
    return [statement for block in blocks for statement in block.split(";\n") if statement]


def test_the_sql_runs(my, pg):
    def named(statement):
        return re.sub(r"\bshop\b", my.name, statement)

    for statement in statements("mysql"):
        my.execute(named(statement))
    my.execute("""
        INSERT INTO customers VALUES (1, 'Smith', 1, 'b2b,vip'), (2, 'SMITH', 0, 'vip'), (3, 'Jones', 1, 'vip');
        INSERT INTO orders VALUES (1, 1, 'shipped', 5, '2024-07-01 00:30'), (2, 2, 'paid', 7, '2024-07-01 23:30')""")
    cdc = Cdc(my, pg, my.name)
    cdc.add_source()
    results = [pg.connection.execute(named(statement), prepare=False) for statement in statements("sql")]
    answers = [result.fetchall() for result in results if result.description]
    assert answers[2:6] == [[(1,)], [("paid", 7), ("shipped", 5)], [(date(2024, 7, 1), 2)], [(0,)]]

    my.execute("""
        ALTER TABLE orders MODIFY status ENUM('new', 'held', 'paid', 'shipped');
        INSERT INTO orders VALUES (3, 3, 'held', 1, NULL);
        CREATE TABLE later (id INT PRIMARY KEY)""")
    cdc.assert_equal()
    pg.execute("SET ROLE analyst")
    assert pg.rows(named("SELECT lower(last_name), total FROM shop.revenue")) == [("smith", 12)]
    assert pg.rows(named("TABLE shop.later_live")) == []
    pg.execute("RESET ROLE")
