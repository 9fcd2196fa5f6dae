"""No command loses a file, and a write that fails ends in one message."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import aidrx
from aidrx.cli import main

AIDRX = [sys.executable, "-m", "aidrx"]
SIMULATE = ["simulate", "baseline", "voip.csv"]
GNB = "cell_cfg:\n  band: 78\n  common_scs: 30\n  channel_bandwidth_MHz: 20\n"
# A command that is half-way through its output when it says so.
STALLED = """
import signal, sys, aidrx.cli, aidrx.readers.writers
def stall(trace, file):
    file.write(bytes(2**20))
    print("writing", file=sys.__stdout__, flush=True)
    sys.stdin.read()
aidrx.readers.writers._write_pcap = stall
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, getattr(signal, sys.argv.pop(1)))
aidrx.cli.main()
"""


@pytest.fixture(autouse=True)
def capture(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(aidrx.__file__).parents[1]))
    monkeypatch.chdir(tmp_path)
    aidrx.write_trace(aidrx.generate("voip", duration_s=60), "voip.csv")


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refusal(capsys, words):
    before = files()
    with pytest.raises(SystemExit, match="1"):
        main(words)
    assert files() == before
    return capsys.readouterr().err


def failure(words, **options):
    before = files()
    done = subprocess.run(words, stderr=subprocess.PIPE, text=True, **options)
    (message,) = (
        line for line in done.stderr.splitlines() if "compiling" not in line and "note:" not in line
    )
    assert (done.returncode, files()) == (1, before)
    return message


@pytest.mark.parametrize(
    "line",
    [
        "generate voip -o mine.pcap",
        "train absent.csv -o mine.model",
        *(f"compare absent.csv {flag}" for flag in ("--report mine.pcap", "-o mine.csv")),
        *(f"tune absent.csv {flag}" for flag in ("-o mine.json", "--front mine.csv", "--report mine.html")),
        *(
            f"simulate baseline absent.csv {flag} mine.csv"
            for flag in ("-o", "--packets", "--timeline", "--report")
        ),
        *(
            f"emulate snooze --ue true --network true {flag} mine.csv"
            for flag in ("-o", "--packets", "--pcap")
        ),
        "fleet absent.csv -o mine.csv",
    ],
)
def test_a_users_file_is_refused_before_anything_is_read(capsys, line):
    Path(name := line.split()[-1]).write_text("mine")
    assert f"will not replace {name}" in refusal(capsys, line.split())


@pytest.mark.parametrize("name", ["report.html", "rmse.csv", "figure-13.png"])
def test_reproduce_checks_its_whole_folder_before_training(capsys, monkeypatch, name):
    monkeypatch.setattr("aidrx.paper.prediction.forecast", None)
    Path(name).write_text("mine")
    assert f"will not replace {name}" in refusal(capsys, ["reproduce", "-o", "."])


@pytest.mark.parametrize(
    "line",
    [
        "generate voip -o out.pcap",
        "simulate baseline voip.csv -o out.json --packets out.csv --timeline out.parquet --report out.html",
        "compare voip.csv --policies always-on -o out.csv --report out.html",
        "tune voip.csv --5qi 1 -o out.json --front out.csv --report out.html",
        "fleet voip.csv --state state -o out.csv",
    ],
)
def test_force_replaces_a_users_files_and_a_second_run_needs_none(line):
    outputs = [Path(word) for word in line.split() if word.startswith("out.")]
    for path in outputs:
        path.write_text("mine")
    main([*line.split(), "--force"])
    main(line.split())
    assert all(path.read_bytes() != b"mine" for path in outputs)


def test_a_page_does_not_replace_generated_traffic(capsys):
    assert "it is a trace from aidrx" in refusal(capsys, ["compare", "--report", "voip.csv"])


@pytest.mark.parametrize("force", [[], ["--force"]])
def test_the_base_of_a_cell_file_is_an_input(capsys, force):
    Path("gnb.yml").write_text(GNB)
    Path("lab.toml").write_text('base = "gnb.yml"')
    assert "it is an input" in refusal(
        capsys, [*SIMULATE, "--cell", "lab.toml", "--report", "gnb.yml", *force]
    )


def test_a_file_on_standard_input_is_an_input():
    with Path("voip.csv").open() as file:
        words = [*AIDRX, "simulate", "baseline", "-", "-o", "voip.csv", "--force"]
        assert "it is an input" in failure(words, stdin=file)


@pytest.mark.parametrize(
    "line",
    [
        *(f"simulate baseline voip.csv --packets out.{ending}" for ending in ("csv", "parquet", "json")),
        *(f"generate voip -o out.{ending}" for ending in ("csv.gz", "parquet", "pcap")),
    ],
)
def test_a_write_that_runs_out_of_room_keeps_the_old_file(capsys, line):
    main(line.split())
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        message = refusal(capsys, line.split())
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert message.splitlines()[-1].startswith(
        f"aidrx: error: cannot write {line.split()[-1]}: File too large"
    )


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="no /dev/full")
@pytest.mark.parametrize("words", [SIMULATE, [*SIMULATE, "--json"], ["--help"]])
def test_a_full_standard_output_gets_one_message(words):
    with Path("/dev/full").open("w") as full:
        assert "cannot write standard output: No space left" in failure([*AIDRX, *words], stdout=full)


def test_a_read_only_folder_is_refused_before_anything_is_read():
    if os.getuid() == 0 and not shutil.which("setpriv"):
        pytest.skip("root can write anywhere")
    as_user = ["setpriv", "--bounding-set=-dac_override"] if os.getuid() == 0 else []
    Path("locked").mkdir(0o555)
    message = failure([*as_user, *AIDRX, "compare", "absent.csv", "-o", "locked/out.csv"])
    assert "cannot write locked/out.csv: Permission denied" in message


def stalled(on_hangup):
    words = [sys.executable, "-c", STALLED, on_hangup, "generate", "voip", "-o", "out.pcap"]
    process = subprocess.Popen(
        words, text=True, **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    )
    assert process.stdout.readline() == "writing\n"
    return process


@pytest.mark.parametrize(
    ("number", "message"),
    [
        (signal.SIGINT, "interrupted"),
        (signal.SIGTERM, "stopped by SIGTERM"),
        (signal.SIGHUP, "stopped by SIGHUP"),
    ],
)
def test_a_signal_during_a_write_leaves_no_partial_file(number, message):
    before = files()
    with stalled("SIG_DFL") as process:
        assert len(files()) == len(before) + 1
        process.send_signal(number)
        assert (process.wait(60), process.stderr.read()) == (128 + number, f"aidrx: {message}\n")
    assert files() == before


def test_under_nohup_a_hangup_changes_nothing():
    with stalled("SIG_IGN") as process:
        process.send_signal(signal.SIGHUP)
        process.communicate(timeout=60)
    assert (process.returncode, Path("out.pcap").stat().st_size) == (0, 2**20)
