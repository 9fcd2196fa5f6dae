"""What an output may replace, and what a failed one leaves behind."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import aidrx
from aidrx import InputError, _files
from aidrx._files import open_output
from aidrx.predictors.models import Models, pretrained
from aidrx.report import save_chart

OUT = Path("out")
NOT_OURS = "will not replace out: aidrx did not write it.*--force"


@pytest.fixture(autouse=True)
def record(tmp_path_factory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AIDRX_STATE_DIR", str(state := tmp_path_factory.mktemp("state")))
    return state / "aidrx-outputs"


def write(content, path=OUT, kind="table", **options):
    with open_output(path, kind, **options) as file:
        file.write(content)


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_a_users_file_is_replaced_only_by_force_and_is_then_ours():
    OUT.write_bytes(b"mine")
    OUT.chmod(0o600)
    with pytest.raises(InputError, match=NOT_OURS):
        write(b"first")
    assert files() == {"out": b"mine"}
    write(b"first", force=True)
    write(b"second")
    assert (files(), OUT.stat().st_mode & 0o777) == ({"out": b"second"}, 0o600)


def test_an_edit_makes_it_the_users_even_with_the_same_size_and_time():
    write(b"cycle 40")
    before = OUT.stat()
    OUT.write_bytes(b"cycle 80")
    os.utime(OUT, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(InputError, match=NOT_OURS):
        write(b"cycle 20")


def test_a_copy_that_the_user_kept_is_the_users():
    write(b"ours", "first")
    Path("first").rename(OUT)
    with pytest.raises(InputError, match=NOT_OURS):
        write(b"new")


def test_one_kind_of_output_does_not_replace_another():
    write(b"packets", kind="capture")
    with pytest.raises(InputError, match="it is a capture from aidrx, and not a report"):
        write(b"<html>", kind="report")


def test_an_empty_file_holds_nothing_to_lose():
    OUT.touch()
    write(b"new")
    assert files() == {"out": b"new"}


def test_a_read_only_file_needs_force_even_if_it_is_ours():
    write(b"old")
    OUT.chmod(0o444)
    with pytest.raises(InputError, match="read-only"):
        write(b"new")
    write(b"new", force=True)
    assert files() == {"out": b"new"}


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_no_force_replaces_an_input_under_any_name(link):
    write(b"ours", "input")
    link(OUT, "input")
    with pytest.raises(InputError, match="it is an input"):
        write(b"new", inputs=["input"], force=True)


def test_a_symbolic_link_stays_and_the_rule_holds_for_its_target():
    OUT.symlink_to("target")
    write(b"first")
    write(b"second", "target")
    write(b"third")
    assert OUT.is_symlink() and files() == {"out": b"third", "target": b"third"}
    Path("target").write_bytes(b"mine")
    with pytest.raises(InputError, match=NOT_OURS):
        write(b"fourth")


def test_another_hard_link_keeps_the_old_content():
    write(b"old")
    Path("kept").hardlink_to(OUT)
    write(b"new")
    assert files() == {"out": b"new", "kept": b"old"}


@pytest.mark.parametrize(
    ("name", "message"),
    [("loop", "symbolic links"), ("x" * 300, "too long"), (".", "a folder"), ("a/b", "no folder")],
)
def test_an_impossible_name_is_explained(name, message):
    Path("loop").symlink_to("loop")
    with pytest.raises(InputError, match=f"cannot write.*{message}"):
        write(b"new", name, force=True)


def test_a_file_that_appears_during_the_work_is_kept():
    with pytest.raises(InputError, match=NOT_OURS), open_output(OUT, "table") as file:
        file.write(b"new")
        OUT.write_bytes(b"mine")
    assert files() == {"out": b"mine"}


def test_a_pipe_is_written_to():
    os.mkfifo(OUT)
    writer = threading.Thread(target=write, args=[b"new"])
    writer.start()
    assert OUT.read_bytes() == b"new"
    writer.join()
    assert OUT.is_fifo()


def test_standard_output_that_is_a_file_is_added_to(capfd):
    os.write(1, b"before ")
    write(b"new", "/dev/stdout")
    assert capfd.readouterr().out == "before new"


def test_a_large_file_is_known_by_its_start_size_and_time(monkeypatch):
    monkeypatch.setattr(_files, "_HASHED_BYTES", 4)
    write(b"long and first")
    write(b"long and later")
    OUT.write_bytes(b"long and yours")
    os.utime(OUT, (0, OUT.stat().st_mtime + 1))
    with pytest.raises(InputError, match=NOT_OURS):
        write(b"new")


def test_without_a_record_new_files_are_written_and_old_ones_kept(record):
    record.touch()
    write(b"first")
    with pytest.raises(InputError, match="AIDRX_STATE_DIR"):
        write(b"second")
    assert files() == {"out": b"first"}


def test_the_record_forgets_its_oldest_entries(record, monkeypatch):
    monkeypatch.setattr(_files, "_MOST_ENTRIES", 10)
    for number in range(25):
        write(b"first", str(number))
        for entry in record.iterdir():
            os.utime(entry, (0, entry.stat().st_mtime - 1))
    assert len(list(record.iterdir())) <= 10
    write(b"second", "17")
    with pytest.raises(InputError, match="did not write it"):
        write(b"second", "0")


def test_parallel_runs_can_write_the_same_file():
    contents = [b"%d" % number * 1000 for number in range(200)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, contents))
    assert files().keys() == {"out"} and OUT.read_bytes() in contents


def test_every_python_call_that_writes_keeps_the_rule():
    trace = aidrx.generate("voip", duration_s=60)
    result, tuning = aidrx.simulate("baseline", trace), aidrx.tune(trace, five_qi=1, gnb="srsran")
    calls = {
        "a.pcap": lambda path, **force: aidrx.write_trace(trace, path, **force),
        "a.html": lambda path, **force: aidrx.write_report(result, path, **force),
        "a.svg": lambda path, **force: save_chart(aidrx.charts(result)["energy"], path, **force),
        "a.yml": tuning.save,
        "a.model": Models(forecaster=pretrained()).save,
    }
    for name, call in calls.items():
        Path(name).write_bytes(b"mine")
        with pytest.raises(InputError, match="force=True"):
            call(name)
        call(name, force=True)
        call(name)
        assert Path(name).read_bytes() != b"mine"
    with pytest.raises(InputError, match="it is an input"):
        aidrx.tune(trace, five_qi=1, baseline="a.yml").save("a.yml", force=True)
