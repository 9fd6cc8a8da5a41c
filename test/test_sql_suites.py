"""Runs pg_regress and pgTAP against a throwaway server, so that `make test` needs no installed extension."""

import json
import re
import subprocess

import pytest
from harness import REPOSITORY
from harness.postgres import program

PGTAP = REPOSITORY / "test/pgtap"


def test_pg_regress(pg_server):
    done = subprocess.run(
        ["make", "--no-print-directory", "installcheck"],
        cwd=REPOSITORY,
        env=pg_server.environment | {"MAKEFLAGS": ""},
        capture_output=True,
        text=True,
    )
    differences = REPOSITORY / "build/regress/regression.diffs"
    assert done.returncode == 0, done.stdout + done.stderr + (differences.read_text() if differences.exists() else "")
    assert re.search(r"All \d+ tests passed", done.stdout)


@pytest.mark.parametrize("name", sorted(path.name for path in PGTAP.glob("*.sql")))
def test_pgtap(pg, name):
    if not pg.value("SELECT count(*) FROM pg_available_extensions WHERE name = 'pgtap'"):
        pytest.skip("pgTAP is not installed for this PostgreSQL")
    pg.execute("CREATE EXTENSION pgtap")
    command = ["pg_prove", "--verbose", "--psql-bin", program("psql"), "--dbname", pg.name, PGTAP / name]
    done = subprocess.run(command, env=pg.server.environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_meta_json_names_the_installed_version(pg):
    meta = json.loads((REPOSITORY / "META.json").read_text())
    version = pg.value("SELECT extversion FROM pg_extension WHERE extname = 'mysql_cdc'")
    assert meta["version"] == meta["provides"]["mysql_cdc"]["version"] == version
