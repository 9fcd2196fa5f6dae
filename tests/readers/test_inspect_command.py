import gzip
import io
import json
from dataclasses import asdict

import pytest

from aidrx.cli import main
from aidrx.cli.reading import Reading
from aidrx.readers import ReadOptions, inspect
from tests.readers import builders as b

CAPTURE = b.pcap(b.spaced([b.udp(b.SERVER, b.PHONE, 900), b.udp(b.PHONE, b.SERVER)]))


def test_the_flags_are_the_python_options():
    assert Reading().options() == asdict(ReadOptions())


def test_json_equals_the_python_call_and_text_gives_the_evidence(save, capsys):
    path = save(CAPTURE)
    main(["inspect", str(path), "--json", "--reply-window-ms", "5"])
    assert (
        json.loads(capsys.readouterr().out)
        == inspect(path, reply_window_ms=5).to_dict()
        != inspect(path).to_dict()
    )
    main(["inspect", str(path)])
    assert "its address is private" in capsys.readouterr().out


def test_compressed_standard_input(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CAPTURE))))
    main(["inspect", "-", "--json"])
    assert json.loads(capsys.readouterr().out).items() >= {"packets": 2, "format": "pcap (gzip)"}.items()


def test_an_ambiguous_device_fails_with_the_candidates(save, capsys):
    path = save(b.pcap(b.spaced([b.udp("192.0.2.1", "192.0.2.2")] * 2)))
    with pytest.raises(SystemExit, match="1"):
        main(["inspect", str(path), "--json"])
    out, err = capsys.readouterr()
    assert json.loads(out).items() >= {"records": 2, "device": None}.items()
    assert "192.0.2.2" in err and "--device" in err


def test_reading_prints_notes_to_standard_error(save, capsys):
    assert len(Reading().read(save(CAPTURE[:-1]))) == 1
    out, err = capsys.readouterr()
    assert (out, "cut off" in err) == ("", True)
