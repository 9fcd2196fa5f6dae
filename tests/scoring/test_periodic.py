"""Finding periodic flows, and replaying changes to them."""

from dataclasses import replace

import numpy as np
import pytest

from aidrx import Cdrx, Trace, simulate
from aidrx.scoring.beats import find_beats
from aidrx.scoring.periodic import batched, thinned

REFERENCE = Cdrx(long_cycle_ms=160, inactivity_ms=100, on_duration_ms=8)


def apps(duration_s=0, sizes=100, **times_s):
    times = np.concatenate([*times_s.values()])
    flow = np.repeat(np.arange(len(times_s), dtype=np.int32), [*map(len, times_s.values())])
    order = np.argsort(times, kind="stable")
    trace = Trace.from_arrays(
        time_s=times[order],
        size_bytes=np.broadcast_to(sizes, len(times))[order],
        from_first_packet=False,
        duration_s=duration_s,
    )
    return replace(trace, flow=flow[order], flow_names=tuple(times_s))


@pytest.mark.parametrize("seed", range(5))
def test_a_period_is_found_through_jitter_missed_beats_and_a_late_close(seed):
    random = np.random.default_rng(seed)
    beats = np.delete(np.arange(1, 61) * 30 + random.uniform(-2, 2, 60), [7, 20, 21, 33, 40, 52])
    (found,) = find_beats(apps(chat=(beats[:, None] + [0, 0.06, 0.07, 5]).ravel()))
    assert found.period_ns / 1e9 == pytest.approx(30, rel=0.01)
    assert (len(found.start_ns), len(found.packets)) == (54, 4 * 54)


def test_a_keep_alive_is_found_among_its_apps_other_traffic():
    random = np.random.default_rng(0)
    times = np.append(np.arange(40) * 45.0, random.uniform(0, 1800, 50))
    (found,) = find_beats(apps(sizes=np.append([90] * 40, random.integers(200, 1400, 50)), chat=times))
    assert found.period_ns / 1e9 == pytest.approx(45, rel=0.01)


def test_random_traffic_and_streams_are_not_periodic():
    random = np.random.default_rng(0)
    flows = {f"app {n}": np.cumsum(random.exponential(0.3 * (1 + n % 40), 4 + n % 60)) for n in range(600)}
    assert len(find_beats(apps(**flows))) <= 3
    assert not find_beats(apps(call=np.arange(3000) * 0.02))


def test_the_savings_are_those_of_the_tails_that_go():
    # Each packet comes as an on-duration begins, so each lone one adds the same energy to 8.7625 a millisecond.
    trace = apps(640, mail=np.arange(40) * 16.0, chat=np.arange(20) * 32 + 8.0)
    lone, slot = 0.5 * (300 - 100) + 92.5 * (100 - 1), 0.5 * (300 - 100)
    staying = replace(simulate(REFERENCE, trace, cell="ideal"), itemise="all")
    total = 640_000 * 8.7625 + 60 * lone
    assert staying.energy == pytest.approx(total)
    mail, chat = staying.periodic.flows
    assert mail[:4] == ("mail", 16, 40, 1)
    assert (mail.saving_at_2x_period, mail.saving_at_4x_period) == pytest.approx(
        (20 * lone / total, 30 * lone / total)
    )
    assert chat.saving_if_batched == staying.periodic.saving_if_aligned
    assert chat.saving_if_batched == pytest.approx(20 * lone / total, abs=20 * slot / total)


def test_changed_traffic_keeps_its_causes_and_its_window():
    polls = [(10 * n + lag_s, not lag_s, 0) for n in range(6) for lag_s in (0, 0.05)]
    times, uplink, flow = zip(*sorted([*polls, (14, False, 1), (47, False, 1)]), strict=True)
    answers = [n - 1 if not uplink[n] and not flow[n] else -1 for n in range(len(times))]
    trace = Trace.from_arrays(time_s=times, uplink=uplink, answers=answers, duration_s=60)
    trace = replace(trace, flow=np.array(flow, np.int32), flow_names=("poll", "push"))
    (beats,) = find_beats(trace)
    for changed, requests_s in (
        (thinned(trace, beats, 2), [0, 20, 40]),
        (batched(trace, beats), [0, 14, 20, 30, 47, 50]),
    ):
        responses = np.flatnonzero(changed.answers >= 0)
        requests = changed.answers[responses]
        assert (changed.time_ns[requests] / 1e9).tolist() == requests_s
        assert changed.uplink[requests].all()
        assert (changed.time_ns[responses] - changed.time_ns[requests] == 50_000_000).all()
        assert changed.duration_s == 60
