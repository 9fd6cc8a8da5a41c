"""The steps that change rows in MySQL."""

from .script import KEYS, REFERENCES, TABLES, step


def change(script):
    table, other, key, number = script.table(), script.pick(TABLES), script.key, script.random.randrange
    where, reference = f"WHERE id = {key()}", script.pick(REFERENCES)
    column, kind = script.pick([*script.columns[table].items(), ("secret", None)])
    return script.pick(
        [
            *[f"INSERT IGNORE {script.rows(table, [None] * 6)}"] * 6,
            f"INSERT {script.rows(table, [None])} ON DUPLICATE KEY UPDATE v = {number(4)}",
            f"REPLACE {script.rows(table, [None])}",
            *[f"DELETE FROM {table} {where}"] * 3,
            *[f"UPDATE {table} SET id = {key(number(KEYS + 3))} {where}"] * 2,
            *[f"UPDATE {table} SET {reference} = {key()} {where}"] * 2,
            *[f"UPDATE {table} SET {column} = {script.value(kind)} WHERE v <> {number(4)}"] * 2,
            f"UPDATE IGNORE {table} SET v = (v + 1) % 4 WHERE id < {key()}",
            f"UPDATE IGNORE {table} c JOIN {other} p ON p.id = c.{reference} SET c.v = p.v",
        ]
    )


@step(50)
def write(script):
    script.mysql(change(script))


@step(4)
def transaction(script):
    script.mysql("BEGIN", change(script), "SAVEPOINT s", change(script))
    script.mysql(script.pick(["ROLLBACK TO s", change(script)]), change(script), "COMMIT")


@step(1)
def xa_transaction(script):
    name = f"'{script.new_name('$db')}'"
    script.mysql(f"XA START {name}", change(script), change(script), f"XA END {name}", f"XA PREPARE {name}")
    script.mysql(f"XA {script.pick(['COMMIT', 'COMMIT', 'ROLLBACK'])} {name}")


@step(2)
def write_without_cascades(script):
    script.mysql("SET foreign_key_checks = 0", change(script), "SET foreign_key_checks = 1")


@step(1, "repairs")
def write_as_a_statement(script):
    script.mysql("SET binlog_format = STATEMENT", change(script), "SET binlog_format = ROW")


@step(3, "repairs")
def choose_image(script):
    script.mysql(f"SET binlog_row_image = {script.pick(['FULL', 'MINIMAL', 'MINIMAL', 'NOBLOB'])}")


@step(0.5)
def rotate(script):
    script.mysql("FLUSH BINARY LOGS")
