"""Seeded random DDL, writes and pauses. Whenever the worker has caught up, each target must equal its table.

MYSQL_CDC_DDL_SEEDS=n runs n seeds instead of the usual few.
"""

import os
import random

import pymysql
import pytest

# Which repairs are needed depends on timing.
pytestmark = [pytest.mark.resyncs, pytest.mark.refetches]

TYPES = """
    TINYINT; SMALLINT UNSIGNED; INT; INT UNSIGNED; BIGINT; BIGINT UNSIGNED; DECIMAL(6,2); DECIMAL(12,4); DECIMAL(4,0);
    FLOAT; DOUBLE; BIT(4); BIT(12); YEAR; DATE; DATETIME; DATETIME(3); TIMESTAMP; TIME; TIME(2); CHAR(3); CHAR(12);
    VARCHAR(4); VARCHAR(30); VARCHAR(30) CHARSET latin1; VARCHAR(30) CHARSET utf8mb4; TEXT; BINARY(4); VARBINARY(30);
    BLOB; ENUM('a','b'); ENUM('a','b','12'); ENUM('12','b','a'); SET('a','b'); SET('a','b','12'); SET('b','a')
""".replace("\n", "").split(";")
VALUES = ["NULL", "0", "1", "12", "-7", "2.46", "70000", "'a'", "'b '", "'a,b'", "'é山'", "'2031-02-03'", "'10:11:12'",
          "'2031-02-03 04:05:06.789'"]  # fmt: skip
TABLES = ["t1", "t2", "t3", "t4"]


class Workload:
    """Many of its statements are refused by the server, which is as good as not having chosen them."""

    def __init__(self, my, seed):
        self.my = my
        self.random = random.Random(seed)
        self.done = []

    def run(self, statement):
        try:
            self.my.execute(statement)
            self.done.append(statement)
        except pymysql.MySQLError:
            pass

    def pick(self, choices):
        return self.random.choice(choices)

    def name(self):
        return f"c{self.random.randrange(9)}"

    def definition(self):
        default = self.pick(["", f" DEFAULT {self.pick(VALUES)}"])
        return self.pick(TYPES) + self.pick([" NULL", " NULL", " NOT NULL"]) + default

    def columns(self, table):
        return {row[0]: row[1] for row in self.my.rows(f"SHOW COLUMNS FROM {table}")}

    def clause(self, columns):
        a, b = self.pick(list(columns)), self.pick(list(columns))
        place = self.pick(["", "", " FIRST", f" AFTER {b}"])
        return self.pick(
            [
                *[f"ADD {self.name()} {self.definition()}{place}"] * 4,
                *[f"MODIFY {a} {self.definition()}{place}"] * 2,
                f"MODIFY {a} {self.pick(TYPES)} NULL",
                f"MODIFY {a} {columns[a]}{place}",
                f"CHANGE {a} {self.name()} {columns[a]}",
                f"CHANGE {a} {b} {columns[a]}, CHANGE {b} {a} {columns[b]}",
                f"DROP {a}",
                f"ADD {self.pick(['', 'UNIQUE'])} INDEX ({a})",
                f"DROP INDEX {a}",
                self.pick(
                    ["DROP PRIMARY KEY", f"ADD PRIMARY KEY ({a})", f"DROP PRIMARY KEY, ADD PRIMARY KEY ({a}, {b})"]
                ),
                f"CONVERT TO CHARACTER SET {self.pick(['latin1', 'utf8mb4'])}",
            ]
        )

    def create(self, table):
        self.run(f"CREATE TABLE {table} (c0 INT PRIMARY KEY, c1 {self.definition()}, c2 {self.pick(TYPES)} NULL)")

    def write(self, table):
        columns = list(self.columns(table))
        for _ in range(3):
            values = (str(self.random.randrange(30)) if name == "c0" else self.pick(VALUES) for name in columns)
            self.run(f"INSERT IGNORE INTO {table} VALUES ({', '.join(values)})")
        self.run(f"UPDATE IGNORE {table} SET {self.pick(columns)} = {self.pick(VALUES)} LIMIT 1")
        self.run(f"DELETE FROM {table} ORDER BY {self.pick(columns)} LIMIT {self.random.randrange(2)}")

    def step(self):
        tables = self.my.tables()
        table, other = self.pick(TABLES), self.pick(TABLES)
        if table not in tables:
            return self.pick([lambda: self.create(table), lambda: self.run(f"CREATE TABLE {table} LIKE {other}")])()
        self.write(table)
        self.run(f"SET sql_mode = '{self.pick(['', '', 'STRICT_ALL_TABLES'])}'")
        columns = self.columns(table)
        if self.random.random() < 0.85:
            clauses = (self.clause(columns) for _ in range(self.pick([1, 1, 2])))
            return self.run(f"ALTER TABLE {table} {', '.join(clauses)}")
        swap = (
            f"CREATE TABLE _{table}_new LIKE {table}; INSERT INTO _{table}_new SELECT * FROM {table} LIMIT 5; "
            f"RENAME TABLE {table} TO _{table}_old, _{table}_new TO {table}; DROP TABLE _{table}_old"
        )
        trade = f"RENAME TABLE {table} TO spare, {other} TO {table}, spare TO {other}"
        return self.run(
            self.pick([f"DROP TABLE {table}", f"TRUNCATE {table}", f"RENAME TABLE {table} TO {other}", trade, swap])
        )


@pytest.mark.parametrize("seed", range(int(os.environ.get("MYSQL_CDC_DDL_SEEDS", "2"))))
def test_random_ddl_writes_and_pauses(my, pg, cdc, flavour, seed):
    workload = Workload(my, f"{flavour} {seed}")
    cdc.add_source(on_ddl=workload.pick(["lenient", "evolve"]))
    cdc.add_database(on_delete=["hard", "soft"][seed % 2], exclude="spare")
    workload.run("CREATE TABLE anchor (id INT PRIMARY KEY)")
    try:
        for _ in range(40):
            steps = workload.pick([1, 1, 1, 2, 8])
            if steps > 2:
                cdc.pause()
            for _ in range(steps):
                workload.step()
            if steps > 2:
                cdc.resume()
            workload.done.append("-- compare")
            cdc.assert_equal(timeout=20)
            mapped = [row["source_table"] for row in cdc.mappings() if row["state"] != "dropped"]
            assert sorted(mapped) == sorted(map(cdc.source_table, my.tables()))
    finally:
        print(*workload.done, sep=";\n")
    assert sum(statement.startswith("ALTER") for statement in workload.done) > 10
