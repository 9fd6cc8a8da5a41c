"""What a worker's process uses, from /proc."""

import contextlib
import os
import re
from pathlib import Path

from harness import Cdc
from harness.background import Repeat


def cpu_seconds(pid):
    """Of all its threads, also those that have ended."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


class PeakMemory:
    """Samples the private memory of a source's worker, which leaves out the shared buffers, during a `with` block."""

    def __init__(self, cdc):
        self.mebibytes = 0
        self._cdc = Cdc(cdc.my, cdc.pg.session(), cdc.source)
        self._pid = None
        self._sampler = Repeat(self._sample, pause=0.01)

    def __enter__(self):
        self._sampler.__enter__()
        return self

    def __exit__(self, *_):
        self._sampler.__exit__()
        self._cdc.pg.close()
        assert self.mebibytes > 0, "the worker was never seen"

    def _sample(self):
        # A paused source may have no worker, and gets a new one.
        if not Path(f"/proc/{self._pid}").exists():
            self._pid = self._cdc.status()["pid"]
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if private := re.search(r"RssAnon:\s*(\d+) kB", Path(f"/proc/{self._pid}/status").read_text()):
                self.mebibytes = max(self.mebibytes, int(private[1]) / 1024)
