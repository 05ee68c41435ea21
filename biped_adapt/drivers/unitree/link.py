"""The robot's DDS domain, through Eclipse Cyclone DDS, on one network interface."""

from typing import Any
from xml.sax.saxutils import quoteattr

from cyclonedds.core import DDSException, InstanceState, ReadCondition, SampleState, ViewState, WaitSet
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.idl import annotations, make_idl_struct, types
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from biped_adapt.core.errors import BipedAdaptError
from biped_adapt.core.resources import share_dir
from biped_adapt.drivers.cdr import LITTLE_ENDIAN
from biped_adapt.drivers.unitree import LOOPBACK, SEALED
from biped_adapt.drivers.unitree.messages import Struct

STATES = "rt/lowstate"
COMMANDS = "rt/lowcmd"
BATTERY = "rt/lf/bmsstate"
_DEPTH = 32  # messages that may wait in a reader
_ON_INTERFACE = (
    "<CycloneDDS><Domain><General><Interfaces><NetworkInterface name={}/></Interfaces></General></Domain></CycloneDDS>"
)


def declare(name: str, members: dict[str, Any]) -> Any:
    """A type as the vendor's IDL compiler declares it."""
    class_name = name.rpartition(".")[2]
    struct = make_idl_struct(class_name, name, members)
    with_member_ids = annotations.autoid("sequential")(struct)
    return annotations.final(with_member_ids)


def idl_type(kind: Struct) -> Any:
    """Cyclone's type for an array, a struct or a number."""
    if kind.subdtype:
        return types.array[idl_type(kind.base), kind.shape[0]]  # type: ignore[misc]
    if kind.metadata:
        return declare(kind.metadata["name"], {name: idl_type(kind[name]) for name in kind.names or ()})
    return getattr(types, kind.name)


def serialized_type(kind: Struct) -> Any:
    """The same type, whose samples hold little-endian CDR as `data`. A subclass would be another type to DDS."""
    generic = idl_type(kind)
    serialized = idl_type(kind)

    def deserialize(data: bytes) -> Any:
        sample = object.__new__(serialized)
        if not data.startswith(LITTLE_ENDIAN):
            data = generic.deserialize(data).serialize(use_version_2=False)
        sample.data = data
        return sample

    serialized.serialize = lambda sample, **_: sample.data
    serialized.deserialize = staticmethod(deserialize)
    return serialized


def _settings(interface: str) -> str:
    """Cyclone's configuration, in XML. The vendor's simulator on `LOOPBACK` is found only by multicast."""
    if interface not in (LOOPBACK, SEALED):
        return _ON_INTERFACE.format(quoteattr(interface))
    sealed = (share_dir() / "config" / "loopback-cyclone.xml").read_text()
    return sealed if interface == SEALED else sealed.replace("<AllowMulticast>false", "<AllowMulticast>spdp")


class Link:
    def __init__(self, interface: str, domain: int) -> None:
        try:
            self._domain = Domain(domain, _settings(interface))
            self._participant = DomainParticipant(domain)
        except DDSException as error:
            raise BipedAdaptError(
                f"cannot join DDS domain {domain} on {interface} ({error}). Has the interface an address? "
                "If ROS uses Cyclone too, give it another ROS_DOMAIN_ID"
            ) from None
        self._topics: dict[str, Topic[Any]] = {}
        self._waiting = WaitSet(self._participant)
        self._conditions = list[ReadCondition]()

    def _topic(self, name: str, kind: Any) -> Topic[Any]:
        if name not in self._topics:
            self._topics[name] = Topic(self._participant, name, kind)
        return self._topics[name]

    def reader(self, name: str, kind: Any, depth: int = _DEPTH, wakes: bool = False) -> DataReader[Any]:
        """It hears other participants only. One that `wakes` ends a `wait`."""
        qos = Qos(Policy.Reliability.BestEffort, Policy.History.KeepLast(depth), Policy.IgnoreLocal.Participant)
        reader = DataReader(self._participant, self._topic(name, kind), qos)
        if wakes:
            has_any_message = ReadCondition(reader, SampleState.Any | ViewState.Any | InstanceState.Any)
            self._conditions.append(has_any_message)
            self._waiting.attach(has_any_message)
        return reader

    def writer(self, name: str, kind: Any, depth: int = 1) -> DataWriter[Any]:
        qos = Qos(Policy.History.KeepLast(depth), Policy.DataRepresentation(use_cdrv0_representation=True))
        return DataWriter(self._participant, self._topic(name, kind), qos)

    def wait(self, seconds: float) -> None:
        """Until a reader that `wakes` has a message, or that time has passed."""
        self._waiting.wait(round(seconds * 1e9))


def take(reader: DataReader[Any]) -> list[Any]:
    return [sample for sample in reader.take(_DEPTH) if sample.sample_info.valid_data]


class Stream:
    """One topic's messages, as bytes. Call `listen` before `take`, and `offer` before `send`."""

    def __init__(self, link: Link, name: str, kind: Struct) -> None:
        self._link = link
        self._name = name
        self._kind = serialized_type(kind)

    def listen(self, depth: int = _DEPTH, wakes: bool = False) -> "Stream":
        self._reader = self._link.reader(self._name, self._kind, depth, wakes)
        return self

    def offer(self) -> "Stream":
        self._writer = self._link.writer(self._name, self._kind)
        self._sample = object.__new__(self._kind)
        return self

    def take(self) -> list[tuple[int, bytes]]:
        """Each with the time at which it was sent, in nanoseconds on the sender's clock."""
        return [(sample.sample_info.source_timestamp, sample.data) for sample in take(self._reader)]

    def send(self, data: bytes) -> None:
        self._sample.data = data
        self._writer.write(self._sample)
