"""The size of a report, and the time to write and open it: `python -m benchmarks.report`."""

import tempfile
import time
from functools import partial
from pathlib import Path

from aidrx import generate, simulate
from aidrx.paper import reproduce
from aidrx.report import write_report
from benchmarks.suite import best_time
from tests.report.browser import CHROMIUM, chromium, opened

_TRAFFIC = (
    ("web", {"duration_s": 300}),
    ("call", {"duration_s": 3200}),
    ("poisson", {"duration_s": 20_000}),
    ("poisson", {"duration_s": 2000, "rate_per_s": 5000}),
)


def seconds_to_open(path: Path) -> str:
    if not CHROMIUM:
        return "no chromium on PATH"
    with chromium() as browser:
        began = time.perf_counter()
        with opened(browser, path) as page:
            drawn = time.perf_counter()
            before = page.inner_text("output")
            page.click("button:text-is('All')")
            page.wait_for_function("old => document.querySelector('output').textContent !== old", arg=before)
            return f"opens in {drawn - began:.1f} s, zooms out in {time.perf_counter() - drawn:.1f} s"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        for model, options in _TRAFFIC:
            trace = generate(model, **options)
            run = partial(simulate, "baseline", trace)
            simulating, writing = best_time(run, 2), best_time(partial(write_report, run(), path), 2)
            print(
                f"{model:8}{len(trace):>11,} packets: {path.stat().st_size / 1e6:.1f} MB (goal: under 10), written in "
                f"{writing:.1f} s ({writing / simulating:,.0f} runs of the engine), {seconds_to_open(path)}"
            )
        print(
            f"reproduce, on stand-ins: {best_time(partial(reproduce, output=folder), 1):.0f} s (goal: under 180)"
        )


if __name__ == "__main__":
    main()
