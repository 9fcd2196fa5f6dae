"""What a user can tell the readers, and the limits on what they take."""

from dataclasses import dataclass

from aidrx._checks import check_choice, check_range
from aidrx.trace import ACK_BYTES

# Assumptions, each set well above real use.
MAX_PACKETS = 200_000_000
MAX_FLOWS = 2**22
MAX_RECORD_BYTES = 2**24
MAX_UNPACKED_BYTES = 256 * 10**9
MAX_EXPANSION = 200
EXPANSION_FREE_BYTES = 128 * 10**6

NS_PER_UNIT = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The keyword arguments of `read_trace`, `read_devices` and `inspect`. Each is also a flag."""

    device: str | None = None
    reply_bytes: int = ACK_BYTES
    reply_window_ms: float = 50.0
    keep_local_acks: bool = False
    time_column: str | None = None
    size_column: str | None = None
    direction_column: str | None = None
    source_column: str | None = None
    destination_column: str | None = None
    ue_column: str | None = None
    seen_from: str | None = None
    time_unit: str | None = None
    times: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        check_range("reply_bytes", self.reply_bytes, 0, 10**6, whole=True)
        check_range("reply_window_ms", self.reply_window_ms, 0, 10**6)
        choices = {
            "time_unit": tuple(NS_PER_UNIT),
            "times": ("clock", "gaps"),
            "seen_from": ("device", "network"),
        }
        for name, legal in choices.items():
            if getattr(self, name) is not None:
                check_choice(name, getattr(self, name), legal)
