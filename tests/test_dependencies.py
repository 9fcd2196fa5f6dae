"""Faults of old libraries that no other test meets. `make test-lowest` runs these at the versions that we allow."""

import csv

import pytest

import aidrx


@pytest.mark.parametrize("rows", [40, 20_000])
@pytest.mark.parametrize("info", ["443 > 50000", "[PSH, ACK] Len=1", 'Len=1, "x"'])
def test_no_row_is_lost_after_a_quoted_last_column_that_is_not_read(tmp_path, rows, info):
    """Polars 1.30 drops every second row of such an export from Wireshark."""
    sizes = [100 + row % 1000 for row in range(rows)]
    with (tmp_path / "export.csv").open("w", newline="") as file:
        table = csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n")
        table.writerow(["No.", "Time", "Source", "Destination", "Protocol", "Length", "Info"])
        for row, size in enumerate(sizes):
            ends = ["192.0.2.10", "203.0.113.9"][:: 1 if row % 3 else -1]
            table.writerow([row + 1, row / 100, *ends, "UDP", size, info])
    assert aidrx.read_trace(tmp_path / "export.csv", device="192.0.2.10").size_bytes.tolist() == sizes
