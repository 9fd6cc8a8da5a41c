"""The fixtures of all tests that drive servers. docs/testing.md describes them."""

import contextlib
import os
import shutil

import pytest
from harness import Cdc, MySQLServer, PostgresServer
from harness.mysql import FLAVOURS, find_program, with_relatives
from harness.proxy import Proxy
from harness.repairs import repairs
from harness.system import scratch_folder, tail

_POSTGRES_SERVERS = pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption("--servers", default="mariadb,mysql84", help=f"'all', or some of {','.join(FLAVOURS)}")
    parser.addoption("--part", choices=("all", "quick", "rest"), default="all", help="quick is that of `make test`")
    parser.addoption("--faults", type=int, default=16, help="how many faults test/faults causes on each server")
    parser.addoption("--fault-seed", type=int, default=1, help="chooses the faults, and the work that they hit")
    parser.addoption("--script-seeds", default="0:3", help="FROM:TO, the seeds of the random scripts in test/scripted")
    parser.addoption("--shrink-attempts", type=int, default=40, help="how often to replay parts of a failing script")


def _chosen_servers(config):
    text = config.getoption("--servers")
    chosen = FLAVOURS if text == "all" else text.split(",")
    if unknown := set(chosen) - set(FLAVOURS):
        raise pytest.UsageError(f"--servers takes 'all' or some of {','.join(FLAVOURS)}, not {','.join(unknown)}")
    return chosen


def pytest_configure(config):
    _chosen_servers(config)


def pytest_generate_tests(metafunc):
    if "flavour" in metafunc.fixturenames:
        metafunc.parametrize("flavour", _chosen_servers(metafunc.config), indirect=True)


def _is_case_in_hard(item):
    return "case" in item.callspec.params and item.callspec.params.get("on_delete") == "hard"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Leaves out what is not meant for a server, and starts with what takes longest."""
    chosen = _chosen_servers(config)

    def wanted(item):
        is_quick = not item.get_closest_marker("slow")
        if "flavour" in item.fixturenames:
            allowed = [with_relatives(mark.args) for mark in item.iter_markers("servers")]
            fitting = [name for name in chosen if all(name in names for names in allowed)]
            flavour = item.callspec.params["flavour"]
            if flavour not in (fitting[:1] if item.get_closest_marker("one_server") else fitting):
                return False
            # Each test runs once: a case in `hard` on the last server that fits, and all else on the first.
            is_quick &= flavour == fitting[-1 if _is_case_in_hard(item) else 0]
        return config.getoption("--part") in ("all", "quick" if is_quick else "rest")

    for item in items:
        # These need a build of the last release.
        if "packages" in item.fixturenames:
            item.add_marker("slow")
    items[:] = sorted(filter(wanted, items), key=lambda item: not item.get_closest_marker("slow"))


def _unnoticed_problems(item, server):
    problems = [f"a PostgreSQL process crashed: {line}" for line in server.unexpected_deaths()]
    for database in server.databases if server.running else []:
        undeclared = (pair for pair in repairs(database).items() if not item.get_closest_marker(pair[0]))
        problems += [f"the test does not declare that it {marker}: {what}" for marker, what in undeclared]
    return problems


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """Fails a test that passed in spite of a crash or thanks to a repair, and shows the log with every failure."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"CI may skip nothing: {report.longrepr[2]}"
    for server in item.stash.get(_POSTGRES_SERVERS, []):
        if not server.log_file.exists():
            continue
        if report.when == "call" and report.passed and (problems := _unnoticed_problems(item, server)):
            report.outcome, report.longrepr = "failed", "\n".join(problems)
        if report.failed:
            report.sections.append((f"PostgreSQL log (port {server.port})", tail(server.log())))


@pytest.fixture
def flavour(request):
    """The kind of MySQL server. A test that uses it, or `my`, runs once for each of --servers."""
    if not find_program(request.param):
        pytest.skip(f"{request.param} is not installed; run: scripts/install-tools.sh {request.param}")
    return request.param


@pytest.fixture(scope="session")
def shared_servers():
    servers = {}
    yield servers
    for server in servers.values():
        server.destroy()


@contextlib.contextmanager
def _borrow(servers, key, create):
    """Lends a shared server to one test. One that cannot be cleaned is replaced, so that it fails no other test."""
    if key not in servers:
        servers[key] = create()
    try:
        yield servers[key]
        servers[key].reset()
    except BaseException:
        servers.pop(key).destroy()
        raise


@pytest.fixture
def my(shared_servers, flavour):
    """An empty database on a MySQL server that other tests use later: leave its global settings as they are."""
    with _borrow(shared_servers, flavour, lambda: MySQLServer(flavour)) as server:
        yield server.create_database()


@pytest.fixture
def pg_server(request, shared_servers):
    """The shared PostgreSQL. It may be crashed; databases, roles and `set` are undone after the test."""
    with _borrow(shared_servers, "postgres", lambda: PostgresServer().make_template()) as server:
        server.forget_log()
        request.node.stash.setdefault(_POSTGRES_SERVERS, []).append(server)
        yield server
        earlier = server.unexpected_deaths()
    assert server.unexpected_deaths() == earlier, "a PostgreSQL process crashed while the databases were dropped"


@pytest.fixture
def pg(pg_server):
    """An empty PostgreSQL database with the extension."""
    return pg_server.create_database()


@pytest.fixture
def cdc(my, pg):
    """The source 'src' from `my` to `pg`. It is added by add_source, or with the first mapping."""
    return Cdc(my, pg)


@pytest.fixture
def new_mysql(flavour):
    """new_mysql(*options) starts a MySQL server for this test alone."""
    with contextlib.ExitStack() as servers:
        yield lambda *options: servers.enter_context(MySQLServer(flavour, *options))


@pytest.fixture
def new_postgres(request):
    """new_postgres(settings, standby_of) starts a PostgreSQL server for this test alone."""
    with contextlib.ExitStack() as servers:

        def start(settings=None, standby_of=None):
            server = servers.enter_context(PostgresServer(settings, standby_of))
            request.node.stash.setdefault(_POSTGRES_SERVERS, []).append(server)
            return server

        yield start


@pytest.fixture
def shared_folder():
    """A temporary folder that, unlike tmp_path, the PostgreSQL server's user may read."""
    folder = scratch_folder("files")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def proxy(my):
    """A proxy in front of `my`'s server: give proxy.url() to add_source."""
    with Proxy(my.server) as running:
        yield running


@pytest.fixture
def impatient(pg_server):
    """Workers give a link up after a second of silence, and retry soon."""
    pg_server.set("mysql_cdc.heartbeat_interval", 200)
    pg_server.set("mysql_cdc.max_retry_delay", 200)


@pytest.fixture
def postgis(pg):
    """PostGIS in `pg`. The test is skipped where that is not installed."""
    if not pg.value("SELECT count(*) FROM pg_available_extensions WHERE name = 'postgis'"):
        pytest.skip("PostGIS is not installed")
    pg.execute("CREATE EXTENSION postgis")
