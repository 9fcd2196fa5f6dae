"""The two ends of an emulation, as the emulator sees them. Each has a process that runs `namespaces`."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from aidrx.errors import InputError

# They exist only inside the two namespaces. The second is reserved for documentation (RFC 5737).
UE_IP, NETWORK_IP = "10.45.0.2", "203.0.113.1"
_SCRIPT = Path(__file__).with_name("namespaces.py")

Command = str | Sequence[str]
Output = int | IO[Any] | None


class CannotEmulate(InputError):
    """The system or the user lacks something that the emulator needs."""


@dataclass(kw_only=True)
class Host:
    role: str
    process: subprocess.Popen[bytes]
    channel: socket.socket
    device: int = -1
    """Its TUN device: what the command sends is read here, and what is written here reaches the command."""
    exit_code: int | None = None

    def start(self) -> None:
        self.channel.send(b"go")

    def hear(self) -> None:
        """Take its process's next message: the device, that the command is ready, or that it has ended."""
        message, devices, _, _ = socket.recv_fds(self.channel, 4096, 1)
        word, _, rest = message.decode().partition(" ")
        if word == "device":
            self.device = devices[0]
            os.set_inheritable(self.device, False)
        elif word == "exit":
            self.exit_code = int(rest)
        elif word == "error":
            raise (CannotEmulate if self.device < 0 else InputError)(rest)
        elif word != "ready":
            raise InputError(f"the process that keeps the {self.role}'s namespace was ended from outside")

    def overflowed(self) -> int:
        """Packets that the kernel dropped because they were not read in time."""
        lines = Path(f"/proc/{self.process.pid}/net/dev").read_text().splitlines()
        return next(int(line.partition(":")[2].split()[11]) for line in lines if "aidrx" in line)


def _environment() -> dict[str, str]:
    environment = os.environ | {"AIDRX_UE_IP": UE_IP, "AIDRX_NETWORK_IP": NETWORK_IP}
    direct = environment.get("no_proxy") or environment.get("NO_PROXY")  # no proxy is within reach
    return environment | dict.fromkeys(
        ("no_proxy", "NO_PROXY"), ",".join(filter(None, (direct, UE_IP, NETWORK_IP)))
    )


@contextmanager
def _host(role: str, command: Command, stdout: Output) -> Iterator[Host]:
    words = ["/bin/sh", "-c", command] if isinstance(command, str) else [*map(os.fspath, command)]
    if not (words and words[-1 if isinstance(command, str) else 0].strip()):
        raise InputError(f"the {role}'s command is empty")
    addresses = (UE_IP, NETWORK_IP) if role == "UE" else (NETWORK_IP, UE_IP)
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours:
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-I", "-S", _SCRIPT, str(theirs.fileno()), *addresses, role, *words],
                stdin=None if role == "UE" else subprocess.DEVNULL,
                stdout=stdout,
                env=_environment(),
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C comes to the emulator alone, which then ends things in order
            )
        host = Host(role=role, process=process, channel=ours)
        try:
            yield host
        finally:
            ours.close()
            if host.device >= 0:
                os.close(host.device)
            process.wait()


@contextmanager
def two_hosts(ue: Command, network: Command, stdout: Output = None) -> Iterator[tuple[Host, Host]]:
    """Both namespaces, with neither command started. No process of theirs outlives the block."""
    if not sys.platform.startswith("linux"):
        raise CannotEmulate(
            f"the emulator needs Linux's network namespaces and TUN devices, not {sys.platform}"
        )
    with ExitStack() as stack:
        hosts = (
            stack.enter_context(_host("UE", ue, stdout)),
            stack.enter_context(_host("network", network, stdout)),
        )
        for host in hosts:
            host.hear()
        yield hosts
