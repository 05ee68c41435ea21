"""Runs a policy's ONNX file, feed-forward or recurrent, on one CPU thread."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.core.onnx_model import open_session
from biped_adapt.policy.ports import COLUMN, Shape, find_ports


def _for_one_robot(shape: Shape) -> list[int]:
    """A size that the file leaves open is taken to be that of the batch."""
    return [size if isinstance(size, int) else 1 for size in shape]


class PolicyNetwork:
    """One input of the file is the observation. Any others are recurrent state, which its outputs feed.

    `inputs` and `outputs` are the sizes of the observation and of the action. `state` pairs inputs with outputs where
    the file leaves that in doubt. For a fine-tuned policy, a `column` of 0 gives the original, and 1 the tuned one.
    """

    def __init__(
        self, path: Path, inputs: int, outputs: int, column: float | None = None, state: Mapping[str, str] | None = None
    ) -> None:
        self._session = open_session(path)
        self._column_feed = self._checked_column_feed(path, column)
        self.inputs = inputs

        self.ports = find_ports(path, self._session, state or {})
        ports = self.ports
        if ports.undecided:
            raise FileError(path, f"the profile needs a key state beside this file: {ports.question}")
        self._input = ports.observation
        self._outputs = [ports.action, *ports.state.values()]
        self._state_shapes = {name: _for_one_robot(ports.shapes[name]) for name in ports.state}
        self._has_batch_axis = len(ports.shapes[self._input]) != 1

        self._check_sizes(path, outputs)
        self.reset(1)

    def _checked_column_feed(self, path: Path, column: float | None) -> dict[str, Array]:
        if column is None:
            return {}
        if COLUMN not in [port.name for port in self._session.get_overridable_initializers()]:
            raise FileError(path, f"has no {COLUMN}: it was not written by finetune")
        return {COLUMN: np.array([column], np.float32)}

    def _check_sizes(self, path: Path, outputs: int) -> None:
        """A file may leave its sizes open, so the network is also run once."""
        width = self.ports.shapes[self._input][-1]
        if isinstance(width, int) and width != self.inputs:
            raise FileError(path, f"takes {width} observations, but the profile's terms give {self.inputs}")

        self.reset(1)
        try:
            action = self.step(np.zeros((1, self.inputs), np.float32))
        except Exception as error:
            raise FileError(path, f"does not run on a (1, {self.inputs}) float32 observation: {error}") from None

        for name, source in self.ports.state.items():
            given = list(self._feeds[0][name].shape)
            taken = self._state_shapes[name]
            if given != taken:
                raise FileError(path, f"the output {source} {given} cannot feed the input {name} {taken}")
        if action.shape[1] != outputs:
            raise FileError(path, f"gives {action.shape[1]} values, but the profile takes {outputs} from it")

    def reset(self, batch: int) -> None:
        self._feeds: list[dict[str, Array]] = [self._initial_feed() for _ in range(batch)]

    def _initial_feed(self) -> dict[str, Array]:
        """One robot's inputs by name, without the observation."""
        zero_state = {name: np.zeros(shape, np.float32) for name, shape in self._state_shapes.items()}
        return zero_state | self._column_feed

    def step(self, observation: Array) -> Array:
        """The (B, outputs) actions. Exported policies fix their batch size at one, so each robot is a call."""
        actions = []
        for feed, row in zip(self._feeds, observation, strict=True):
            feed[self._input] = row[None] if self._has_batch_axis else row
            action, *state = self._session.run(self._outputs, feed)
            feed.update(zip(self._state_shapes, state, strict=True))
            actions.append(action.ravel())
        return np.array(actions, dtype=float)

    def fingerprint(self) -> Array:
        """The actions for a fixed sequence of inputs: equal for re-exports, different for other policies."""
        # Four arbitrary inputs. Stored manifests hold the result, so these numbers must stay.
        inputs = 0.3 * np.sin(np.outer(np.arange(1, 5), np.arange(1, self.inputs + 1)) * 1.7, dtype=np.float32)
        self.reset(1)
        actions = np.concatenate([self.step(row[None]) for row in inputs])
        self.reset(1)
        return actions
