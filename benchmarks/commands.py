"""Each command as a whole process and as a Python call, by size: `python -m benchmarks.commands [--cold] [--quick]`.

`--cold` adds each command's first run, with nothing compiled. `--quick` stops at 100,000 packets.
"""

import os
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import aidrx
from benchmarks.suite import best_time

SIZES = (1_000, 100_000, 1_000_000, 10_000_000)
DRX = {"long_cycle_ms": 160, "inactivity_ms": 100, "on_duration_ms": 8}
FLAGS = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in DRX.items())
# About 400 packets a second, on a path and at a rate that no model or constant here was fitted to.
TRAFFIC = {"rate_mbps": 2.4, "chunk_s": 0.5, "rtt_ms": 170, "seed": 81}
JOBS = {
    "inspect": ("inspect {trace}", aidrx.inspect),
    "simulate cdrx": (
        f"simulate cdrx {{trace}} {FLAGS}",
        lambda path: aidrx.simulate("cdrx", path, settings=DRX).to_dict(),
    ),
    "simulate learned": ("simulate learned {trace}", lambda path: aidrx.simulate("learned", path).to_dict()),
    "tune": ("tune {trace}", aidrx.tune),
    "train": ("train {trace} -o {folder}/model.safetensors", aidrx.train),
    "compare": ("compare {trace}", aidrx.compare),
    "compare --report": ("compare {trace} --policies tuned --report {folder}/page.html", None),
}


def process(words: str, **env: str) -> tuple[float, float]:
    """Seconds, and peak memory in MB. A small go-between starts it, as a child inherits its parent's peak."""
    measure = (
        "import resource, subprocess, sys, time; began = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL);"
        "print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    command = [sys.executable, "-c", measure, sys.executable, "-m", "aidrx", *words.split()]
    seconds, peak = subprocess.run(
        command, env=os.environ | env, check=True, capture_output=True
    ).stdout.split()
    return float(seconds), float(peak)


def capture(folder: str, packets: int) -> Path:
    trace = aidrx.generate("video", duration_s=packets / 350 + 5, **TRAFFIC)
    path = Path(folder, f"{packets}.pcap")
    aidrx.write_trace(trace.between(0, int(trace.time_ns[min(packets, len(trace) - 1)])), path)
    return path


def main() -> None:
    sizes = SIZES[:2] if "--quick" in sys.argv else SIZES
    python = best_time(lambda: subprocess.run([sys.executable, "-c", "import numba"], check=True), 5)
    usage = min(process("--help")[0] for _ in range(7))
    print(f"python -c 'import numba': {python:.2f} s; aidrx --help: {usage:.2f} s (goal 0.3)")
    with tempfile.TemporaryDirectory() as folder:
        paths = [capture(folder, size) for size in sizes]
        print(
            f"{'process s, MB (Python s)':20}"
            + "".join(f"{size:>26,}" for size in sizes)
            + "   worst step of 10x"
        )
        for name, (template, call) in JOBS.items():
            words = [template.format(trace=path, folder=folder) for path in paths]
            process(words[0])
            rows, cells = [process(each) for each in words], []
            for path, (seconds, peak) in zip(paths, rows, strict=True):
                if call and path is paths[0]:
                    call(path)
                began = time.perf_counter()
                inside = f" ({(call(path), time.perf_counter() - began)[1]:.3g})" if call else ""
                cells.append(f"{seconds:.1f}, {peak:,.0f}{inside}")
            steps = [(after[0] / before[0], after[1] / before[1]) for before, after in pairwise(rows[1:])]
            growth = (
                "   time {:.1f}, memory {:.1f}".format(*map(max, zip(*steps, strict=True))) if steps else ""
            )
            print(f"{name:24}" + "".join(f"{cell:>26}" for cell in cells) + growth, flush=True)
            if "--cold" in sys.argv:
                with tempfile.TemporaryDirectory() as empty:
                    print(
                        f"{'  first run':24}{process(words[0], AIDRX_CACHE_DIR=empty)[0]:>26.1f}", flush=True
                    )
        trace = capture(folder, 60_000)
        print(f"compare, 60,000 packets, every policy: {process(f'compare {trace}')[0]:.1f} s (goal 30)")


if __name__ == "__main__":
    main()
