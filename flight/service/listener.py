"""The operator's socket, which one service at a time may have."""

import fcntl
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from common.errors import InputError


@contextmanager
def listening(path: Path) -> Iterator[socket.socket]:
    """Yield the socket, open to the service's user and group alone."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with Path(f"{path}.lock").open("w") as lock, socket.socket(socket.AF_UNIX) as listener:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            raise InputError(f"a service is already running at {path}; stop it first") from None
        if path.is_socket():
            path.unlink()
        try:
            listener.bind(str(path))
        except OSError as error:
            raise InputError(f"socket {path}: {error}; choose another path") from None
        path.chmod(0o660)
        listener.listen()
        try:
            yield listener
        finally:
            path.unlink(missing_ok=True)
