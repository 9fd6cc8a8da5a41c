"""A loopback TCP proxy in front of a test's MySQL server, which can cut, stall and corrupt the links through it."""

import contextlib
import random
import socket
import threading

from .system import free_port

_DUMP_COMMANDS = (b"\x00\x12", b"\x00\x1e")  # Sequence number 0, then COM_BINLOG_DUMP or COM_BINLOG_DUMP_GTID.
_TLS_RECORD = b"\x17\x03\x03"


class _Link:
    """One client's connection, and the one to the server that belongs to it."""

    def __init__(self, client, server, stalled, damage, rewrite):
        self.sockets = (client, server)
        self.stalled = stalled
        self.clogged = False
        # Only TLS and the binlog carry checksums. No client could notice damage to a plain query's result.
        self.checksummed = False
        self._damage = damage
        self._rewrite = rewrite
        self._threads = [
            threading.Thread(target=self._pump, args=(client, server, self._watch), daemon=True),
            threading.Thread(target=self._pump, args=(server, client, self._pass), daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    def cut(self):
        for end in self.sockets:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.cut()
        for thread in self._threads:
            thread.join()
        for end in self.sockets:
            end.close()

    def _watch(self, data):
        self.checksummed |= data[3:5] in _DUMP_COMMANDS or data.startswith(_TLS_RECORD)
        return self._rewrite(data)

    def _pass(self, data):
        return self._damage(data) if self.checksummed else data

    def _pump(self, source, sink, transform):
        with contextlib.suppress(OSError):
            while not self.clogged and (data := source.recv(65536)):
                if not self.stalled:
                    sink.sendall(transform(data))
        if not self.stalled:
            self.cut()


class Proxy:
    def __init__(self, server, seed=0):
        self.server = server
        self.port = free_port()
        self.connections = 0
        self.corruptions = 0
        self._random = random.Random(seed)
        self._links = []
        self._stall_new = False
        self._choose_bit = None
        self._lock = threading.Lock()
        self._listener = socket.create_server(("127.0.0.1", self.port))
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def url(self, parameters=""):
        return self.server.url(self.port) + (parameters and f"?{parameters}")

    def cut(self):
        """Closes every link."""
        with self._lock:
            links, self._links = self._links, []
        for link in links:
            link.close()

    def stall(self, new_links_too=False):
        """Every link swallows all from now on, and stays open, as when a firewall drops its packets."""
        with self._lock:
            self._stall_new = new_links_too
            for link in self._links:
                link.stalled = True

    def clog(self):
        """As stall, but nothing is read any more, so that the server's writes block."""
        with self._lock:
            for link in self._links:
                link.stalled = link.clogged = True

    def heal(self):
        """New links work again."""
        self._stall_new = False

    def corrupt(self, text=b""):
        """Flips one bit that the server sends: in the next occurrence of `text`, or anywhere in the next data."""

        def choose(data):
            if text not in data:
                return None
            return data.index(text) + self._random.randrange(len(text or data)), self._random.randrange(8)

        self._choose_bit = choose

    def corrupt_length(self):
        """Makes the next packet of an idle link claim 4 MiB more than it has."""
        self._choose_bit = lambda _: (2, 6)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()
        self.cut()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _rewrite(self, data):
        """What the server gets for the data that a client has sent."""
        return data

    def _damage(self, data):
        with self._lock:
            if not (place := self._choose_bit and self._choose_bit(data)):
                return data
            self._choose_bit = None
            self.corruptions += 1
            damaged = bytearray(data)
            byte, bit = place
            damaged[byte] ^= 1 << bit
            return damaged

    def _accept(self):
        while True:
            try:
                client, _ = self._listener.accept()
            except OSError:
                return
            try:
                server = socket.create_connection(("127.0.0.1", self.server.port))
            except OSError:
                client.close()
                continue
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._lock:
                self._links.append(_Link(client, server, self._stall_new, self._damage, self._rewrite))
                self.connections += 1
