"""The process that keeps one end of an emulation: a network namespace, its TUN device, and a command in it.

It is run as a script, with the standard library alone. It hands the device to the emulator over a socket,
runs the command, and reports its exit code. When that socket closes, for whatever reason, it ends every
process that the command started. The namespace has no name, so the kernel then removes it.
"""

import contextlib
import ctypes
import fcntl
import os
import select
import signal
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

DEVICE = b"aidrx0"
_QUEUE_PACKETS = 20_000  # over a second at 200 Mbit/s, so that a stall delays packets and drops none
_SETTLE_S, _POLL_S, _QUIET_POLLS = 10.0, 0.01, 4
_GRACE_S = 0.3

# From Linux's sched.h, prctl.h, if_tun.h, if.h, sockios.h, rtnetlink.h, netlink.h and if_link.h.
_CLONE_NEWUSER, _CLONE_NEWNET, _PR_SET_CHILD_SUBREAPER = 0x1000_0000, 0x4000_0000, 36
_TUNSETIFF, _IFF_TUN, _IFF_NO_PI, _IFF_UP = 0x4004_54CA, 0x1, 0x1000, 0x1
_SIOCSIFADDR, _SIOCSIFDSTADDR = 0x8916, 0x8918
_RTM_SETLINK, _NLM_F_REQUEST_ACK, _IFLA_TXQLEN = 19, 0x1 | 0x4, 13


class Missing(Exception):
    """A right or a device that the emulator needs."""


def _enter_namespace(libc: ctypes.CDLL) -> None:
    """Return only from inside a new network namespace, so that nothing below can touch the host's."""
    if libc.unshare(_CLONE_NEWNET) == 0:
        return
    user, group = os.geteuid(), os.getegid()
    try:
        if libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        for name, text in (
            ("setgroups", "deny"),
            ("uid_map", f"{user} {user} 1"),
            ("gid_map", f"{group} {group} 1"),
        ):
            Path("/proc/self", name).write_text(text)
    except OSError as error:
        raise Missing(
            f"cannot make a network namespace ({error.strerror}): that takes root's CAP_SYS_ADMIN and "
            "CAP_NET_ADMIN, or unprivileged user namespaces. Use sudo, or in a container add both capabilities"
        ) from error


def _request(device: int | socket.socket, code: int, name: bytes, value: bytes) -> None:
    fcntl.ioctl(device, code, struct.pack("16s24s", name, value))


def _bring_up(name: str) -> None:
    """By rtnetlink(7), as the ioctl that sets a queue's length is refused in a user namespace."""
    link = struct.pack(
        "IiIIHHI", 0, socket.if_nametoindex(name), _IFF_UP, _IFF_UP, 8, _IFLA_TXQLEN, _QUEUE_PACKETS
    )
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW) as kernel:
        kernel.send(struct.pack("IHHII", 16 + len(link), _RTM_SETLINK, _NLM_F_REQUEST_ACK, 0, 0) + link)
        if error := -struct.unpack_from("i", kernel.recv(4096), 16)[0]:
            raise OSError(error, os.strerror(error))


def _make_device(own_ip: str, peer_ip: str) -> int:
    try:
        device = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
    except OSError as error:
        raise Missing(
            f"cannot open /dev/net/tun ({error.strerror}). Load the tun module, or give a container that device"
        ) from error
    try:
        _request(device, _TUNSETIFF, DEVICE, struct.pack("H", _IFF_TUN | _IFF_NO_PI))
        with contextlib.suppress(
            OSError
        ):  # no IPv6, or a read-only /proc/sys: the relay passes only IPv4 anyway
            Path("/proc/sys/net/ipv6/conf", DEVICE.decode(), "disable_ipv6").write_text("1")
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as control:
            for code, ip in ((_SIOCSIFADDR, own_ip), (_SIOCSIFDSTADDR, peer_ip)):
                _request(control, code, DEVICE, struct.pack("HH4s", socket.AF_INET, 0, socket.inet_aton(ip)))
        for name in ("lo", DEVICE.decode()):
            _bring_up(name)
    except OSError as error:
        raise Missing(f"cannot set up a TUN device ({error.strerror}): that takes CAP_NET_ADMIN") from error
    return device


def _descendants() -> dict[int, list[bytes]]:
    """Each process below this one, with its state, page faults and CPU time (proc_pid_stat(5)).

    Orphans stay below it, as it is their reaper.
    """
    children: dict[int, dict[int, list[bytes]]] = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with contextlib.suppress(OSError, ValueError):  # it has just ended
            state, parent, *rest = Path("/proc", pid, "stat").read_bytes().rpartition(b")")[2].split()
            children.setdefault(int(parent), {})[int(pid)] = [state, *rest[5:13]]
    found, parents = dict[int, list[bytes]](), [os.getpid()]
    while parents:
        below = children.pop(parents.pop(), {})
        found |= below
        parents += below
    return found


def _await_quiet(emulator: socket.socket) -> None:
    """Wait until the command has started up: until all its processes sleep, and have done nothing for a while."""
    deadline, quiet, before = time.monotonic() + _SETTLE_S, 0, None
    while (
        quiet < _QUIET_POLLS
        and time.monotonic() < deadline
        and not select.select([emulator], [], [], _POLL_S)[0]
    ):
        now = _descendants()
        idle = now == before and not any(state in b"RD" for state, *_ in now.values())
        quiet, before = quiet + 1 if idle else 0, now


def _reap() -> bool:
    """Collect the processes that have ended. Return whether any is left."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _signal_all(number: int) -> None:
    for pid in _descendants():
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _end_all() -> None:
    _signal_all(signal.SIGTERM)
    deadline = time.monotonic() + _GRACE_S
    while _reap() and time.monotonic() < deadline + 1:
        if time.monotonic() > deadline:
            _signal_all(signal.SIGKILL)
        time.sleep(_POLL_S)


def _run(emulator: socket.socket, command: list[str], says_ready: bool) -> None:
    woken, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    try:
        process = subprocess.Popen(command)
    except OSError as error:
        raise Missing(f"cannot run {command[0]}: {error.strerror}") from error
    if says_ready:
        _await_quiet(emulator)
        emulator.send(b"ready")
    while process.poll() is None:
        if emulator.fileno() in select.select([emulator.fileno(), woken], [], [])[0]:
            return
        os.read(woken, 4096)
    code = process.returncode
    emulator.send(b"exit %d" % (code if code >= 0 else 128 - code))
    emulator.recv(1)


def main(socket_fd: str, own_ip: str, peer_ip: str, role: str, *command: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    libc = ctypes.CDLL(None, use_errno=True)
    with socket.socket(fileno=int(socket_fd)) as emulator, contextlib.suppress(ConnectionError):
        try:
            _enter_namespace(libc)
            libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
            socket.send_fds(emulator, [b"device"], [_make_device(own_ip, peer_ip)])
            if emulator.recv(16):
                _run(emulator, list(command), role == "network")
        except Missing as error:
            emulator.send(f"error {error}".encode(errors="replace"))
        finally:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            _end_all()


if __name__ == "__main__":
    main(*sys.argv[1:])
