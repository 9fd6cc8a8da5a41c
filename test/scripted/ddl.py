"""The steps that change tables in MySQL. Those without the theme "repairs" must be followed with no resync."""

from . import values
from .script import REFERENCES, SHARDS, TABLES, step
from .writes import change

_ACTIONS = ["CASCADE", "CASCADE", "CASCADE", "SET NULL", "RESTRICT"]


def _alter(script, table, clauses):
    """Under a route, other shards may get the same change later."""
    script.mysql(f"ALTER TABLE {table} {clauses}{script.maybe(', ALGORITHM=COPY', 0.15)}")
    if "routes" in script.themes and "repairs" in script.themes:
        script.later += [f"ALTER TABLE {other} {clauses}" for other in SHARDS if other != table and script.maybe(1)]


def _unused_name(script, table):
    names = ["a", "b", "c", "d", "e", *values.ODD_COLUMNS * ("odd names" in script.themes)]
    # The target keeps a dropped column, and resyncs if that comes back with another type.
    used = script.columns[table] if "repairs" in script.themes else script.column_names
    name = script.pick([name for name in names if name not in used] or [script.new_name("x")])
    script.column_names.add(name)
    return name


def _some_column(script):
    """A table and one of its further columns."""
    pairs = [(table, column) for table, columns in script.columns.items() for column in columns]
    return script.pick(pairs or [(TABLES[0], "a")])


def _place(script):
    return script.pick(["", "", " FIRST", " AFTER id"])


@step(5, "routes")
def catch_up_a_shard(script):
    if script.later:
        script.mysql(script.later.pop(0))


@step(3)
def add_column(script):
    table, kind = script.table(), script.pick(script.types)
    name, default = _unused_name(script, table), script.pick(values.LITERALS[kind])
    script.columns[table][name] = kind
    takes_default = not kind.startswith(("TEXT", "BLOB", "JSON")) and "repairs" in script.themes or kind == "INT"
    more = script.pick(["", f" DEFAULT {default}", f" NOT NULL DEFAULT {default}"]) if takes_default else ""
    _alter(script, table, f"ADD {name} {kind}{more}{_place(script)}")


@step(1, "repairs")
def add_computed_column(script):
    table = script.table()
    name = _unused_name(script, table)
    script.columns[table][name] = None
    kinds = ["INT AS (v + 1) STORED", "INT AS (v * 2) VIRTUAL", "DATETIME DEFAULT NOW() ON UPDATE NOW()"]
    _alter(script, table, f"ADD {name} {script.pick(kinds)}")


@step(1.5)
def drop_column(script):
    table, column = _some_column(script)
    script.columns[table].pop(column, None)
    _alter(script, table, f"DROP {column}")


@step(2)
def rename_column(script):
    table, column = _some_column(script)
    columns = script.columns[table]
    may_swap = columns and ("repairs" in script.themes or "routes" not in script.themes)
    other = script.pick(list(columns)) if may_swap and script.maybe(1) else _unused_name(script, table)
    if other in columns and other != column:
        columns[column], columns[other] = columns[other], columns.get(column)
        _alter(script, table, f"RENAME COLUMN {column} TO {other}, RENAME COLUMN {other} TO {column}")
    else:
        columns[other] = columns.pop(column, None)
        _alter(script, table, f"RENAME COLUMN {column} TO {other}")


@step(4, "repairs")
def retype_column(script):
    """Without strict mode, MySQL cuts and replaces the values that the new type cannot hold."""
    (table, column), kind = _some_column(script), script.pick(script.types)
    old = script.columns[table].pop(column, None) or ""
    kind = script.pick([kind, script.pick([like for like in script.types if like[:3] == old[:3]] or [kind])])
    name = script.pick([column, column, _unused_name(script, table)])
    script.columns[table][name] = kind
    script.mysql("SET sql_mode = ''")
    _alter(script, table, f"CHANGE {column} {name} {kind}{_place(script)}")
    script.mysql("SET sql_mode = DEFAULT")


@step(1.5)
def retype_the_number(script):
    kinds = ["BIGINT", *["SMALLINT", "INT", "DECIMAL(8,2)"] * ("repairs" in script.themes)]
    _alter(script, script.table(), f"MODIFY v {script.pick(kinds)} NOT NULL{_place(script)}")


@step(2, "repairs", "new keys")
def change_key(script):
    add = f"ADD PRIMARY KEY ({script.pick(['id', 'id, v', 'v, id'])})"
    _alter(
        script, script.table(), script.pick([add, f"DROP PRIMARY KEY, {add}", "DROP PRIMARY KEY", "ADD UNIQUE (id)"])
    )


@step(1)
def change_no_row(script):
    table, column = _some_column(script)
    clauses = ["ENGINE=InnoDB", "COMMENT 'it''s new'", "ALTER v SET DEFAULT 2", f"ALTER {column} SET DEFAULT NULL"]
    _alter(script, table, script.pick(clauses))


@step(1, "exclusions")
def rename_the_secret_for_a_while(script):
    table = script.table()
    script.mysql(
        f"ALTER TABLE {table} RENAME COLUMN secret TO open; UPDATE {table} SET open = CONCAT(LEFT(open, 4), v); "
        f"ALTER TABLE {table} RENAME COLUMN open TO secret"
    )


@step(2)
def add_index(script):
    (table, column), name = _some_column(script), script.new_name("ix")
    parts = script.pick(["v", "v DESC, f0", "f1", "secret(3)", column, f"{column}(2)", f"v, {column}"])
    script.indexes.append((table, name))
    script.mysql(f"CREATE INDEX {name} ON {table} ({parts})")


@step(1)
def drop_or_rename_index(script):
    if script.indexes:
        table, name = script.indexes.pop(script.random.randrange(len(script.indexes)))
        _alter(script, table, script.pick([f"DROP INDEX {name}", f"RENAME INDEX {name} TO {name}_renamed"]))


@step(4)
def add_foreign_key(script):
    table, column, parent = script.pick(TABLES), script.pick(REFERENCES), script.pick(TABLES[:-1])
    name = script.maybe(script.new_name("fk"))
    script.foreign_keys.append((table, name or f"{table}_ibfk_{script.pick([1, 1, 2])}"))
    script.mysql(
        f"UPDATE {table} c LEFT JOIN {parent} p ON p.id = c.{column} SET c.{column} = NULL WHERE p.id IS NULL",
        f"ALTER TABLE {table} ADD {name and f'CONSTRAINT {name} '}FOREIGN KEY ({column}) REFERENCES {parent} (id)"
        f" ON DELETE {script.pick(_ACTIONS)} ON UPDATE {script.pick(_ACTIONS)}",
    )


@step(2)
def drop_foreign_key(script):
    if script.foreign_keys:
        table, name = script.foreign_keys.pop(script.random.randrange(len(script.foreign_keys)))
        script.mysql(f"ALTER TABLE {table} DROP {script.pick(['FOREIGN KEY', 'CONSTRAINT'])} {name}")


@step(0.7)
def truncate(script):
    script.mysql(f"TRUNCATE {script.table()}")


@step(1.5)
def add_table(script):
    table, like = (
        script.pick([script.new_name("n"), *values.ODD_TABLES * ("odd names" in script.themes)]),
        script.table(),
    )
    script.columns.setdefault(table, dict(script.columns[like]))
    foreign_key = f"FOREIGN KEY (f0) REFERENCES {script.pick(TABLES[:-1])} (id) ON DELETE CASCADE"
    match script.random.randrange(3):
        case 0:
            script.mysql(f"CREATE TABLE {table} LIKE {like}", f"INSERT {script.rows(table, range(4))}")
        case 1:
            script.mysql(f"CREATE TABLE {table} SELECT * FROM {like}")
        case 2:
            # MyISAM takes the foreign key, and forgets it.
            script.mysql(f"SET default_storage_engine = {script.pick(['MyISAM', 'InnoDB'])}")
            script.create(table)
            definition = script.steps[-2][1]
            script.steps[-2] = ("mysql", f"{definition[:-1]}, {foreign_key})")
            script.mysql("SET default_storage_engine = DEFAULT")


@step(0.7, "repairs")
def use_partitions(script):
    """MySQL refuses this for a table that has foreign keys, or a key without `v`."""
    table = script.table()
    ranges = "PARTITION low VALUES LESS THAN (1), PARTITION high VALUES LESS THAN MAXVALUE"
    script.mysql(f"ALTER TABLE {table} PARTITION BY RANGE (v) ({ranges})", change(script))
    script.mysql(f"ALTER TABLE {table} {script.pick(['DROP', 'TRUNCATE'])} PARTITION low")


@step(3, "repairs", "moves")
def move_table(script):
    (table, other), aside = script.random.sample(TABLES[:-1], 2), script.new_name("aside")
    match script.random.randrange(5):
        case 0:
            script.mysql(f"RENAME TABLE {table} TO spare, {other} TO {table}, spare TO {other}")
            script.columns[table], script.columns[other] = script.columns[other], script.columns[table]
        case 1:
            script.mysql(f"RENAME TABLE {table} TO {aside}", change(script), f"ALTER TABLE {aside} RENAME {table}")
        case 2:
            script.mysql(f"RENAME TABLE {table} TO {aside}")
            script.create(table)
        case 3:
            script.mysql(f"DROP TABLE {table}")
            script.create(table)
        case 4:
            # As gh-ost does.
            new, old, columns = f"_{table}_gho", f"_{table}_del", "id, f0, f1, v, secret"
            script.mysql(f"CREATE TABLE {new} LIKE {table}", f"ALTER TABLE {new} ADD {aside} INT DEFAULT 7")
            script.mysql(f"INSERT INTO {new} ({columns}) SELECT {columns} FROM {table}")
            script.mysql(f"RENAME TABLE {table} TO {old}, {new} TO {table}", f"DROP TABLE {old}")
