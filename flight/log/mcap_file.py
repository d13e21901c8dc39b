"""One flight's MCAP file."""

import os
import platform
import time
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from mcap.writer import Writer

from common.durable import sync_folder
from flight.log.layout import FORMAT, LEVELS, Layout, dtype_of, json_schema, ros_schema

_PACKAGES = ("osprey", "numpy", "numba", "llvmlite", "scipy", "mcap")
_VERSIONS = {name: version(name) for name in _PACKAGES} | {
    "python": platform.python_version(),
    "system": platform.platform(),
}
_POSE_EVERY = 4  # ticks


class McapFile:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._stream = path.open("xb")
        self._writer = Writer(self._stream)
        self._writer.start()
        self._writer.add_metadata("osprey", {"format": str(FORMAT), **_VERSIONS})
        self.sync()
        sync_folder(path.parent)  # or a power cut could take the file's very name
        self._channels: dict[str, int] = {}
        self._dtypes: dict[str, tuple[np.dtype[Any], np.dtype[Any]]] = {}
        self._origin_ns: int | None = None

    def add_record(self, topic: str, now: float, number: int, layout: Layout, data: bytes) -> None:
        if topic not in self._dtypes:
            self._dtypes[topic] = dtype_of(layout, align=True), dtype_of(layout)
            schema = f"osprey/{topic.title().replace('_', '')}", "ros1msg", ros_schema(layout)
            self._add_channel(topic, "ros1", schema, layout=msgspec.json.encode(layout).decode())
        aligned, packed = self._dtypes[topic]
        record = np.frombuffer(data, aligned)
        self._add(topic, now, record.astype(packed).tobytes(), number)
        if topic == "tick" and number % _POSE_EVERY == 0:
            pose = {
                "position": dict(zip("xyz", record["p_WB"][0].tolist(), strict=True)),
                "orientation": dict(zip("wxyz", record["q_WB"][0].tolist(), strict=True)),
            }
            self._add_foxglove("pose", "PoseInFrame", now, frame_id="world", pose=pose)

    def add_note(self, topic: str, now: float, data: bytes, schema_name: str = "") -> None:
        if topic not in self._channels:
            schema = msgspec.json.encode(json_schema(msgspec.json.decode(data))).decode()
            name = schema_name or f"osprey.{topic}"
            self._add_channel(topic, "json", (name, "jsonschema", schema))
        self._add(topic, now, data)

    def add_text(self, now: float, text: str, level: str) -> None:
        fields = {"level": LEVELS.get(level, 0), "message": text, "name": "osprey"}
        self._add_foxglove("messages", "Log", now, **fields, file="", line=0)

    def sync(self) -> None:
        self._writer.flush()
        os.fdatasync(self._stream)

    def finish(self) -> None:
        self._writer.finish()
        self.sync()
        self._stream.close()

    def abandon(self) -> None:
        with suppress(OSError):
            self._stream.close()

    def _add_foxglove(self, topic: str, schema: str, now: float, **fields: Any) -> None:
        seconds, nanoseconds = divmod(self._date_ns(now), 10**9)
        message = {"timestamp": {"sec": seconds, "nsec": nanoseconds}, **fields}
        self.add_note(topic, now, msgspec.json.encode(message), f"foxglove.{schema}")

    def _add_channel(
        self, topic: str, encoding: str, schema: tuple[str, str, str], **metadata: str
    ) -> None:
        number = self._writer.register_schema(schema[0], schema[1], schema[2].encode())
        self._channels[topic] = self._writer.register_channel(
            f"/{topic}", encoding, number, metadata
        )

    def _add(self, topic: str, now: float, data: bytes, number: int = 0) -> None:
        date_ns = self._date_ns(now)
        self._writer.add_message(self._channels[topic], date_ns, data, date_ns, number)

    def _date_ns(self, now: float) -> int:
        """Times in the file are dates, and one offset ties them to the tick's clock."""
        if self._origin_ns is None:
            self._origin_ns = time.time_ns() - round(1e9 * now)
            self._writer.add_metadata("clock", {"origin_ns": str(self._origin_ns)})
        return max(self._origin_ns + round(1e9 * now), 0)
