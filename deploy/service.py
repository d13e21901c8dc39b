"""The installed service, as seen from the vehicle itself."""

import os
import subprocess
import time
from functools import cached_property

from deploy.layout import UNIT, DeployError, Layout
from flight.client import Client, Message, ServiceError
from flight.service.config import ServiceConfig, load_config

# s for which a restarted service must stay well. Tests, which restart it often, shorten that.
_WATCHED = float(os.environ.get("OSPREY_WATCHED", "2"))
_JOURNAL = f"read `journalctl -u {UNIT}` on the vehicle"


class Service:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    @cached_property
    def config(self) -> ServiceConfig:
        return load_config(self.layout.config)

    @cached_property
    def client(self) -> Client:
        return Client(self.config.socket)

    def unit_state(self) -> str:
        command = [str(self.layout.systemctl), "is-active", UNIT]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    def last_failure(self) -> str:
        """Return why it could not start, if it has failed to since it was last restarted."""
        return self.layout.failure.read_text() if self.layout.failure.exists() else ""

    def idle_status(self) -> Message | None:
        """Return its status, or None if it is not running. Raise unless it may be disturbed."""
        try:
            status = self.client.status()
        except ServiceError as error:
            if self.unit_state() not in ("active", "deactivating"):
                return None
            raise DeployError(f"cannot tell whether the vehicle is armed: {error}") from None
        if reason := _engagement(status):
            raise DeployError(reason)
        return status

    def is_known_busy(self) -> bool:
        try:
            return bool(_engagement(self.client.status()))
        except ServiceError:
            return False

    def restart(self) -> None:
        """Return once it is ready. Should it have armed just now, it stops only after landing."""
        sudo = ["sudo", "-n"] if self.layout.is_system else []
        self.layout.failure.unlink(missing_ok=True)
        command = [*sudo, str(self.layout.systemctl), "restart", UNIT]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            cause = done.stderr.partition("\n")[0].rstrip(".")
            raise DeployError(
                f"the service did not start: {self.last_failure() or f'{cause}; {_JOURNAL}'}"
            )

    def watch(self) -> tuple[Message, str]:
        """Raise unless it runs steadily. Return its status, and what is wrong with its bundle."""
        try:
            first = self.client.status()
            time.sleep(_WATCHED)
            bundle = next(item for item in self.client.check() if item.name == "bundle")
            last = self.client.status()
        except ServiceError:
            raise DeployError(f"the service stopped answering; {_JOURNAL}") from None
        if last["pids"] != first["pids"] or last["planner_restarts"]:
            raise DeployError(f"the service or its planner crashed; {_JOURNAL}")
        return last, "" if bundle.ok else str(bundle)


def _engagement(status: Message) -> str:
    if status["armed"]:
        return "the vehicle is armed; land and disarm first"
    return f"`flight {status['job']}` is under way; wait for it to end" if status["job"] else ""
