"""Each packet counts once. A session of four requests has 5 downlink and 10 uplink packets."""

import numpy as np
import pytest

from aidrx.readers import read_trace
from tests.readers import builders as b
from tests.readers.builders import MS, PHONE, PHONE6, SERVER, SERVER6

LAG_NS = 150_000


def layered(inner, outer, form, lag_ns=LAG_NS):
    """Both sessions' packets, the outer ones on the radio's side of the inner ones."""
    rows = [(time, packet, up, b.TUN) for time, packet, up in inner]
    rows += [(time + (lag_ns if up else -lag_ns), packet, up, b.MODEM) for time, packet, up in outer]
    rows.sort()
    if form == "raw":
        return b.pcap([row[:2] for row in rows])
    if form == "pcapng":
        blocks = (b.packet_block(t, p, interface=link == b.TUN, direction=1 + up) for t, p, up, link in rows)
        return b.section() + b.interface() * 2 + b"".join(blocks)
    return b.pcap([(time, getattr(b, form)(*rest)) for time, *rest in rows], b.LINKS[form][0])


def counts(trace):
    return trace.origin.device, trace.dl_packets, trace.ul_packets


@pytest.mark.parametrize("form", ["sll", "sll2", "pcapng", "raw"])
@pytest.mark.parametrize("prefix", ["64:ff9b::", "2001:db8:64::"])
def test_464xlat(save, form, prefix):
    path = save(layered(b.session("192.0.0.4", SERVER), b.session(PHONE6, prefix + SERVER), form))
    trace = read_trace(path)
    assert counts(trace) == counts(read_trace(path, device=PHONE6)) == ((PHONE6,), 5, 10)
    assert trace.origin.left_out == {"seen again inside a VPN or before 464XLAT": 15}
    assert counts(read_trace(path, device="192.0.0.4")) == (("192.0.0.4",), 5, 10)


def wrapped(session, own, gateway, protocol):
    def wrap(packet, up):
        ends = (own, gateway) if up else (gateway, own)
        return b.udp(*ends, len(packet) + 32) if protocol == 17 else b.ip(*ends, protocol, bytes(34) + packet)

    return [(time, wrap(packet, up), up) for time, packet, up in session]


@pytest.mark.parametrize(
    ("form", "own", "gateway", "protocol"),
    [
        ("sll", "100.70.1.9", "203.0.113.1", 17),
        ("sll2", "2001:db8:5::9", "2001:db8:6::9", 17),
        ("pcapng", "192.168.1.9", "203.0.113.1", 50),
        ("raw", "100.70.1.9", "203.0.113.1", 17),
    ],
)
def test_only_a_vpns_outer_packets_count(save, form, own, gateway, protocol):
    inner = sorted(b.session(PHONE, SERVER) + b.session(PHONE6, SERVER6, start_ns=13 * MS))
    path = save(layered(inner, wrapped(inner, own, gateway, protocol), form))
    trace = read_trace(path)
    assert counts(trace) == ((own,), 10, 20)
    assert "VPN" in trace.origin.notes[0]
    assert counts(read_trace(path, device=PHONE)) == ((PHONE,), 5, 10)


@pytest.mark.parametrize("lag_ms", [7, 15])
@pytest.mark.parametrize("form", ["sll", "pcapng", "raw"])
@pytest.mark.parametrize(("own", "gateway"), [("10.170.3.4", "203.0.113.1"), ("fd00::9", SERVER6)])
def test_a_slow_vpn_is_known_by_its_sizes(save, own, gateway, form, lag_ms):
    inner = b.session(PHONE, SERVER)
    trace = read_trace(save(layered(inner, wrapped(inner, own, gateway, 17), form, lag_ms * MS)))
    assert (trace.origin.device, trace.origin.left_out) == (
        (own,),
        {"seen again inside a VPN or before 464XLAT": 15},
    )


@pytest.mark.parametrize("phone_first", [False, True])
def test_the_order_of_the_hosts_does_not_join_them(save, phone_first):
    inner = [b.sll(b.udp(*(PHONE, SERVER)[:: 1 if phone_first else -1]), phone_first, b.TUN)]
    outer = [b.sll(b.udp("10.170.3.4", "203.0.113.1", 900), True)]
    assert read_trace(save(b.pcap(b.spaced(inner + outer), 113))).origin.device == ("10.170.3.4",)


def test_steady_streams_a_little_apart_are_no_vpn_and_the_join_is_noted(save):
    streams = [b.udp(PHONE, SERVER, 100), b.udp(PHONE6, SERVER6, 140)] * 20
    blocks = (b.packet_block(time, packet, direction=2) for time, packet in b.spaced(streams))
    trace = read_trace(save(b.section() + b.interface() + b"".join(blocks)))
    assert counts(trace) == ((PHONE, PHONE6), 0, 40)
    assert f"{PHONE}, {PHONE6} are taken for one device" in trace.origin.notes[0]


def test_a_virtual_interface_is_not_joined_to_the_modem(save):
    """As with an app that filters traffic, and sends it on in connections of its own."""
    trace = read_trace(save(layered(b.session(PHONE, SERVER), b.session(PHONE6, SERVER6), "sll2")))
    assert counts(trace) == ((PHONE6,), 5, 10)


def test_a_dual_stack_device_in_step_with_itself_keeps_both(save):
    trace = read_trace(save(layered(b.session(PHONE, SERVER), b.session(PHONE6, SERVER6), "raw")))
    assert counts(trace) == ((PHONE, PHONE6), 10, 20)


def export(hops, downlink_burst=1):
    """`hops` are each hop's protocol and added bytes."""
    lines = ["Time,Source,Destination,Protocol,Length"]
    for time, packet, up in b.session(PHONE, SERVER):
        ends = ",".join((PHONE, SERVER) if up else (SERVER, PHONE))
        for n, (protocol, extra) in enumerate(hops * (1 if up else downlink_burst)):
            lines.append(f"{time / 1e9 + n * 8e-5:.6f},{ends},{protocol},{len(packet) + extra}")
    return "\n".join(lines)


@pytest.mark.parametrize("burst", [1, 2, 3])
@pytest.mark.parametrize(
    "hops",
    [
        [("TCP", 16)],
        [("TCP", 16)] * 2,
        [("TCP", 16)] * 3,
        [("TCP", 60), ("TCP", 16)],
        [("GTP <TCP>", 60), ("TCP", 16)],
        [("GTP/TCP", 60), ("GTP/TCP", 60), ("TCP", 16)],
    ],
)
def test_a_table_from_several_hops(save, hops, burst):
    trace = read_trace(save(export(hops, burst)))
    assert counts(trace) == ((PHONE,), 5 * burst, 10)
    assert bool(trace.origin.notes) == (len(hops) > 1)


def test_an_ack_and_data_in_pairs_are_not_two_hops(save):
    rows = ["time_s,src,dst,bytes"]
    for n in range(20):
        ends, size = (f"{PHONE},{SERVER}", 90) if n % 2 else (f"{SERVER},{PHONE}", 130)
        rows += [f"{n}.0001,{ends},52", f"{n}.0002,{ends},{size}"]
    assert counts(read_trace(save("\n".join(rows)))) == ((PHONE,), 20, 20)


def test_frames_of_eight_packets_with_four_acks_are_no_repeats():
    sizes = np.random.default_rng(0).integers(1250, 1400, (100, 12))
    sizes[:, 2::3] = 70
    uplink = sizes.ravel() == 70
    table = {
        "time_s": np.add.outer(np.arange(100) / 30, np.arange(12) * 1e-4).ravel(),
        "bytes": sizes.ravel(),
        "source": np.where(uplink, "10.45.0.2", "93.184.216.34"),
        "destination": np.where(uplink, "93.184.216.34", "10.45.0.2"),
    }
    assert len(read_trace(table, device="10.45.0.2")) == 1200
