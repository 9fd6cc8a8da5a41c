"""A script while it is written, and what its writer believes about the tables.

A script depends on its seed alone, and never looks at a server. So any part of it can be played again, which shrinking
needs. The price is that the servers refuse some of its statements; the player passes over those.

Every table has the columns `id`, `f0` and `f1` of the script's kind of key, a number `v`, and a text `secret`. Those
keep their names, so that mappings and checks can rely on them. DDL does as it likes with its further columns.
"""

import random

from . import values

TABLES = ["t0", "t1", "t2", "t3", "t4"]  # The last starts with no key.
SHARDS = TABLES[:3]  # those that a route takes
REFERENCES = ["f0", "f1"]
KEYS = 12
SECRET = "hush"
STEPS = []


def step(weight, *themes):
    """Makes a function one of the steps that are chosen from, in scripts that have all of these themes."""

    def register(function):
        STEPS.append((function, weight, set(themes)))
        return function

    return register


class Script:
    """`steps` is as in Case.steps. `columns` has the type of each table's further columns."""

    def __init__(self, seed, themes):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.themes = themes
        self.steps = []
        self.later = []  # Statements that some shards have had, and others are still to get.
        self.key_kind = self.pick(values.KEY_KINDS)
        self.types = values.MERGEABLE if "routes" in themes else values.TYPES
        self.columns = {}
        self.column_names = {"a", "b", "c"}  # all that any table has had
        self.foreign_keys = []
        self.indexes = []
        self.targets = []
        self.is_paused = False
        self._names = 0

    def mysql(self, *statements):
        self.steps += [("mysql", statement) for statement in statements]

    def pg(self, statement):
        self.steps.append(("pg", statement))

    def call(self, function, *arguments):
        self.pg(f"SELECT mysql_cdc.{function}({', '.join(arguments)})")

    def maybe(self, text, chance=0.5):
        return text if self.random.random() < chance else ""

    def new_name(self, prefix):
        self._names += 1
        return f"{prefix}{self._names}"

    def table(self):
        return self.pick(list(self.columns))

    def key(self, number=None):
        """In one of the spellings that MySQL takes for equal."""
        number = self.random.randrange(KEYS) if number is None else number
        return self.pick(self.key_kind.spellings).format(number)

    def value(self, kind):
        return self.pick([*values.LITERALS[kind], "NULL"]) if kind in values.LITERALS else "DEFAULT"

    def rows(self, table, numbers):
        """What follows INSERT. None among the numbers is any key."""
        further = {name: kind for name, kind in self.columns[table].items() if self.random.random() < 0.7}

        def row(number):
            references = [self.pick([self.key(), self.key(), "NULL"]) for _ in REFERENCES]
            fixed = [self.key(number), *references, str(self.random.randrange(4)), f"'{SECRET}'"]
            return f"({', '.join([*fixed, *map(self.value, further.values())])})"

        names = ", ".join(["id", *REFERENCES, "v", "secret", *further])
        return f"INTO {table} ({names}) VALUES {', '.join(map(row, numbers))}"

    def create(self, table):
        self.columns[table] = {name: self.pick(self.types) for name in self.random.sample(["a", "b", "c"], 2)}
        keys = [", PRIMARY KEY (id)"] * 4 + [", UNIQUE (id)", ", PRIMARY KEY (v, id), UNIQUE (id)"]
        if "routes" in self.themes and table in SHARDS:
            keys = keys[:1]  # A shard that joins must have the key of the others.
        columns = [
            f"id {self.key_kind.parent} NOT NULL",
            *(f"{name} {self.key_kind.child}" for name in REFERENCES),
            "v SMALLINT NOT NULL, secret VARCHAR(9)",
            *(f"{name} {kind}" for name, kind in self.columns[table].items()),
        ]
        self.mysql(f"CREATE TABLE {table} ({', '.join(columns)}{'' if table == TABLES[-1] else self.pick(keys)})")
        self.mysql(f"INSERT IGNORE {self.rows(table, range(KEYS))}")
