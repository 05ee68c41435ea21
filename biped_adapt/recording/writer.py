"""Writes a rosbag2 in MCAP that is whole after every batch, so that a kill or a full disk loses only the last.

Each batch is written together with a provisional end of the file, which the next batch overwrites.
"""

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

_CHUNK_BYTES = 4 << 20
_METADATA_VERSION = 8  # of rosbag2's metadata.yaml
_FOREVER = {"sec": 9223372036, "nsec": 854775807}  # the largest duration, of 2^63 - 1 ns
_LATCHED_QOS = yaml.safe_dump(
    [
        {
            "history": 1,  # keep last
            "depth": 1,
            "reliability": 1,  # reliable
            "durability": 1,  # transient local
            "liveliness": 1,  # automatic
            # Copies, since YAML would write a repeated object as an alias.
            "deadline": dict(_FOREVER),
            "lifespan": dict(_FOREVER),
            "liveliness_lease_duration": dict(_FOREVER),
            "avoid_ros_namespace_conventions": False,
        }
    ]
)
_YAML_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)  # the faster one, if PyYAML was built with it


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


def _qos(latched: bool) -> str:
    return _LATCHED_QOS if latched else ""


class _Pending(BytesIO):
    """The bytes that are not in the file yet. Positions count from the file's start."""

    offset = 0  # how many bytes are in the file, without its provisional end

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
        self._first_ns = 0  # when the first and the latest message arrived
        self._last_ns = 0

        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open("xb", buffering=0)
        except OSError as error:
            raise FileError(folder, error.strerror) from None

        self._pending = _Pending()
        self._mcap = Writer(self._pending, chunk_size=_CHUNK_BYTES)
        self._mcap.start(profile="ros2")
        self._mcap.add_metadata(ABOUT, self._about)
        self._channel_ids = self._register(channels)
        self.write([])

    @property
    def size(self) -> int:
        """In bytes."""
        return self._pending.offset

    def write(self, messages: Iterable[Message]) -> None:
        """One batch, in the order of arrival."""
        for arrived, sent, topic, data in messages:
            self._last_ns = max(self._last_ns, arrived)  # the order must hold even if the clock is set back
            self._first_ns = self._first_ns or arrived
            self._mcap.add_message(self._channel_ids[topic], self._last_ns, data, sent)
            self._counts[topic] += 1
        self._mcap.flush()
        self._commit(UNFINISHED)

    def close(self) -> None:
        """Write the index, and close the file."""
        if not self._file.closed:
            self._mcap.finish()
            self._commit(b"")
            self._file.close()

    def abandon(self) -> None:
        """Close the bag without the index, by which readers know that it was cut short."""
        self._file.close()

    def _register(self, channels: Sequence[Channel]) -> dict[str, int]:
        """Returns MCAP's id of each topic."""
        schema_ids = {}
        for kind in dict.fromkeys(channel.type for channel in channels):
            schema_ids[kind] = self._mcap.register_schema(kind, "ros2msg", _definition(kind))

        channel_ids = {}
        for topic, kind, latched in channels:
            metadata = {"offered_qos_profiles": _qos(latched)}
            channel_ids[topic] = self._mcap.register_channel(topic, "cdr", schema_ids[kind], metadata)
        return channel_ids

    def _commit(self, ending: bytes) -> None:
        """Write the pending bytes and then `ending`, and update metadata.yaml."""
        pending = self._pending
        data = pending.getvalue()
        try:
            self._write_at_offset(data + ending)
            pending.offset += len(data)
            pending.seek(0)
            pending.truncate()
            with replacing(self.folder / "metadata.yaml") as scratch:
                scratch.write_text(yaml.dump(self._metadata(), Dumper=_YAML_DUMPER))
        except OSError as error:
            with contextlib.suppress(OSError), self._file:
                if pending.getvalue():  # the batch itself failed, and not the metadata
                    self._write_at_offset(UNFINISHED)  # where the last end stood, so it needs no new space
                    self._file.truncate()
            raise FileError(self._path, error.strerror) from None

    def _write_at_offset(self, data: bytes) -> None:
        self._file.seek(self._pending.offset)
        while data:
            written = self._file.write(data)  # an unbuffered file may take only a part
            data = data[written:]

    def _metadata(self) -> dict[str, Any]:
        def span() -> dict[str, Any]:  # new objects each time, since YAML would write a repeated one as an alias
            start = {"nanoseconds_since_epoch": self._first_ns}
            duration = {"nanoseconds": self._last_ns - self._first_ns}
            return {"starting_time": start, "duration": duration, "message_count": self._counts.total()}

        topics = [
            {
                "topic_metadata": {
                    "name": topic,
                    "type": kind,
                    "serialization_format": "cdr",
                    "offered_qos_profiles": _qos(latched),
                    "type_description_hash": "",
                },
                "message_count": self._counts[topic],
            }
            for topic, kind, latched in self._channels
        ]
        information = span() | {
            "version": _METADATA_VERSION,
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
