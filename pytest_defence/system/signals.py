"""What this process does when it gets a signal."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Callable, Iterable, Iterator

STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_UNCATCHABLE = {signal.SIGKILL, signal.SIGSTOP}
_HARMLESS = {signal.SIGCHLD, signal.SIGCONT, signal.SIGURG, signal.SIGWINCH}
_OUR_OWN_FAULTS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE}


class OutOfTime(BaseException):
    """Not an ``Exception``, which the code that ran out of time might catch."""


def on_stop(handler: Callable[..., object] = signal.default_int_handler) -> None:
    """Handle the signals that would end us at once: by default, as Ctrl-C is handled."""
    for number in STOPPING:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, handler)


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """Hold back every signal that would end us or raise, until the block is over."""
    arrived: dict[int, None] = {}
    ending = signal.valid_signals() - _UNCATCHABLE - _HARMLESS - _OUR_OWN_FAULTS
    with contextlib.ExitStack() as stack:
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, ending)
        stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        stack.callback(_raise_each, arrived)
        # Another thread can still take one, and Python would then run its handler in the main one.
        for number in ending if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) is not None:
                handler = signal.signal(number, lambda taken, _: arrived.setdefault(taken))
                stack.callback(signal.signal, number, handler)
        yield


def _raise_each(numbers: Iterable[int]) -> None:
    for number in numbers:
        signal.raise_signal(number)


def die_of(number: int) -> None:
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise ``OutOfTime`` in the block once ``seconds`` have passed. For the main thread only."""

    def expire(*_: object) -> None:
        raise OutOfTime

    previous = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, min(seconds, 1e6))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
