"""Mutations of generated captures. Run as a program, it has Numba check every array index."""

import faulthandler
import gzip
import os
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import zstandard

from tests.readers import builders as b

_EXTREMES = (0, 1, 12, 0x7F, 0x80, 0xFF, 0xFFFF, 0x8100, 0x8847, 2152, 2**24, 2**31 - 1, 2**31, 2**32 - 1)
_HANG_S = 60  # it covers compiling, too


def seeds():
    hop_by_hop = b.ip(b.PHONE6, b.SERVER6, 0, bytes([44, 0, *bytes(6), 17, 0, 0, 1, 0, 0, 0, 9]) + bytes(16))
    plain = [
        (b.udp(b.PHONE, b.SERVER, 12, (4000, 53)), True),
        (b.tcp(b.PHONE, b.SERVER, flags=b.SYN), True),
        (b.tcp(b.SERVER, b.PHONE, ack=1, flags=b.SYN | b.ACK), False),
        (b.tcp(b.SERVER, b.PHONE, 8, seq=1), False),
        (b.tcp(b.PHONE, b.SERVER, ack=9), True),
        (hop_by_hop, True),
        (b.udp(b.SERVER6, b.PHONE6, 4), False),
    ]
    nodes = "172.16.0.1", "172.16.0.2"
    tunnelled = [(b.gtp(p, *nodes[:: 1 if up else -1], 1 + up, int(up)), up) for p, up in plain]
    tunnelled += [(b.gtp(p, nodes[1], "172.16.0.3", 7), up) for p, up in plain if up]
    for link_type, wrap in b.LINKS.values():
        for packets in (plain, tunnelled):
            frames = b.spaced([wrap(*each) for each in packets])
            for order in "<>":
                yield b.pcap(frames, link_type, order)
                yield b.pcapng(frames, link_type, order)
    bare = [packet[28:] for packet, _ in tunnelled]
    exported = [b.exported_pdu(b"gtp", each) for each in bare] + [b.exported_pdu(b"ngap", bytes(9))]
    exported += [b.exported_pdu(b"ip", packet) for packet, _ in plain[:2]]
    trailed = [b.with_trailer(p, 10_100 + n % 2, b"App %d" % (n % 2)) for n, (p, _) in enumerate(plain)]
    for order in "<>":
        for link_type, frames in ((156, bare), (252, exported), (1, trailed), (276, _layered(plain))):
            yield from [b.pcap(b.spaced(frames, b.MS), link_type, order)] * 2
            yield b.pcapng(b.spaced(frames, b.MS), link_type, order)
        blocks = [b.section(order), b.interface(101, order), b.app_block(10_100, b"org.x", b"Chat", order)]
        blocks += [b.packet_block(n, p, order, comment=b"u-1010%d" % n) for n, (p, _) in enumerate(plain)]
        yield from [b"".join(blocks)] * 3


def _layered(plain):
    """Each packet inside and outside a VPN, and one more before and after 464XLAT."""
    frames = []
    for packet, up in plain:
        way = 1 if up else -1
        outer = b.udp(*("100.64.0.9", "203.0.113.1")[::way], len(packet) + 32)
        frames += [b.sll2(packet, up, b.TUN), b.sll2(outer, up)][::way]
    others = b.udp("192.0.0.4", b.SERVER), b.udp("2001:db8:3::464", f"64:ff9b::{b.SERVER}")
    return frames + [b.sll2(packet, True) for packet in others]


def mutate(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice((1, 1, 2, 3, 8))):
        at, other, how = chance.randrange(len(data) + 1), chance.randrange(len(data) + 1), chance.random()
        if how < 0.5:
            data[at : at + 1] = chance.randbytes(1)
        elif how < 0.85:
            width = chance.choice((1, 2, 4))
            value = chance.choice(_EXTREMES) % 256**width
            at -= at % width
            data[at : at + width] = value.to_bytes(width, chance.choice(("little", "big")))
        elif how < 0.9:
            del data[at:]
        elif how < 0.95:
            del data[at : at + chance.randrange(40)]
        else:
            data[at:at] = data[other : other + chance.randrange(200)]
    return bytes(data)


def check(trace):
    """What the engine relies on."""
    replies = (trace.answers >= 0).nonzero()[0]
    causes = trace.answers[replies]
    assert len(trace) and trace.time_ns[0] >= 0 and (trace.time_ns[1:] >= trace.time_ns[:-1]).all()
    assert (trace.size_bytes > 0).all() and (trace.answers >= -1).all()
    assert (causes < replies).all() and (trace.uplink[replies] != trace.uplink[causes]).all()
    assert not (trace.local & trace.uplink).any()


def fuzz(inputs, seed, folder):
    """The outcomes, and the longest that one input took after the first hundred."""
    from aidrx.errors import InputError
    from aidrx.readers import read_devices

    chance, originals, path = random.Random(seed), list(seeds()), Path(folder, "input")
    outcomes, longest_s = Counter(), 0.0
    for number in range(inputs):
        data = mutate(chance.choice(originals), chance)
        if chance.random() < 0.05:
            data = mutate(chance.choice((gzip.compress, zstandard.compress))(data), chance)
        path.write_bytes(data)
        faulthandler.dump_traceback_later(_HANG_S, exit=True)
        began = time.process_time()
        try:
            for trace in read_devices(path, device=b.PHONE if number % 4 == 0 else None):
                check(trace)
            outcomes["read"] += 1
        except InputError:
            outcomes["refused"] += 1
        except BaseException:
            print(f"input {number} of seed {seed}: {data.hex()}", file=sys.stderr)
            raise
        longest_s = max(longest_s, time.process_time() - began) if number > 100 else 0
    faulthandler.cancel_dump_traceback_later()
    return outcomes, longest_s


def _checks_bounds():
    import numpy as np

    from aidrx._jit import kernel

    try:
        kernel(lambda array: array[1])(np.zeros(2)[:1])
    except IndexError:
        return True
    return False


def main(inputs, seed=0):
    with tempfile.TemporaryDirectory() as folder:
        # The cache does not know of the setting, so it must start empty.
        os.environ.update(NUMBA_BOUNDSCHECK="1", AIDRX_CACHE_DIR=folder)
        assert _checks_bounds(), "Numba was imported too early"
        outcomes, longest_s = fuzz(inputs, seed, folder)
    print(f"{inputs:,} inputs: {outcomes['read']:,} read, {outcomes['refused']:,} refused, no crash")
    print(f"The slowest took {longest_s:.2f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
