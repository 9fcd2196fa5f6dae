"""Streamed video, web browsing and a video call. No standard defines them: every figure is an assumption."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from aidrx.generators.exchanges import INITIAL_WINDOW, SEGMENT_BYTES, Exchanges
from aidrx.generators.streams import (
    Floats,
    Ints,
    Stream,
    bounded,
    members,
    periodic_times,
    poisson_times,
    scatter,
    split,
)
from aidrx.trace import NO_REPLY

REQUEST_BYTES = (300, 1100)
THINK_S = 0.012
TURNAROUND_S = (0.001, 0.008)
"""From the end of one response to the request that waited for it."""

BUFFER_S = 15.0
SOUND_MBPS, SOUND_CHUNK_S = 0.128, 10.0
REPORT_GAP_S, REPORT_ANSWER_BYTES = 15.0, 300

OTHER_HOSTS, OBJECTS_PER_HOST = 6, 4
MEAN_OBJECT_BYTES, MAX_OBJECT_BYTES, MEAN_DOCUMENT_BYTES = 40_000, 3_000_000, 45_000
PARSE_S = 0.35
OPENING_BYTES = np.array([(25, 70), (8, 8), (520, 4200)])
"""Request and response of the exchanges that open a connection: DNS, TCP's handshake, and TLS 1.3's."""

AUDIO_FRAME_S, AUDIO_BYTES = 0.020, 130
RTP_PAYLOAD_BYTES, RTP_HEADER_BYTES, RTP_SPACING_S = 1150, 50, 0.000_4
KEY_FRAME_GAP_S, KEY_FRAME_FACTOR = 10.0, 6.0
FEEDBACK_PERIOD_S, FEEDBACK_BYTES = 0.1, 90
CAPTURE_JITTER_S = 0.000_3


def video(
    rng: Generator, *, duration_s: float, rate_mbps: float, chunk_s: float, rtt_ms: float, path_mbps: float
) -> list[Stream]:
    """A player fills its buffer, then fetches a chunk for each one played. Sound has its own chunks."""
    streams = []
    for flow, mbps, length_s, sigma in (
        ("video", rate_mbps, chunk_s, 0.3),
        ("sound", SOUND_MBPS, SOUND_CHUNK_S, 0.03),
    ):
        count = bounded(
            (duration_s + BUFFER_S) / length_s, 2 + 1.5 * mbps * 1e6 / 8 * length_s / SEGMENT_BYTES
        )
        sizes = mbps * 1e6 / 8 * length_s * scatter(rng, sigma, count)
        chunks = _fetches(rng, sizes, rtt_ms, path_mbps)
        due_s = np.maximum(np.arange(count) * length_s - BUFFER_S, 0) + rng.exponential(0.04, count)
        # A chunk is asked for when it is due or when the one before has come, whichever is later.
        took_s = chunks.duration_s() + rng.uniform(*TURNAROUND_S, count)
        back_to_back_s = np.cumsum(took_s) - took_s
        idle_s = np.maximum.accumulate(due_s - back_to_back_s)
        chunks = replace(chunks, follows=idle_s > due_s - back_to_back_s)
        streams.append(chunks.stream(rng, flow, back_to_back_s + idle_s))
    return [*streams, _reports(rng, duration_s, rtt_ms, path_mbps)]


def web(
    rng: Generator, *, duration_s: float, page_gap_s: float, rtt_ms: float, path_mbps: float
) -> list[Stream]:
    """A page is a document from one host, and then objects from several others at once."""
    pages = bounded(
        duration_s / page_gap_s, 1.5 * OTHER_HOSTS * OBJECTS_PER_HOST * MEAN_OBJECT_BYTES / SEGMENT_BYTES
    )
    gaps_s = page_gap_s * scatter(rng, 0.7, 2 * pages + 50)  # ample to outlast the trace
    page_s = np.cumsum(gaps_s) - gaps_s
    page_s = page_s[page_s < duration_s]
    sizes = MEAN_DOCUMENT_BYTES * scatter(rng, 0.8, len(page_s))
    documents = _visits(rng, "pages", page_s, np.ones(len(page_s), np.int64), sizes, rtt_ms, path_mbps)

    page, _ = members(1 + rng.poisson(OTHER_HOSTS - 1, len(page_s)))
    found_s = documents.end_s[page] + PARSE_S * scatter(rng, 1.1, len(page))
    counts = rng.geometric(1 / OBJECTS_PER_HOST, len(page))
    sizes = np.minimum(MEAN_OBJECT_BYTES * scatter(rng, 1.5, bounded(int(counts.sum()))), MAX_OBJECT_BYTES)
    objects = _visits(rng, "objects", found_s, counts, sizes, rtt_ms, path_mbps)
    waits_for = np.full(len(objects.stream.time_s), NO_REPLY)
    waits_for[objects.first] = documents.last[page]
    return [
        documents.stream,
        replace(objects.stream, waits_for=waits_for),
        _reports(rng, duration_s, rtt_ms, path_mbps),
    ]


def call(
    rng: Generator, *, duration_s: float, fps: float, rate_mbps: float, ul_rate_mbps: float, jitter_ms: float
) -> list[Stream]:
    """RTP both ways. Each sender keeps its own clock, so no packet is a reply."""
    bounded(
        duration_s, 2 * (1 / AUDIO_FRAME_S + fps) + (rate_mbps + ul_rate_mbps) * 1e6 / 8 / RTP_PAYLOAD_BYTES
    )
    streams = []
    for uplink, mbps, jitter_s in ((False, rate_mbps, jitter_ms / 1000), (True, ul_rate_mbps, 0.0)):
        audio_s, frame_s, feedback_s = (
            _delayed(rng, periodic_times(rng, duration_s, period_s), jitter_s + CAPTURE_JITTER_S)
            for period_s in (AUDIO_FRAME_S, 1 / fps, FEEDBACK_PERIOD_S)
        )
        key_share = 1 / (KEY_FRAME_GAP_S * fps)
        weight = np.where(rng.random(len(frame_s)) < key_share, KEY_FRAME_FACTOR, 1.0)
        weight *= scatter(rng, 0.35, len(frame_s)) / (1 + key_share * (KEY_FRAME_FACTOR - 1))
        frame, rank, payload = split(_whole(mbps * 1e6 / 8 / fps * weight), RTP_PAYLOAD_BYTES)
        video_s = frame_s[frame] + rank * RTP_SPACING_S / max(mbps, 1)
        audio_bytes = _whole(AUDIO_BYTES * scatter(rng, 0.12, len(audio_s)))
        streams += [
            Stream(flow="audio", time_s=audio_s, size_bytes=audio_bytes, uplink=uplink),
            Stream(flow="video", time_s=video_s, size_bytes=payload + RTP_HEADER_BYTES, uplink=uplink),
            Stream(flow="feedback", time_s=feedback_s, size_bytes=FEEDBACK_BYTES, uplink=uplink),
        ]
    return streams


def _whole(sizes: Floats) -> Ints:
    return np.ceil(sizes).astype(np.int64)


def _delayed(rng: Generator, times_s: Floats, mean_s: float) -> Floats:
    """Through a queue: each is late by a random time, and none overtakes."""
    return np.maximum.accumulate(times_s + mean_s * scatter(rng, 0.8, len(times_s)))


def _fetches(rng: Generator, sizes: Floats, rtt_ms: float | Floats, path_mbps: float) -> Exchanges:
    """Requests on connections that have been idle, so that each starts slowly (RFC 5681 4.1)."""
    count = len(sizes)
    return Exchanges(
        request_bytes=rng.integers(*REQUEST_BYTES, count),
        response_bytes=_whole(sizes),
        rtt_s=rtt_ms / 1000 * scatter(rng, 0.08, count),
        think_s=THINK_S * scatter(rng, 0.9, count),
        path_mbps=path_mbps * scatter(rng, 0.25, count),
        window=np.full(count, INITIAL_WINDOW),
        acked=np.ones(count, np.bool_),
        follows=np.zeros(count, np.bool_),
    )


def _reports(rng: Generator, duration_s: float, rtt_ms: float, path_mbps: float) -> Stream:
    """The small requests that an app sends home now and then."""
    start_s = poisson_times(rng, duration_s, 1 / REPORT_GAP_S)
    sizes = REPORT_ANSWER_BYTES * scatter(rng, 0.5, len(start_s))
    return _fetches(rng, sizes, rtt_ms, path_mbps).stream(rng, "reports", start_s)


class _Visits(NamedTuple):
    stream: Stream
    end_s: Floats
    first: Ints
    last: Ints
    """Where each visit's first request, and the end of its last response, stand in `stream`."""


def _visits(
    rng: Generator, flow: str, start_s: Floats, counts: Ints, sizes: Floats, rtt_ms: float, path_mbps: float
) -> _Visits:
    """Open a connection at each of `start_s`, and fetch `counts` objects in turn."""
    host, step = members(counts + len(OPENING_BYTES))
    opening = step < len(OPENING_BYTES)
    request_bytes, response_bytes = OPENING_BYTES[np.minimum(step, len(OPENING_BYTES) - 1)].T
    response_bytes[~opening] = _whole(sizes)
    first = np.arange(len(step)) - step

    def sum_before(values: Floats) -> Floats:
        totals = np.cumsum(values) - values
        return np.asarray(totals - totals[first])

    fetches = _fetches(rng, response_bytes * 1.0, rtt_ms * scatter(rng, 0.5, len(counts))[host], path_mbps)
    fetches = replace(
        fetches,
        request_bytes=np.where(opening, request_bytes, fetches.request_bytes),
        think_s=np.where(opening, 0.0, fetches.think_s),
        window=INITIAL_WINDOW + _whole(sum_before(response_bytes * 1.0)) // SEGMENT_BYTES,
        acked=~opening,
        follows=step > 0,
    )
    took_s = fetches.duration_s() + rng.uniform(*TURNAROUND_S, len(step))
    asked_s = start_s[host] + sum_before(took_s)
    stream, final = fetches.stream(rng, flow, asked_s), np.cumsum(counts + len(OPENING_BYTES)) - 1
    first_requests = len(stream.time_s) - len(step) + np.flatnonzero(step == 0)
    return _Visits(stream, (asked_s + took_s)[final], first_requests, fetches.last_segments[final])
