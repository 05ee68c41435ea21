"""What a network says about the inputs that it was trained on, whatever a walk's score is."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.policy.network import PolicyNetwork
from biped_adapt.policy.observation import Slot, layout
from biped_adapt.policy.policy import Policy
from biped_adapt.robot.profile import Profile

_LAYERS = ("Gemm", "MatMul", "LSTM", "GRU")
SWINGING = ("angular_velocity", "joint_position", "joint_velocity", "last_action")
_FAR, _STILL, _QUIET = 2.5, 0.13, 0.25  # in standard deviations of training
_ENOUGH_PAIRS = 100


@dataclass(frozen=True)
class Usual:
    """The mean and spread of each input in training."""

    mean: Array
    spread: Array

    def _scores(self, profile: Profile, inputs: Array) -> Iterator[tuple[str, float, float]]:
        """The RMS and the swing of each term that swings, in a walk's (T, N) inputs."""
        known = self.spread > 1e-6
        scores = (inputs - self.mean) / np.where(known, self.spread, np.inf)
        for slot, columns in _places(layout(profile)):
            values = scores[:, columns][:, known[columns]]
            if values.size and slot.term.term in SWINGING:
                yield slot.term.term, np.sqrt(np.square(values).mean()), np.sqrt(values.var(axis=0).mean())

    def odd_terms(self, profile: Profile, inputs: Array) -> set[str]:
        """Those that a walk has far outside that spread, or all but still."""
        return {term for term, size, swing in self._scores(profile, inputs) if size > _FAR or swing < _STILL}

    def quiet_terms(self, profile: Profile, inputs: Array) -> set[str]:
        """Those that swing so little that their scale is worth a look."""
        return {term for term, _, swing in self._scores(profile, inputs) if swing < _QUIET}


def _places(slots: list[Slot]) -> list[tuple[Slot, slice]]:
    ends = np.cumsum([len(slot.columns) for slot in slots]).tolist()
    return [(slot, slice(end - len(slot.columns), end)) for slot, end in zip(slots, ends, strict=True)]


def normalizer(profile: Profile) -> Usual | None:
    """From what the policy does to its input before its first layer, if that is to shift and scale it."""
    model = onnx.load(profile.policy_path)
    first = next((node.input[0] for node in model.graph.node if node.op_type in _LAYERS), "")
    if first in ("", *(port.name for port in model.graph.input)):
        return None
    model.graph.output.append(onnx.ValueInfoProto(name=first))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    network = Policy(profile).network
    shapes = {port.name: [n if isinstance(n, int) else 1 for n in port.shape] for port in session.get_inputs()}
    name = network.ports.observation
    width = network.inputs
    shapes[name][-1] = width
    feeds = (
        {key: np.full(shape, step * (key == name), np.float32) for key, shape in shapes.items()} for step in (0, 0.01)
    )
    at_zero, moved = (session.run([first], feed)[0].ravel() for feed in feeds)
    if len(at_zero) != width or not at_zero.any():
        return None
    spread = 0.01 / np.where(moved > at_zero, moved - at_zero, np.inf)
    return Usual(-at_zero * spread, spread)


def read_pairs(profile: Profile, path: Path) -> tuple[float, Usual | None]:
    """The largest difference between recorded `actions` and the policy's own, and the spread of the recorded `obs`."""
    try:
        with np.load(path, allow_pickle=False) as arrays:
            observations, actions = (np.array(arrays[key], np.float32, ndmin=2) for key in ("obs", "actions"))
    except (OSError, ValueError, KeyError, TypeError, EOFError) as error:
        raise FileError(path, f"expected an .npz file with the arrays obs and actions: {error}") from None
    policy = Policy(profile)
    expected = (len(actions), policy.network.inputs), (len(actions), len(profile.action_joints))
    if (observations.shape, actions.shape) != expected or not actions.size:
        raise FileError(path, f"obs and actions have shapes {observations.shape} and {actions.shape}, not {expected}")
    difference = np.abs(np.concatenate([policy.network.step(row[None]) for row in observations]) - actions).max()
    usual = Usual(observations.mean(axis=0), observations.std(axis=0)) if len(actions) >= _ENOUGH_PAIRS else None
    return float(difference), usual


def recency(profile: Profile, name: str = "") -> float:
    """How many times more a network heeds the joints' newest angles than their oldest. Trained ones heed the newest."""
    policy = profile.file.policy
    networks = Policy(profile).networks
    network: PolicyNetwork = networks.earlier[name] if name else networks.own
    places = [
        (slot.age, at)
        for slot, at in _places(layout(profile, policy.networks.get(name)))
        if slot.term.term == "joint_position"
    ]
    if not places:
        return 1.0
    rest = np.zeros((8, network.inputs), np.float32)
    rng = np.random.default_rng(0)
    responses = []
    for _, columns in (min(places), max(places)):
        moved = rest.copy()
        moved[:, columns] = rng.normal(0, 0.05, moved[:, columns].shape)
        network.reset(2 * len(rest))
        responses.append(float(np.linalg.norm(np.subtract(*np.split(network.step(np.vstack([moved, rest])), 2)))))
    return responses[0] / max(responses[1], 1e-9)
