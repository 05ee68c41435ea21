"""What a network itself says about the inputs that it was trained on, whatever a walk's score is."""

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

OSCILLATING_TERMS = ("angular_velocity", "joint_position", "joint_velocity", "last_action")
"""The terms that swing with every stride, so that a short walk shows their scale."""

# In standard deviations of the training data.
_OUTLYING_RMS = 2.5  # a term that is larger is outlying
_OUTLYING_STD = 0.13  # and so is one that varies less
_LOW_STD = 0.25  # a term that varies less has its scale tested

_LAYER_OPERATORS = ("Gemm", "MatMul", "LSTM", "GRU")  # of ONNX. What comes before the first is the normalizer
_NORMALIZER_PROBE = 0.01  # the second input at which the normalizer is evaluated, after zero
_LEAST_PAIRS = 100  # of observations and actions, for their statistics to stand in for a normalizer
_RECENCY_SAMPLES = 8
_RECENCY_PROBE_STD = 0.05  # of the random change of the joint angles' inputs


@dataclass(frozen=True)
class InputStatistics:
    """The mean and the standard deviation of each of a network's N inputs in training. Both are (N,)."""

    mean: Array
    std: Array

    def outlying_terms(self, profile: Profile, inputs: Array) -> set[str]:
        """The terms that are far larger in a walk's (T, N) inputs than in training, or nearly constant."""
        moments = self._standardized_moments(profile, inputs)
        return {term for term, rms, std in moments if rms > _OUTLYING_RMS or std < _OUTLYING_STD}

    def low_variance_terms(self, profile: Profile, inputs: Array) -> set[str]:
        """The terms that vary so little that their scale may be too small."""
        return {term for term, _, std in self._standardized_moments(profile, inputs) if std < _LOW_STD}

    def _standardized_moments(self, profile: Profile, inputs: Array) -> Iterator[tuple[str, float, float]]:
        """Each oscillating term, with the RMS and the standard deviation over time of (input - mean) / std."""
        varied_in_training = self.std > 1e-6
        standardized = (inputs - self.mean) / np.where(varied_in_training, self.std, np.inf)
        for slot, columns in _with_columns(layout(profile)):
            values = standardized[:, columns][:, varied_in_training[columns]]
            if values.size and slot.term.term in OSCILLATING_TERMS:
                yield slot.term.term, np.sqrt(np.square(values).mean()), np.sqrt(values.var(axis=0).mean())


def _with_columns(slots: list[Slot]) -> Iterator[tuple[Slot, slice]]:
    """Each slot, with its place in the network's input."""
    start = 0
    for slot in slots:
        end = start + len(slot.columns)
        yield slot, slice(start, end)
        start = end


def normalizer(profile: Profile) -> InputStatistics | None:
    """The statistics in the policy's normalizer, or None if it has none.

    A normalizer gives the first layer y = (x - mean) / std. Evaluated at x = 0 and at a small x = h, that yields

        std = h / (y(h) - y(0))        mean = -y(0) std
    """
    model = onnx.load(profile.policy_path)
    layer_inputs = [node.input[0] for node in model.graph.node if node.op_type in _LAYER_OPERATORS]
    normalized = layer_inputs[0] if layer_inputs else ""
    if not normalized or normalized in [port.name for port in model.graph.input]:
        return None

    model.graph.output.append(onnx.ValueInfoProto(name=normalized))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    network = Policy(profile).network
    observation = network.ports.observation
    shapes = {}
    for port in session.get_inputs():
        shapes[port.name] = [size if isinstance(size, int) else 1 for size in port.shape]
    shapes[observation][-1] = network.inputs

    def normalize(value: float) -> Array:
        feed = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
        feed[observation].fill(value)
        return session.run([normalized], feed)[0].ravel()

    at_zero = normalize(0.0)
    at_probe = normalize(_NORMALIZER_PROBE)
    if len(at_zero) != network.inputs or not at_zero.any():
        return None
    std = _NORMALIZER_PROBE / np.where(at_probe > at_zero, at_probe - at_zero, np.inf)
    return InputStatistics(-at_zero * std, std)


def read_pairs(profile: Profile, path: Path) -> tuple[float, InputStatistics | None]:
    """Runs the policy on the `obs` that a trainer saved.

    Returns the largest difference from the saved `actions`, and the statistics of `obs` if there are enough of them.
    """
    try:
        with np.load(path, allow_pickle=False) as arrays:
            observations = np.array(arrays["obs"], np.float32, ndmin=2)
            actions = np.array(arrays["actions"], np.float32, ndmin=2)
    except (OSError, ValueError, KeyError, TypeError, EOFError) as error:
        raise FileError(path, f"expected an .npz file with the arrays obs and actions: {error}") from None

    network = Policy(profile).network
    steps = len(actions)
    expected = (steps, network.inputs), (steps, len(profile.action_joints))
    if (observations.shape, actions.shape) != expected or not actions.size:
        raise FileError(path, f"obs and actions have shapes {observations.shape} and {actions.shape}, not {expected}")

    own_actions = np.concatenate([network.step(row[None]) for row in observations])
    difference = float(np.abs(own_actions - actions).max())
    if steps < _LEAST_PAIRS:
        return difference, None
    return difference, InputStatistics(observations.mean(axis=0), observations.std(axis=0))


def recency(profile: Profile, name: str = "") -> float:
    """A network's response to the newest joint angles in its history, over that to the oldest.

    A trained network responds most to the newest. `name` is of one of `policy.networks`, or empty for the policy.
    """
    networks = Policy(profile).networks
    network: PolicyNetwork = networks.earlier[name] if name else networks.own
    slots = layout(profile, profile.file.policy.networks.get(name))
    frames = [(slot.age, columns) for slot, columns in _with_columns(slots) if slot.term.term == "joint_position"]
    if not frames:
        return 1.0
    rng = np.random.default_rng(0)

    def response(columns: slice) -> float:
        zeros = np.zeros((_RECENCY_SAMPLES, network.inputs), np.float32)
        probes = zeros.copy()
        probes[:, columns] = rng.normal(0, _RECENCY_PROBE_STD, probes[:, columns].shape)
        network.reset(2 * _RECENCY_SAMPLES)
        at_probes, at_zeros = np.split(network.step(np.vstack([probes, zeros])), 2)
        return float(np.linalg.norm(at_probes - at_zeros))

    _, newest = min(frames)
    _, oldest = max(frames)
    return response(newest) / max(response(oldest), 1e-9)
