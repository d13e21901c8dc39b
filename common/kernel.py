"""The decorators that compile hot code, and the disk cache behind them."""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCE_ROOT = Path(__file__).parents[1]
_PACKAGES = b"common|estimation|arm|planner|flight|sim|training"
_IMPORT = re.compile(
    rb"^ *(?:from|import) ((?:%b)\b[\w.]*)(?: import (\([^)]*|.*))?" % _PACKAGES, re.MULTILINE
)
_CACHE_ROOT = Path(
    os.environ.get("NUMBA_CACHE_DIR")
    or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "osprey"
)
_OPTIONS = {
    "_nrt": False,  # no reference counting, and code that allocates fails to compile
    "error_model": "numpy",
    # Numba's output varies with the hash seed, and with it how any relaxed arithmetic rounds.
    "fastmath": False,
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile `function` on first use. It releases the GIL and cannot allocate."""
    # Numba looks only at the function's own file, so an edited callee would leave it stale.
    folder = _CACHE_ROOT / source_hash(Path(function.__code__.co_filename))
    shared, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        compiler = numba.njit(cache=_is_writable(folder), nogil=True, **_OPTIONS)
        return cast(Function, compiler(function))
    finally:
        numba.config.CACHE_DIR = shared


def inlined(function: Function) -> Function:
    """Compile `function` into each kernel that calls it. Called from Python, it runs as Python."""
    source_hash(Path(function.__code__.co_filename))  # as it is now, should it be edited later
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


@cache
def source_hash(path: Path) -> str:
    """Hash a module together with every Osprey module it imports, however indirectly."""
    sources: dict[Path, bytes] = {}
    pending = [path]
    while pending:
        if (module := pending.pop()) not in sources:
            sources[module], imported = _read_module(module)
            pending += imported
    return hashlib.sha256(b"".join(sorted(sources.values()))).hexdigest()[:16]


@cache
def _read_module(path: Path) -> tuple[bytes, list[Path]]:
    source = path.read_bytes()
    candidates = []
    for module, names in _IMPORT.findall(source):
        base = _SOURCE_ROOT.joinpath(*module.decode().split("."))
        candidates += [base.with_suffix(".py"), base / "__init__.py"]
        if base.is_dir():
            candidates += [base / f"{name.decode()}.py" for name in re.findall(rb"\w+", names)]
    return source, [candidate for candidate in candidates if candidate.is_file()]


@cache
def _is_writable(folder: Path) -> bool:
    """If it is not, Numba would cache beside the source, where an edited callee goes unseen."""
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return os.access(folder, os.W_OK)


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the wait, once for each package that has to compile."""

    def __init__(self) -> None:
        self.depth = 0
        self.announced: set[str] = set()

    def on_start(self, compilation: Any) -> None:
        package = compilation.data["dispatcher"].py_func.__module__.partition(".")[0]
        ours = re.fullmatch(_PACKAGES, package.encode())
        if self.depth == 0 and ours and package not in self.announced:
            self.announced.add(package)
            print(f"Compiling the {package} kernels for this CPU (once)...", file=sys.stderr)
        self.depth += 1

    def on_end(self, compilation: Any) -> None:
        self.depth -= 1


event.register("numba:compile", _CompileNotice())
