"""Loopback stand-ins for servers that the tests cannot start."""

import contextlib
import socket
import struct
import threading

from .proxy import Proxy

_PROTOCOL_41, _SECURE_CONNECTION, _PLUGIN_AUTH = 0x200, 0x8000, 0x80000
_SCRAMBLE = b"0123456789abcdefghij"


class PasswordCollector:
    """Offers no TLS, asks each client to log in with `plugin`, and keeps all that it is sent in `received`."""

    def __init__(self, plugin, in_greeting=False, admits_to_plugins=True):
        self.received = b""
        self._plugin = plugin.encode()
        self._first_plugin = self._plugin if in_greeting else b"mysql_native_password"
        self._flags = 1 | _PROTOCOL_41 | _SECURE_CONNECTION | (_PLUGIN_AUTH if admits_to_plugins else 0)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()

    def _packets(self):
        flags = struct.pack("<HBHHB", self._flags & 0xFFFF, 45, 2, self._flags >> 16, len(_SCRAMBLE) + 1)
        start = b"\x0a8.4.2\0\1\0\0\0" + _SCRAMBLE[:8] + b"\0"
        yield start + flags + bytes(10) + _SCRAMBLE[8:] + b"\0" + self._first_plugin + b"\0"
        challenge = b"\x05Password: " if self._plugin == b"dialog" else _SCRAMBLE + b"\0"
        yield b"\xfe" + self._plugin + b"\0" + challenge
        if self._plugin == b"caching_sha2_password":
            yield b"\x01\x04"  # The hash is not in the server's cache, so the password itself is needed.
        yield b"\xff" + struct.pack("<H", 1045) + b"#28000Access denied"

    def _serve(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                with client, contextlib.suppress(OSError):
                    for turn, packet in enumerate(self._packets()):
                        client.sendall(len(packet).to_bytes(3, "little") + bytes([2 * turn]) + packet)
                        self.received += client.recv(65536)


class RewritingProxy(Proxy):
    """Sends the server `statements[text]` in place of each statement that holds `text`."""

    def __init__(self, server, statements):
        self.statements = statements
        super().__init__(server)

    def url(self, parameters="ssl_mode=disabled"):
        return super().url(parameters)

    def _rewrite(self, data):
        for text, statement in self.statements.items():
            if data[3:5] == b"\0\3" and text.encode() in data:
                return (len(statement) + 1).to_bytes(3, "little") + b"\0\3" + statement.encode()
        return data
