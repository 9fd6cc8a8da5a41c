"""Throwaway MariaDB and MySQL servers. Whatever bears on the binlog's content stays at the server's default."""

import itertools
import os
import shutil
import signal

import pymysql
from pymysql.constants import CLIENT

from .system import TOOLS, Server, cached_folder, free_port, poll, run, scratch_folder, spawn, tail

FLAVOURS = ("mariadb", "mariadb118", "mysql57", "mysql80", "mysql84", "mysql96")
USER = "cdc"
PASSWORD = "cdc-pw-4711"

_SMALL = [
    "--innodb-buffer-pool-size=64M",
    "--innodb-use-native-aio=0",
    "--loose-innodb-log-file-size=24M",
    "--loose-innodb-redo-log-capacity=48M",
]
_OPTIONS = [
    *_SMALL,
    "--bind-address=127.0.0.1",
    "--loose-mysqlx=0",
    "--log-bin=binlog",
    "--relay-log=relay",
    "--binlog-format=ROW",
    "--max-allowed-packet=64M",
    # Commits still survive the death of the process, which is the only kind that tests cause.
    "--innodb-flush-log-at-trx-commit=2",
    "--sync-binlog=0",
]
_database_numbers = itertools.count(1)


def with_relatives(names):
    """What is meant for `mariadb` is meant for its later versions too."""
    return tuple(flavour for flavour in FLAVOURS if flavour in names or ("mariadb" in names and is_mariadb(flavour)))


def is_mariadb(flavour):
    return flavour.startswith("mariadb")


def find_program(flavour):
    """The server program, or None where it is not installed."""
    if flavour == "mariadb":
        return shutil.which("mariadbd", path=os.environ["PATH"] + ":/usr/sbin")
    return shutil.which("mysqld", path=TOOLS / flavour / "bin")


def quote(name):
    return "`" + name.replace("`", "``") + "`"


class MySQLSession:
    """One connection as root, in autocommit. It is opened again after the harness has restarted the server."""

    def __init__(self, server, database=None):
        self.server = server
        self.name = database
        self._connection = None
        self._process = None

    def rows(self, sql, args=None):
        """Runs one or more statements, and returns the rows of the last as a list of tuples."""
        return self._run(sql, args, pymysql.cursors.Cursor)

    def dicts(self, sql, args=None):
        return self._run(sql, args, pymysql.cursors.DictCursor)

    def execute(self, sql, args=None):
        self.rows(sql, args)

    def value(self, sql, args=None):
        ((value,),) = self.rows(sql, args)
        return value

    def close(self):
        self._disconnect()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _disconnect(self):
        if self._connection and self._connection.open:
            self._connection.close()

    def _run(self, sql, args, cursor_class):
        if not (self._connection and self._connection.open and self._process is self.server.process):
            self._disconnect()
            self._process = self.server.process
            self._connection = self.server.connect(database=self.name)
        with self._connection.cursor(cursor_class) as cursor:
            cursor.execute(sql.strip(), args)
            while True:
                rows = list(cursor.fetchall())
                if not cursor.nextset():
                    return rows


class MySQLDatabase(MySQLSession):
    """A database, and a session in it."""

    def __init__(self, server, name):
        super().__init__(server, name)
        self._sessions = []

    def session(self):
        """A further connection, for another thread or an open transaction. It is closed with this one."""
        self._sessions.append(MySQLSession(self.server, self.name))
        return self._sessions[-1]

    def tables(self):
        return [name for name, kind in self.rows("SHOW FULL TABLES") if kind != "VIEW"]

    def close(self):
        for session in self._sessions:
            session.close()
        super().close()


class MySQLServer(Server):
    """A running server with the account `cdc`, in the time zone Europe/Berlin. `options` are mysqld's."""

    def __init__(self, flavour, *options):
        self.flavour = flavour
        self.options = list(options)
        self.program = find_program(flavour)
        if not self.program:
            raise FileNotFoundError(f"{flavour} is not installed; run: scripts/install-tools.sh {flavour}")
        self.folder = scratch_folder(flavour)
        self.data = self.folder / "data"
        self.socket = self.folder / "socket"
        self.log_file = self.folder / "log"
        self.port = free_port()
        self.admin = MySQLSession(self)
        self._databases = []
        try:
            self.reinitialize()
        except BaseException:
            self.destroy()
            raise

    @property
    def is_mariadb(self):
        return is_mariadb(self.flavour)

    def url(self, port=None, user=USER, password=PASSWORD):
        return f"mysql://{user}:{password}@127.0.0.1:{port or self.port}"

    def connect(self, **options):
        """A bare PyMySQL connection as root."""
        defaults = {"charset": "utf8mb4", "autocommit": True, "client_flag": CLIENT.MULTI_STATEMENTS}
        return pymysql.connect(unix_socket=str(self.socket), user="root", read_timeout=600, **(defaults | options))

    def create_database(self, name=None):
        name = name or f"db{next(_database_numbers)}"
        self.admin.execute(f"CREATE DATABASE {quote(name)}")
        self._databases.append(MySQLDatabase(self, name))
        return self._databases[-1]

    def binlog_position(self):
        """The end of the binlog, as 'file:offset'."""
        statement = "SHOW BINARY LOG STATUS" if self.flavour in ("mysql84", "mysql96") else "SHOW MASTER STATUS"
        return "{}:{}".format(*self.admin.rows(statement)[0])

    def reset_binlog(self):
        self.admin.execute("RESET BINARY LOGS AND GTIDS" if self.flavour in ("mysql84", "mysql96") else "RESET MASTER")

    def start(self):
        command = [self.program, "--no-defaults", *self._identity(), *_OPTIONS, f"--datadir={self.data}"]
        command += [f"--port={self.port}", f"--server-id={self.port}", f"--socket={self.socket}"]
        command += [f"--tmpdir={self.folder}", *self.options]
        self.process = spawn(command, self.log_file, env=os.environ | {"TZ": "Europe/Berlin"})
        poll(self._answers, timeout=180)

    def stop(self):
        """Shuts down cleanly."""
        self._end(signal.SIGTERM)

    def kill(self):
        self._end(signal.SIGKILL)

    def reinitialize(self):
        """Puts a new, empty server at the same address."""
        self.kill()
        shutil.rmtree(self.data, ignore_errors=True)
        # The data dictionary is built for one setting of this option.
        fixed = [option for option in self.options if option.replace("_", "-").startswith("--lower-case-table-names")]
        key = (self.program, os.stat(self.program).st_mtime, _SMALL, fixed)
        shutil.copytree(cached_folder(key, lambda folder: self._initialize(folder, fixed)), self.data)
        self.start()
        with MySQLSession(self) as session:
            session.execute(f"""
                SET sql_log_bin = 0;
                CREATE USER {USER}@'%' IDENTIFIED BY '{PASSWORD}';
                GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {USER}@'%'""")

    def reset(self):
        """Drops the databases of the last test, so that the next can share this server."""
        databases, self._databases = self._databases, []
        for database in databases:
            database.close()
        if not self.running:
            self.start()
        for *_, xid in self.admin.rows("XA RECOVER"):
            self.admin.execute("XA ROLLBACK %s", [xid])
        self.admin.execute("SET foreign_key_checks = 0, lock_wait_timeout = 30")
        for database in databases:
            self.admin.execute(f"DROP DATABASE IF EXISTS {quote(database.name)}")
        # The next test then finds none of this one's events in the current file.
        self.admin.execute("SET foreign_key_checks = DEFAULT, lock_wait_timeout = DEFAULT; FLUSH BINARY LOGS")

    def destroy(self):
        self.kill()
        shutil.rmtree(self.folder)

    def _identity(self):
        return ["--user=root"] if os.geteuid() == 0 else []

    def _initialize(self, folder, options):
        if self.is_mariadb:
            command = ["mariadb-install-db", "--no-defaults", "--auth-root-authentication-method=normal"]
            command += ["--skip-test-db", "--skip-name-resolve"]
            if self.flavour != "mariadb":
                command[0] = TOOLS / self.flavour / "bin/mariadb-install-db"
        else:
            command = [self.program, "--no-defaults", "--initialize-insecure"]
        run([*command, *self._identity(), *_SMALL, *options, f"--datadir={folder}", f"--tmpdir={self.folder}"])
        # It holds the server's UUID, which every copy must choose anew.
        (folder / "auto.cnf").unlink(missing_ok=True)

    def _answers(self):
        if not self.running:
            raise RuntimeError(f"{self.flavour} did not start:\n{tail(self.log_file.read_text(errors='replace'))}")
        try:
            self.connect().close()
        except pymysql.OperationalError:
            return False
        return True
