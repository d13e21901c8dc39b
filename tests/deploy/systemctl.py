"""Stands in for systemctl: runs the unit's real command, and waits for READY=1 as systemd does."""

import fcntl
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path


def running(root):
    """Return the service's process number, or None."""
    try:
        pid = int((root / "pid").read_text())
        return pid if ") Z" not in Path(f"/proc/{pid}/stat").read_text() else None
    except (FileNotFoundError, ProcessLookupError):
        return None


def stop(root, number=signal.SIGTERM):
    (root / "ready").unlink(missing_ok=True)
    if pid := running(root):
        os.kill(pid, number)
        while running(root):
            time.sleep(0.05)


def start(root):
    if (sabotage := root / "fail-once").exists():
        sabotage.unlink()
        sys.exit("Job for osprey.service failed.")
    unit = (root / "etc/systemd/system/osprey.service").read_text()
    command = shlex.split(unit.partition("\nExecStart=")[2].partition("\n")[0])
    with (root / "journal").open("a") as journal:
        service = subprocess.Popen(
            command,
            env=os.environ | {"NOTIFY_SOCKET": str(root / "notify")},
            cwd=root,
            stdin=subprocess.DEVNULL,
            stdout=journal,
            stderr=journal,
            process_group=0,
        )
    (root / "pid").write_text(str(service.pid))
    while not (root / "ready").exists():  # the test makes it, on hearing READY=1
        if service.poll() is not None:
            sys.exit("Job for osprey.service failed.")
        time.sleep(0.05)


if __name__ == "__main__":
    root, verb = Path(sys.argv[1]), sys.argv[2]
    if verb == "is-active":
        if "--quiet" not in sys.argv:
            print("active" if running(root) else "inactive")
        sys.exit(0 if running(root) else 3)
    if verb == "restart":
        fcntl.flock(os.open(root, os.O_RDONLY), fcntl.LOCK_EX)  # one job at a time
        stop(root)
        while (root / "hold").exists():
            time.sleep(0.02)
        start(root)
