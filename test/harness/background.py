"""Load that runs beside a test."""

import threading
from concurrent.futures import ThreadPoolExecutor

from .system import poll


class Repeat:
    """Calls `step` again and again in a thread, for the length of a `with` block. Its failure fails the test.

    `pause` is the rest between two steps, in seconds, which leaves the servers some of the machine.
    """

    def __init__(self, step, pause=0.001):
        self.count = 0
        self._step = step
        self._pause = pause
        self._stop = threading.Event()
        self._executor = ThreadPoolExecutor(1)
        self._result = None

    def advance(self, steps):
        """Returns once that many further steps are done."""
        goal = self.count + steps
        poll(lambda: self.count >= goal or self._result.done())
        if self._result.done():
            self._result.result()

    def __enter__(self):
        self._result = self._executor.submit(self._loop)
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._executor.shutdown()
        self._result.result()

    def _loop(self):
        while not self._stop.wait(self._pause):
            self._step()
            self.count += 1
