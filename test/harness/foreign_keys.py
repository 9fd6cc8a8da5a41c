"""Seeded graphs of tables with cascading foreign keys, and writes that set the cascades off."""

import contextlib
import random
from dataclasses import dataclass, field

import pymysql

INT = "INT"
TEXT = "VARCHAR(8) CHARSET utf8mb4 COLLATE utf8mb4_general_ci"
# Each row holds the spellings of one key, under the collation above.
SPELLINGS = [[word, word.upper(), word + " ", word.replace("a", "ä")] for word in ("ab", "ca", "ya", "ia", "山a", "жa")]
SPELLINGS += [[f"k{number}", f"K{number}"] for number in range(14)]
ACTIONS = ("CASCADE", "CASCADE", "SET NULL")


@dataclass
class Table:
    name: str
    columns: dict = field(default_factory=dict)
    key: list = field(default_factory=list)
    foreign_keys: list = field(default_factory=list)  # (columns, parent)
    clauses: list = field(default_factory=list)

    def refer_to(self, parent, on_delete, on_update):
        columns = [f"f{len(self.foreign_keys)}_{column}" for column in parent.key]
        self.columns.update(zip(columns, [parent.columns[column] for column in parent.key], strict=True))
        self.foreign_keys.append((columns, parent))
        self.clauses.append(
            f"FOREIGN KEY ({', '.join(columns)}) REFERENCES {parent.name} ({', '.join(parent.key)})"
            f" ON DELETE {on_delete} ON UPDATE {on_update}"
        )
        return columns

    def definition(self):
        parts = [f"{name} {kind}" for name, kind in self.columns.items()]
        key = [f"PRIMARY KEY ({', '.join(self.key)})"] if self.key else []
        return f"CREATE TABLE {self.name} ({', '.join(parts + key + self.clauses)})"


class Graph:
    """Tables t0, t1, ... of which each refers to earlier ones, and some to themselves. The last has no key."""

    def __init__(self, seed, size=6):
        self.random = random.Random(seed)
        self.tables = []
        for number in range(size):
            self.tables.append(self._make_table(f"t{number}", has_key=number < size - 1))

    def _make_table(self, name, has_key):
        pick = self.random
        table = Table(name, {"id": pick.choice([INT, INT, TEXT]), "note": INT}, ["id"] if has_key else [])
        parents = pick.sample(self.tables, min(len(self.tables), pick.choice([1, 1, 2])))
        for parent in parents:
            if has_key and len(table.key) + len(parent.key) <= 3 and pick.random() < 0.35:
                table.key = table.refer_to(parent, "CASCADE", "CASCADE") + table.key
            else:
                table.refer_to(parent, pick.choice(ACTIONS), pick.choice(ACTIONS))
        if table.key == ["id"] and pick.random() < 0.35:
            table.refer_to(table, pick.choice(ACTIONS), "RESTRICT")
        return table

    def create(self, my, rows=25):
        for table in self.tables:
            my.execute(table.definition())
            for _ in range(rows):
                self._attempt(self._insert, my, table)

    def write(self, my):
        """One random statement. MySQL refuses some, which is part of the game."""
        step = self.random.choices([self._insert, self._replace, self._delete, self._update], [12, 1, 1, 4])[0]
        self._attempt(step, my, self.random.choice(self.tables))

    @staticmethod
    def _attempt(step, my, table):
        with contextlib.suppress(pymysql.err.IntegrityError):
            try:
                step(my, table)
            except pymysql.err.OperationalError as error:
                # A cascade that would make a duplicate key, or that is too deep.
                if error.args[0] not in (1296, 1761, 1762, 3008, 6575):
                    raise

    def _value(self, kind):
        return self.random.randrange(30) if kind == INT else self.random.choice(self.random.choice(SPELLINGS))

    def _respell(self, value):
        spellings = next((each for each in SPELLINGS if value in each), [value])
        return self.random.choice(spellings) if self.random.random() < 0.3 else value

    def _some_row(self, my, table, columns):
        listed = ", ".join(columns)
        rows = my.rows(f"SELECT {listed} FROM {table.name} ORDER BY {listed}")
        return self.random.choice(rows) if rows else [None] * len(columns)

    def _new_row(self, my, table):
        row = {"id": self._value(table.columns["id"]), "note": self.random.randrange(3)}
        for columns, parent in table.foreign_keys:
            row.update(zip(columns, map(self._respell, self._some_row(my, parent, parent.key)), strict=True))
        return row

    def _where(self, my, table):
        columns = table.key or ["id"]
        return " AND ".join(f"{column} = %s" for column in columns), list(self._some_row(my, table, columns))

    def _insert(self, my, table, verb="INSERT"):
        row = self._new_row(my, table)
        my.execute(f"{verb} INTO {table.name} ({', '.join(row)}) VALUES %s", [tuple(row.values())])

    def _replace(self, my, table):
        self._insert(my, table, "REPLACE")

    def _delete(self, my, table):
        where, values = self._where(my, table)
        my.execute(f"DELETE FROM {table.name} WHERE {where} LIMIT 2", values)

    def _update(self, my, table):
        row = self._new_row(my, table)
        columns = self.random.choice([["id"], ["id"], ["note"], *(columns for columns, _ in table.foreign_keys)])
        where, values = self._where(my, table)
        assignments = ", ".join(f"{column} = %s" for column in columns)
        my.execute(f"UPDATE {table.name} SET {assignments} WHERE {where} LIMIT 2", [*map(row.get, columns), *values])
