"""`readiness`, from the file to the exit status."""

import json
import re

import pytest

from biped_adapt.core.resources import share_dir
from biped_adapt.twin import sweep
from test.helpers import call_cli

PROBES = "probes: [[0.25, 0.70], [0.32, 0.85], [0.40, 1.00], [0.48, 1.15], {mass: 1.30, friction: 0.55}]\n"
WIDE = "ranges: {friction: [0.25, 0.55], mass: [0.70, 1.30]}\n"


@pytest.fixture
def judge(tmp_path, capsys):
    def run(text, *flags):
        (tmp_path / "plan.yaml").write_text(text)
        status = call_cli("readiness", tmp_path / "plan.yaml", "--json", *flags)
        printed = capsys.readouterr()
        return status, printed.err if status == 2 else json.loads(printed.out)

    return run


@pytest.mark.parametrize(
    ("friction", "mass", "passed", "nearest"),
    [
        ([0.40, 0.40], [1.00, 1.00], 1, -0.10),
        ([0.30, 0.50], [0.80, 1.20], 3, 0.05),
        ([0.25, 0.55], [0.70, 1.30], 5, 0.10),
    ],
)
def test_the_worked_example(judge, friction, mass, passed, nearest):
    status, report = judge(f"ranges: {{friction: {friction}, mass: {mass}}}\n{PROBES}real: [0.45, 1.10]")
    assert (report["probes_passed"], report["probes_total"], report["nearest_margin"]) == (passed, 5, nearest)
    assert (status, report["ready"]) == ((0, True) if passed == 5 else (1, False))
    assert report["widen"] == ({} if passed == 5 else {"friction": [0.25, 0.55], "mass": [0.70, 1.30]})
    assert {"delay_s", "sensor_noise_scale"} <= set(report["never_randomized"])
    if passed == 5:
        assert [(margin["low"], margin["high"]) for margin in report["margins"]] == [(0.20, 0.10), (0.40, 0.20)]


def test_rounding_flips_no_boundary(judge):
    assert 0.5 - 0.45 < 0.05 and 0.1 + 0.2 > 0.3
    assert judge("ranges: {friction: [0.1, 0.5]}\nreal: {friction: 0.45}")[0] == 0
    assert judge("ranges: {friction: [0.1, 0.5]}\nreal: {friction: 0.4501}")[0] == 1
    assert judge(f"ranges: {{friction: [0.1, 0.3]}}\nprobes: [[{0.1 + 0.2}]]")[0] == 0


def test_only_failing_axes_are_widened_and_only_as_far_as_hardware_goes(judge):
    _, report = judge(f"{WIDE}probes: [{{mass: 9}}, {{delay_s: 0.01}}, {{friction: 0.3}}]")
    assert report["widen"] == {"mass": [0.7, 1.5], "delay_s": [0, 0.01]}
    assert "beyond plausible hardware" in report["warnings"][0]


def test_no_margin_is_asked_below_zero_delay_but_a_forgotten_axis_counts(judge):
    ranges = "ranges: {delay_s: [0, 0.02]}\nmargins: {delay_s: 0.004}\n"
    assert judge(ranges + "real: {delay_s: 0}")[1]["nearest_margin"] == 0.02
    assert "backlash_rad was never randomized" in judge(ranges + "real: {backlash_rad: 0.02}")[1]["problems"][0]


@pytest.mark.parametrize("inline", [False, True])
def test_a_twin_is_a_real_setting_whose_small_errors_do_not_count(judge, tmp_path, inline):
    estimates = "{payload_fraction: {value: 0.01, interval: [-0.01, 0.03]}}"
    twin = f"{{left_leg_strength: 0.8, payload_fraction: 0.01, identified: {{walked_s: 60, estimates: {estimates}}}}}"
    (tmp_path / "twin.yaml").write_text(twin)
    status, report = judge(f"ranges: {{motor_strength: [0.7, 1.3]}}\nreal: {twin if inline else 'twin.yaml'}")
    assert (status, report["nearest_margin"]) == (0, 0.1)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("ranges: {fricton: [0, 1]}", "line 1: .*did you mean 'friction'"),
        ("ranges: {mass: [1.3, 0.7]}", "1.3 is above 0.7"),
        (WIDE + "probes: [[0.3]]", "line 2: .*needs 2 values"),
        (WIDE + "real: {mass: .nan}", "line 2: real.mass"),
        (WIDE + "real: {mass: 1, link_mass_scale: 1}", "the same axis"),
        (WIDE + "real: gone.yaml", "gone.yaml"),
    ],
)
def test_a_bad_file_is_neither_ready_nor_not(judge, text, reason):
    status, error = judge(text)
    assert status == 2 and re.search(reason, error)


def test_walks_find_the_edge_at_which_the_robot_falls(judge, tmp_path, monkeypatch):
    for name, value in {"_WALK_S": 4.0, "_POINTS": 3, "_MIXTURES": 1}.items():
        monkeypatch.setattr(sweep, name, value)
    walk = ["--robot", "strider", "--workers", 1, "--out", tmp_path / "walks.png"]
    status, report = judge(
        "ranges: {motor_strength: [0.05, 1.35], payload_fraction: [0, 0.02]}\nreal: [1, 0.01]", *walk
    )
    assert status == 1 and report["walks"]["edges_much_worse"] == ["motor_strength"]
    assert 0.5 < report["walks"]["success"] < 0.95 and report["walks"]["real_error"] < 0.1
    assert (tmp_path / "walks.png").read_bytes().startswith(b"\x89PNG")


def test_the_shipped_example_is_ready(capsys):
    assert call_cli("readiness", share_dir() / "examples" / "readiness.yaml") == 0
    assert capsys.readouterr().out.endswith("\nready\n")
