"""A slow, obvious twin of the engine and of standard DRX. It walks every slot, and shares no logic with them.

It takes only settings from the product, and `draw`, which defines the errors and beam events of a seed.
"""

import math
from collections import deque
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import count, groupby

import numpy as np

from aidrx.engine import chance
from aidrx.policies.cdrx import Cdrx


@dataclass
class Packet:
    index: int
    time_ns: int
    unsent: int
    answers: int
    in_flight: int = 0
    delay_ns: int | None = None


@dataclass
class Block:
    packets: list
    due: int
    timer: range
    granted: bool = False
    command: str | None = None


@dataclass
class Outcome:
    states: list = field(default_factory=list)
    delays_ns: dict = field(default_factory=dict)
    energy: float = 0
    longest_sleep: int = 0


class Timers:
    """TS 38.321 5.7, with timers that count down."""

    def __init__(self, drx, cell, start):
        self.drx, self.cell = drx, cell
        self.on = self.short = 0
        self.inactivity = None
        self.cancelled = None
        self.rrc, self.connecting, self.silent = "connected", 0, 0
        for slot in range(max(start - cell.slots(drx.on_duration_ms), 0), start):
            self.begin_slot(slot)
            self.end_slot()
        self.silent = 0

    def starts_on_duration(self, slot, short):
        drx = self.drx
        subframe, rest = divmod(slot - self.cell.slots(drx.slot_offset_ms), self.cell.slots_per_ms)
        if rest or subframe < 0:
            return False
        if isinstance(drx.long_cycle_ms, Fraction):
            if short:
                return math.floor((subframe - drx.start_offset_ms) % drx.short_cycle_ms) == 0
            return math.floor(subframe % drx.long_cycle_ms) == drx.start_offset_ms
        cycle = drx.short_cycle_ms if short else drx.long_cycle_ms
        return subframe % 10240 % cycle == drx.start_offset_ms % cycle

    def expire_inactivity(self, short=True):
        self.inactivity = None
        cycles = (self.drx.short_cycle_timer or 0) * short
        self.short = self.cell.slots(cycles * (self.drx.short_cycle_ms or 0))

    def obey(self, command):
        self.on = 0
        self.expire_inactivity(short=command == "drx")

    def begin_slot(self, slot):
        if self.inactivity == 0:
            self.expire_inactivity()
        if self.starts_on_duration(slot, self.short > 0) and (slot != self.cancelled or self.short):
            self.on = self.cell.slots(self.drx.on_duration_ms)

    def end_slot(self):
        self.on, self.short = max(self.on - 1, 0), max(self.short - 1, 0)
        self.inactivity = self.inactivity and self.inactivity - 1
        self.silent += 1

    @property
    def running(self):
        return self.on > 0 or bool(self.inactivity)

    def signalled_start(self, slot, is_dl):
        """The on-duration whose wake-up signal is in this slot, if any."""
        lead = self.cell.slots(2)
        if not self.drx.wake_up_signal or self.running or not is_dl(slot):
            return None
        for start in range(slot + 1, slot + lead + len(self.cell.pattern)):
            short = start - slot < self.short
            if self.starts_on_duration(start, short) and (short or start != self.cancelled):
                last_chance = start - lead >= slot and not any(map(is_dl, range(slot + 1, start - lead + 1)))
                return start if last_chance and not short else None
        return None


class Twin:
    def __init__(self, policy, trace, cell, seed=0, signals=None, sends=()):
        """`signals` replaces the gNB's fixed habits: for some slots, a MAC CE's name or a skip in ms.

        `sends` says, at some slots, whether from then on it owes the UE a block even without data.
        """
        self.signals, self.sends, self.owes = signals, dict(sends), False
        self.cell, self.key, self.trace = cell, chance.key_of(seed), trace
        self.drx = policy if isinstance(policy, Cdrx) else None
        self.harq = policy.timers(cell) if self.drx else cell.harq_timers
        self.start = trace.start_ns // cell.slot_ns
        self.timers = self.drx and Timers(policy, cell, self.start)
        columns = (trace.time_ns.tolist(), trace.size_bytes.tolist(), trace.answers.tolist())
        self.packets = {
            i: Packet(i, *row) for i, row in enumerate(zip(*columns, strict=True)) if not trace.local[i]
        }
        self.dl = deque(p for p in self.packets.values() if not trace.uplink[p.index])
        self.captured = deque(p for p in self.packets.values() if trace.uplink[p.index])
        self.left = len(self.packets)
        self.ul, self.held = deque(), []
        self.failed_dl, self.failed_ul, self.ul_timers, self.feedback = [], [], [], set()
        self.request_pending = self.granted = False
        self.grant_due = self.skip_until = self.confirm = self.command = None
        self.misaligned, self.training, self.sweep_start = False, deque(), None

    def is_dl(self, slot):
        return self.cell.pattern[slot % len(self.cell.pattern)] != "U"

    def is_ul(self, slot):
        return self.cell.pattern[slot % len(self.cell.pattern)] in "UF"

    def happens(self, index, kind, probability):
        if not probability:
            return False
        with np.errstate(over="ignore"):
            return chance.draw(self.key, index, kind) < round(probability * 2**32)

    def first_of_period(self, slot, period, usable):
        """Whether `slot` is the first usable one since some multiple of `period`."""
        return usable(slot) and not any(map(usable, range(slot - slot % period, slot)))

    def timer(self, after, rtt_symbols, length):
        start = after + 1 + math.ceil(rtt_symbols / 14)
        return range(start, start + length)

    def fill(self, queue, slot, room):
        taken = []
        while room and queue and queue[0].time_ns <= slot * self.cell.slot_ns:
            part = min(room, queue[0].unsent)
            room, queue[0].unsent, queue[0].in_flight = (
                room - part,
                queue[0].unsent - part,
                queue[0].in_flight + 1,
            )
            taken.append(queue[0] if queue[0].unsent else queue.popleft())
        return taken

    def decode(self, packets, slot):
        end_ns = (slot + 1) * self.cell.slot_ns
        for packet in packets:
            packet.in_flight -= 1
            if packet.unsent == packet.in_flight == 0:
                packet.delay_ns = end_ns - packet.time_ns
                self.left -= 1
                for reply in [each for each in self.held if each.answers == packet.index]:
                    self.held.remove(reply)
                    reply.time_ns = end_ns
                    self.ul.append(reply)

    def capture_uplink(self, slot):
        while self.captured and self.captured[0].time_ns <= (slot + 1) * self.cell.slot_ns:
            packet = self.captured.popleft()
            cause = self.packets.get(packet.answers)
            (self.held if cause and cause.delay_ns is None else self.ul).append(packet)

    def has(self, queue, slot):
        return bool(queue) and queue[0].time_ns <= slot * self.cell.slot_ns

    def waiting(self, heard):
        due = [
            block for block in self.failed_dl + self.failed_ul if not block.granted and block.due <= heard + 1
        ]
        return bool(due) or self.grant_due is not None or self.has(self.dl, heard)

    def downlink(self, slot):
        """Returns None, "again", or the new block."""
        cell = self.cell
        feedback = next(s for s in count(slot + cell.k1_slots) if self.is_ul(s))
        if self.failed_dl and self.failed_dl[0].due <= slot:
            block, sent = self.failed_dl.pop(0), "again"
            self.decode(block.packets, slot)
        elif self.has(self.dl, slot) or self.owes:
            self.owes = False
            due = max(slot + cell.slots(cell.harq_turnaround_ms), feedback + 1)
            timer = self.timer(feedback, self.harq.rtt_dl_symbols, self.harq.retx_dl_slots)
            sent = Block(self.fill(self.dl, slot, cell.dl_bytes_per_slot), due, timer)
            if self.happens(slot, chance.DL_ERROR, cell.error_rate):
                self.failed_dl.append(sent)
            else:
                self.decode(sent.packets, slot)
        else:
            return None
        if cell.harq_turnaround_ms:
            self.feedback.add(feedback)
        return sent

    def uplink(self, slot):
        cell = self.cell
        timer = self.timer(slot, self.harq.rtt_ul_symbols, self.harq.retx_ul_slots)
        if self.failed_ul and self.failed_ul[0].granted:
            packets = self.failed_ul.pop(0).packets
        elif self.granted:
            packets = self.fill(self.ul, slot, cell.ul_bytes_per_slot)
            more = self.has(self.ul, slot)
            self.granted = more and not self.is_dl(slot + 1)
            if more and not self.granted:
                self.grant_due = slot + 1
            if self.happens(slot, chance.UL_ERROR, cell.error_rate):
                self.failed_ul.append(Block(packets, slot + cell.slots(cell.harq_turnaround_ms), timer))
                return True
        else:
            return False
        self.decode(packets, slot)
        if cell.harq_turnaround_ms:
            self.ul_timers = [each for each in self.ul_timers if each.stop > slot] + [timer]
        return True

    def beams(self, slot, wants_to_listen):
        """The slot's state if beam upkeep takes it."""
        beams, period = self.cell.beams, self.cell.slots(100)
        if not beams:
            return None
        if self.sweep_start is not None and slot == self.sweep_start + beams.training_slots:
            self.misaligned = self.happens(self.sweep_start, chance.TRAINING_FAILURE, beams.training_failure)
        if self.happens(slot // period, chance.MISALIGNMENT, beams.misalignment):
            with np.errstate(over="ignore"):
                self.misaligned |= (
                    slot % period == chance.draw(self.key, slot // period, chance.MISALIGNMENT_SLOT) % period
                )
        if not self.training and self.misaligned and wants_to_listen:
            self.sweep_start, swept = slot, slot + beams.training_slots
            wait = next(s for s in count(swept) if self.is_ul(s)) - swept
            self.training.extend(
                ["beam_training"] * beams.training_slots + ["asleep"] * wait + ["beam_feedback"]
            )
            recovered = slot + len(self.training)
            self.confirm = range(recovered, next(s for s in count(recovered) if self.is_dl(s)) + 1)
        return self.training.popleft() if self.training else None

    def run(self):
        cell, drx, timers, outcome = self.cell, self.drx, self.timers, Outcome()
        end = max(math.ceil(Fraction(self.trace.end_ns, cell.slot_ns)), self.start + 1)
        heard, was_planned, listened_until = None, False, self.start
        for slot in count(self.start):
            if slot >= end and not self.left:
                break
            planned, monitors, signalled = True, False, None
            if drx:
                timers.begin_slot(slot)
                signalled = timers.signalled_start(slot, self.is_dl) if timers.rrc == "connected" else None
                stops = was_planned and not timers.running and signalled is None and timers.rrc == "connected"
                silent = drx.release_after_s and timers.silent >= cell.slots(drx.release_after_s * 1000)
                if stops and silent and heard is not None and not self.waiting(heard):
                    timers.rrc = "idle"
                planned = timers.running and timers.rrc == "connected"
                paged = timers.rrc == "idle" and self.first_of_period(
                    slot, cell.slots(drx.paging_cycle_ms), self.is_dl
                )
                monitors = paged or signalled is not None
                was_planned = planned or monitors
            running = [block.timer for block in self.failed_dl + self.failed_ul if not block.granted]
            by_link = any(slot in timer for timer in [*running, *self.ul_timers, self.confirm or ()])
            active = planned or by_link or self.request_pending
            connecting = bool(drx) and timers.rrc == "connecting"
            skips = active and self.skip_until is not None and slot < self.skip_until
            listening = (active or monitors) and not skips and not connecting
            state = self.beams(slot, listening)
            if state:
                listening = False
            elif connecting:
                state, active = "connecting", False
            else:
                state = "pdcch_only" if listening else "asleep"
            if not active:
                self.skip_until = None
            heard = None if not listening else slot if self.is_dl(slot) else heard
            if state != "asleep":
                outcome.longest_sleep, listened_until = (
                    max(outcome.longest_sleep, slot - listened_until),
                    slot + 1,
                )

            self.capture_uplink(slot)
            self.owes = self.sends.get(slot, self.owes)
            period = max(cell.slots(cell.request_period_ms), 1)
            unknown = not self.granted and self.grant_due is None and self.has(self.ul, slot)
            requests = unknown and self.first_of_period(slot, period, self.is_ul)
            sent, new_ul, granted = None, False, False
            if listening and active and self.is_dl(slot):
                sent = self.downlink(slot)
                for block in self.failed_ul:
                    if not block.granted and block.due <= slot:
                        block.granted = granted = True
                if self.grant_due is not None and self.grant_due <= slot:
                    self.grant_due, self.request_pending, self.granted, new_ul = None, False, True, True
            if sent:
                state = "pdcch_pdsch"
            if requests:
                self.request_pending, self.grant_due = True, slot + max(cell.slots(cell.grant_delay_ms), 1)
            if self.is_ul(slot) and self.uplink(slot):
                state = "pdsch_pusch" if sent else "pusch"
            elif requests or slot in self.feedback:
                state = {"asleep": "pucch", "pdcch_only": "pdcch_pucch"}.get(state, state)
            outcome.states.append(state)
            if drx:
                self.after_slot(slot, sent, new_ul, granted, requests, heard, active, monitors, signalled)
        outcome.longest_sleep = max(outcome.longest_sleep, slot - listened_until)
        outcome.delays_ns = {index: packet.delay_ns for index, packet in self.packets.items()}
        self.account(outcome)
        return outcome

    def after_slot(self, slot, sent, new_ul, granted, requests, heard, active, monitors, signalled):
        drx, timers, cell = self.drx, self.timers, self.cell
        timers.end_slot()
        if isinstance(sent, Block) or new_ul:
            timers.inactivity, timers.silent = cell.slots(drx.inactivity_ms), 0
        waiting = heard is not None and self.waiting(heard)
        if timers.rrc == "idle" and (requests or (monitors and waiting)):
            timers.rrc, timers.connecting = "connecting", cell.slots(drx.reconnect_ms)
        elif timers.rrc == "connecting":
            timers.connecting -= 1
            if not timers.connecting:
                reach = next(s for s in count(slot + 1) if self.is_dl(s)) - slot
                timers.rrc, timers.silent, timers.inactivity = (
                    "connected",
                    0,
                    max(cell.slots(drx.inactivity_ms), reach),
                )
        if timers.rrc == "connected":
            command, skip_ms = (drx.command, drx.skip_ms) if not waiting else ("none", 0)
            if self.signals is not None:
                signal = self.signals.get(slot, 0)
                command, skip_ms = (signal, 0) if isinstance(signal, str) else ("none", signal)
            if command != "none" and isinstance(sent, Block):  # a MAC CE needs a new downlink block
                self.command, sent.command = sent, command
            if skip_ms and (sent or new_ul or granted):  # a skip needs a scheduling DCI
                self.skip_until = slot + 1 + cell.slots(skip_ms)
            if self.command and not any(block is self.command for block in self.failed_dl):
                timers.obey(self.command.command)
                self.command = None
            if signalled is not None and heard is not None and not active and not waiting:
                timers.cancelled = signalled
        if self.request_pending:
            self.skip_until = None

    def account(self, outcome):
        """TR 38.840 8.1: place the tracking slots, then price each gap by its length."""
        cell, power, states = self.cell, self.cell.power, outcome.states
        tracked = 0
        for slot in range(1, len(states)):
            wakes = states[slot - 1] == "asleep" and states[slot] != "asleep"
            if (
                wakes
                and cell.tracking_period_ms
                and (slot - tracked) * cell.slot_ms >= cell.tracking_period_ms
            ):
                states[slot - 1], tracked = "tracking", slot - 1
        awake = {
            "pdcch_only": power.pdcch_only,
            "pdcch_pdsch": power.pdcch_pdsch,
            "pucch": 0.3 * power.uplink,
            "pdcch_pucch": max(0.3 * power.uplink, power.pdcch_only),
            "pusch": power.uplink,
            "pdsch_pusch": power.pdcch_pdsch + power.uplink - power.micro_sleep,
            "tracking": power.tracking,
            "beam_training": power.tracking,
            "beam_feedback": power.uplink,
            "connecting": power.pdcch_only,
        }
        outcome.states = []
        for state, group in groupby(states):
            slots = len(list(group))
            length_ms = slots * cell.slot_ms
            if state != "asleep":
                outcome.energy += awake[state] * length_ms
            elif length_ms > 20:
                state = "deep_sleep"
                outcome.energy += (
                    power.deep_sleep * length_ms + power.deep_transition_energy + power.resync_energy
                )
            elif length_ms > 6:
                state = "light_sleep"
                outcome.energy += power.light_sleep * length_ms + power.light_transition_energy
            else:
                state = "micro_sleep"
                outcome.energy += power.micro_sleep * length_ms
            outcome.states += [state] * slots
