"""Times one feature through the Python API and through its command, and prints a row."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

HEADER = f"{'':<52}{'API, s':>10}{'command, s':>12}{'its MB':>8}"

# A child's peak memory starts from its parent's, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""


def row(label, call=None, command=None, repeats=1):
    """`call` gets the median of its repeats. `command` is one of Osprey's, with its arguments."""
    api = f"{sorted(_seconds(call) for _ in range(repeats))[repeats // 2]:.4g}" if call else "-"
    seconds, megabytes = _run(*command) if command else ("-", "-")
    print(f"{label:<52}{api:>10}{seconds:>12}{megabytes:>8}", flush=True)


def _seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def _run(program, *arguments):
    command = [sys.executable, "-Sc", _MEASURE, Path(sys.executable).with_name(program)]
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [*command, *map(str, arguments)], capture_output=True, text=True, cwd=folder
        )
    assert done.returncode == 0, done.stderr
    seconds, kilobytes = map(float, done.stdout.split())
    return f"{seconds:.2f}", f"{kilobytes / 1024:.0f}"
