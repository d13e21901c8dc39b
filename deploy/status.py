"""What `deploy status` gathers on the vehicle, and how it reads."""

import platform
import shutil
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from common.errors import InputError
from flight.client import ServiceError
from flight.console import bundle_text
from flight.log import quota

if TYPE_CHECKING:
    from deploy.service import Service
    from deploy.shelf import Shelf


def gather(service: "Service", shelf: "Shelf") -> dict[str, Any]:
    try:
        status, checks = service.client.status(), service.client.check()
        problems = [str(item) for item in checks if item.name == "bundle" and not item.ok]
        if shelf.is_stray(status) and not shelf.damage:
            problems.append("a push has not finished; wait for it, or run `deploy rollback`")
    except ServiceError as error:
        status, checks, problems = {}, [], [str(error)]
        if failure := service.last_failure():
            problems = [f"the service is down, and last failed with: {failure}"]
    except InputError as error:  # the configuration says where the service and its logs are
        status, checks, problems = {}, [], [f"cannot ask the service, nor restart it: {error}"]
    if shelf.damage:
        problems.append(shelf.damage)
    return {
        "osprey": version("osprey"),
        "release": service.layout.current.readlink().name,
        "python": platform.python_version(),
        "unit": service.unit_state(),
        "healthy": not problems,
        "problems": problems,
        "armed": status.get("armed"),
        "failing_checks": [str(item) for item in checks if not item.ok],
        "running": status.get("bundle"),
        "bundle": shelf.choice.current,
        "previous": shelf.choice.previous,
        **_storage(service),
    }


def _storage(service: "Service") -> dict[str, Any]:
    try:
        folder = Path(service.config.logs)
    except InputError:
        return dict.fromkeys(("logs", "logs_not_fetched", "logs_mb", "log_quota_mb", "free_mb"))
    logs = quota.logs_in(folder)
    return {
        "logs": len(logs),
        "logs_not_fetched": sum(not quota.is_copied(log) for log in logs),
        "logs_mb": sum(log.stat().st_size for log in logs) / 1e6,
        "log_quota_mb": service.config.log_quota_mb,
        "free_mb": shutil.disk_usage(folder if logs else service.layout.state).free // 10**6,
    }


def shelf_name(name: str | None) -> str:
    return "none" if name is None else name or "the configuration's own"


def status_text(status: dict[str, Any]) -> str:
    health = "; ".join(status["problems"]) or "healthy"
    configured = status["logs"] is not None
    absent = "not loaded" if configured else "unknown"
    rows = [
        ("osprey", "{osprey} (release {release}), on Python {python}".format_map(status)),
        ("service", f"{status['unit']}, {health}{', ARMED' if status['armed'] else ''}"),
        ("bundle", bundle_text(status["running"]) if status["running"] else absent),
        ("rollback", shelf_name(status["previous"])),
    ]
    if configured:
        disk = "{logs_mb:.0f} of {log_quota_mb} MB of logs; {free_mb} MB free"
        rows += [
            ("logs", "{logs}, of which {logs_not_fetched} not fetched".format_map(status)),
            ("disk", disk.format_map(status)),
        ]
    rows += [("not ready", check) for check in status["failing_checks"]]
    return "\n".join(f"{name:<10}{text}" for name, text in rows)
