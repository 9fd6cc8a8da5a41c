"""Tables whose rows MySQL computes itself, so that a million of them cost one statement for each ten thousand.

Each value is an SQL expression of its row's key and a seed. The same seed gives the same rows on every server, and the
same expression with another seed gives a new value for an UPDATE.
"""

import random

_BATCH = 10_000
_DIGIT = "(" + " UNION ALL ".join(f"SELECT {digit} AS d" for digit in range(10)) + ")"


def numbers(first, count):
    """A SELECT of `count` numbers `n` from `first` on. It needs no table, which add_database would map."""
    if count == 1:
        return f"SELECT {first} AS n"
    places = range(len(str(count - 1)))
    offset = " + ".join(f"d{place}.d * {10**place}" for place in places)
    digits = ", ".join(f"{_DIGIT} d{place}" for place in places)
    return f"SELECT {first} + {offset} AS n FROM {digits} WHERE {offset} < {count}"


class Dice:
    """SQL for values that look random, and depend only on the seed, the expression `key` and the name of the throw."""

    def __init__(self, seed, key):
        self._seed = seed
        self._key = key

    def between(self, name, low, high):
        # A CRC is linear, so two throws for one key would be related. The product modulo a prime parts them.
        mixed = f"CRC32(CONCAT_WS('/', {self._key}, '{name}{self._seed}')) * 2654435761 MOD 4294967311"
        return f"(CAST({mixed} MOD ({high} - {low} + 1) AS SIGNED) + {low})"

    def one_of(self, name, choices):
        return f"ELT({self.between(name, 1, len(choices))}, {', '.join(map(repr, choices))})"

    def words(self, name, choices, count):
        return f"CONCAT_WS(' ', {', '.join(self.one_of(f'{name}{place}', choices) for place in range(count))})"

    def money(self, name, low, high):
        return f"({self.between(name, low * 100, high * 100)} / 100)"


class GeneratedSchema:
    """Creates and fills tables in `my`, and changes them at random.

    A subclass has TABLES (each name's definition), QUERIES, `sizes` (each table's count of numbers), `_keys` (a SELECT
    of the keys that some numbers stand for), `_values` (the other columns' expressions) and `_statement`.
    """

    def __init__(self, my, seed, nulls):
        self._my = my
        self._seed = seed
        self._nulls = nulls
        self._random = random.Random(seed)

    @classmethod
    def query(cls, name, schema):
        """One of QUERIES, over the tables in that PostgreSQL schema."""
        return cls.QUERIES[name].format(schema=schema).strip()

    def create(self):
        for table, definition in self.TABLES.items():
            self._my.execute(f"CREATE TABLE {table} ({definition})")
            for done in range(0, self.sizes[table], _BATCH):
                self._my.execute(self._insert(table, done + 1, min(_BATCH, self.sizes[table] - done), self._seed))
        return self

    def transact(self, changes=5):
        """Commits one transaction of so many random changes, each of one row or a few. Returns its SQL."""
        sql = "; ".join(["BEGIN", *(self._statement() for _ in range(changes)), "COMMIT"])
        self._my.execute(sql)
        return sql

    def _insert(self, table, first, count=1, seed=None):
        """Keys that are there already are left as they are."""
        keys, key_rows = self._keys(table, f"({numbers(first, count)}) numbers")
        values = self._values(table, self._new_seed() if seed is None else seed)
        return (
            f"INSERT IGNORE INTO {table} ({', '.join([*keys, *values])}) "
            f"SELECT {', '.join([*keys, *values.values()])} FROM ({key_rows}) new_keys ORDER BY {', '.join(keys)}"
        )

    def _update(self, table, where):
        values = self._values(table, self._new_seed())
        columns = self._random.sample(sorted(values), self._random.randint(1, min(3, len(values))))
        if self._nulls and self._random.random() < 0.2:
            values[columns[0]] = "NULL"
        return f"UPDATE {table} SET {', '.join(f'{column} = {values[column]}' for column in columns)} WHERE {where}"

    def _new_seed(self):
        return self._random.randrange(10**9)

    def _any(self, table):
        return self._random.randint(1, self.sizes[table])

    def _next(self, table):
        self.sizes[table] += 1
        return self.sizes[table]
