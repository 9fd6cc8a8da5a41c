"""A PostgreSQL server that runs the real 0.1.0, as scripts/install-release.sh builds it."""

import contextlib
import re
import shutil

import pytest
from harness.postgres import pg_config
from harness.system import TOOLS


class Packages:
    """Swaps a server's extension files as a package manager does: a running server keeps the library that it loaded."""

    def __init__(self, server, release):
        self.server = server
        self._release = release
        self._present = server.folder / "present"
        self._present.mkdir()
        self._places = [
            server.installed("pkglibdir") / "mysql_cdc.so",
            server.installed("sharedir") / "extension/mysql_cdc.control",
        ]
        for file in self._places:
            shutil.copy(file, self._present)

    def install_release(self):
        self._install(self._release)

    def install_present(self):
        self._install(self._present)

    def _install(self, folder):
        for file in self._places:
            file.unlink()
            shutil.copy(folder / file.name, file)
            file.chmod(0o755)


@pytest.fixture
def packages(new_postgres):
    """`packages.server` runs 0.1.0 until `install_present` and a restart."""
    major = re.search(r"\d+", pg_config("version"))[0]
    release = TOOLS / f"mysql_cdc-0.1.0-pg{major}"
    if not release.exists():
        pytest.skip(f"0.1.0 is not built for PostgreSQL {major}; run: scripts/install-release.sh")
    swapper = Packages(new_postgres(), release)
    swapper.install_release()
    swapper.server.restart()
    return swapper


@pytest.fixture
def prepared_xa(my):
    """`with prepared_xa(sql):` holds a prepared XA transaction, and commits it at the end."""

    @contextlib.contextmanager
    def hold(sql):
        session = my.session()
        session.execute(f"XA START 'held'; {sql}; XA END 'held'; XA PREPARE 'held'")
        try:
            yield
        finally:
            session.execute("XA COMMIT 'held'")

    return hold
