"""Ending on Ctrl-C within a second, even from inside a compiler that holds up or swallows the exception."""

import os
import signal
import socket
import sys
import threading
import time
from types import FrameType
from typing import Any, NoReturn

from aidrx._files import remove_partial_outputs
from aidrx.cli.output import complain

_GRACE_S = 0.7  # for the command to clean up by itself
_FRAGILE = "numba", "llvmlite", "importlib", "_frozen_importlib"
pressed = threading.Event()
_ending = threading.RLock()


def end() -> NoReturn:
    with _ending:
        remove_partial_outputs()
        if sys.stderr.isatty():
            sys.stderr.write("\x1b[?25h")  # a progress bar hides the cursor
        complain("interrupted")
        os._exit(128 + signal.SIGINT)  # without waiting for worker threads


def _interrupt(number: int, frame: FrameType | None) -> None:
    """An exception that is raised inside a compiler's callback, or a native import, can crash the process."""
    pressed.set()
    while frame:
        if frame.f_globals.get("__name__", "").startswith(_FRAGILE):
            end()
        frame = frame.f_back
    raise KeyboardInterrupt


def watch() -> None:
    """Call it once, from the main thread."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job is deaf to it
        signal.signal(signal.SIGINT, _interrupt)
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach(), warn_on_full_buffer=False)

    def wait() -> None:
        while reader.recv(1)[0] != signal.SIGINT:
            pass
        pressed.set()
        time.sleep(_GRACE_S)
        end()

    def report(lost: Any, usually: Any = sys.unraisablehook) -> None:
        if lost.exc_type is not KeyboardInterrupt:
            usually(lost)

    sys.unraisablehook = report
    threading.Thread(target=wait, daemon=True).start()
