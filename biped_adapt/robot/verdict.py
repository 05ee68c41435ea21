"""What a trial showed of a robot's adapters, as it is stored with their models."""

from biped_adapt.robot.userfile import Section

Interval = tuple[float, float, float]
"""A value, and the ends of its 95% interval."""

CHANCE = "chance"


class Finding(Section):
    """One method against the policy alone. A ratio is over the walks that both survive, if there are any."""

    error: Interval | None = None  # the ratio of the means
    typical: Interval | None = None  # the geometric mean of each walk's ratio, which one stumble does not sway
    gait: Interval | None = None
    saved: Interval
    harmed: Interval


class Verdict(Section):
    walks: int
    falls: int  # of the policy alone
    severity: float  # the share of the training distribution's mismatch that the models cover
    findings: dict[str, Finding]  # by method, and of `CHANCE`
    baseline: str = ""  # the best one
    against_baseline: Interval | None = None  # the error of `both`
    distrusted: dict[str, str] = {}  # why, by adapter

    def lines(self) -> list[str]:
        rows = [["against off", "velocity error", "in a typical walk", "gait deviation", "saved", "harmed"]]
        rows += [
            [name, *map(_shown, (each.error, each.typical, each.gait)), _shown(each.saved, 0), _shown(each.harmed, 0)]
            for name, each in self.findings.items()
        ]
        best = f"{_shown(self.against_baseline)} of {self.baseline}'s, the best baseline"
        return [
            f"The models cover {self.severity:.0%} of the training distribution's mismatch.",
            f"In {self.walks} fresh simulated walks, the policy alone fell {self.falls} times. Intervals are 95%.",
            *("{:<13}{:<19}{:<19}{:<19}{:<13}{}".format(*row) for row in rows),
            f"The error of both is {best}." if self.against_baseline else "There was no baseline to compare with.",
            *(f"The {name} adapter starts disabled on hardware: {why}." for name, why in self.distrusted.items()),
            *([] if self.distrusted else ["Both adapters helped, and did no more harm than chance."]),
        ]


def _shown(interval: Interval | None, digits: int = 2) -> str:
    return "-" if interval is None else "{1:.{0}f} ({2:.{0}f}-{3:.{0}f})".format(digits, *interval)
