"""Writes a rosbag2 in MCAP that is whole after every batch, so that a kill or a full disk loses only the last."""

import contextlib
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import yaml
from mcap.writer import Writer

from biped_adapt.core.errors import FileError
from biped_adapt.core.outputs import require_writable
from biped_adapt.core.storage import replacing
from biped_adapt.recording.format import ABOUT, RECORDING_VERSION, UNFINISHED, Channel, Message, typestore

_FOREVER = {"sec": 9223372036, "nsec": 854775807}
_LATCHED_QOS = yaml.safe_dump(  # in the numbers of rosbag2's version 8: keep last, reliable, transient local
    [
        {"history": 1, "depth": 1, "reliability": 1, "durability": 1, "liveliness": 1}
        | {name: dict(_FOREVER) for name in ("deadline", "lifespan", "liveliness_lease_duration")}
        | {"avoid_ros_namespace_conventions": False}
    ]
)


def require_unused(folder: Path) -> None:
    """Raise unless a recording can be started there without overwriting anything."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileError(folder, "exists already; a recording needs a new or empty folder")
    require_writable(folder)


def require_room(folder: Path, least_mb: float) -> None:
    """Raise if the folder's disk is too full to record on. The folder need not exist."""
    free_mb = shutil.disk_usage(require_writable(folder)).free / 1e6
    if free_mb < least_mb:
        raise FileError(folder, f"its disk has {free_mb:.0f} MB free, and min_free_space asks for {least_mb:g} MB")


def _definition(kind: str) -> bytes:
    return typestore().generate_msgdef(kind, ros_version=2)[0].encode()


class _Pending(BytesIO):
    """The bytes that are not in the file yet. Positions count from the file's start."""

    offset = 0

    def tell(self) -> int:
        return self.offset + super().tell()


class BagWriter:
    """A failed write raises `FileError` and closes the bag as it was after the last batch."""

    def __init__(self, folder: Path, channels: Sequence[Channel], about: Mapping[str, str]) -> None:
        require_unused(folder)
        self.folder = folder
        self._channels = channels
        self._counts = Counter[str]()
        self._about = {"format_version": str(RECORDING_VERSION), **about}
        self._path = folder / f"{folder.resolve().name}_0.mcap"
        self._first = self._last = 0
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open("xb", buffering=0)
        except OSError as error:
            raise FileError(folder, error.strerror) from None
        self._pending = _Pending()
        self._mcap = Writer(self._pending, chunk_size=4 << 20)
        self._mcap.start(profile="ros2")
        self._mcap.add_metadata(ABOUT, self._about)
        schemas = {
            kind: self._mcap.register_schema(kind, "ros2msg", _definition(kind))
            for kind in dict.fromkeys(channel.type for channel in channels)
        }
        self._ids = {
            topic: self._mcap.register_channel(
                topic, "cdr", schemas[kind], {"offered_qos_profiles": _LATCHED_QOS if latched else ""}
            )
            for topic, kind, latched in channels
        }
        self.write([])

    @property
    def size(self) -> int:
        return self._pending.offset

    def write(self, messages: Iterable[Message]) -> None:
        """One batch, in the order of arrival."""
        for arrived, sent, topic, data in messages:
            self._last = max(self._last, arrived)  # readers need the order to hold when the clock is set back
            self._first = self._first or arrived
            self._mcap.add_message(self._ids[topic], self._last, data, sent)
            self._counts[topic] += 1
        self._mcap.flush()
        self._commit(UNFINISHED)

    def close(self) -> None:
        """Add the index."""
        if not self._file.closed:
            self._mcap.finish()
            self._commit(b"")
            self._file.close()

    def abandon(self) -> None:
        """Close the bag without the index, by which readers know that it was cut short."""
        self._file.close()

    def _commit(self, ending: bytes) -> None:
        pending = self._pending
        data = self._pending.getvalue()
        try:
            self._put(data + ending)
            pending.offset += len(data)
            pending.seek(0)
            pending.truncate()
            with replacing(self.folder / "metadata.yaml") as scratch:
                scratch.write_text(yaml.dump(self._metadata(), Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper)))
        except OSError as error:
            with contextlib.suppress(OSError), self._file:
                if pending.getvalue():
                    self._put(UNFINISHED)  # where the last one stood, so it needs no new space
                    self._file.truncate()
            raise FileError(self._path, error.strerror) from None

    def _put(self, data: bytes) -> None:
        self._file.seek(self._pending.offset)
        while data:
            data = data[self._file.write(data) :]

    def _metadata(self) -> dict[str, Any]:
        def span() -> dict[str, Any]:
            start = {"nanoseconds_since_epoch": self._first}
            duration = {"nanoseconds": self._last - self._first}
            return {"starting_time": start, "duration": duration, "message_count": self._counts.total()}

        topics = [
            {
                "topic_metadata": {
                    "name": topic,
                    "type": kind,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": _LATCHED_QOS if latched else "",
                    "type_description_hash": "",
                },
                "message_count": self._counts[topic],
            }
            for topic, kind, latched in self._channels
        ]
        information = span() | {
            "version": 8,
            "storage_identifier": "mcap",
            "topics_with_message_count": topics,
            "compression_format": "",
            "compression_mode": "",
            "relative_file_paths": [self._path.name],
            "files": [{"path": self._path.name, **span()}],
            "custom_data": self._about,
            "ros_distro": os.environ.get("ROS_DISTRO", ""),
        }
        return {"rosbag2_bagfile_information": information}
