"""From a clone of the last commit, and from each package made there, the main job runs outside the checkout."""

import os

import pytest
from harness import REPOSITORY, Cdc
from harness.postgres import program
from harness.system import run

pytestmark = pytest.mark.one_server


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    run(["git", "clone", "--quiet", REPOSITORY.as_uri(), folder])
    return folder


@pytest.fixture
def stage(tmp_path, monkeypatch):
    """Where an installation goes, instead of into the system. Servers that start from now on load it."""
    monkeypatch.setenv("GNUMAKEFLAGS", f"--jobs={os.cpu_count()}")
    monkeypatch.setenv("MYSQL_CDC_STAGE", str(tmp_path / "stage"))
    return tmp_path / "stage"


def assert_main_job_runs(my, server):
    pg = server.create_database()
    cdc = Cdc(my, pg)
    my.execute("CREATE TABLE orders (id INT PRIMARY KEY); INSERT INTO orders VALUES (1), (2), (3)")
    target = cdc.follow("orders")
    my.execute("DELETE FROM orders WHERE id = 1")
    cdc.wait()
    cdc.call("set_delete_mode", target, "soft")
    my.execute("DELETE FROM orders WHERE id = 2")
    cdc.wait()
    assert pg.rows(f"SELECT id, is_deleted FROM {target} ORDER BY id") == [(2, True), (3, False)]


def test_make_install(clone, stage, my, new_postgres):
    run(["make"], cwd=clone)
    run(["make", "install", f"DESTDIR={stage}"], cwd=clone)
    assert_main_job_runs(my, new_postgres())


def test_debian_package(clone, stage, my, new_postgres):
    run(["make", "deb"], cwd=clone)
    (package,) = clone.glob("build/*.deb")
    assert "Inst postgresql-" in run(["apt-get", "install", "--simulate", package])
    run(["dpkg-deb", "--extract", package, stage])
    assert_main_job_runs(my, new_postgres())


def test_pgxn_archive(clone, stage, my, new_postgres):
    run(["make", "dist"], cwd=clone)
    (archive,) = clone.glob("build/*.zip")
    command = ["pgxn", "install", "--nosudo", "--pg_config", program("pg_config"), archive]
    run(command, cwd=stage.parent, env=os.environ | {"DESTDIR": str(stage)})
    assert_main_job_runs(my, new_postgres())
