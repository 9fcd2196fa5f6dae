"""Users' own policies: a short class that works in milliseconds, as plain Python or compiled."""

import copy
import inspect
import math
import runpy
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from aidrx._jit import inline
from aidrx._records import record
from aidrx.engine.contract import LISTEN, Memory, Plan, Policy, Program, Seen, set_window
from aidrx.engine.link import NEVER, Link, free_timers, next_dl
from aidrx.errors import InputError
from aidrx.policies.lte_drx import MAX_MS
from aidrx.radio.cell import Cell

_ANSWER = f"must return (sleep_ms, listen_ms): a sleep from 0 to {MAX_MS:,} ms, and a listen of 0 ms or more"
_OURS = ("name", "release", "drains", "compiled")
_CONTAINERS = (list, dict, set, deque, np.ndarray)
_SCALARS = {key: kind for kind in (int, float, bool) for key in (kind, kind.__name__)}
_ROUNDING = 1e-6  # of a slot, so that 0.1 + 0.2 ms is not taken for more than 0.3


class Moment(NamedTuple):
    """What the gNB knows when it asks a policy."""

    now_ms: float
    new_data: bool
    """New data has moved, either way, since the last answer. If not, that answer's listen has run out."""
    idle_ms: float
    """Since new data last moved, or since the connection was made."""
    waiting: bool
    """The gNB has more to send or to grant. Always false for a policy that `drains`."""
    dl_packets: int
    mean_dl_delay_ms: float
    """Of the downlink packets delivered so far, but for those that found the UE released."""


class Asker:
    """When a user's policy is asked: only while the gNB can tell the UE the answer."""

    drains: bool
    started: bool
    owed: bool
    """An answer is due, as soon as it can be told."""
    new_data: bool
    data_at: int


@inline
def must_ask(asker: Asker, link: Link, seen: Seen, plan: Plan) -> bool:
    """Whether to ask now. If an answer is due but must wait, the UE keeps listening."""
    now = seen.now
    if seen.new_dl or seen.new_ul:
        asker.new_data, asker.data_at = True, now
    if seen.reconnected or not asker.started:
        asker.started, asker.data_at = True, now
    asker.owed = asker.owed or asker.new_data or now >= plan.end
    if asker.owed and (not seen.reachable or (asker.drains and seen.waiting)):
        set_window(plan, now, next_dl(link, now) + 1, LISTEN)
        return False
    return asker.owed


@inline
def moment_of(asker: Asker, link: Link, seen: Seen) -> Moment:
    slots_per_ms, packets = int(link.slots_per_ms), int(seen.dl_packets)
    return Moment(
        int(seen.now) / slots_per_ms,
        bool(asker.new_data),
        int(seen.now - asker.data_at) / slots_per_ms,
        bool(seen.waiting),
        packets,
        int(seen.dl_delay_ns) / 1e6 / max(packets, 1),
    )


@inline
def is_answer(sleep_ms: float, listen_ms: float) -> bool:
    return 0 <= sleep_ms <= MAX_MS and listen_ms >= 0


@inline
def obey(asker: Asker, link: Link, seen: Seen, plan: Plan, sleep_ms: float, listen_ms: float) -> None:
    """A sleep is cut to whole slots. A listen is stretched to them, and to hold a downlink slot."""
    wake = seen.now + math.floor(sleep_ms * link.slots_per_ms + _ROUNDING)
    length = math.ceil(min(listen_ms * link.slots_per_ms, NEVER) - _ROUNDING)
    set_window(plan, wake, max(wake + length, next_dl(link, wake) + 1), LISTEN)
    asker.owed = asker.new_data = False


class CustomPolicy(ABC):
    """Derive from this, and write `decide`. Each run, and each UE of a controller, gets its own deep copy.

    >>> from aidrx import Trace, simulate
    >>> class Nap(CustomPolicy):
    ...     def decide(self, moment):
    ...         return 39.5, 0.5
    >>> silence = Trace.from_arrays(time_s=[], duration_s=4)
    >>> simulate(Nap(), silence, cell="ideal").sleep_fraction
    0.9875
    """

    name = ""
    """By default the class's."""
    release: int | None = None
    """No release can order any sleep at any time, so it counts as research."""
    drains = True
    """Keep listening, unasked, while the gNB has more to send. If false, `decide` is asked after each block."""
    compiled = False
    """Compile `decide` and `on_packet` with Numba. Attributes must then be annotated numbers, or arrays."""

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    @abstractmethod
    def decide(self, moment: Moment) -> tuple[float, float]:
        """Return how long the UE sleeps from now, and how long it then listens, in ms."""

    def on_packet(self, time_ms: float, size_bytes: int, uplink: bool) -> None:  # noqa: B027
        """Learn of a packet: downlink as of its arrival at the gNB, uplink as of its receipt there."""

    def settings(self) -> dict[str, Any]:
        """Its public attributes that are text or finite numbers."""
        values = {name: getattr(self, name, None) for name in (*_annotations(type(self)), *vars(self))}
        return {
            name: value
            for name, value in values.items()
            if name[0] != "_" and name not in ("name", "compiled")
            if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
        }

    def describe(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self.settings().items()) or "your own"

    def program(self, cell: Cell) -> Program:
        if self.compiled:
            return replace(_compiled_program(self), timers=free_timers(cell))
        observes = type(self).on_packet is not CustomPolicy.on_packet
        return Program(
            decide=Instance.decide,
            observe=Instance.observe if observes else None,
            state=Instance(self),
            compiled=False,
            timers=free_timers(cell),
        )


class Instance:
    """One UE's copy of a plain-Python policy."""

    def __init__(self, policy: CustomPolicy) -> None:
        self.policy, self.asker = policy, record(Asker, drains=policy.drains)

    def copy(self) -> "Instance":
        """Containers that the class itself holds are copied too, or one run would see another's packets."""
        of_class = inspect.getmembers(type(self.policy), lambda value: isinstance(value, _CONTAINERS))
        try:
            own = copy.deepcopy(self.policy)
            for name, value in of_class:
                if not name.startswith("__") and name not in vars(own):
                    vars(own)[name] = copy.deepcopy(value)
            return type(self)(own)
        except TypeError as error:
            raise InputError(
                f"each run needs its own copy of {self.policy.name}, but {error}. "
                "Keep that object outside the policy, or write __deepcopy__"
            ) from error

    def observe(self, model: Any, memory: Memory, time_ns: int, size_bytes: int, uplink: bool) -> None:
        self.policy.on_packet(time_ns / 1e6, size_bytes, uplink)

    def decide(self, model: Any, memory: Memory, link: Link, seen: Seen, plan: Plan) -> None:
        if not must_ask(self.asker, link, seen, plan):
            return
        moment = moment_of(self.asker, link, seen)
        answer: object = self.policy.decide(moment)
        match answer:
            case [Real() as sleep_ms, Real() as listen_ms] if is_answer(float(sleep_ms), float(listen_ms)):
                obey(self.asker, link, seen, plan, float(sleep_ms), float(listen_ms))
            case _:
                raise InputError(
                    f"{self.policy.name}.decide {_ANSWER}. At {moment.now_ms:,g} ms it returned {answer!r}"
                )


def _annotations(kind: type) -> dict[str, Any]:
    """As written, and so perhaps as text: evaluating them could fail."""
    found = {
        name: hint for base in reversed(kind.__mro__) for name, hint in inspect.get_annotations(base).items()
    }
    return {name: hint for name, hint in found.items() if name not in _OURS}


def _compiled_program(policy: CustomPolicy) -> Program:
    kind, fields = type(policy), dict[str, Any]()
    hints = _annotations(kind)
    for name in (*hints, *vars(policy)):
        value = getattr(policy, name, None)
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            fields[name] = Annotated[NDArray[value.dtype.type], value.shape]  # type: ignore[name-defined]
        elif hints.get(name) in _SCALARS and isinstance(value, Real | np.bool_):
            fields[name] = _SCALARS[hints[name]]
        elif not isinstance(value, str) and name not in _OURS:
            raise InputError(
                f"to compile {policy.name}, its {name} must be a NumPy array of numbers, or a number that the "
                f"class annotates as int, float or bool (`{name}: float = 0`), not {value!r}"
            )
    layout, decide, observe = _compile(kind, tuple(fields.items()))
    state: Any = record(layout)
    state.asker.drains = policy.drains
    for name in fields:
        state.own[name] = getattr(policy, name)
    return Program(decide=decide, observe=observe, state=state)


@cache
def _compile(
    kind: type[CustomPolicy], fields: tuple[tuple[str, Any], ...]
) -> tuple[type, Callable[..., None], Callable[..., None]]:
    """The layout of the state, in which the user's attributes are a record, and the two functions round theirs."""
    own = type(kind.__name__, (), {"__annotations__": dict(fields) or {"unused": bool}})
    layout = type("State", (), {"__annotations__": {"asker": Asker, "own": own}})
    ask, tell = _checked(kind, own)
    complaint = f"{kind.__name__}.decide {_ANSWER}. Set compiled = False to see what it returned"

    def decide(state: Any, model: Any, memory: Memory, link: Link, seen: Seen, plan: Plan) -> None:
        if must_ask(state.asker, link, seen, plan):
            sleep_ms, listen_ms = ask(state.own, moment_of(state.asker, link, seen))
            if not is_answer(sleep_ms, listen_ms):
                raise InputError(complaint)
            obey(state.asker, link, seen, plan, float(sleep_ms), float(listen_ms))

    def observe(state: Any, model: Any, memory: Memory, time_ns: int, size_bytes: int, uplink: bool) -> None:
        tell(state.own, time_ns / 1e6, size_bytes, uplink)

    decide.__module__ = observe.__module__ = "<user>"  # so that no kernel round them is cached on disk
    return layout, inline(decide), inline(observe)


def _checked(kind: type[CustomPolicy], own: type) -> tuple[Any, Any]:
    """Compile the user's two methods on their own, so that an error is about their code alone.

    Unlike our kernels they may allocate, and their indices are checked.
    """
    ask: Any = numba.njit(boundscheck=True)(kind.decide)
    tell: Any = numba.njit(boundscheck=True)(kind.on_packet)
    try:
        this = numba.typeof(record(own))
        tell.compile((this, numba.float64, numba.int64, numba.boolean))
        ask.compile((this, numba.typeof(Moment(0.0, False, 0.0, False, 0, 0.0))))
    except (numba.NumbaError, TypeError) as error:
        raise InputError(f"cannot compile {kind.__name__}: {error}") from error
    answer, types = ask.nopython_signatures[0].return_type, numba.types
    pair = isinstance(answer, types.BaseTuple) and len(answer) == 2
    if not (pair and all(isinstance(each, types.Integer | types.Float) for each in answer)):
        raise InputError(f"{kind.__name__}.decide {_ANSWER}. It returns {answer}")
    return ask, tell


def names_a_file(name: str) -> bool:
    """Whether a policy's name is one for `load_policy`."""
    return ".py:" in name or name.endswith(".py")


def load_policy(name: str) -> Policy:
    """Run the file of `FILE.py:NAME`, and give its policy of that name. A class is called with no arguments."""
    file, _, attribute = name.rpartition(":")
    if not (file.endswith(".py") and attribute.isidentifier()):
        raise InputError(f"name a policy of your own as FILE.py:CLASS, not {name}")
    if not Path(file).is_file():
        raise InputError(f"cannot read {file}: there is no such file")
    found = runpy.run_path(file)
    if attribute not in found:
        raise InputError(f"{file} has no {attribute}")
    policy = found[attribute]
    if not hasattr(policy, "program"):
        raise InputError(f"{attribute} in {file} is not a policy: derive it from aidrx.CustomPolicy")
    try:
        return policy() if isinstance(policy, type) else policy  # type: ignore[no-any-return]
    except TypeError as error:
        raise InputError(f"cannot make {attribute} with no arguments: {error}") from error
