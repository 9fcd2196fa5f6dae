"""Poisson and periodic traffic, and the models with which 3GPP evaluates power saving. Downlink unless asked."""

import numpy as np
from numpy.random import Generator

from aidrx.generators.streams import (
    Floats,
    Ints,
    Stream,
    bounded,
    periodic_times,
    poisson_times,
    split,
)

# TR 38.840 8.2, which takes its voice model from R1-070674.
VOICE_FRAME_S = 0.020
VOICE_BYTES = 40
MEAN_SPURT_S = 2.0
SILENCE_FRAMES = 8
SILENCE_BYTES = 15
# TR 38.838 5.1.1.1, 5.1.1.2 and 5.2.
XR_SIZE_SIGMA, XR_SIZE_LIMIT = 0.105, 0.5
XR_JITTER_SIGMA_S, XR_JITTER_LIMIT_S = 0.002, 0.004
POSE_PERIOD_S, POSE_BYTES = 0.004, 100


def poisson(rng: Generator, *, duration_s: float, rate_per_s: float, size_bytes: int) -> list[Stream]:
    return [Stream(flow="packets", time_s=poisson_times(rng, duration_s, rate_per_s), size_bytes=size_bytes)]


def periodic(
    rng: Generator, *, duration_s: float, period_ms: float, size_bytes: int, jitter_ms: float, uplink: bool
) -> list[Stream]:
    """A steady stream, such as voice without silence suppression, or a heartbeat. Its jitter is exponential."""
    streams = []
    for is_uplink in (False, True)[: 1 + uplink]:
        times = periodic_times(rng, duration_s, period_ms / 1000)
        times = times if is_uplink else np.sort(times + rng.exponential(jitter_ms / 1000, len(times)))
        streams.append(Stream(flow="stream", time_s=times, size_bytes=size_bytes, uplink=is_uplink))
    return streams


def ftp(
    rng: Generator, *, duration_s: float, file_bytes: int, mean_gap_ms: float, packet_bytes: int
) -> list[Stream]:
    """FTP model 3 (TR 38.840 8.2): files of one size reach the gNB whole, at Poisson times."""
    times = poisson_times(rng, duration_s, 1000 / mean_gap_ms)
    return [_arriving_whole("files", times, np.full(len(times), file_bytes), packet_bytes)]


messaging = ftp  # the same model, with smaller and rarer files


def voip(rng: Generator, *, duration_s: float, uplink: bool) -> list[Stream]:
    """A two-state Markov chain, stepped each frame, with equal talk and silence.

    That the phone's user talks exactly while the far end is silent is an assumption.
    """
    downlink_times = periodic_times(rng, duration_s, VOICE_FRAME_S)
    flips = rng.random(len(downlink_times)) < VOICE_FRAME_S / MEAN_SPURT_S
    talking = np.logical_xor.accumulate(flips) ^ (rng.random() < 0.5)
    frames = np.arange(len(flips))
    silence_due = (frames - np.maximum.accumulate(frames * flips)) % SILENCE_FRAMES == 0
    sides = [(downlink_times, talking, False)]
    if uplink:
        sides.append((periodic_times(rng, duration_s, VOICE_FRAME_S), ~talking, True))
    return [
        Stream(
            flow="voice",
            time_s=times[talks | silence_due],
            size_bytes=np.where(talks, VOICE_BYTES, SILENCE_BYTES)[talks | silence_due],
            uplink=is_uplink,
        )
        for times, talks, is_uplink in sides
    ]


def xr(
    rng: Generator, *, duration_s: float, fps: float, rate_mbps: float, uplink: bool, packet_bytes: int
) -> list[Stream]:
    """TR 38.838 clause 5: periodic frames whose size and jitter are truncated Gaussians."""
    ticks = periodic_times(rng, duration_s, 1 / fps) + XR_JITTER_LIMIT_S
    times = ticks + _truncated_normal(rng, XR_JITTER_SIGMA_S, XR_JITTER_LIMIT_S, len(ticks))
    sizes = rate_mbps * 1e6 / 8 / fps * (1 + _truncated_normal(rng, XR_SIZE_SIGMA, XR_SIZE_LIMIT, len(ticks)))
    streams = [_arriving_whole("video", times, np.ceil(sizes).astype(np.int64), packet_bytes)]
    if uplink:
        poses = periodic_times(rng, duration_s, POSE_PERIOD_S)
        streams.append(Stream(flow="pose", time_s=poses, size_bytes=POSE_BYTES, uplink=True))
    return streams


def _arriving_whole(flow: str, times: Floats, sizes: Ints, packet_bytes: int) -> Stream:
    if packet_bytes:
        group, _, sizes = split(sizes, packet_bytes)
        times = times[group]
    return Stream(flow=flow, time_s=times, size_bytes=sizes)


def _truncated_normal(rng: Generator, sigma: float, limit: float, count: int) -> Floats:
    """Values past the limit are drawn again: clipping would pile them up on it."""
    values = rng.normal(0, sigma, bounded(count))
    while (outside := np.flatnonzero(np.abs(values) > limit)).size:
        values[outside] = rng.normal(0, sigma, len(outside))
    return values
