"""Blocks of samples from a driver's two streams."""

import pytest

from biped_adapt.estimation.sampling import SensorBlocks

MS = 1_000_000


def feed(events):
    blocks = SensorBlocks(0.02)
    taken = []
    for kind, stamp in events:
        if kind == "joints":
            blocks.add_joints(stamp, [stamp / MS] * 3)
        else:
            blocks.add_imu(stamp, [1.0] + [0.0] * 9)
        taken.append(blocks.take())
    return [block for block in taken if block]


@pytest.mark.parametrize("order", [("joints", "imu"), ("imu", "joints")])
def test_blocks_do_not_depend_on_which_stream_arrives_first(order):
    blocks = feed([(kind, ms * MS) for ms in range(0, 42, 2) for kind in order])
    assert [(stamp // MS, len(sensors.dt), gap) for stamp, sensors, gap in blocks] == [
        (0, 1, True),
        (20, 10, False),
        (40, 10, False),
    ]
    assert blocks[1][1].position[0, :, 0].tolist() == list(range(2, 22, 2))


def test_blocks_survive_loss_duplicates_and_unequal_rates():
    events = [("joints", ms * MS) for ms in [*range(0, 101, 2), 30] if ms != 40]
    events += [("imu", ms * MS + 300_000) for ms in range(-5, 101, 5)]
    blocks = feed(sorted(events, key=lambda event: event[1]))
    assert [stamp // MS for stamp, _, _ in blocks] == [0, 20, 42, 60, 80, 100]
    assert sum(sensors.dt.sum() for _, sensors, _ in blocks) == pytest.approx(0.1)


def test_a_jump_of_the_clock_starts_afresh():
    stamps = [*range(5000, 5022, 2), *range(0, 22, 2)]
    blocks = feed([(kind, ms * MS) for ms in stamps for kind in ("imu", "joints")])
    assert [(stamp // MS, gap) for stamp, _, gap in blocks] == [(5000, True), (5020, False), (8, True), (20, False)]


def test_one_very_late_sample_changes_nothing():
    events = [(kind, ms * MS) for ms in (*range(5000, 5012, 2), 0, *range(5012, 5022, 2)) for kind in ("imu", "joints")]
    assert [(stamp // MS, gap) for stamp, _, gap in feed(events)] == [(5000, True), (5020, False)]


@pytest.mark.parametrize("ahead_ns", [100_000_000, 60 * 10**9])
def test_one_imu_sample_from_the_future_costs_only_itself(ahead_ns):
    blocks = SensorBlocks(0.02)
    taken = []
    for index in range(1, 101):
        error_ns = ahead_ns if index == 35 else 0
        blocks.add_imu(2_000_000 * index + error_ns, [1.0, *[0.0] * 9])
        blocks.add_joints(2_000_000 * index, [0.0] * 3)
        assert not blocks.imu_lost
        taken += filter(None, [blocks.take()])
    assert [len(sensors.dt) for _, sensors, _ in taken[2:]] == [10, 10, 9, *[10] * 6]
    assert not any(after_gap for *_, after_gap in taken[1:])


def test_steps_that_queued_up_in_a_stall_are_all_taken():
    blocks = SensorBlocks(0.02)
    stamps = [2_000_000 * index for index in range(1, 31)]
    for stamp in stamps:
        blocks.add_joints(stamp, [0.0] * 3)
    taken = []
    for stamp in stamps:
        blocks.add_imu(stamp, [1.0, *[0.0] * 9])
        taken.append(blocks.take())
    assert [block[0] for block in taken if block] == [2_000_000, 20_000_000, 40_000_000, 60_000_000]
