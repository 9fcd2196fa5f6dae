import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import zstandard

from aidrx.errors import InputError
from aidrx.readers import packets, read_trace, write_trace
from aidrx.trace import Trace
from tests.readers import builders as b

UP = b.udp(b.PHONE, b.SERVER)
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_CPU, (40, 40))
from aidrx.cli import main
from aidrx.readers import read_trace
read_trace(sys.argv[1])
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 500 * 10**6,) * 2)
main(["inspect", sys.argv[2]])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_a_100_gb_compression_bomb_is_refused_under_a_cap_on_memory_and_time(save):
    small = b.pcap([(0, UP)])
    bomb = zstandard.compress(small) + zstandard.compress(small[24:] * 160_000) * 10_000
    run = subprocess.run(
        [sys.executable, "-c", CAPPED, save(small), save(bomb)], capture_output=True, text=True
    )
    assert (run.returncode, run.stderr.count("\n")) == (1, 1)
    assert "more than 200 times its size" in run.stderr


def test_a_line_without_end_is_refused(save):
    with pytest.raises(InputError, match="nor a table"):
        read_trace(save(zstandard.compress(b"time\n" + b"1" * 10**8)))


@pytest.mark.parametrize(("limit", "noun"), [("MAX_PACKETS", "packets"), ("MAX_FLOWS", "flows")])
def test_too_many_packets_or_flows(save, monkeypatch, limit, noun):
    monkeypatch.setattr(packets, limit, 5)
    capture = b.pcap(b.spaced(b.udp(b.PHONE, b.SERVER, ports=(port, 9)) for port in range(6)))
    table = "time,src,dst\n" + "".join(f"0.{n}11,10.0.0.2,192.0.2.{n}\n" for n in range(6))
    for content in (capture, table):
        with pytest.raises(InputError, match=f"over 5 {noun}"):
            read_trace(save(content))


def test_reading_takes_under_64_bytes_a_packet(tmp_path):
    count, path = 1_000_000, tmp_path / "many.pcap"
    write_trace(Trace.from_arrays(time_s=np.arange(count) / 1000, uplink=np.arange(count) % 2), path)
    read_trace(path)
    tracemalloc.start()
    read_trace(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 22 * count < peak < 64 * count
