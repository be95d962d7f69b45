"""What this process does when it gets a signal."""

from __future__ import annotations

import contextlib
import signal
import sys
import threading
from _thread import interrupt_main
from collections.abc import Callable, Iterable, Iterator

if sys.platform == "win32":
    _KEYBOARD = (signal.SIGINT, signal.SIGBREAK)
    _STOPPING = _ENDING = {signal.SIGTERM, *_KEYBOARD}
    _ALARM = signal.SIGABRT
    AWAITED: tuple[signal.Signals, ...] = ()
else:
    _KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
    _STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    _UNCATCHABLE = {signal.SIGKILL, signal.SIGSTOP}
    _HARMLESS = {signal.SIGCHLD, signal.SIGCONT, signal.SIGURG, signal.SIGWINCH}
    _OUR_OWN_FAULTS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE}
    _ENDING = signal.valid_signals() - _UNCATCHABLE - _HARMLESS - _OUR_OWN_FAULTS
    _ALARM = signal.SIGALRM
    AWAITED = _STOPPING
    """The signals to stop on, of those that an event loop can wait for."""


class OutOfTime(BaseException):
    """A time limit expired. It is no ``Exception``, which the interrupted code might catch."""


def on_stop(handler: Callable[..., object] = signal.default_int_handler) -> None:
    """Handle the signals that would end us at once: by default, as Ctrl-C is handled."""
    for number in _STOPPING:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, handler)


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """Hold back every signal that would end us or raise, until the block is over."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING)
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        # Another thread can still get a signal, whose handler would then run in the main thread.
        with handled_later():
            yield


@contextlib.contextmanager
def handled_later() -> Iterator[None]:
    """Act on those signals only after the block, without a mask that a child would inherit."""
    arrived: dict[int, None] = {}
    with contextlib.ExitStack() as stack:
        stack.callback(_raise_all, arrived)
        if _is_main_thread():
            for number in _ENDING:
                if signal.getsignal(number) not in (None, signal.SIG_IGN):
                    previous = signal.signal(number, lambda signum, _: arrived.setdefault(signum))
                    stack.callback(signal.signal, number, previous)
        yield


@contextlib.contextmanager
def keyboard_ignored() -> Iterator[None]:
    """Ignore Ctrl-C in the block. It also reaches the child, which decides what it means."""
    with contextlib.ExitStack() as stack:
        if _is_main_thread():
            for number in _KEYBOARD:
                previous = signal.signal(number, signal.SIG_IGN)
                stack.callback(signal.signal, number, previous)
        yield


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _raise_all(numbers: Iterable[int]) -> None:
    for number in numbers:
        signal.raise_signal(number)


def die_of(number: int) -> None:
    """End this process by a signal, as if it had no handler."""
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise ``OutOfTime`` in the block once ``seconds`` have passed. For the main thread only."""

    def expire(*_: object) -> None:
        raise OutOfTime

    with contextlib.ExitStack() as stack:
        previous = signal.signal(_ALARM, expire)
        stack.callback(signal.signal, _ALARM, previous)
        if sys.platform == "win32":
            # There is no interval timer. A thread serves, though a long regex match delays it.
            timer = threading.Timer(min(seconds, 1e6), interrupt_main, [_ALARM])
            timer.start()
            stack.callback(timer.join)
            stack.callback(timer.cancel)
        else:
            stack.callback(signal.setitimer, signal.ITIMER_REAL, 0)
            signal.setitimer(signal.ITIMER_REAL, min(seconds, 1e6))
        yield
