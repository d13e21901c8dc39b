"""What `deploy status` gathers. It runs on the vehicle."""

import platform
import shutil
from importlib.metadata import version
from pathlib import Path
from typing import Any

from common.errors import InputError
from deploy.edits import edited_files
from deploy.service import Service
from deploy.shelf import Shelf
from flight.client import ServiceError
from flight.log import quota


def gather(service: Service, shelf: Shelf) -> dict[str, Any]:
    try:
        status, checks = service.client.status(), service.client.check()
        problems = [str(item) for item in checks if item.name == "bundle" and not item.ok]
        if shelf.is_stray(status) and not shelf.damage:
            problems.append("a push has not finished; wait for it, or run `deploy rollback`")
        problems += _awaiting_restart(service)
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


def _awaiting_restart(service: Service) -> list[str]:
    try:
        edited = edited_files(service.layout, service.config)
    except (InputError, OSError) as error:
        return [f"the service would not start again: {error}"]
    return [f"{path} is edited, but not in effect; run `deploy restart`" for path in edited]


def _storage(service: Service) -> dict[str, Any]:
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
