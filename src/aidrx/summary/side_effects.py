"""A policy's side effects, as a table and in a sentence."""

from aidrx.radio.qos import USUAL_SLOWDOWN
from aidrx.scoring.side_effects import PROBES, Effect, Probe, SideEffects
from aidrx.summary.blocks import Table
from aidrx.summary.wording import printable, signed


def _label(probe: Probe) -> str:
    if not probe.round_trip_ms:
        return "A push, the first packet after silence"
    size = probe.size_bytes
    kind = (
        "Ping"
        if not size
        else f"{size / 1e6:g} MB download"
        if size >= 1e6
        else f"{size / 1e3:g} kB download"
    )
    return f"{kind}, {probe.round_trip_ms} ms path"


def _figures(effect: Effect) -> list[str]:
    times = ["unknown" if ms is None else f"{ms:,.1f}" for ms in effect]
    return [*times, "" if effect.change is None else signed(effect.change)]


def worst_side_effect(effects: SideEffects) -> str | None:
    """For a verdict, if the policy slows a ping or a download by more than the usual limit for exchanges."""
    changes = {key: effects[key].change or 0 for key, probe in PROBES.items() if probe.round_trip_ms}
    if changes[worst := max(changes, key=changes.__getitem__)] < USUAL_SLOWDOWN + 0.005:
        return None
    kind, _, path = _label(PROBES[worst]).partition(", ")
    unchecked = "The capture has no exchanges to check it on. " * (effects["exchanges"].time_ms is None)
    return (
        f"{unchecked}Mind its side effects: a {kind.replace('Ping', 'ping')} on a {path} would take "
        f"{changes[worst]:,.0%} longer than under the baseline."
    )


def side_effect_table(effects: SideEffects, name: str, *, open_loop: bool, explained: bool = True) -> Table:
    """`name` is the policy's. If it is the baseline, there is one column of times."""
    labels = {key: _label(probe) for key, probe in PROBES.items()}
    if effects["exchanges"].time_ms is not None:
        labels = {"exchanges": "The capture's exchanges" + ", open-loop" * open_loop} | labels
    columns = 2 if effects.of_baseline else 4
    against = (
        "which is the baseline"
        if effects.of_baseline
        else f"beside the baseline ({effects.baseline.describe()})"
    )
    caption = f"These are mean times under {printable(name)}, {against}."
    if explained:
        caption += (
            f" The push, pings and downloads are simulated apart from the capture, each after {effects.silence_s:g} s "
            "or more of silence. A path's time is the round trip between the gNB and the server. Downloads include "
            "the TCP and TLS handshakes and slow start."
        )
    if effects.problem:
        caption += f" Some times are unknown, since {printable(effects.problem, 300)}."
    return Table(
        headers=["Side effects (ms)", "Time", "Baseline", "Change"][:columns],
        rows=[[label, *_figures(effects[key])][:columns] for key, label in labels.items()],
        caption=caption,
    )
