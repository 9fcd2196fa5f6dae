"""Ending on Ctrl-C within a second, even from inside a compiler that holds up or swallows the exception."""

import os
import signal
import socket
import sys
import threading
import time
from typing import Any, NoReturn

from aidrx._files import remove_partial_outputs
from aidrx.cli.output import complain

_GRACE_S = 0.7  # for the command to clean up by itself
pressed = threading.Event()
_ending = threading.Lock()


def end() -> NoReturn:
    with _ending:
        remove_partial_outputs()
        if sys.stderr.isatty():
            sys.stderr.write("\x1b[?25h")  # a progress bar hides the cursor
        complain("interrupted")
        os._exit(128 + signal.SIGINT)  # without waiting for worker threads


def watch() -> None:
    """Call it once, from the main thread."""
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
