import json

import numpy as np
import pytest

from aidrx import InputError, Trace
from aidrx.cli import main
from aidrx.generators import MODELS, OPTIONS, generate
from aidrx.readers import read_trace


def assert_valid(trace, duration_s):
    """`from_arrays` refuses times out of order, empty packets and replies that precede their cause."""
    Trace.from_arrays(
        time_s=trace.time_ns / 1e9,
        size_bytes=trace.size_bytes,
        uplink=trace.uplink,
        answers=trace.answers,
        from_first_packet=False,
    )
    assert trace.end_ns == round(duration_s * 1e9)
    assert set(trace.flow) <= set(range(len(trace.flow_names)))


@pytest.mark.parametrize("name", MODELS)
def test_a_seed_repeats_a_valid_trace(name):
    first, again, other = (generate(name, duration_s=30, seed=seed) for seed in (1, 1, 2))
    assert_valid(first, 30)
    assert first.origin.generated
    assert first.origin.records == len(first) > 0
    assert np.array_equal(first.time_ns, again.time_ns)
    assert np.array_equal(first.size_bytes, again.size_bytes)
    assert not np.array_equal(first.time_ns, other.time_ns)


@pytest.mark.parametrize("name", MODELS)
def test_each_option_works_at_both_ends_of_its_range(name):
    for option in MODELS[name].defaults.keys() - {"duration_s"}:
        for value in (OPTIONS[option].low, OPTIONS[option].high):
            if (name, option, value) != ("video", "rate_mbps", 10_000):  # its buffer alone takes seconds
                assert_valid(generate(name, duration_s=0.001, **{option: value}), 0.001)


@pytest.mark.parametrize(("alias", "name"), [("ftp3", "ftp"), ("IM", "messaging"), ("video_call", "call")])
def test_aliases(alias, name):
    assert generate(alias, duration_s=1).origin.name == f"generated {name}"


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("tv", {}, "no traffic model 'tv'.*poisson"),
        ("voip", {"fps": 3}, "voip has no option fps; it takes duration_s, uplink"),
        ("web", {"duration_s": 0}, "duration_s must be"),
        ("web", {"rtt_ms": float("nan")}, "rtt_ms must be"),
        ("poisson", {"size_bytes": 1.5}, "size_bytes must be a whole number"),
        ("xr", {"uplink": "no"}, "uplink must be"),
        ("xr", {"seed": -1}, "seed must be"),
        ("poisson", {"rate_per_s": 1e8}, "the limit is 100,000,000"),
        ("video", {"rate_mbps": 1e4, "duration_s": 1e4}, "the limit is"),
        ("web", {"duration_s": 3e7, "page_gap_s": 1}, "the limit is"),
        ("call", {"duration_s": 1e6}, "the limit is"),
    ],
)
def test_bad_settings_are_named(name, options, message):
    with pytest.raises(InputError, match=message):
        generate(name, **options)


@pytest.mark.parametrize("suffix", ["csv", "pcap"])
def test_the_command_writes_what_the_function_gives(tmp_path, capsys, suffix):
    path = tmp_path / f"out.{suffix}"
    main(
        ["generate", "video", "-o", str(path), "--duration-s", "9", "--rtt-ms", "60", "--seed", "4", "--json"]
    )
    made, read = generate("video", duration_s=9, rtt_ms=60, seed=4), read_trace(path)
    assert json.loads(capsys.readouterr().out)["dl_packets"] == made.dl_packets
    assert np.array_equal(read.uplink, made.uplink)
    assert read.time_ns == pytest.approx(made.time_ns - made.time_ns[0], abs=1000)


def test_the_command_says_that_traffic_is_generated(tmp_path, capsys):
    main(["generate", "xr", "--uplink", "--duration-s", "2", "-o", str(tmp_path / "xr.csv")])
    assert "generated xr packets" in (text := capsys.readouterr().out)
    assert "500 up" in text


def test_the_command_writes_no_empty_file(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["generate", "im", "--duration-s", "0.001", "-o", str(tmp_path / "im.csv")])
    assert "no packet came" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_help_lists_every_model_and_option(capsys):
    main(["generate", "--help"])
    text = capsys.readouterr().out
    assert all(f"{name}:" in text for name in MODELS)
    assert all(f"--{name.replace('_', '-')}" in text for name in OPTIONS)
