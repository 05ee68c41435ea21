"""What a trial showed of a robot's adapters, as it is stored with their models."""

from biped_adapt.core.userfile import Section
from biped_adapt.robot.signals import ADAPTERS

Interval = tuple[float, float, float]
"""A value, and the ends of its 95% interval."""

# Names of methods.
CHANCE = "chance"  # the policy alone, with its commands one step late
CALIBRATION = "calibration"  # the calibration alone
CALIBRATED_PI = "calibrated_pi"  # the calibration, and the reference adapter's PI loop

WITHOUT_TRUST: dict[str, dict[str, object]] = {"behavior": {"enabled": False}, "reference": {"tracker": "pi"}}
"""By adapter, the parameters that it starts with if its models are not trusted."""

FEWEST_WALKS = 32  # with no fall in so many, an adapter that topples one robot in ten is ruled out at 95%
_TABLE_ROW = "{:<23}{:<19}{:<19}{:<19}{:<13}{}"


def trial_advice(task: str) -> str:
    """How to hold a full trial of a task's models, or with no name of the main ones."""
    option = f" --task {task}" if task else ""
    return f"run `biped-adapt prepare{option} --only verdict`, with any `--models` folder as `--out`"


def distrust(adapter: str, why: str) -> str:
    """What becomes of an adapter whose models are not trusted, as a sentence without its period."""
    if adapter == "reference":
        return f"The PI loop tracks in place of the reference adapter's optimizer: {why}"
    return f"The {adapter} adapter starts disabled: {why}"


class Finding(Section):
    """One method against another. A ratio is over the walks that both survive, if there are any."""

    error: Interval | None = None  # the ratio of the means
    typical: Interval | None = None  # the geometric mean of each walk's ratio, which one stumble does not sway
    gait: Interval | None = None  # the ratio of the mean gait deviations
    saved: Interval  # walks that fell only with the other method
    harmed: Interval  # walks that fell only with this one


class Verdict(Section):
    """The result of the trial in `evaluation/verdict.py`. An adapter's models act only if it is not in `doubts`."""

    walks: int
    falls: int  # of the policy alone
    severity: float  # the share of the training distribution's mismatch that the models cover
    findings: dict[str, Finding]  # against the policy alone: by method, and of `CHANCE`
    added: dict[str, Finding] = {}  # likewise against the calibration alone, if the trial had that
    against_pi: dict[str, Finding] = {}  # likewise against the PI loop that runs in the optimizer's place
    baseline: str = ""  # the best one
    against_baseline: Interval | None = None  # the error of `both`
    distrusted: dict[str, str] = {}  # by adapter, what the findings hold against it; act on `doubts`
    task: str = ""  # that it tried, unless that is the main models' own
    error_name: str = "velocity error"  # what the findings' ratios are of

    @property
    def doubts(self) -> dict[str, str]:
        """By adapter, why it is not to be trusted."""
        if self.walks < FEWEST_WALKS:
            why = f"its trial had only {self.walks} walks, and it takes {FEWEST_WALKS} to show anything"
            return dict.fromkeys(ADAPTERS.values(), f"{why}; {trial_advice(self.task)}")
        return self.distrusted

    def lines(self) -> list[str]:
        """The report for the user."""
        lines = [
            f"The models cover {self.severity:.0%} of the training distribution's mismatch.",
            f"In {self.walks} fresh simulated walks, the policy alone fell {self.falls} times. Intervals are 95%.",
        ]
        for other, findings in (("off", self.findings), (CALIBRATION, self.added), (CALIBRATED_PI, self.against_pi)):
            if findings:
                lines += self._table(other, findings)

        if self.against_baseline:
            ratio = _shown(self.against_baseline)
            lines.append(f"The error of both is {ratio} of {self.baseline}'s, the best baseline.")
        else:
            lines.append("No baseline could be compared with.")
        return lines + [self._conclusion(adapter) for adapter in ADAPTERS.values()]

    def _table(self, other: str, findings: dict[str, Finding]) -> list[str]:
        rows = [[f"against {other}", self.error_name, "in a typical walk", "gait deviation", "saved", "harmed"]]
        for name, finding in findings.items():
            ratios = [_shown(finding.error), _shown(finding.typical), _shown(finding.gait)]
            counts = [_shown(finding.saved, digits=0), _shown(finding.harmed, digits=0)]
            rows.append([name, *ratios, *counts])
        return [_TABLE_ROW.format(*row) for row in rows]

    def _conclusion(self, adapter: str) -> str:
        if adapter in self.doubts:
            return f"{distrust(adapter, self.doubts[adapter])}."
        findings = (self.added or self.findings) | self.against_pi
        own = findings[adapter]
        chance = findings[CHANCE]
        harmed = own.harmed[0]
        by_chance = chance.harmed[0]
        falls = f"It saved {own.saved[0]:.0f} and harmed {harmed:.0f}, where chance harmed {by_chance:.0f}"
        caveat = ": more, but too few to tell from luck" if harmed > by_chance else ""
        return f"The {adapter} adapter helped. {falls}{caveat}."


def _shown(interval: Interval | None, digits: int = 2) -> str:
    if interval is None:
        return "-"
    value, low, high = interval
    return f"{value:.{digits}f} ({low:.{digits}f}-{high:.{digits}f})"
