"""`aidrx inspect`."""

from collections.abc import Iterator
from typing import Annotated, Any

from cyclopts import Parameter

from aidrx._text import percent
from aidrx.cli.output import Json, progress_bars, show, show_json
from aidrx.cli.reading import Reading
from aidrx.errors import InputError


def inspect(
    trace: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    json: Json = False,
    reading: Reading = Reading(),
) -> None:
    """Say what a capture holds: the device, the evidence for it, its exchanges, and what is left out.

    Parameters
    ----------
    trace
        A pcap, pcapng, CSV, xlsx or Parquet file, compressed or not, or - for standard input.
    """
    from aidrx import readers

    with progress_bars():
        found = readers.inspect(trace, **reading.options())
    if json:
        show_json(found.to_dict())
    else:
        show(*(f"{label:<12}{text}" for label, text in _lines(found.to_dict())))
    if found.question:
        raise InputError(found.question)


def _lines(found: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield "File", f"{found['file']}: {found['format']}, {found['records']:,} records"
    if found["device"] is not None:
        yield "Device", ", ".join(found["device"]) or "(no addresses)"
        yield from _block("Evidence", found["evidence"])
        yield "Packets", f"{found['packets']:,} in {found['duration_s']:,.3f} s"
        yield "Downlink", f"{found['dl_packets']:,} packets, {found['dl_bytes']:,} bytes"
        yield "Uplink", f"{found['ul_packets']:,} packets, {found['ul_bytes']:,} bytes"
        share = f"{found['held_share']:.0%} of the uplink"
        yield "Replies", f"{found['replies']:,} ({share}); replay holds each until its cause is delivered"
        yield from _block("Causes", [f"{count:,} {how}" for how, count in found["causes"].items()])
        yield from _block("Exchanges", _exchanges(found["exchanges"]))
        if found["local_acks"]:
            made = "downlink packets are a capture app's own ACKs; replay leaves them out"
            yield "Local ACKs", f"{found['local_acks']:,} {made}"
        yield from _block(
            "Busiest", [f"{flow['name']}: {flow['packets']:,} packets" for flow in found["flows"][:5]]
        )
    yield from _block(
        "Left out", [f"{count:,} {cause}" for cause, count in found["left_out"].items()] or ["nothing"]
    )
    yield from _block("Notes", found["notes"])


def _exchanges(found: dict[str, Any]) -> list[str]:
    if not found["count"]:
        return ["none, so no slowdown can be measured"]
    return [
        f"{found['count']:,}, with {percent(found['packet_share'])} of the packets",
        f"length: median {found['median_ms']:,.0f} ms, longest {found['max_ms']:,.0f} ms",
        f"round trips: median {found['median_round_trips']:,}, most {found['max_round_trips']:,}",
    ]


def _block(label: str, texts: list[str]) -> Iterator[tuple[str, str]]:
    return ((label if index == 0 else "", text) for index, text in enumerate(texts))
