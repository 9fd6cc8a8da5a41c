"""A cut-over, and the comparison of what both servers do with the same statements afterwards."""

import contextlib
import decimal

import psycopg
import pymysql


@contextlib.contextmanager
def read_only(my):
    """The harness's own sessions are root's, and can write all the same."""
    my.execute("SET GLOBAL read_only = ON")
    try:
        yield
    finally:
        my.execute("SET GLOBAL read_only = OFF")


def prepare(cdc):
    cdc.call("prepare_cutover", cdc.source)
    cdc.wait()


def cut_over(cdc, **options):
    with read_only(cdc.my):
        cdc.call("cut_over", cdc.source, **options)
    cdc.pg.execute(f'SET search_path = "{cdc.my.name}", public')


def plan(cdc, status=None):
    """The rows of plan_cutover by their names, which are unique."""
    rows = cdc.select("plan_cutover", cdc.source)
    assert len({row["name"] for row in rows}) == len(rows)
    return {row["name"]: row for row in rows if status in (None, row["status"])}


def _plain(value):
    if isinstance(value, (int, decimal.Decimal)):
        return decimal.Decimal(value)
    return ",".join(value) if isinstance(value, list) else value


def _outcome(run, statement):
    try:
        return [tuple(map(_plain, row)) for row in run(statement)], None
    except (pymysql.DatabaseError, psycopg.DataError, psycopg.IntegrityError, psycopg.errors.GeneratedAlways) as error:
        return "refused", error


def assert_alike(my, pg, script):
    """Runs each line on both servers. One that begins with "!" must be refused by both, and any other agree."""

    def on_postgres(statement):
        cursor = pg.connection.execute(statement, prepare=False)
        return cursor.fetchall() if cursor.description else []

    differences = []
    for line in filter(None, map(str.strip, script.splitlines())):
        statement = line.removeprefix("!").strip()
        (mine, my_error), (theirs, pg_error) = _outcome(my.rows, statement), _outcome(on_postgres, statement)
        if mine != theirs or (mine == "refused") != line.startswith("!"):
            differences.append(f"{line}\n  MySQL: {my_error or mine}\n  PostgreSQL: {pg_error or theirs}")
    assert not differences, "\n".join(differences)


def assert_constraints_are_true(pg, schema):
    """Has PostgreSQL itself validate again what the cut-over has declared valid or unique."""
    constraints = pg.rows(
        "SELECT conrelid::regclass::text, pg_get_constraintdef(oid), convalidated FROM pg_constraint"
        " WHERE connamespace = %s::regnamespace AND contype IN ('c', 'f')",
        [schema],
    )
    assert all(valid for *_, valid in constraints)
    with pg.connection.transaction(force_rollback=True):
        for table, definition, _ in constraints:
            pg.execute(f"ALTER TABLE {table} ADD {definition}")
        for table, column in pg.rows(
            "SELECT c.oid::regclass::text, quote_ident(attname) FROM pg_class c JOIN pg_attribute ON attrelid = c.oid"
            " WHERE relnamespace = %s::regnamespace AND relkind = 'r' AND attnum > 0 AND attnotnull",
            [schema],
        ):
            pg.execute(f"ALTER TABLE {table} ADD CHECK ({column} IS NOT NULL)")
        for index in pg.column(
            "SELECT c.oid::regclass::text FROM pg_class c JOIN pg_index ON indexrelid = c.oid"
            " WHERE relnamespace = %s::regnamespace AND indisunique AND relkind = 'i'",
            [schema],
        ):
            pg.execute(f"REINDEX INDEX {index}")
