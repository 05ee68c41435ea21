"""Measures `check`: on a correct profile, and on that profile with one mistake after another."""

from collections.abc import Callable, Iterator

from biped_adapt.evaluation.workers import Workers, run_jobs
from biped_adapt.onboarding.diagnosis import Verdict, candidates, judge
from biped_adapt.onboarding.suspects import Suspect
from biped_adapt.robot.profile import Profile

_MISTAKES = (
    "history order",
    "history layout",
    "the joints as in the description",
    "the joints breadth first, as Isaac Lab has them",
    "the joints with left and right exchanged",
    "the scale of joint_velocity at 1",
    "the scale of joint_velocity at 0.05",
    "the scale of angular_velocity at 1",
    "the scale of angular_velocity at 0.25",
    "the scale of gravity at -1",
    "action_scale times 4",
    "gravity before",
    "joint_velocity before joint_position",
    "exchanged on both sides",
)


def mistakes(profile: Profile) -> Iterator[Suspect]:
    """The first change of each kind that the profile allows."""
    changes = candidates(profile)
    for kind in _MISTAKES:
        yield from [each for each in changes if kind in each.change and "left in place" not in each.change][:1]


def _alone(profile: Profile) -> Verdict:
    return judge(profile, 1)


def study_check(profile: Profile, workers: Workers, say: Callable[[str], None]) -> dict[str, float]:
    planted = list(mistakes(profile))
    own, *verdicts = run_jobs(_alone, [profile, *(each.profile for each in planted)], workers)
    toppling = list[bool]()
    spoiling = list[bool]()
    for mistake, verdict in zip(planted, verdicts, strict=True):
        named = verdict.causes[0][0] if verdict.causes else None
        if verdict.trial.fell:
            toppling.append(named is not None and (named.cause, named.term) == (mistake.cause, mistake.term))
        elif verdict.trial.error > own.trial.error + 0.15 or verdict.trial.jitter > 2 * own.trial.jitter:
            spoiling.append(verdict.broken)
        outcome = "falls" if verdict.trial.fell else f"misses by {verdict.trial.error:.0%}"
        say(f"with {mistake.change} it {outcome}: {f'try {named.change}' if named else 'no advice'}")
    return {
        "error of the correct profile": own.trial.error,
        "rejections of it": own.broken,
        "pieces of advice on it": len(own.causes),
        "mistakes that topple the robot": len(toppling),
        "of those, with the right cause": sum(toppling),
        "mistakes that only spoil the walk": len(spoiling),
        "of those, refused": sum(spoiling),
    }
