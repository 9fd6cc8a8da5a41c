"""A killed PostgreSQL starts again only when its worker's last thread has let go of the shared memory."""

import os
import subprocess
import sys
from pathlib import Path

from harness.system import living_processes, poll

FIRST_THREAD_ENDS = """
import ctypes, os, threading
threading.Thread(target=lambda: (os.read(0, 1), os._exit(0))).start()
ctypes.CDLL(None).pthread_exit(None)
"""


def test_a_process_lives_until_its_last_thread_has_ended():
    with subprocess.Popen([sys.executable, "-c", FIRST_THREAD_ENDS], stdin=subprocess.PIPE) as process:
        poll(lambda: "(zombie)" in Path(f"/proc/{process.pid}/status").read_text())
        assert living_processes().get(process.pid) == os.getpid()
        process.stdin.close()
        poll(lambda: process.pid not in living_processes())
