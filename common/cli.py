"""What every command does alike: options, exit codes, and where output goes.

Exit 0 on success, 1 when the work failed and 2 on bad input. Only results go to stdout.
"""

import json
import sys
from collections.abc import Iterable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, TypeVar

from cyclopts import App, CycloptsError, Parameter, validators

from common.errors import InputError

FAILED, BAD_INPUT, INTERRUPTED = 1, 2, 130

VehicleOption = Annotated[
    Path | None, Parameter(help="A vehicle file, in place of the reference vehicle.")
]
Count = Annotated[int, Parameter(validator=validators.Number(gte=1, lte=10**7))]
Seed = Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**62))]
JsonOption = Annotated[bool, Parameter(help="Print JSON on stdout, and nothing else.")]

Item = TypeVar("Item")


def new_app(name: str, help: str) -> App:
    return App(
        name=name,
        help=help,
        version=lambda: version("osprey"),
        default_parameter=Parameter(negative=()),
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )


def run(app: App, arguments: list[str] | None = None) -> int:
    """Run a command line and return its exit code. Bad input gets one line and no traceback."""
    try:
        return app(arguments, exit_on_error=False, print_error=False) or 0
    except (InputError, CycloptsError) as error:
        say(f"error: {' '.join(str(error).splitlines())}")
        return BAD_INPUT
    except OSError as error:
        if error.filename is None:
            raise
        say(f"error: {error.filename}: {error.strerror}; check the path and its permissions")
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED


def say(message: str) -> None:
    """Print progress or a message, as plain text."""
    print(message, file=sys.stderr)


def print_json(data: Any) -> None:
    print(json.dumps(data, allow_nan=False), flush=True)


def progress(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    """Yield the items under a progress bar on stderr, or a line each tenth when that is a file."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import track

        yield from track(items, description, total, console=Console(stderr=True))
        return
    for done, item in enumerate(items, start=1):
        if done * 10 // total > (done - 1) * 10 // total:
            say(f"{description}: {done * 100 // total}%")
        yield item
