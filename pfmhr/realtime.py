"""What a process on the control path does to keep its deadlines, and to end in good order."""

import contextlib
import ctypes
import gc
import os
import signal
import sys
import threading

_LOCK_PAGES_IN_USE = 1 | 4  # MCL_CURRENT | MCL_ONFAULT


def hurry(priority: int) -> None:
    """Call from the thread that has the deadline, once it is set up. Real-time priority is taken where allowed."""
    gc.freeze()  # or a full collection would walk every imported module, for tens of milliseconds
    ctypes.CDLL(None).mlockall(_LOCK_PAGES_IN_USE)  # so that none is paged out; it fails harmlessly where not allowed
    sys.setswitchinterval(0.0002)
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(priority))


def stop_on_signals() -> threading.Event:
    """Ctrl-C, `kill` and a closed terminal only set this event, so that the process can wind down."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None if stopping.is_set() else stopping.set())
    return stopping
