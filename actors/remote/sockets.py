"""The socket in a store's directory."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from weakref import WeakSet

SOCKET_FILE = "socket"

_LONGEST_ADDRESS = 100  # `sun_path` holds 104 bytes on macOS, and 108 on Linux.
_GREETING_S = 5.0
_RECEIVE_BYTES = 1 << 16


class SocketStream:
    """One end of a connection: a `client.Stream`."""

    def __init__(self, connected: socket.socket) -> None:
        self.socket = unshared(connected)

    def send(self, data: bytes) -> None:
        self.socket.sendall(data, _NO_SIGPIPE)

    def receive(self) -> bytes:
        return self.socket.recv(_RECEIVE_BYTES)

    def greeted(self) -> None:
        self.socket.settimeout(None)

    def hang_up(self) -> None:
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.socket.close()


def listen(directory: Path) -> socket.socket:
    """For the store's owner, so a socket that is already there is a dead owner's."""
    (directory / SOCKET_FILE).unlink(missing_ok=True)
    listener = unshared(socket.socket(socket.AF_UNIX))
    try:
        with _address(directory) as address:
            listener.bind(address)
        (directory / SOCKET_FILE).chmod(0o600)  # Nobody can connect before `listen`.
        listener.listen(socket.SOMAXCONN)
    except BaseException:
        listener.close()
        raise
    return listener


def dial(directory: Path) -> SocketStream:
    stream = SocketStream(socket.socket(socket.AF_UNIX))
    try:
        stream.socket.settimeout(_GREETING_S)
        with _address(directory) as address:
            stream.socket.connect(address)
    except (FileNotFoundError, ConnectionRefusedError):
        stream.close()
        raise ConnectionError("no process owns it") from None
    except BaseException:
        stream.close()
        raise
    return stream


def unshared(opened: socket.socket) -> socket.socket:
    """Close it in a forked child, whose copy would hide this process's death from the other end."""
    _unshared.add(opened)
    return opened


@contextmanager
def _address(directory: Path) -> Iterator[str]:
    if len(os.fsencode(directory / SOCKET_FILE)) <= _LONGEST_ADDRESS:
        yield str(directory / SOCKET_FILE)
        return
    from tempfile import TemporaryDirectory  # slow to import

    with TemporaryDirectory(prefix="cuebook-", dir="/tmp") as short:  # $TMPDIR may be long too.
        Path(short, "store").symlink_to(directory)
        yield f"{short}/store/{SOCKET_FILE}"


def _close_in_forked_child() -> None:
    for each in list(_unshared):
        each.close()


_NO_SIGPIPE = getattr(socket, "MSG_NOSIGNAL", 0)  # for programs that restore the signal's default
_unshared: WeakSet[socket.socket] = WeakSet()
os.register_at_fork(after_in_child=_close_in_forked_child)
