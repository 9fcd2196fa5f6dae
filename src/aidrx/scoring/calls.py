"""Telling a voice or video call from other traffic, by the times and sizes of its packets.

It looks at short windows all over the capture. Every threshold here is an assumption.
"""

import numpy as np
from numpy.typing import NDArray

from aidrx.trace import NO_REPLY, Trace

VOICE_5QI, VIDEO_5QI = 1, 2

_WINDOWS, _WINDOW_S = 32, 3
# A codec sends a frame every 20 ms, and in silence a descriptor every 160 ms (TS 26.093). Each has its jitter.
_FRAME_MS, _SILENCE_MS = (15, 25), (145, 175)
# A stream is unbroken if gaps longer than this take no more than a quarter of the window.
_LONGEST_GAP_MS = 250
_VOICE_BYTES, _VOICE_PER_S = 400, (15, 110)
_VIDEO_PER_S, _VIDEO_MBPS = (15, 3000), (0.1, 20)
# In a video call, the direction that carries less still has at least the voice.
_LEAST_RETURN_MBPS = 0.015


class _Stream:
    """One direction's packets in a window."""

    def __init__(self, time_ns: NDArray[np.int64], size_bytes: NDArray[np.int32], start_ns: int) -> None:
        within = slice(*np.searchsorted(time_ns, [start_ns, start_ns + _WINDOW_S * 10**9]))
        edges_ns = np.concatenate([[start_ns], time_ns[within], [start_ns + _WINDOW_S * 10**9]])
        self.sizes, self.gaps_ms = size_bytes[within], np.diff(edges_ns) / 1e6
        self.per_s, self.mbps = (
            len(self.sizes) / _WINDOW_S,
            int(self.sizes.sum(dtype=np.int64)) * 8e-6 / _WINDOW_S,
        )
        self.unbroken = self.gaps_ms[self.gaps_ms > _LONGEST_GAP_MS].sum() <= _WINDOW_S * 1000 / 4
        self.small = self.unbroken and (self.sizes <= _VOICE_BYTES).mean() >= 0.8

    def on_beat(self, *beats_ms: tuple[int, int]) -> bool:
        """Whether its packets are small, and most of the gaps between them lie in one of these ranges."""
        gaps_ms = self.gaps_ms[1:-1]
        on_beat = sum(np.count_nonzero((low <= gaps_ms) & (gaps_ms <= high)) for low, high in beats_ms)
        return bool(self.small and on_beat >= 0.6 * len(gaps_ms))


def _five_qi_in(dl: _Stream, ul: _Stream) -> int | None:
    less, more = sorted((dl, ul), key=lambda stream: stream.mbps)
    if (
        dl.on_beat(_FRAME_MS)
        or ul.on_beat(_FRAME_MS)
        or all(s.on_beat(_FRAME_MS, _SILENCE_MS) for s in (dl, ul))
    ):
        return VOICE_5QI if more.small else VIDEO_5QI if _is_video(more) else None
    # An app's voice is jittered, but unlike a game's traffic it is alike both ways.
    alike = max(dl.per_s, ul.per_s) <= 2 * min(dl.per_s, ul.per_s)
    if alike and all(s.small and _VOICE_PER_S[0] <= s.per_s <= _VOICE_PER_S[1] for s in (dl, ul)):
        return VOICE_5QI
    returns = less.unbroken and less.per_s >= _VIDEO_PER_S[0] and less.mbps >= _LEAST_RETURN_MBPS
    return VIDEO_5QI if returns and _is_video(more) else None


def _is_video(stream: _Stream) -> bool:
    rates = (
        _VIDEO_PER_S[0] <= stream.per_s <= _VIDEO_PER_S[1] and _VIDEO_MBPS[0] <= stream.mbps <= _VIDEO_MBPS[1]
    )
    return bool(stream.unbroken and not stream.small and rates)


def call_5qi(trace: Trace) -> int | None:
    """The 5QI of the call that fills most of the trace's time or holds most of its packets, if one does.

    Replies are left out, so a download and its ACKs are not taken for traffic that flows both ways. With no
    downlink at all, a steady beat is a sensor's.

    >>> from aidrx import generate
    >>> [call_5qi(generate(name, duration_s=30)) for name in ("voip", "call", "web")]
    [1, 2, None]
    """
    lanes, last_ns = trace.lanes, trace.end_ns - _WINDOW_S * 10**9
    if not len(lanes.dl_index) or last_ns < trace.start_ns:
        return None
    own = lanes.ul_answers == NO_REPLY
    dl, ul = (lanes.dl_time_ns, lanes.dl_bytes), (lanes.ul_time_ns[own], lanes.ul_bytes[own])
    places = (np.arange(_WINDOWS) + 0.5) / _WINDOWS
    by_packets = trace.time_ns[(places * len(trace)).astype(int)] - _WINDOW_S * 10**9 // 2
    by_time = trace.start_ns + (places * (last_ns - trace.start_ns)).astype(np.int64)
    for starts_ns in (by_packets.clip(trace.start_ns, last_ns), by_time):
        found = [_five_qi_in(_Stream(*dl, start), _Stream(*ul, start)) for start in starts_ns.tolist()]
        if found.count(None) < _WINDOWS / 2:
            # A video call has stretches with the camera off, but a voice call has no video.
            return VIDEO_5QI if found.count(VIDEO_5QI) >= _WINDOWS / 8 else VOICE_5QI
    return None
