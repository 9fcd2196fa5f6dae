import io
import json
from contextlib import redirect_stdout
from dataclasses import replace

import polars as pl
import pytest

from aidrx import InputError, Trace, generate, write_trace
from aidrx.cli import main
from aidrx.paper import prediction, reproduce, traffic
from aidrx.paper.reproduction import FIGURES, TABLES
from aidrx.training import gaps
from tests.report.browser import CHROMIUM, check_layout, chromium, opened

NAMES = "<img src=x onerror=alert(1)>.csv", "=1+1.csv"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The folder and JSON of one small run of the command."""
    folder, printed = tmp_path_factory.mktemp("paper"), io.StringIO()
    for name, model in zip(NAMES, ("call", "video"), strict=True):
        write_trace(generate(model, duration_s=10), folder / name)
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(printed):
        patch.setattr(prediction, "QUICK_UPDATES", 20)
        patch.setattr(traffic, "POISSON_PACKETS", 1000)
        main(
            [
                "reproduce",
                *(str(folder / name) for name in NAMES),
                "-o",
                str(folder / "out" / "paper"),
                "--json",
            ]
        )
    return folder / "out" / "paper", json.loads(printed.getvalue())


def test_it_writes_the_report_every_figure_twice_and_every_table(run):
    folder, result = run
    expected = {f"{name}.{ending}" for name in FIGURES for ending in ("svg", "png")}
    assert {path.name for path in folder.iterdir()} == {
        "report.html",
        *expected,
        *(f"{n}.csv" for n in TABLES),
    }
    assert [each["trace"] for each in result["traces"]] == list(NAMES)
    assert pl.read_csv(folder / "claims.csv")["verdict"].to_list() == [c["verdict"] for c in result["claims"]]
    assert str(folder.parent.parent) not in (folder / "report.html").read_text("utf-8")


@pytest.mark.skipif(not CHROMIUM, reason="no chromium on PATH")
def test_the_report_draws_offline_on_a_phone(run):
    with chromium() as browser, opened(browser, run[0] / "report.html", 360) as page:
        check_layout(page)
        assert page.locator("figure").count() == len(FIGURES)
        assert page.inner_text(".answer") == run[1]["verdict"]
        assert NAMES[0] in page.inner_text(".subject")


def test_full_training_resumes_and_stand_ins_are_named(tmp_path, monkeypatch):
    for role in ("TRACE_1", "TRACE_2"):
        small = replace(getattr(traffic, role), packets=1000, units=32, epochs=5)
        for module in ("traffic", "reproduction"):
            monkeypatch.setattr(f"aidrx.paper.{module}.{role}", small)
    monkeypatch.setattr("aidrx.paper.Reproduction.write", lambda *_, **__: None)
    first = reproduce(output=tmp_path, full=True)
    monkeypatch.setattr(gaps, "compiled", None)  # so any further training would fail
    again = reproduce(output=tmp_path, full=True)
    assert again.tables["sweeps"].equals(first.tables["sweeps"])
    assert "Generated stand-ins, not captures" in again._repr_html_()


def test_bad_input_is_refused_before_any_training(tmp_path, monkeypatch):
    monkeypatch.setattr(gaps, "fit", None)
    source = tmp_path / "speed.csv"
    write_trace(generate("call", duration_s=10), source)
    with pytest.raises(InputError, match="give two traces"):
        reproduce(source)
    with pytest.raises(InputError, match="has 3 packets"):
        reproduce(source, Trace.from_arrays(time_s=[0, 1, 2]))
    with pytest.raises(InputError, match="it is an input"):
        reproduce(source, source, output=tmp_path)
    with pytest.raises(InputError, match="a folder is needed"):
        reproduce(source, source, output=source)
