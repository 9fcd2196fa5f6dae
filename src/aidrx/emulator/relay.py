"""Carrying real packets between two TUN devices, each held for as long as the engine says."""

import os
import select
import time
from array import array
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from aidrx.emulator.hosts import Host
from aidrx.emulator.run import LiveRun
from aidrx.engine.state import Buffer
from aidrx.errors import InputError
from aidrx.readers import PcapWriter

_MTU = 65_535
_READS = 64  # from one device in a row, so that a flood cannot hold up deliveries
_LAST_ROUNDS = 500  # of such reads at the end: more than a device can queue
_LAST_READ_S = 0.05  # for the network's command to read the last packets
_UNANNOUNCED_NS = 1_000_000_000  # a longer wait for the uplink is announced
_LONGEST_WAIT_NS = 200_000_000  # some libraries make waits resume after Ctrl-C
_NEVER = 2**62
_DEVICE_GONE = "a command took down its network device, which the emulator needs up to the end"


@dataclass(kw_only=True)
class Path:
    """One direction. Packets pass through three queues in order, as PDCP delivers them (TS 38.323 5.2.2)."""

    uplink: bool
    source: int
    sink: int
    before_ns: int
    after_ns: int
    """The core network's delay, on the way to the cell and from it."""
    coming: deque[tuple[int, bytes]] = field(default_factory=deque)
    in_cell: deque[bytes] = field(default_factory=deque)
    going: deque[tuple[int, bytes]] = field(default_factory=deque)
    held_bytes: int = 0
    dropped: int = 0
    left_cell: int = 0
    last_due_ns: int = 0

    def collect(self, buffer: Buffer) -> None:
        """Move on the packets that the engine has delivered, up to the first that it has not."""
        first, in_cell = self.left_cell, self.in_cell
        while in_cell and (delay_ns := buffer.delay_ns.item(first)):
            self.last_due_ns = max(self.last_due_ns, buffer.time_ns.item(first) + delay_ns + self.after_ns)
            self.held_bytes -= len(in_cell[0])
            self.going.append((self.last_due_ns, in_cell.popleft()))
            first += 1
        self.left_cell = first

    def __len__(self) -> int:
        return len(self.coming) + len(self.in_cell) + len(self.going)


class Relay:
    """The engine's clock starts as the first packet reaches the cell, as it does for a capture."""

    def __init__(
        self,
        run: LiveRun,
        ue: Host,
        network: Host,
        *,
        core_ns: int,
        buffer_bytes: int,
        pcap: PcapWriter | None,
    ) -> None:
        self.run, self.ue, self.network, self.pcap, self.buffer_bytes = run, ue, network, pcap, buffer_bytes
        self.dl = Path(uplink=False, source=network.device, sink=ue.device, before_ns=core_ns, after_ns=0)
        self.ul = Path(uplink=True, source=ue.device, sink=network.device, before_ns=0, after_ns=core_ns)
        self.lags_ns = array("q")
        """How long after its time each packet was handed on."""
        self._slot_ns = run.cell.slot_ns
        self._epoch_ns = time.time_ns() - time.monotonic_ns()
        self._zero_ns: int | None = None
        self._engine_due_ns = _NEVER

    def carry(self, drain_s: float, notify: Callable[[str], None] | None) -> int:
        """Run both commands until the UE's ends, and drain its uplink. Return that end on the engine's clock."""
        ue, network, paths = self.ue, self.network, (self.dl, self.ul)
        watched = [network.channel.fileno(), ue.channel.fileno(), network.device, ue.device]
        began_ns, starts_ue = time.monotonic_ns(), True
        network.start()
        while ue.exit_code is None:
            ready = select.select(watched, [], [], self._wait_s())[0]
            for path in paths:
                if path.source in ready:
                    self._read(path)
            if watched[0] in ready:
                network.hear()
            if starts_ue and ready:  # the network's command has settled, or is already sending
                began_ns, starts_ue = time.monotonic_ns(), False
                ue.start()
            if watched[1] in ready:
                ue.hear()
            self._move()
        ended_ns = time.monotonic_ns()
        self._drain(drain_s, notify)
        return ended_ns - (self._zero_ns or began_ns)

    def _drain(self, limit_s: float, notify: Callable[[str], None] | None) -> None:
        """Hand on the uplink that is still on its way. What is not out within the limit stays in `ul`."""
        for _ in range(_LAST_ROUNDS):
            if not self._read(self.ul):
                break
        self.dl.coming.clear()  # they would reach the cell after the end
        self._move()
        began_ns, limit_ns = time.monotonic_ns(), limit_s * 1e9 + self.ul.after_ns
        while self.ul and (waited_ns := time.monotonic_ns() - began_ns) < limit_ns:
            if notify and waited_ns >= _UNANNOUNCED_NS:
                notify(
                    f"the UE's command has ended. Waiting at most {limit_ns / 1e9:g} s in all for its last "
                    f"{len(self.ul):,} uplink packets to drain"
                )
                notify = None
            time.sleep(self._wait_s())
            self._move()
        time.sleep(_LAST_READ_S)

    def _wait_s(self) -> float:
        due_ns = self._engine_due_ns
        for path in (self.dl, self.ul):
            if path.coming:
                due_ns = min(due_ns, path.coming[0][0])
            if path.going:
                due_ns = min(due_ns, path.going[0][0] + (self._zero_ns or 0))
        return min(max(due_ns - time.monotonic_ns(), 0), _LONGEST_WAIT_NS) / 1e9

    def _read(self, path: Path) -> bool:
        """Stamp what has been sent. Return whether more may be waiting."""
        try:
            for _ in range(_READS):
                packet = os.read(path.source, _MTU)
                if packet[0] >> 4 == 4:
                    path.coming.append((time.monotonic_ns() + path.before_ns, packet))
        except BlockingIOError:
            return False
        except OSError as error:
            raise InputError(_DEVICE_GONE) from error
        return True

    def _move(self) -> None:
        now_ns, run = time.monotonic_ns(), self.run
        arrived = self._admit(now_ns)
        if self._zero_ns is None:
            return
        if arrived or now_ns >= self._engine_due_ns:
            run.advance(-((self._zero_ns - now_ns) // self._slot_ns))  # every slot that has begun
            self._engine_due_ns = self._zero_ns + (run.next_stop() - 1) * self._slot_ns + 1
            self.dl.collect(run.arrays.dl)
            self.ul.collect(run.arrays.ul)
        for path in (self.dl, self.ul):
            going = path.going
            while going and (lag_ns := time.monotonic_ns() - self._zero_ns - going[0][0]) >= 0:
                try:
                    os.write(path.sink, going.popleft()[1])
                except OSError as error:
                    raise InputError(_DEVICE_GONE) from error
                self.lags_ns.append(lag_ns)

    def _admit(self, now_ns: int) -> bool:
        """Put in the cell's buffers what has reached it. Return whether there was any."""
        taken: list[tuple[int, bytes]] = []
        for path in (self.dl, self.ul):
            coming, first = path.coming, len(taken)
            if not (coming and coming[0][0] <= now_ns):
                continue
            if self._zero_ns is None:
                self._zero_ns = min(each.coming[0][0] for each in (self.dl, self.ul) if each.coming)
            while coming and coming[0][0] <= now_ns:
                _, packet = arrival = coming.popleft()
                if path.held_bytes + len(packet) > self.buffer_bytes:
                    path.dropped += 1
                else:
                    path.held_bytes += len(packet)
                    path.in_cell.append(packet)
                    taken.append(arrival)
            times_ns = [time_ns - self._zero_ns for time_ns, _ in taken[first:]]
            self.run.offer(path.uplink, times_ns, [len(packet) for _, packet in taken[first:]])
        if self.pcap:
            for time_ns, packet in sorted(taken):
                self.pcap.write(self._epoch_ns + time_ns, packet)
        return bool(taken)
