"""What a trial showed of a robot's adapters, as it is stored with their models."""

from biped_adapt.core.userfile import Section
from biped_adapt.robot.signals import ADAPTERS

Interval = tuple[float, float, float]
"""A value, and the ends of its 95% interval."""

CHANCE = "chance"
CALIBRATION = "calibration"
CALIBRATED_PI = "calibrated_pi"
WITHOUT_TRUST: dict[str, dict[str, object]] = {"behavior": {"enabled": False}, "reference": {"tracker": "pi"}}
"""By adapter, the parameters that it starts with if its models are not trusted."""
FEWEST_WALKS = 32  # with no fall in so many, an adapter that topples one robot in ten is ruled out at 95%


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
    gait: Interval | None = None
    saved: Interval
    harmed: Interval


class Verdict(Section):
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
        tables = {"off": self.findings, CALIBRATION: self.added, CALIBRATED_PI: self.against_pi}
        rows = [row for other, findings in tables.items() if findings for row in self._table(other, findings)]
        best = f"{_shown(self.against_baseline)} of {self.baseline}'s, the best baseline"
        return [
            f"The models cover {self.severity:.0%} of the training distribution's mismatch.",
            f"In {self.walks} fresh simulated walks, the policy alone fell {self.falls} times. Intervals are 95%.",
            *("{:<23}{:<19}{:<19}{:<19}{:<13}{}".format(*row) for row in rows),
            f"The error of both is {best}." if self.against_baseline else "No baseline could be compared with.",
            *map(self._conclusion, ADAPTERS.values()),
        ]

    def _table(self, other: str, findings: dict[str, Finding]) -> list[list[str]]:
        rows = [[f"against {other}", self.error_name, "in a typical walk", "gait deviation", "saved", "harmed"]]
        for name, each in findings.items():
            ratios = map(_shown, (each.error, each.typical, each.gait))
            rows.append([name, *ratios, _shown(each.saved, 0), _shown(each.harmed, 0)])
        return rows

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
    return "-" if interval is None else "{1:.{0}f} ({2:.{0}f}-{3:.{0}f})".format(digits, *interval)
