"""Naming moments of a source, reading a target as of one, and running the script of undo_sql."""

import datetime

from .mysql import quote
from .system import poll


def commit(my, sql):
    """Runs the statements as one transaction, and returns its position."""
    my.execute(f"BEGIN; {sql}; COMMIT")
    return my.server.binlog_position()


def between_transactions(my):
    """A time on MySQL's clock after all transactions so far, and before all later ones."""
    now = my.value("SELECT UNIX_TIMESTAMP(NOW(6))")
    # MariaDB and MySQL 5.7 log whole seconds.
    if my.server.is_mariadb or my.value("SELECT VERSION()").startswith("5."):
        poll(lambda: my.value("SELECT UNIX_TIMESTAMP()") > now)
    return datetime.datetime.fromtimestamp(0, datetime.UTC) + datetime.timedelta(microseconds=int(now * 1000000))


def as_of(pg, target, moment, columns="*", where="true"):
    """The sorted rows at a time, or before the transaction with that position or GTID."""
    argument = "before => %s::text" if isinstance(moment, str) else "at => %s"
    rows = pg.rows(f"SELECT {columns} FROM mysql_cdc.as_of(NULL::{target}, {argument}) WHERE {where}", [moment])
    return sorted(rows, key=repr)


def undo_script(cdc, transaction):
    cdc.wait()
    return cdc.pg.column("SELECT mysql_cdc.undo_sql(%s, %s)", [cdc.source, transaction])


def run_script(session, script):
    for line in script:
        session.execute(line)


def contents(my):
    """Each table's checksum and rows. MySQL's checksum is not stable for JSON, so such a table has only its rows."""
    tables = {}
    for table in my.tables():
        types = [row[1] for row in my.rows(f"SHOW COLUMNS FROM {quote(table)}")]
        checksum = None if "json" in types else my.rows(f"CHECKSUM TABLE {quote(table)}")[0][1]
        tables[table] = (checksum, sorted(my.rows(f"SELECT * FROM {quote(table)}"), key=repr))
    return tables


def assert_round_trip(cdc, sql, session=None):
    """Runs the transaction and its undo, and checks that MySQL's tables are as before. Returns the script."""
    before = contents(cdc.my)
    position = commit(cdc.my, sql)
    assert contents(cdc.my) != before
    script = undo_script(cdc, position)
    run_script(session or cdc.my, script)
    assert contents(cdc.my) == before, "\n".join(script)
    return script
