"""The reply guess, scored against TCP headers: `python -m benchmarks.reading_replies CAPTURE...`.

Each device's TCP packets are reduced to a table of times, sizes and peers, which is read again. The guess is
right about a packet if the headers also make it a reply.
"""

import sys
from collections import Counter

import numpy as np

from aidrx.errors import InputError
from aidrx.readers import inspect, read_trace
from aidrx.trace import NO_REPLY

WINDOWS_MS = 5, 50, 200


def devices(path):
    found = inspect(path)
    return [found.trace] if found.trace else [read_trace(path, device=each[0]) for each in found.candidates]


def tally(trace, window_ms):
    tcp = np.array([" tcp" in name for name in trace.flow_names])[trace.flow]
    if tcp.sum() < 2:
        return Counter()
    peers, up = np.array([name.split()[0] for name in trace.flow_names])[trace.flow[tcp]], trace.uplink[tcp]
    table = {
        "time_ns": trace.time_ns[tcp],
        "length": trace.size_bytes[tcp],
        "source": np.where(up, "device", peers),
        "destination": np.where(up, peers, "device"),
    }
    guessed = read_trace(table, device="device", reply_window_ms=window_ms).answers
    true, said = trace.answers[tcp] != NO_REPLY, guessed != NO_REPLY
    same = true & said & (np.flatnonzero(tcp)[guessed] == trace.answers[tcp])
    small = true & (table["length"] <= table["length"].min() + 45)
    counts = {"uplink": up, "true": true, "said": said, "both": true & said, "same": same}
    return Counter({name: int(mask.sum()) for name, mask in (counts | {"small": small}).items()})


def main(*paths):
    traces = []
    for path in paths:
        try:
            traces += devices(path)
        except InputError as error:
            print(f"skipped: {error}", file=sys.stderr)
    for window_ms in WINDOWS_MS:
        parts = [tally(trace, window_ms) for trace in traces]
        n = sum(parts, Counter())
        if not n["both"]:
            sys.exit("give some captures with TCP in both directions")
        print(
            f"{window_ms} ms window, {sum(map(bool, parts))} devices, {n['uplink']:,} uplink segments, "
            f"{n['true']:,} replies: precision {n['both'] / n['said']:.1%}, recall {n['both'] / n['true']:.1%} "
            f"({n['both'] / n['small']:.1%} of small ones), same cause {n['same'] / n['both']:.1%}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
