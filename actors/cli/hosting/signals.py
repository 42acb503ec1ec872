"""Being told to stop."""

import signal
from types import FrameType


class Stopped(BaseException):
    """Raised in the main thread, so that the system is closed on the way out."""

    def __init__(self, number: int) -> None:
        self.number = number


def stop_on_signals() -> None:
    """A second signal kills the process, which to the store is only a crash."""
    numbers = signal.SIGINT, signal.SIGTERM

    def stop(number: int, _: FrameType | None) -> None:
        for each in numbers:
            signal.signal(each, signal.SIG_DFL)
        raise Stopped(number)

    for each in numbers:
        signal.signal(each, stop)
