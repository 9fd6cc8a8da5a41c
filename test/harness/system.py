"""What both kinds of server need from the machine: ports, folders, child processes, and waiting."""

import fcntl
import hashlib
import os
import pwd
import random
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
_LASTING_TEMP = Path(os.environ.get("TMPDIR") or "/var/tmp")
TOOLS = Path(os.environ.get("MYSQL_CDC_TOOLS") or _LASTING_TEMP / "mysql_cdc-tools")

_port_claims = []


def poll(probe, expected=True, timeout=60):
    """Calls `probe` until it returns `expected` (by default anything true), and returns that."""
    deadline = time.monotonic() + timeout
    delay = 0.005
    while True:
        value = probe()
        if value if expected is True else value == expected:
            return value
        if time.monotonic() > deadline:
            raise AssertionError(f"after {timeout} s, still {value!r} and not {expected!r}")
        time.sleep(delay)
        delay = min(delay * 1.5, 0.1)


def free_port():
    """A loopback port that stays this process's, also while its server is down.

    It lies below the range from which outgoing connections take theirs, and an abstract socket claims it against
    other test runs.
    """
    while True:
        port = random.SystemRandom().randrange(20000, 32000)
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0mysql_cdc-port-{port}")
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            claim.close()
        else:
            _port_claims.append(claim)
            return port


def scratch_folder(purpose):
    """A new temporary folder that an unprivileged server may enter."""
    folder = Path(tempfile.mkdtemp(prefix=f"mysql_cdc-{purpose}-"))
    folder.chmod(0o755)
    return folder


def cached_folder(key, fill):
    """The folder that `fill(folder)` made for `key`, in this run or an earlier one."""
    cache = _LASTING_TEMP / f"mysql_cdc-cache-{os.geteuid()}"
    cache.mkdir(mode=0o700, exist_ok=True)
    if cache.lstat().st_uid != os.geteuid():
        raise PermissionError(f"{cache} belongs to another user; set TMPDIR to a folder of your own")
    folder = cache / hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            fill(partial)
            partial.rename(folder)
    return folder


def unprivileged():
    """The arguments with which `subprocess` runs a program that refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def give_away(folder):
    """Hands a folder and its content to the user of `unprivileged`."""
    if owner := unprivileged():
        for path in [folder, *folder.rglob("*")]:
            os.chown(path, owner["user"], owner["group"], follow_symlinks=False)


def run(command, **options):
    """Runs a program to its end and returns its output, which is also the message if it fails."""
    done = subprocess.run(
        [str(word) for word in command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    if done.returncode != 0:
        raise RuntimeError(f"{command[0]} exited with {done.returncode}:\n{done.stdout}")
    return done.stdout


def spawn(command, log, orphan_signal="KILL", **options):
    """Starts a program that gets `orphan_signal` when the calling thread ends, so that none outlives a killed test."""
    with log.open("ab") as output:
        return subprocess.Popen(
            ["setpriv", "--pdeathsig", orphan_signal, *map(str, command)],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=log.parent,
            start_new_session=True,
            **options,
        )


class Server:
    """A server's main process. Leaving a `with` block calls `destroy`."""

    process = None

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def restart(self):
        self.stop()
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.destroy()

    def _end(self, how):
        if self.running:
            self.process.send_signal(how)
            self.process.wait(timeout=180)


def living_processes():
    """Maps the id of each process that has not exited to that of its parent.

    A process shows as a zombie once its first thread has ended, but holds its memory and files until the last has.
    """
    parents = {}
    for path in Path("/proc").glob("[0-9]*"):
        try:
            fields = (path / "stat").read_bytes().rpartition(b")")[2].split()
        except (FileNotFoundError, ProcessLookupError):
            continue
        state, parent, threads = fields[0], fields[1], fields[17]
        if state != b"Z" or int(threads) > 1:
            parents[int(path.name)] = int(parent)
    return parents


def tail(text, lines=60):
    return "\n".join(line[:1000] for line in text.splitlines()[-lines:])
