"""What is known of the factory's controller, from the motion switcher's answers. Times are the host's, in seconds."""

import json
import math

CHECK_MODE = 1001
RELEASE_MODE = 1003
_ASK_EVERY_S = 0.5
_PATIENCE_S = 3.0


class FactoryController:
    def __init__(self) -> None:
        self.mode: str | None = None
        """The name of its mode, empty once it is released, or None until the switcher has answered."""
        self.asking = True
        """Until the switcher has answered, or has been asked in vain for long enough."""
        self.releasing = False
        self._first_asked = math.inf
        self._asked_at = -math.inf

    def requests(self, now: float) -> list[int]:
        """What to ask now. Call it for as long as the robot is heard."""
        self._first_asked = min(self._first_asked, now)
        self.asking = self.mode is None and now - self._first_asked < _PATIENCE_S
        if now - self._asked_at < _ASK_EVERY_S:
            return []
        self._asked_at = now
        return [RELEASE_MODE, CHECK_MODE] if self.releasing and self.mode != "" else [CHECK_MODE]

    def hear(self, request: int, code: int, text: str) -> None:
        """An answer that makes no sense is none."""
        if request == CHECK_MODE and code == 0:
            try:
                self.mode = str(json.loads(text)["name"])
            except (ValueError, KeyError, TypeError):
                return
            self.asking = False
