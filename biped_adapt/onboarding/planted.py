"""Measures `check`: on a correct profile, and on that profile with one mistake after another."""

from collections.abc import Callable, Iterator

from biped_adapt.evaluation.workers import Workers, run_jobs
from biped_adapt.onboarding.diagnosis import Verdict, candidates, judge
from biped_adapt.onboarding.suspects import Suspect
from biped_adapt.onboarding.trial import Trial
from biped_adapt.robot.profile import Profile

# A mistake spoils a walk if it adds this to the error, or multiplies the jitter by this.
_SPOILING_ERROR = 0.15
_SPOILING_JITTER_FACTOR = 2

# Each is a part of the words of a `Suspect.change`. Applied to a correct profile, such a change is a mistake.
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
    changes = [suspect for suspect in candidates(profile) if "left in place" not in suspect.change]
    for kind in _MISTAKES:
        matching = [suspect for suspect in changes if kind in suspect.change]
        if matching:
            yield matching[0]


def _judge_on_one_core(profile: Profile) -> Verdict:
    return judge(profile, workers=1)


def _spoils_walk(mistaken: Trial, correct: Trial) -> bool:
    misses_more = mistaken.error > correct.error + _SPOILING_ERROR
    return misses_more or mistaken.jitter > _SPOILING_JITTER_FACTOR * correct.jitter


def study_check(profile: Profile, workers: Workers, say: Callable[[str], None]) -> dict[str, float]:
    """Returns the study's figures. `say` gets a line about each mistake."""
    planted = list(mistakes(profile))
    profiles = [profile, *(mistake.profile for mistake in planted)]
    correct, *verdicts = run_jobs(_judge_on_one_core, profiles, workers)

    toppling = 0
    toppling_named = 0
    spoiling = 0
    spoiling_refused = 0
    for mistake, verdict in zip(planted, verdicts, strict=True):
        named = verdict.causes[0][0] if verdict.causes else None
        if verdict.trial.fell:
            toppling += 1
            if named is not None and named.cause == mistake.cause and named.term == mistake.term:
                toppling_named += 1
        elif _spoils_walk(verdict.trial, correct.trial):
            spoiling += 1
            if verdict.broken:
                spoiling_refused += 1

        outcome = "falls" if verdict.trial.fell else f"misses by {verdict.trial.error:.0%}"
        advice = f"try {named.change}" if named else "no advice"
        say(f"with {mistake.change} it {outcome}: {advice}")

    return {
        "error of the correct profile": correct.trial.error,
        "rejections of the correct profile": 1 if correct.broken else 0,
        "pieces of advice on it": len(correct.causes),
        "mistakes that topple the robot": toppling,
        "of those, with the right cause": toppling_named,
        "mistakes that only spoil the walk": spoiling,
        "of those, refused": spoiling_refused,
    }
