"""Every speed figure, each beside its goal: `python -m benchmarks`. It takes about 15 minutes on two idle cores."""

import subprocess
import sys

PARTS = (
    "engine",
    "reading",
    "lstm",
    "tuning speed",
    "controller learned",
    "fleet",
    "report",
    "commands --cold",
)

for part in PARTS:
    print(f"\n== python -m benchmarks.{part}", flush=True)
    subprocess.run([sys.executable, "-m", *f"benchmarks.{part}".split()], check=True)
