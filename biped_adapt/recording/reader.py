"""Reads one robot's messages from a rosbag2 in MCAP or SQLite, as a stream. One that was cut off gives what it has."""

import re
import struct
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import closing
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

# The topics, with their types, that show in which namespace a robot is.
_ROBOT_TOPICS = {"joint_states": "JointState", "joint_command": "JointState", "odom": "Odometry", "mode": "String"}
_NAMESPACE_SEARCH_MESSAGES = 5000  # read after the first of those, in which a second robot would show
_STAMPED_TYPES = ("/JointState", "/Imu", "/Odometry", "/PoseStamped")
_OUTSIDE_TOPICS = "external_", "arm_command"  # what comes from outside the stack is ordered by when it came
_LARGEST_RECORD_BYTES = 1 << 28  # a damaged length must not fill the memory
_CUT_SHORT = "the recording was cut short: its disk was full, or its recorder was killed or still runs"


def _sorted_by_number(paths: Iterator[Path]) -> list[Path]:
    """So that bag_10 comes after bag_9."""

    def padded_name(path: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(9), path.name)

    return sorted(paths, key=padded_name)


def _is_compressed(folder: Path) -> bool:
    """Whether rosbag2 itself, and not MCAP, has compressed the files or the messages."""
    try:
        metadata = yaml.safe_load((folder / "metadata.yaml").read_bytes())
        mode = metadata["rosbag2_bagfile_information"]["compression_mode"]
    except (OSError, yaml.YAMLError, KeyError, TypeError):
        return False
    return str(mode).lower() in ("file", "message")


def _parts_of(path: Path) -> list[Path]:
    """The files to read, in order. A compressed bag is read as a whole, from its folder."""
    if not path.exists():
        raise FileError(path, "no such bag")
    parts = [path]
    if path.is_dir() and not _is_compressed(path):
        parts = _sorted_by_number(path.glob("*.mcap")) or _sorted_by_number(path.glob("*.db3"))
    if not parts or not all(part.is_dir() or part.suffix in (".mcap", ".db3") for part in parts):
        raise FileError(path, "not a bag: expected a .mcap or .db3 file, or a folder of them")
    return parts


class Bag:
    def __init__(self, path: Path, namespace: str | None = None, remappings: Sequence[tuple[str, str]] = ()) -> None:
        """Each of `remappings` is the stack's own name for a topic, and the one in the bag."""
        self.path = path.parent if path.name == "metadata.yaml" else path
        self.about: dict[str, str] = {}
        """What the stack's recorder wrote about the recording, such as `robot`. Empty for any other bag."""
        self.notes: dict[str, None] = {}
        """What has been found wrong with the bag so far, as an ordered set of sentences."""
        self._types: dict[str, str] = {}  # by topic, as far as the bag has been read
        self._parts = _parts_of(self.path)
        self._remapped = dict(remappings)

        if namespace is not None:
            namespace = f"/{namespace.strip('/')}".rstrip("/")
        self.namespace = self._choose_namespace(namespace)
        """As `/name`, or empty for the root."""

    def messages(self, names: Collection[str]) -> Iterator[Message]:
        """Those of the topics that the stack calls `names`, under those names, in the order of their stamps."""
        own_names = {self._full_name(name): name for name in names}
        wanted = (message for message in self._all_messages() if message.topic in own_names)

        def is_on_robots_clock(topic: str) -> bool:
            is_from_outside = any(word in own_names[topic] for word in _OUTSIDE_TOPICS)
            return self._types[topic].endswith(_STAMPED_TYPES) and not is_from_outside

        for message in by_stamp(wanted, cache(is_on_robots_clock)):
            yield message._replace(topic=own_names[message.topic])

    def decode(self, message: Message, *kinds: str) -> Any:
        """The decoded message, if it is whole and of one of these types, such as `Imu`. Else None, with a note."""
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

    def _choose_namespace(self, asked: str | None) -> str:
        found = self._robot_namespaces(asked)
        if not found:
            first_note = next(iter(self.notes), None)
            raise FileError(self.path, first_note or f"has no message on {', '.join(_ROBOT_TOPICS)}")

        listed = ", ".join(sorted(namespace or "/" for namespace in found))
        if asked is None:
            if len(found) > 1:
                raise FileError(self.path, f"has robots in {listed}; choose one with --namespace")
            return found.pop()
        if asked not in found:
            raise FileError(self.path, f"has no robot in {asked or '/'}, only in {listed}")
        return asked

    def _robot_namespaces(self, asked: str | None) -> set[str]:
        """Reads only as far as is needed. The stack's own recorder names the namespace before the first message."""
        found = set()
        messages_left = _NAMESPACE_SEARCH_MESSAGES
        with closing(self._all_messages()) as stream:
            for message in stream:
                namespace, _, name = message.topic.rpartition("/")
                is_robots = name in _ROBOT_TOPICS and self._types[message.topic].endswith(f"/{_ROBOT_TOPICS[name]}")
                if is_robots and not namespace.endswith("/truth"):  # which is a simulator's
                    found.add(namespace)
                if found and asked is None:
                    messages_left -= 1
                if messages_left == 0 or asked in found or "namespace" in self.about:
                    break
        return {self.about["namespace"]} if "namespace" in self.about else found

    def _all_messages(self) -> Generator[Message, None, None]:
        """In the order in which they were written."""
        for part in self._parts:
            try:
                if part.is_file() and part.suffix == ".mcap":
                    yield from self._read_mcap(part)
                else:
                    yield from self._read_with_rosbags(part)
            except FileError:
                raise
            except Exception as error:  # of three libraries and two decompressors, which share no base class
                cause = f"{type(error).__name__} {error}".strip()
                self.notes[f"{part.name} is cut off or damaged ({cause}); only what comes before that is read"] = None

    def _read_mcap(self, path: Path) -> Iterator[Message]:
        """Record by record, so that it needs no index, and gives all that comes before any damage."""
        schemas: dict[int, str] = {}  # the names of the types, by id
        channels: dict[int, str] = {}  # the topics, by id
        with path.open("rb") as stream:
            for record in StreamReader(stream, validate_crcs=True, record_size_limit=_LARGEST_RECORD_BYTES).records:
                if isinstance(record, records.Message):
                    yield Message(record.log_time, record.publish_time, channels[record.channel_id], record.data)
                elif isinstance(record, records.Schema):
                    schemas[record.id] = record.name
                elif isinstance(record, records.Channel):
                    channels[record.id] = record.topic
                    self._types[record.topic] = schemas.get(record.schema_id, "")
                elif isinstance(record, records.Metadata) and record.name == ABOUT:
                    self._take_about(record.metadata, path)
                elif isinstance(record, records.DataEnd):
                    return

    def _take_about(self, about: dict[str, str], path: Path) -> None:
        self.about = about
        version = about.get("format_version", "none")
        if version not in [str(known) for known in range(1, RECORDING_VERSION + 1)]:
            raise FileError(path, f"has format version {version}; this release reads up to {RECORDING_VERSION}")
        if is_unfinished(path):
            self.notes[_CUT_SHORT] = None

    def _read_with_rosbags(self, path: Path) -> Iterator[Message]:
        with Reader(path) as reader:
            self._types |= {connection.topic: connection.msgtype for connection in reader.connections}
            for connection, arrived, data in reader.messages():
                yield Message(arrived, arrived, connection.topic, bytes(data))
