"""How long a step took, and what the extension's processes used for it, from /proc."""

import collections
import contextlib
import os
import re
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

from harness.background import Repeat


@dataclass
class Timing:
    """`cpu` is in seconds. `memory` is the worker's peak in MiB, and `other_memory` that of any other process."""

    seconds: float
    cpu: float = 0
    memory: float = 0
    other_memory: float = 0


@dataclass
class Rate:
    """One side's timings, one for each round of `changes` changes."""

    changes: int
    timings: list

    @property
    def seconds(self):
        return statistics.median(timing.seconds for timing in self.timings)

    @property
    def per_second(self):
        return self.changes / self.seconds

    @property
    def cpu_each(self):
        return statistics.median(timing.cpu for timing in self.timings) / self.changes

    @property
    def memory(self):
        return max(timing.memory for timing in self.timings)

    def speedups(self, other):
        """How many times as fast as `other` it was in each round. Within a round, the machine's speed differs least."""
        rounds = zip(self.timings, other.timings, strict=True)
        return [(self.changes / ours.seconds) / (other.changes / theirs.seconds) for ours, theirs in rounds]


def timed(action):
    start = time.perf_counter()
    action()
    return Timing(time.perf_counter() - start)


def cpu_seconds(pid):
    """Of all its threads, also those that have ended."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


class Usage:
    """Samples the extension's processes under a postmaster during a `with` block, also those that start within it.

    `peaks` has each one's private memory in MiB, which leaves out the shared buffers.
    """

    def __init__(self, postmaster):
        self.peaks = collections.Counter()
        self._postmaster = postmaster
        self._titles = {}
        self._cpu_before = {}
        self._cpu = {}
        self._sampler = Repeat(self._sample, pause=0.02)

    @property
    def cpu(self):
        return sum(used - self._cpu_before.get(pid, 0) for pid, used in self._cpu.items())

    def __enter__(self):
        self._sample()
        self._cpu_before = dict(self._cpu)
        self._sampler.__enter__()
        return self

    def __exit__(self, *_):
        self._sampler.__exit__()
        self._sample()

    def _sample(self):
        for pid in _children(self._postmaster):
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                # A process that was just forked still has the postmaster's title.
                if not self._titles.get(pid, "").startswith("postgres: "):
                    self._titles[pid] = Path(f"/proc/{pid}/cmdline").read_text(errors="replace")
                if self._titles[pid].startswith("postgres: mysql_cdc"):
                    self._cpu[pid] = cpu_seconds(pid)
                    if private := re.search(r"RssAnon:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text()):
                        self.peaks[pid] = max(self.peaks[pid], int(private[1]) / 1024)
