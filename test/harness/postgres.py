"""Throwaway PostgreSQL servers that load this checkout's build, with nothing installed system-wide.

PostgreSQL finds its libraries and extensions relative to its own program. So a copy of that program, in a tree of
links to the real installation, sees the extension files that are put into that tree.
"""

import contextlib
import functools
import itertools
import os
import re
import shutil
import signal
from pathlib import Path

import psycopg
from psycopg import sql as pgsql
from psycopg.rows import dict_row, tuple_row

from .system import (
    REPOSITORY,
    Server,
    cached_folder,
    free_port,
    give_away,
    living_processes,
    poll,
    run,
    scratch_folder,
    spawn,
    tail,
    unprivileged,
)

_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "shared_preload_libraries": "mysql_cdc",
    "timezone": "Asia/Tokyo",
    "shared_buffers": "64MB",
    "max_worker_processes": 24,
    "log_line_prefix": "%m [%p] ",
    # Commits still survive the death of the processes, which is the only kind that tests cause.
    "fsync": "off",
}
# The runtime of a sanitizer, if the extension was built with one.
SANITIZER_LIBRARIES = os.environ.get("MYSQL_CDC_PRELOAD", "")
_DEATH = re.compile(r"\(PID (\d+)\) (?:was terminated by signal|exited with exit code (?![01]\b))|PANIC:|TRAP:")
_TEMPLATE = "with_extension"
_database_numbers = itertools.count(1)


@functools.cache
def pg_config(item):
    return run([os.environ.get("PG_CONFIG") or "pg_config", f"--{item}"]).strip()


def program(name):
    """The path of one of PostgreSQL's programs, such as pg_dump."""
    return Path(pg_config("bindir")) / name


def quote(name):
    return '"' + name.replace('"', '""') + '"'


def _extension_files():
    """The files of this checkout's build, or those under $MYSQL_CDC_STAGE, where a package was unpacked."""
    if stage := os.environ.get("MYSQL_CDC_STAGE"):
        files = list(Path(stage).rglob("mysql_cdc*"))
    else:
        files = [*REPOSITORY.glob("mysql_cdc.*"), *REPOSITORY.glob("build/*.sql"), *REPOSITORY.glob("sql/released/*")]
    return [file for file in files if file.suffix in (".so", ".control", ".sql")]


class PostgresSession:
    """One connection, in autocommit. It is opened again after the server has restarted."""

    def __init__(self, server, database, user="postgres"):
        self.server = server
        self.name = database
        self.user = user
        self.notices = []
        self._connection = None
        self._epoch = None

    @property
    def connection(self):
        """The psycopg connection, as for `with pg.connection.transaction():`."""
        if not self._connection or self._connection.closed or self._epoch != self.server.epoch:
            self._disconnect()
            self._epoch = self.server.epoch
            self._connection = self.server.connect(self.name, self.user)
            self._connection.add_notice_handler(lambda notice: self.notices.append(notice.message_primary))
        return self._connection

    def execute(self, sql, args=None):
        """Runs one statement, or several if there are no arguments."""
        self.connection.execute(sql, args, prepare=False)

    def rows(self, sql, args=None):
        return self.connection.cursor(row_factory=tuple_row).execute(sql, args, prepare=False).fetchall()

    def dicts(self, sql, args=None):
        return self.connection.cursor(row_factory=dict_row).execute(sql, args, prepare=False).fetchall()

    def column(self, sql, args=None):
        return [value for (value,) in self.rows(sql, args)]

    def value(self, sql, args=None):
        (value,) = self.column(sql, args)
        return value

    def close(self):
        self._disconnect()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _disconnect(self):
        if self._connection:
            self._connection.close()


class PostgresDatabase(PostgresSession):
    """A database, and a superuser's session in it."""

    def __init__(self, server, name):
        super().__init__(server, name)
        self._sessions = []

    def session(self, user="postgres"):
        """A further connection, for another thread, role or open transaction. It is closed with this one."""
        self._sessions.append(PostgresSession(self.server, self.name, user))
        return self._sessions[-1]

    @property
    def dsn(self):
        return self.server.dsn(self.name)

    @property
    def has_icu(self):
        return self.value("SELECT EXISTS (SELECT FROM pg_collation WHERE collname = 'und-x-icu')")

    def close(self):
        for session in self._sessions:
            session.close()
        super().close()


class PostgresServer(Server):
    """A running cluster in the time zone Asia/Tokyo. `settings` go into postgresql.conf.

    Every role gets in without a password, but only by the socket, whose folder other users cannot enter.
    """

    def __init__(self, settings=None, standby_of=None):
        self.folder = scratch_folder("postgres")
        self.data = self.folder / "data"
        self.socket_folder = self.folder / "socket"
        self.log_file = self.folder / "log"
        self.port = free_port()
        self.epoch = 0
        self.admin = PostgresSession(self, "postgres")
        self._databases = []
        self._has_template = False
        self._log_start = 0
        self._killed = set()
        try:
            self._install()
            self._create_cluster(_SETTINGS | (settings or {}), standby_of)
            self.start()
        except BaseException:
            self.destroy()
            raise

    @property
    def environment(self):
        """The environment in which PostgreSQL's client programs reach this server."""
        return os.environ | {"PGHOST": str(self.socket_folder), "PGPORT": str(self.port), "PGUSER": "postgres"}

    def installed(self, item):
        """This server's own counterpart of one of pg_config's folders, such as 'sharedir'."""
        return self.folder / "install" / Path(pg_config(item)).relative_to("/")

    def dsn(self, database="postgres", user="postgres"):
        return psycopg.conninfo.make_conninfo(host=str(self.socket_folder), port=self.port, dbname=database, user=user)

    def connect(self, database="postgres", user="postgres"):
        """A bare psycopg connection. Its timeout turns a hang into a failure."""
        return psycopg.connect(self.dsn(database, user), autocommit=True, options="-c statement_timeout=15min")

    def create_database(self, name=None, extension=True, options=""):
        name = name or f"db{next(_database_numbers)}"
        if extension and not options and self._has_template:
            options, extension = f"TEMPLATE {_TEMPLATE} STRATEGY file_copy", False
        self.admin.execute(f"CREATE DATABASE {quote(name)} {options}")
        database = self.database(name)
        if extension:
            database.execute("CREATE EXTENSION mysql_cdc")
        return database

    def make_template(self):
        """Later databases get the extension by a copy, which is quicker than its script."""
        self.create_database(_TEMPLATE).close()
        self._databases.pop()
        self.admin.execute(f"ALTER DATABASE {_TEMPLATE} IS_TEMPLATE true ALLOW_CONNECTIONS false")
        self._has_template = True
        return self

    @property
    def databases(self):
        """Those that the test has made or opened."""
        return list(self._databases)

    def database(self, name):
        """A database that exists already."""
        self._databases.append(PostgresDatabase(self, name))
        return self._databases[-1]

    def set(self, name, value):
        """Changes a reloadable setting for the rest of the test. Workers started from now on have it."""
        self.admin.execute(pgsql.SQL("ALTER SYSTEM SET {} = {}").format(pgsql.SQL(name), str(value)))
        self._reload()

    def start(self):
        command = [self.installed("bindir") / "postgres", "-D", self.data]
        environment = os.environ | {"LD_PRELOAD": SANITIZER_LIBRARIES}
        self.process = spawn(command, self.log_file, "QUIT", env=environment, **unprivileged())
        self._wait_until_ready()

    def stop(self):
        """A fast shutdown."""
        self._end(signal.SIGINT)

    def kill(self):
        """Kills all of the server's processes at once."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)
        children = {pid for pid, parent in living_processes().items() if parent == self.process.pid}
        for pid in children:
            os.kill(pid, signal.SIGKILL)
        self._end(signal.SIGKILL)
        poll(lambda: children.isdisjoint(living_processes()))

    def crash(self):
        """Kills the server, and starts it again."""
        self.kill()
        self.start()

    def kill_backend(self, pid):
        """Kills one of the server's processes, and waits for the recovery that follows. False if it was gone."""
        if living_processes().get(pid) != self.process.pid:
            return False
        recoveries = self.log().count("reinitializing")
        self._killed.add(pid)
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
        poll(lambda: pid not in living_processes())
        # The postmaster has dealt with the death once it has reaped the process and then answered a connection.
        poll(lambda: not Path(f"/proc/{pid}").exists())
        poll(self._answers)
        died = f"(PID {pid}) was terminated by signal" in self.log()
        if died:
            poll(lambda: self.log().count("reinitializing") > recoveries)
            self._wait_until_ready()
        return died

    def log(self):
        """What the server has logged during this test."""
        with self.log_file.open("rb") as file:
            file.seek(self._log_start)
            return file.read().decode(errors="replace")

    def unexpected_deaths(self):
        """The log lines that tell of a crash which the test did not cause."""
        matches = ((line, _DEATH.search(line)) for line in self.log().splitlines())
        return [line for line, match in matches if match and int(match[1] or 0) not in self._killed]

    def reset(self):
        """Drops the databases, roles and settings of the last test, so that the next can share this server."""
        databases, self._databases = self._databases, []
        for database in databases:
            database.close()
        if not self.running:
            self.start()
        with PostgresSession(self, "postgres") as session:
            session.execute("SET statement_timeout = '30s'")
            for name in session.column("SELECT datname FROM pg_database WHERE oid >= 16384 AND NOT datistemplate"):
                session.execute(f"DROP DATABASE {quote(name)} WITH (FORCE)")
            for name in session.column("SELECT rolname FROM pg_roles WHERE oid >= 16384"):
                session.execute(f"DROP OWNED BY {quote(name)}; DROP ROLE {quote(name)}")
            if session.value("SELECT count(*) FROM pg_file_settings WHERE sourcefile LIKE '%auto.conf'"):
                session.execute("ALTER SYSTEM RESET ALL")
                self._reload()

    def forget_log(self):
        self._log_start = self.log_file.stat().st_size

    def destroy(self):
        self._end(signal.SIGQUIT)
        shutil.rmtree(self.folder)

    def _copy_program(self):
        code = program("postgres").read_bytes()
        # conda-forge's build does not find its folders relative to itself. It has their paths, padded to be replaced.
        for item in ("sharedir", "pkglibdir"):
            private = b"\0" + bytes(self.installed(item)) + b"\0"
            code = code.replace(f"\0{pg_config(item)}".encode().ljust(len(private), b"\0"), private)
        self.installed("bindir").mkdir(parents=True)
        (self.installed("bindir") / "postgres").write_bytes(code)
        (self.installed("bindir") / "postgres").chmod(0o755)

    def _install(self):
        self._copy_program()
        libraries, extensions = self.installed("pkglibdir"), self.installed("sharedir") / "extension"
        for real, folder in [
            (Path(pg_config("sharedir")) / "extension", extensions),
            (Path(pg_config("sharedir")), extensions.parent),
            (Path(pg_config("pkglibdir")), libraries),
        ]:
            folder.mkdir(parents=True, exist_ok=True)
            for path in real.iterdir():
                if not path.name.startswith("mysql_cdc") and not (folder / path.name).exists():
                    (folder / path.name).symlink_to(path)
        for file in _extension_files():
            Path(shutil.copy(file, libraries if file.suffix == ".so" else extensions)).chmod(0o755)
        for folder, _, _ in os.walk(self.folder):
            os.chmod(folder, 0o755)

    def _create_cluster(self, settings, standby_of):
        if standby_of:
            run([program("pg_basebackup"), "-D", self.data, "-R", "-c", "fast", "-N", "-d", standby_of.dsn()])
        else:
            key = (pg_config("bindir"), program("postgres").stat().st_mtime)
            shutil.copytree(cached_folder(key, _initdb), self.data)
        settings = settings | {"port": self.port, "unix_socket_directories": self.socket_folder}
        with (self.data / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())
        self.socket_folder.mkdir(mode=0o700)
        give_away(self.data)
        give_away(self.socket_folder)

    def _reload(self):
        loaded = self.admin.value("SELECT pg_conf_load_time()")
        self.admin.execute("SELECT pg_reload_conf()")
        poll(lambda: self.admin.value("SELECT pg_conf_load_time()") > loaded)

    def _wait_until_ready(self):
        poll(self._answers, timeout=180)
        self.epoch += 1

    def _answers(self):
        if not self.running:
            raise RuntimeError(f"PostgreSQL did not start (has `make` been run?):\n{tail(self.log())}")
        try:
            self.connect().close()
        except psycopg.OperationalError:
            return False
        return True


def _initdb(folder):
    scratch = scratch_folder("initdb")
    give_away(scratch)
    options = ["-U", "postgres", "-E", "UTF8", "--locale=C.UTF-8", "--auth-local=trust", "--auth-host=scram-sha-256"]
    run([program("initdb"), "-D", scratch, "--no-sync", *options], cwd="/", **unprivileged())
    shutil.copytree(scratch, folder)
    shutil.rmtree(scratch)
