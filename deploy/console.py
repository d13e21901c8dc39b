"""How the vehicle's answers read on the workstation."""

from typing import Any

from flight.console import bundle_text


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
