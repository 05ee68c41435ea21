"""What is known of the factory's controller, from the motion switcher's answers. Times are the host's, in seconds."""

import json
import math

# The ids of the motion switcher's requests, and the code of an answer without an error.
CHECK_MODE = 1001
RELEASE_MODE = 1003
SUCCESS = 0

_ASK_EVERY_S = 0.5
_TIMEOUT_S = 3.0  # without an answer, after which the robot may start all the same


class FactoryController:
    def __init__(self) -> None:
        self.mode: str | None = None
        """The name of its mode, empty once it is released, or None until the switcher has answered."""
        self.asking = True
        """Until the switcher has answered, or has been asked in vain for long enough."""
        self.releasing = False
        """Set it to have the controller released."""
        self._first_asked = math.inf
        self._asked_at = -math.inf

    @property
    def is_released(self) -> bool:
        return self.mode == ""

    def requests(self, now: float) -> list[int]:
        """What to ask now. Call it for as long as the robot is heard."""
        self._first_asked = min(self._first_asked, now)
        self.asking = self.mode is None and now - self._first_asked < _TIMEOUT_S
        if now - self._asked_at < _ASK_EVERY_S:
            return []
        self._asked_at = now
        if self.releasing and not self.is_released:
            return [RELEASE_MODE, CHECK_MODE]
        return [CHECK_MODE]

    def hear(self, request: int, code: int, text: str) -> None:
        """An answer that makes no sense is ignored."""
        if request != CHECK_MODE or code != SUCCESS:
            return
        try:
            self.mode = str(json.loads(text)["name"])
        except (ValueError, KeyError, TypeError):
            return
        self.asking = False
