"""The long fuzzing run of the capture reader: `python -m benchmarks.reading_fuzz [INPUTS [SEED]]`."""

import sys

from tests.readers import fuzzing


def main(inputs=100_000, seed=1):
    fuzzing.main(inputs, seed)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
