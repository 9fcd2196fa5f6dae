"""The standard models against the figures of TR 38.840 8.2 and TR 38.838 clause 5."""

import numpy as np
import pytest
from scipy import stats

from aidrx.generators import generate


def test_poisson_gaps_are_exponential_and_independent():
    trace = generate("poisson", duration_s=2000, rate_per_s=50, size_bytes=321)
    gaps_ms = np.diff(trace.time_ns) / 1e6
    assert stats.kstest(gaps_ms, stats.expon(scale=20).cdf).pvalue > 0.01
    assert abs(np.corrcoef(gaps_ms[:-1], gaps_ms[1:])[0, 1]) < 0.01
    assert set(trace.size_bytes) == {321}


def test_poisson_count_varies_as_a_poisson_count_does():
    counts = [len(generate("poisson", duration_s=1, rate_per_s=4, seed=seed)) for seed in range(1000)]
    assert np.mean(counts) == pytest.approx(4, abs=0.2)
    assert np.var(counts) == pytest.approx(4, abs=0.6)


@pytest.mark.parametrize(("name", "size", "gap_ms"), [("ftp", 500_000, 200), ("messaging", 100_000, 2000)])
def test_files_have_3gpps_size_and_mean_gap(name, size, gap_ms):
    trace = generate(name, duration_s=gap_ms * 20)
    assert set(trace.size_bytes) == {size}
    assert trace.ul_packets == 0
    assert stats.kstest(np.diff(trace.time_ns) / 1e6, stats.expon(scale=gap_ms).cdf).pvalue > 0.01


@pytest.mark.parametrize("name", ["ftp", "xr"])
def test_splitting_into_packets_keeps_times_and_bytes(name):
    whole, cut = generate(name, duration_s=5), generate(name, duration_s=5, packet_bytes=1400)
    times, first = np.unique(cut.time_ns, return_index=True)
    assert cut.size_bytes.max() == 1400
    assert np.array_equal(times, whole.time_ns)
    assert np.array_equal(np.add.reduceat(cut.size_bytes, first), whole.size_bytes)


def test_voip_fills_the_share_of_slots_in_3gpps_calibration():
    trace = generate("voip", duration_s=20_000)
    assert len(trace) / (trace.duration_s * 2000) == pytest.approx(0.0140, abs=0.0004)
    talk = trace.size_bytes == 40
    gaps_ms = np.round(np.diff(trace.time_ns) / 1e6)
    assert set(trace.size_bytes) == {15, 40}
    assert set(gaps_ms[talk[:-1]]) == {20}
    assert set(gaps_ms[~talk[:-1] & ~talk[1:]]) == {160}
    assert talk.sum() * 0.02 / trace.duration_s == pytest.approx(0.5, abs=0.02)
    assert talk.sum() * 0.02 / (talk[1:] & ~talk[:-1]).sum() == pytest.approx(2.0, rel=0.05)


def test_voip_phase_depends_on_the_seed():
    phases_ms = [generate("voip", duration_s=1, seed=seed).time_ns[0] / 1e6 for seed in range(200)]
    assert stats.kstest(phases_ms, stats.uniform(0, 20).cdf).pvalue > 0.01


def test_in_a_two_way_voip_call_one_side_talks_at_a_time():
    trace = generate("voip", duration_s=100, uplink=True)
    talk = trace.size_bytes == 40
    assert talk.sum() == 100 * 50
    assert 0.25 < trace.uplink[talk].mean() < 0.75


def test_xr_frames_are_truncated_gaussians():
    trace = generate("xr", duration_s=600, fps=60, rate_mbps=45)
    mean_bytes = 45e6 / 60 / 8
    sizes = stats.truncnorm(-0.5 / 0.105, 0.5 / 0.105, mean_bytes, 0.105 * mean_bytes)
    assert stats.kstest(trace.size_bytes, sizes.cdf).pvalue > 0.01
    jitter_ms = trace.time_ns / 1e6 - np.arange(len(trace)) * 1000 / 60
    jitter_ms -= (jitter_ms.min() + jitter_ms.max()) / 2
    assert np.ptp(jitter_ms) <= 8
    assert stats.kstest(jitter_ms, stats.truncnorm(-2, 2, 0, 2).cdf).pvalue > 0.01


def test_xr_pose_is_100_bytes_every_4_ms():
    lanes = generate("xr", duration_s=10, uplink=True).lanes
    assert set(lanes.ul_bytes) == {100}
    assert np.diff(lanes.ul_time_ns) == pytest.approx(4e6, abs=1)
