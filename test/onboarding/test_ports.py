"""Recurrent state under any names: paired by shape, then by name, and else by the profile."""

import numpy as np
import onnx
import pytest

from biped_adapt.core.errors import FileError
from biped_adapt.onboarding.importer import draft_profile
from biped_adapt.onboarding.source import Export
from biped_adapt.policy.network import PolicyNetwork
from biped_adapt.policy.policy import Policy
from biped_adapt.robot.profile import load_profile
from test.helpers import variant


def counters(path, *state, inputs=3, actions=2):
    """State k, given as (input, output, width), counts up by 10^k a step. Each action is the first state's count.

    The observation is the last input and the action the last output, and the state's outputs are in reverse order.
    """
    make = onnx.helper

    def port(name, *shape):
        return make.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

    def constant(name, value):
        return onnx.numpy_helper.from_array(np.asarray(value, np.float32), name)

    nodes = [make.make_node("Add", [name, f"step{k}"], [output]) for k, (name, output, _) in enumerate(state)]
    nodes += [
        make.make_node("ReduceMean", [state[0][1]], ["count"], keepdims=0),
        make.make_node("MatMul", ["obs", "weights"], ["nothing"]),
        make.make_node("Add", ["nothing", "count"], ["actions"]),
    ]
    graph = make.make_graph(
        nodes,
        "counters",
        [*(port(name, 1, width) for name, _, width in state), port("obs", 1, inputs)],
        [*(port(output, "batch", width) for _, output, width in state[::-1]), port("actions", 1, actions)],
        [constant("weights", np.zeros((inputs, actions))), *(constant(f"step{k}", 10**k) for k in range(len(state)))],
    )
    onnx.save(make.make_model(graph, opset_imports=[make.make_opsetid("", 17)], ir_version=8), path)
    return path


def counts(network):
    return [network.step(np.zeros((1, network.inputs), np.float32))[0, 0] for _ in range(3)]


@pytest.mark.parametrize(
    "state",
    [
        [("input_hidden_states", "output_hidden_states", 8)],
        [("memory", "17", 8)],
        [("a", "x", 8), ("b", "y", 4)],
        [("h_in", "h_out", 8), ("c_in", "c_out", 8)],
        [("h0", "hn", 8), ("c0", "cn", 8)],
        [("inputHidden", "nextHidden", 8), ("inputCell", "nextCell", 8)],
        [("state", "next_state", 2)],  # as wide as the action
        [("state", "next_state", 3)],  # as wide as the observation
    ],
)
def test_state_is_carried_and_reset(tmp_path, state):
    network = PolicyNetwork(counters(tmp_path / "p.onnx", *state), 3, 2)
    assert counts(network) == [1, 2, 3]
    network.reset(1)
    assert counts(network) == [1, 2, 3]


def test_state_that_is_in_doubt_is_never_guessed(tmp_path):
    with pytest.raises(FileError, match="needs a key state"):
        PolicyNetwork(counters(tmp_path / "p.onnx", ("input_1", "output_2", 8), ("input_2", "output_3", 8)), 3, 2)
    path = counters(tmp_path / "p.onnx", ("h0", "x", 8), ("c0", "y", 8))
    with pytest.raises(FileError, match=r"needs a key state.*h0 from y or x"):
        PolicyNetwork(path, 3, 2)
    assert counts(PolicyNetwork(path, 3, 2, state={"h0": "x"})) == [1, 2, 3]
    assert counts(PolicyNetwork(path, 3, 2, state={"h0": "y", "c0": "x"})) == [1, 11, 12]


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ({"h": "x"}, "unknown input 'h'"),
        ({"a": "z"}, "unknown output 'z'"),
        ({"a": "x", "b": "x"}, "feeds two inputs"),
        ({"a": "y", "b": "x"}, "cannot feed the input a"),
        ({"a": "x", "b": "y", "obs": "actions"}, "needs an observation"),
    ],
)
def test_a_wrong_pairing_is_named(tmp_path, state, cause):
    with pytest.raises(FileError, match=cause):
        PolicyNetwork(counters(tmp_path / "p.onnx", ("a", "x", 8), ("b", "y", 4)), 3, 2, state=state)


def test_an_input_that_nothing_feeds_is_refused(tmp_path):
    model = onnx.load(path := counters(tmp_path / "p.onnx", ("time_step", "x", 1)))
    del model.graph.output[0]
    onnx.save(model, path)
    with pytest.raises(FileError, match=r"no output of the same shape feeds: time_step \[1, 1\], obs"):
        PolicyNetwork(path, 3, 2)


def test_the_profile_pairs_the_state_of_each_network(tmp_path):
    counters(tmp_path / "p.onnx", ("h0", "x", 8), ("c0", "y", 8), inputs=47, actions=12)
    network = {"file": "p.onnx", "state": {"h0": "x", "c0": "y"}}
    assert counts(Policy(variant(tmp_path, network | {"switch": [network | {"below": 0.1}]})).network) == [1, 2, 3]


def test_the_import_asks_for_state_that_is_in_doubt(tmp_path, strider):
    export = Export.of([counters(tmp_path / "p.onnx", ("h0", "x", 8), ("c0", "y", 8), actions=12)])
    answers = ["imu_link=base_link", "command.min=[-1,-1,-1]", "command.max=[1,1,1]", "policy.period_s=0.02"]
    answers += ["joints.kp=90", "joints.kd=2", "joints.default_rad=0", "policy.action_scale=1"]
    answers += ["policy.observation=[{term: gravity}]"]

    def draft(*more):
        out = tmp_path / "out.yaml"
        return draft_profile(export, strider.description_path, out, "description", [*answers, *more], None, {})

    assert draft().questions() == ["policy.state"]
    (tmp_path / "out.yaml").write_text(draft("policy.state={h0: x, c0: y}").text())
    assert counts(Policy(load_profile(tmp_path / "out.yaml")).network) == [1, 2, 3]
