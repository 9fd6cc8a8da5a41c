"""Foreign tables on a test's MySQL database, and what their scans leave on either server."""

from pathlib import Path

from .mysql import PASSWORD, USER
from .postgres import quote


def create_server(my, pg, port=None):
    """The server `shop`, which no source uses."""
    pg.execute(f"""
        CREATE SERVER shop FOREIGN DATA WRAPPER mysql_cdc OPTIONS (host '127.0.0.1', port '{port or my.server.port}');
        CREATE USER MAPPING FOR CURRENT_USER SERVER shop OPTIONS (user '{USER}', password '{PASSWORD}')""")


def import_schema(my, pg, server="shop", only="", schema="f", options=""):
    pg.execute(f"CREATE SCHEMA {schema}")
    pg.execute(f"IMPORT FOREIGN SCHEMA {quote(my.name)} {only} FROM SERVER {server} INTO {schema} {options}")


def columns(pg, relation):
    return pg.rows(
        """SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
           WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum""",
        [relation],
    )


def scans_of(pg, query, analyze=False):
    """The nodes of the query's foreign scans, from EXPLAIN."""
    nodes = [pg.value(f"EXPLAIN (FORMAT json, ANALYZE {analyze}) {query}")[0]["Plan"]]
    for node in nodes:
        nodes += node.get("Plans", [])
    return [node for node in nodes if "Remote SQL" in node]


def scan_of(pg, query, analyze=False):
    (scan,) = scans_of(pg, query, analyze)
    return scan


def remote_sql(pg, query, analyze=False):
    return scan_of(pg, query, analyze)["Remote SQL"]


def sessions(my):
    """The statement, or None, of each of the account's sessions on MySQL."""
    return [info for (info,) in my.rows("SELECT info FROM information_schema.processlist WHERE user = %s", [USER])]


def process_status(pid, field):
    """A number from /proc, such as Threads or RssAnon."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))
