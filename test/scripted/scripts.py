"""Writes random scripts in the format of the cases: schemas with foreign keys and cycles, DML, DDL, mapping changes,
pauses and crashes.

A script depends on its seed alone, and never looks at a server. So any part of it can be played again, which shrinking
needs. The price is that the servers refuse some of its statements; the player passes over those.
"""

import random

from harness.foreign_keys import TEXT

_TABLES = ["t0", "t1", "t2", "t3", "t4"]
_REFERENCES = ["f0", "f1"]
_KEYS = 12
_ACTIONS = ["CASCADE", "CASCADE", "CASCADE", "SET NULL", "RESTRICT"]
_TYPES = ["INT", "BIGINT", "DECIMAL(8,2)", "VARCHAR(12)", "CHAR(6)", "DOUBLE", "ENUM('0','1','2','3')"]
_COLUMNS = ["a", "b", "c"]


class _Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.steps = []
        self.key_type = self.pick(["INT", "INT", TEXT])
        self.by_database = self.random.random() < 0.3
        self.targets = []
        self.names = 0
        self.foreign_keys = []
        self.is_paused = False

    def mysql(self, *statements):
        self.steps += [("mysql", statement) for statement in statements]

    def call(self, call):
        self.steps.append(("pg", f"SELECT mysql_cdc.{call}"))

    def new_name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def key(self, number=None):
        """In one of the spellings that the key's collation takes for equal."""
        number = self.random.randrange(_KEYS) if number is None else number
        return str(number) if self.key_type == "INT" else f"'{self.pick('aaaAä')}{number}'"

    def row(self, number=None):
        references = (self.pick([self.key(), self.key(), "NULL"]) for _ in _REFERENCES)
        return f"({self.key(number)}, {', '.join(references)}, {self.random.randrange(4)})"

    def create(self, table):
        key = "" if table == _TABLES[-1] else " PRIMARY KEY"
        references = ", ".join(f"{name} {self.key_type}" for name in _REFERENCES)
        self.mysql(f"CREATE TABLE {table} (id {self.key_type}{key}, {references}, v INT)")
        self.mysql(f"INSERT INTO {table} VALUES {', '.join(map(self.row, range(_KEYS)))}")

    def add_foreign_key(self):
        table, column, parent = self.pick(_TABLES), self.pick(_REFERENCES), self.pick(_TABLES[:-1])
        name = self.new_name("fk")
        self.foreign_keys.append((table, name))
        self.mysql(
            f"UPDATE {table} c LEFT JOIN {parent} p ON p.id = c.{column} SET c.{column} = NULL WHERE p.id IS NULL",
            f"ALTER TABLE {table} ADD CONSTRAINT {name} FOREIGN KEY ({column}) REFERENCES {parent} (id)"
            f" ON DELETE {self.pick(_ACTIONS)} ON UPDATE {self.pick(_ACTIONS)}",
        )

    def drop_foreign_key(self):
        if self.foreign_keys:
            table, name = self.foreign_keys.pop(self.random.randrange(len(self.foreign_keys)))
            self.mysql(f"ALTER TABLE {table} DROP FOREIGN KEY {name}")

    def change(self):
        table = self.pick(_TABLES)
        into = f"INTO {table} (id, {', '.join(_REFERENCES)}, v) VALUES"
        where = f"WHERE id = {self.key()}"
        return self.pick(
            [
                *[f"INSERT IGNORE {into} {', '.join(self.row() for _ in range(6))}"] * 4,
                f"REPLACE {into} {self.row()}",
                *[f"DELETE FROM {table} {where}"] * 2,
                f"UPDATE {table} SET id = {self.key(self.random.randrange(_KEYS + 3))} {where}",
                *[f"UPDATE {table} SET {self.pick(_REFERENCES)} = {self.key()} {where}"] * 2,
                f"UPDATE {table} SET {self.pick([*_COLUMNS, 'v'])} = {self.random.randrange(1, 4)} WHERE v < 2",
            ]
        )

    def write(self):
        self.mysql(self.change())

    def transaction(self):
        self.mysql("BEGIN", self.change(), "SAVEPOINT s", self.change())
        self.mysql(self.pick(["ROLLBACK TO s", self.change()]), self.change(), "COMMIT")

    def choose_image(self):
        self.mysql(f"SET binlog_row_image = {self.pick(['FULL', 'MINIMAL'])}")

    def alter(self):
        column, other = self.pick(_COLUMNS), self.pick(_COLUMNS)
        clause = self.pick(
            [
                *[f"ADD {column} {self.pick(_TYPES)}{self.pick(['', ' DEFAULT 1'])}{self.pick(['', ' FIRST'])}"] * 3,
                f"MODIFY {self.pick([column, 'v'])} {self.pick(_TYPES)}",
                f"CHANGE {column} {other} {self.pick(_TYPES)}",
                f"DROP {column}",
                f"ADD INDEX ({self.pick(['v', *_REFERENCES])})",
            ]
        )
        self.mysql(f"ALTER TABLE {self.pick(_TABLES)} {clause}")

    def move_table(self):
        table, other = self.random.sample(_TABLES[:-1], 2)
        match self.random.randrange(5):
            case 0:
                self.mysql(f"TRUNCATE {self.pick(_TABLES)}")
            case 1:
                self.mysql(f"RENAME TABLE {table} TO spare, {other} TO {table}, spare TO {other}")
            case 2:
                aside = self.new_name("aside")
                self.mysql(f"RENAME TABLE {table} TO {aside}", self.change(), f"RENAME TABLE {aside} TO {table}")
            case 3:
                self.mysql(f"RENAME TABLE {table} TO {self.new_name('aside')}")
                self.create(table)
            case 4:
                self.mysql(f"DROP TABLE {table}")
                self.create(table)

    def add_mapping(self):
        if self.by_database:
            return self.call(f"add_database('src', '$db', on_delete => '{self.pick(['hard', 'soft'])}')")
        mode = self.pick(["hard", "hard", "soft", "soft", "ignore"])
        target = self.new_name("kept" if mode == "ignore" else "m")
        self.targets += [target] * (mode != "ignore")
        history = self.pick(["", "", ", history => true"])
        return self.call(f"add_table('src', '$db.{self.pick(_TABLES)}', '{mode}', '{target}'{history})")

    def change_mapping(self):
        target = f"$db.{self.pick(_TABLES)}" if self.by_database or not self.targets else self.pick(self.targets)
        calls = [f"resync('{target}')", f"set_delete_mode('{target}', '{self.pick(['hard', 'soft'])}')"]
        self.call(self.pick(calls * 2 + [f"remove_table('{target}')"]))

    def pause_or_resume(self):
        self.is_paused = not self.is_paused
        self.steps.append(("pause" if self.is_paused else "resume", None))

    def crash(self):
        self.steps.append(("crash", None))

    def check(self):
        if self.is_paused:
            self.pause_or_resume()
        self.steps.append(("check", None))


def write_script(seed, length=120):
    """A list of steps, as in Case.steps."""
    writer = _Writer(seed)
    for table in _TABLES:
        writer.create(table)
    for _ in range(writer.random.randrange(3, 7)):
        writer.add_foreign_key()
    for _ in range(1 if writer.by_database else 3):
        writer.add_mapping()
    weights = {
        writer.write: 50,
        writer.transaction: 4,
        writer.choose_image: 2,
        writer.add_foreign_key: 4,
        writer.drop_foreign_key: 3,
        writer.alter: 7,
        writer.move_table: 2,
        writer.add_mapping: 3,
        writer.change_mapping: 4,
        writer.pause_or_resume: 5,
        writer.crash: 0.7,
        writer.check: 5,
    }
    for step in writer.random.choices(list(weights), list(weights.values()), k=length):
        step()
    writer.check()
    return writer.steps
