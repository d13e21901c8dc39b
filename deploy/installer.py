"""The system files that the service needs on the vehicle."""

import shlex
from pathlib import Path
from string import Template

from deploy.layout import UNIT, USER, Layout

TEMPLATES = Path(__file__).with_name("templates")
SYSTEM_FILES = {
    UNIT: f"etc/systemd/system/{UNIT}",
    "99-osprey.rules": "etc/udev/rules.d/99-osprey.rules",
    "osprey.conf": "etc/sysusers.d/osprey.conf",
    "osprey.sudoers": "etc/sudoers.d/osprey",
}


def system_files(layout: Layout, login: str) -> dict[Path, str]:
    values = {"launch": shlex.join(layout.module("launch")), "user": USER, "login": login}
    return {
        layout.root / path: Template((TEMPLATES / name).read_text()).substitute(values)
        for name, path in SYSTEM_FILES.items()
    }
