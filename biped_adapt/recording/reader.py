"""Reads one robot's messages from a rosbag2 in MCAP or SQLite, as a stream. One that was cut off gives what it has."""

import re
import struct
from collections.abc import Collection, Generator, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml
from mcap import records
from mcap.stream_reader import StreamReader
from rosbags.rosbag2 import Reader
from rosbags.serde import SerdeError

from biped_adapt.core.errors import FileError
from biped_adapt.recording.format import ABOUT, RECORDING_VERSION, Message, is_unfinished, typestore
from biped_adapt.recording.order import by_stamp

_LANDMARKS = {"joint_states": "JointState", "joint_command": "JointState", "odom": "Odometry", "mode": "String"}
_STAMPED = ("/JointState", "/Imu", "/Odometry", "/PoseStamped")
_LATE = "external_", "arm_command"  # what comes from outside the stack counts from when it came
_SURVEYED = 5000  # messages after the first landmark, in which another robot would show
_LARGEST_RECORD = 1 << 28
_CUT_SHORT = "the recording was cut short: its disk was full, or its recorder was killed or still runs"


def _in_order(paths: Iterator[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(9), path.name))


def _compressed(folder: Path) -> bool:
    """Whether rosbag2 itself, and not MCAP, has compressed the files or the messages."""
    try:
        mode = yaml.safe_load((folder / "metadata.yaml").read_bytes())["rosbag2_bagfile_information"][
            "compression_mode"
        ]
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        return False
    return str(mode).lower() in ("file", "message")


class Bag:
    """`remappings` are the stack's: its own name for a topic, and the one in the bag."""

    def __init__(self, path: Path, namespace: str | None = None, remappings: Sequence[tuple[str, str]] = ()) -> None:
        self.path = path = path.parent if path.name == "metadata.yaml" else path
        self.about: dict[str, str] = {}
        self.notes: dict[str, None] = {}
        """What was wrong with the bag, in order."""
        self._types: dict[str, str] = {}
        if not path.exists():
            raise FileError(path, "no such bag")
        self._parts = [path]
        if path.is_dir() and not _compressed(path):
            self._parts = _in_order(path.glob("*.mcap")) or _in_order(path.glob("*.db3"))
        if not self._parts or not all(part.is_dir() or part.suffix in (".mcap", ".db3") for part in self._parts):
            raise FileError(path, "not a bag: expected a .mcap or .db3 file, or a folder of them")
        self.namespace = self._find_namespace(None if namespace is None else f"/{namespace.strip('/')}".rstrip("/"))
        self._remapped = dict(remappings)

    def messages(self, names: Collection[str]) -> Iterator[Message]:
        """Those of the topics that the stack calls `names`, under those names, in the order of their stamps."""
        wanted = {self._full_name(name): name for name in names}
        chosen = (message for message in self._everything() if message.topic in wanted)

        def on_robots_clock(topic: str) -> bool:
            return self._types[topic].endswith(_STAMPED) and not any(word in wanted[topic] for word in _LATE)

        for message in by_stamp(chosen, cache(on_robots_clock)):
            yield message._replace(topic=wanted[message.topic])

    def decode(self, message: Message, *kinds: str) -> Any:
        """None, with a note, unless it is a whole message of one of these types."""
        kind = self._types[self._full_name(message.topic)]
        if kind.rsplit("/", 1)[-1] not in kinds:
            self.notes[f"{message.topic} is a {kind} and not a {kinds[0]}, and is left out"] = None
            return None
        try:
            return typestore().deserialize_cdr(message.data, kind)
        except (SerdeError, KeyError, ValueError, AssertionError, IndexError, struct.error):
            self.notes[f"{message.topic} has damaged messages, which are left out"] = None
            return None

    def _full_name(self, name: str) -> str:
        name = self._remapped.get(name, name)
        return name if name.startswith("/") else f"{self.namespace}/{name}"

    def _find_namespace(self, asked: str | None) -> str:
        found = set()
        left = _SURVEYED
        for message in (stream := self._everything()):
            space, _, name = message.topic.rpartition("/")
            if self._types[message.topic].endswith(f"/{_LANDMARKS.get(name)}") and not space.endswith("/truth"):
                found.add(space)
            left -= bool(found) and asked is None
            if not left or asked in found or "namespace" in self.about:
                break
        stream.close()
        found = {self.about["namespace"]} if "namespace" in self.about else found
        names = ", ".join(sorted(space or "/" for space in found))
        if not found:
            raise FileError(self.path, next(iter(self.notes), f"has no message on {', '.join(_LANDMARKS)}"))
        if asked is not None and asked not in found:
            raise FileError(self.path, f"has no robot in {asked or '/'}, only in {names}")
        if asked is None and len(found) > 1:
            raise FileError(self.path, f"has robots in {names}; choose one with --namespace")
        return found.pop() if asked is None else asked

    def _everything(self) -> Generator[Message, None, None]:
        for part in self._parts:
            try:
                yield from (
                    self._read_mcap(part) if part.is_file() and part.suffix == ".mcap" else self._read_other(part)
                )
            except FileError:
                raise
            except Exception as error:  # of three libraries and two decompressors, which share no base class
                cause = f"{type(error).__name__} {error}".strip()
                self.notes[f"{part.name} is cut off or damaged ({cause}); only what comes before that is read"] = None

    def _read_mcap(self, path: Path) -> Iterator[Message]:
        schemas: dict[int, str] = {}
        channels: dict[int, str] = {}
        with path.open("rb") as stream:
            for record in StreamReader(stream, validate_crcs=True, record_size_limit=_LARGEST_RECORD).records:
                if isinstance(record, records.Message):
                    yield Message(record.log_time, record.publish_time, channels[record.channel_id], record.data)
                elif isinstance(record, records.Schema):
                    schemas[record.id] = record.name
                elif isinstance(record, records.Channel):
                    channels[record.id] = record.topic
                    self._types[record.topic] = schemas.get(record.schema_id, "")
                elif isinstance(record, records.Metadata) and record.name == ABOUT:
                    self.about = record.metadata
                    if (version := self.about.get("format_version", "none")) not in map(
                        str, range(1, RECORDING_VERSION + 1)
                    ):
                        raise FileError(
                            path, f"has format version {version}; this release reads up to {RECORDING_VERSION}"
                        )
                    if is_unfinished(path):
                        self.notes[_CUT_SHORT] = None
                elif isinstance(record, records.DataEnd):
                    return

    def _read_other(self, path: Path) -> Iterator[Message]:
        with Reader(path) as reader:
            self._types |= {connection.topic: connection.msgtype for connection in reader.connections}
            for connection, arrived, data in reader.messages():
                yield Message(arrived, arrived, connection.topic, bytes(data))
