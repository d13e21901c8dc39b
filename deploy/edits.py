"""Tells which files were edited since the service read them, as it reads them only at its start."""

import hashlib

import msgspec

from common.durable import write_whole
from deploy.layout import Layout
from flight.service.config import ServiceConfig, load_hardware


def note_loaded(layout: Layout, config: ServiceConfig) -> None:
    write_whole(layout.loaded, msgspec.json.encode(_digests(layout, config)))


def edited_files(layout: Layout, config: ServiceConfig) -> list[str]:
    """Return those whose values are not the running service's. Raise if it could not start."""
    now = _digests(layout, config)
    try:
        loaded = msgspec.json.decode(layout.loaded.read_bytes())
    except FileNotFoundError:  # the unit is not running
        return []
    return [path for path, digest in now.items() if path and loaded.get(path) != digest]


def _digests(layout: Layout, config: ServiceConfig) -> dict[str, str]:
    """Of values and not dates: a comment changes nothing, and the clock may never have been set."""
    paths = str(layout.config), config.vehicle, config.servos.calibration
    return {
        path: hashlib.sha256(msgspec.json.encode(values)).hexdigest()
        for path, values in zip(paths, (config, *load_hardware(config)), strict=True)
    }
