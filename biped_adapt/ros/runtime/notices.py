"""What an operator must not miss: it is logged at once, and stays in the diagnostics for a while."""

import math
import time

from biped_adapt.ros.runtime.log import BackgroundLog

_SHOWN_S = 5.0  # so that it is in several reports


class Notices:
    def __init__(self, log: BackgroundLog) -> None:
        self._log = log
        self._text = ""
        self._given_at = -math.inf

    @property
    def recent(self) -> str:
        """The last notice, or empty once it is old."""
        return self._text if time.monotonic() - self._given_at < _SHOWN_S else ""

    def give(self, text: str) -> None:
        if text != self.recent:
            self._log.warning(text)
            self._text = text
            self._given_at = time.monotonic()
