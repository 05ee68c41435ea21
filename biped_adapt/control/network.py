"""Runs a policy's ONNX file, feed-forward or recurrent, on one CPU thread."""

from pathlib import Path

import numpy as np

from biped_adapt.robot.errors import FileError
from biped_adapt.robot.onnx_model import open_session
from biped_adapt.robot.signals import Array

COLUMN = "new_column"  # an optional input of a fine-tuned policy


class PolicyNetwork:
    """The first input is the observation. An input `x_in` is state, fed from the output `x_out`."""

    def __init__(self, path: Path, inputs: int, outputs: int, column: float | None = None) -> None:
        self._session = open_session(path)
        self._switch = {} if column is None else {COLUMN: np.array([column], np.float32)}
        if self._switch and COLUMN not in [port.name for port in self._session.get_overridable_initializers()]:
            raise FileError(path, f"has no {COLUMN}: it was not written by finetune")
        optional = [port for port in self._session.get_overridable_initializers() if port.name == f"{COLUMN}_in"]
        ports = {port.name: port.shape for port in (*self._session.get_inputs(), *optional)}
        results = [port.name for port in self._session.get_outputs()]
        feedback = {
            name: name[:-3] + "_out" for name in ports if name.endswith("_in") and name[:-3] + "_out" in results
        }
        plain = [name for name in ports if name not in feedback]
        actions = [name for name in results if name not in feedback.values()]
        if len(plain) != 1 or not actions:
            raise FileError(
                path, f"expected one observation input and x_in/x_out state, found {list(ports)} to {results}"
            )
        self._input, self._outputs, self.inputs = plain[0], [actions[0], *feedback.values()], inputs
        self._state_shapes = {name: [n if isinstance(n, int) else 1 for n in ports[name]] for name in feedback}
        self._batched = len(ports[self._input]) != 1  # some exports have no batch axis at all
        if isinstance(width := ports[self._input][-1], int) and width != inputs:
            raise FileError(path, f"takes {width} observations, but the profile's terms give {inputs}")
        self.reset(1)
        try:
            found = self.step(np.zeros((1, inputs), np.float32)).shape[1]
        except Exception as error:
            raise FileError(path, f"does not run on a (1, {inputs}) float32 observation: {error}") from None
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
