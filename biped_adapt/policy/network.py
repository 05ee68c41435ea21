"""Runs a policy's ONNX file, feed-forward or recurrent, on one CPU thread."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from biped_adapt.core.arrays import Array
from biped_adapt.core.errors import FileError
from biped_adapt.core.onnx_model import open_session
from biped_adapt.policy.ports import COLUMN, find_ports


class PolicyNetwork:
    """One input is the observation. The others are state, fed from outputs; `state` names pairs that are in doubt."""

    def __init__(
        self, path: Path, inputs: int, outputs: int, column: float | None = None, state: Mapping[str, str] | None = None
    ) -> None:
        self._session = open_session(path)
        self._switch = {} if column is None else {COLUMN: np.array([column], np.float32)}
        if self._switch and COLUMN not in [port.name for port in self._session.get_overridable_initializers()]:
            raise FileError(path, f"has no {COLUMN}: it was not written by finetune")
        self.ports = ports = find_ports(path, self._session, state or {})
        if ports.undecided:
            raise FileError(path, f"the profile needs a key state beside this file: {ports.question}")
        self._input = ports.observation
        self._outputs = [ports.action, *ports.state.values()]
        self.inputs = inputs
        self._state_shapes = {
            name: [n if isinstance(n, int) else 1 for n in ports.shapes[name]] for name in ports.state
        }
        self._batched = len(ports.shapes[self._input]) != 1  # some exports have no batch axis at all
        if isinstance(width := ports.shapes[self._input][-1], int) and width != inputs:
            raise FileError(path, f"takes {width} observations, but the profile's terms give {inputs}")
        self.reset(1)
        try:
            found = self.step(np.zeros((1, inputs), np.float32)).shape[1]
        except Exception as error:
            raise FileError(path, f"does not run on a (1, {inputs}) float32 observation: {error}") from None
        for name, source in ports.state.items():
            if (given := list(self._feeds[0][name].shape)) != (taken := self._state_shapes[name]):
                raise FileError(path, f"the output {source} {given} cannot feed the input {name} {taken}")
        if found != outputs:
            raise FileError(path, f"gives {found} values, but the profile takes {outputs} from it")
        self.reset(1)

    def reset(self, batch: int) -> None:
        shapes = self._state_shapes.items()
        self._feeds = [
            {name: np.zeros(shape, np.float32) for name, shape in shapes} | self._switch for _ in range(batch)
        ]

    def step(self, observation: Array) -> Array:
        """Actions (B, J). Exported policies fix their batch size at one, so each robot is a call."""
        actions = []
        for feed, row in zip(self._feeds, observation, strict=True):
            feed[self._input] = row[None] if self._batched else row
            action, *state = self._session.run(self._outputs, feed)
            feed.update(zip(self._state_shapes, state, strict=True))
            actions.append(action.ravel())
        return np.array(actions, dtype=float)

    def fingerprint(self) -> Array:
        """The actions for a fixed sequence of inputs: equal for re-exports, different for other policies."""
        inputs = 0.3 * np.sin(np.outer(np.arange(1, 5), np.arange(1, self.inputs + 1)) * 1.7, dtype=np.float32)
        self.reset(1)
        actions = np.concatenate([self.step(row[None]) for row in inputs])
        self.reset(1)
        return actions
