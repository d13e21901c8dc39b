"""The planner's process: calls a Router for each request on stdin, until that closes."""

import pickle
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from common.errors import InputError
from flight.routes import Router
from planner.trajectory import Refused


def main() -> None:
    vehicle, method, models = pickle.load(sys.stdin.buffer)
    router = Router(vehicle, method, models and Path(models))
    router.warm_up()
    _reply((router.check_bundle(), router.bundle))
    while True:
        name, arguments = pickle.load(sys.stdin.buffer)
        try:
            _reply(getattr(router, name)(*arguments))
        except (Refused, InputError) as error:
            _reply(error)


def _reply(result: Any) -> None:
    data = pickle.dumps(result)
    sys.stdout.buffer.write(len(data).to_bytes(4) + data)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError):
        main()
