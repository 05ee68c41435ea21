"""Lets the process that runs the stack outlive its terminal."""

import contextlib
import os
import select
import signal

_OUTPUTS = (1, 2)  # standard output and error
_BROKEN = select.POLLERR | select.POLLHUP


class Terminal:
    """Notices a closed window or a dropped ssh session. Create it in the main thread.

    A terminal sends SIGHUP. An ssh session without one only closes the pipes. Under `nohup` neither counts, since the
    user has then asked for a run that needs no terminal.

    SIGHUP is blocked, because children inherit that: it then ends no node that is still starting, nor a user's driver.
    """

    def __init__(self) -> None:
        self._watched = signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN
        self._lost = False
        self._outputs = select.poll()
        for descriptor in _OUTPUTS:
            self._outputs.register(descriptor, _BROKEN)
        if self._watched:
            signal.signal(signal.SIGHUP, self._on_hangup)  # for a library's thread that has not blocked it
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])

    def _on_hangup(self, *_: object) -> None:
        self._lost = True

    def is_lost(self) -> bool:
        """Also sends what is written to a broken output to the null device, so that no later write fails."""
        self._lost |= signal.SIGHUP in signal.sigpending()
        for descriptor, events in self._outputs.poll(0):
            if events & _BROKEN:
                self._lost = True
                null = os.open(os.devnull, os.O_WRONLY)
                os.dup2(null, descriptor)
                os.close(null)
        return self._lost and self._watched

    def say(self, text: str) -> None:
        """Print a line, if anyone can still read it."""
        with contextlib.suppress(OSError):
            print(text, flush=True)
        self.is_lost()
