"""Keeps a throwaway MySQL and PostgreSQL up for work by hand, or for the length of one command."""

import argparse
import shlex
import signal
import subprocess
import sys

from .mysql import FLAVOURS, MySQLServer
from .postgres import PostgresServer, program


def exit_on_signals():
    """Makes the usual signals unwind the stack, so that the servers are removed."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))


def stay_up(my, pg):
    """Says how to reach the two databases, and waits for a signal."""
    print(f"MySQL:       mariadb --no-defaults -u root -S {my.server.socket} {my.name}")
    print(f"PostgreSQL:  {shlex.join([str(program('psql')), pg.dsn])}")
    print(f"Its log:     {pg.server.log_file}")
    print(f"Source URL:  {my.server.url()}")
    print("Ctrl-C stops and removes both servers.", flush=True)
    signal.pause()


def main():
    parser = argparse.ArgumentParser(prog="scripts/playground.sh", description=__doc__)
    parser.add_argument("--server", choices=FLAVOURS, default="mariadb")
    parser.add_argument("command", nargs="*", help="runs with PG*, MYSQL_UNIX_PORT and MYSQL_CDC_URL set")
    args = parser.parse_args()
    exit_on_signals()
    with MySQLServer(args.server) as mysql, PostgresServer() as postgres:
        my, pg = mysql.create_database("shop"), postgres.create_database("shop")
        if not args.command:
            return stay_up(my, pg)
        variables = {"PGDATABASE": pg.name, "MYSQL_UNIX_PORT": str(mysql.socket), "MYSQL_CDC_URL": mysql.url()}
        return subprocess.run(args.command, env=postgres.environment | variables).returncode


if __name__ == "__main__":
    sys.exit(main())
