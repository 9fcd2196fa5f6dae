import struct
from itertools import pairwise

import numpy as np
import pytest

from aidrx.errors import InputError
from aidrx.readers import inspect, read_devices, read_trace
from tests.readers import builders as b
from tests.readers.builders import PHONE, PHONE6, SERVER, SERVER6

ONE, TWO = "192.0.2.11", "192.0.2.12"
GNB, SGW, UPF = "172.16.0.1", "172.16.0.2", "172.16.0.3"


def chatter(device, peer):
    """The peer speaks first, and the device sends more."""
    return [(b.udp(peer, device), False), *[(b.udp(device, peer, 900), True)] * 3]


def capture(packets, link="raw"):
    link_type, wrap = b.LINKS[link]
    return b.pcap(b.spaced(wrap(*each) for each in packets), link_type)


def syn(source, destination, ports=(5000, 443)):
    return b.ip(source, destination, 6, struct.pack(">HH8xBB6x", *ports, 0x50, b.SYN))


def flagged_pcapng(packets):
    blocks = (b.packet_block(n * b.MS, packet, direction=1 + up) for n, (packet, up) in enumerate(packets))
    return b.section() + b.interface() + b"".join(blocks)


SIGNS = {
    **{
        f"{link} flag": lambda d, p, link=link: capture(chatter(d, p), link)
        for link in ("sll", "sll2", "pktap", "wifi")
    },
    "pcapng flag": lambda d, p: flagged_pcapng(chatter(d, p)),
    "it opens": lambda d, p: capture([*chatter(d, p), (syn(d, p), True)]),
    "sends DNS": lambda d, p: capture([*chatter(d, p), (b.udp(d, p, ports=(4000, 53)), True)]),
    "more peers": lambda d, p: capture(chatter(d, p) + chatter(d, SERVER)),
}


@pytest.mark.parametrize("sign", SIGNS)
def test_each_sign_finds_the_device_and_swapping_addresses_changes_nothing(save, sign):
    first, second = (read_trace(save(SIGNS[sign](*ends))) for ends in ((ONE, TWO), (TWO, ONE)))
    assert (first.origin.device, second.origin.device) == ((ONE,), (TWO,))
    assert first.uplink[:4].tolist() == [False, True, True, True]
    for column in ("time_ns", "size_bytes", "uplink", "answers", "local"):
        assert np.array_equal(getattr(first, column), getattr(second, column))
    (evidence,) = first.origin.evidence
    assert sign.split()[-1] in evidence


@pytest.mark.parametrize("device", ["10.1.1.1", "100.64.0.9", "192.168.1.1", "fd00::1"])
def test_a_private_address_against_a_public_one(save, device):
    trace = read_trace(save(capture(chatter(device, SERVER6 if ":" in device else SERVER))))
    assert trace.origin.device == (device,)


def test_two_hosts_without_evidence_are_listed_and_either_can_be_named(save):
    path = save(capture(chatter(ONE, TWO)))
    with pytest.raises(InputError, match=f"{ONE}.*{TWO}.*--device"):
        read_trace(path)
    assert inspect(path).to_dict()["candidates"] == [[ONE], [TWO]]
    assert [read_trace(path, device=each).ul_packets for each in (ONE, TWO)] == [3, 1]
    with pytest.raises(InputError, match=f"no packet to or from 10.9.9.9.*{ONE}"):
        read_trace(path, device="10.9.9.9")


def test_two_phones_of_one_server_are_ambiguous(save):
    with pytest.raises(InputError, match=r"several hosts.*10.0.0.2.*10.0.0.3"):
        read_trace(save(capture(chatter(PHONE, SERVER) * 9 + chatter("10.0.0.3", SERVER))))


def test_on_a_routers_interface_the_flag_does_not_mislead(save):
    packets = [(packet, not up) for packet, up in chatter(PHONE, SERVER) + chatter(PHONE, ONE)]
    assert read_trace(save(capture(packets, "sll"))).origin.device == (PHONE,)


def test_a_dual_stack_device_is_one_and_other_hosts_are_counted(save):
    mine = [(b.ethernet(*each)) for each in chatter(PHONE, SERVER) + chatter(PHONE6, SERVER6)]
    others = [
        b.udp("10.0.0.7", "224.0.0.251"),
        b.udp("2001:db8:1::7", "ff02::fb"),
        b.udp("10.0.0.7", "10.0.0.8"),
    ]
    path = save(b.pcap(b.spaced([b.ethernet(packet, True, station=7) for packet in others] * 9 + mine), 1))
    for device in (None, PHONE, PHONE6):
        trace = read_trace(path, device=device)
        assert (trace.origin.device, len(trace), trace.ul_packets) == ((PHONE, PHONE6), 8, 6)
        assert trace.origin.left_out == {"of other hosts": 27}


def test_hosts_behind_a_routers_mac_address_stay_apart(save):
    path = save(capture(chatter(PHONE6, SERVER6) + chatter("2001:db8:9::2", SERVER6), "ethernet"))
    assert len(read_trace(path, device=PHONE6)) == 4


def test_within_one_host_the_client_is_the_device(save):
    here = "127.0.0.1"
    packets = [
        b.udp(here, here, ports=(161, 40000)),
        syn(here, here, (2000, 60000)),
        b.udp(here, here, ports=(40000, 161)),
    ]
    assert read_trace(save(b.pcap(b.spaced(packets)))).uplink.tolist() == [False, True, True]


def test_a_packet_seen_on_two_interfaces_counts_once_but_a_resent_one_twice(save):
    blocks = [b.packet_block(n * b.MS, b.udp(PHONE, SERVER), interface=n % 2) for n in range(4)]
    trace = read_trace(save(b.section() + b.interface() * 2 + b"".join(blocks)))
    assert trace.time_ns.tolist() == [0, 2 * b.MS]


def tunnelled(ue, peer, teid, nodes=(GNB, UPF), container=False):
    packets = []
    for number, up in enumerate([False, True, False]):
        inner = b.udp(*((ue, peer) if up else (peer, ue)), 100 + number)
        path = nodes if up else nodes[::-1]
        for hop, ends in enumerate(pairwise(path)):
            packets.append(b.gtp(inner, *ends, 10 * teid + 2 * hop + up, int(up) if container else None))
    return packets


def test_each_ue_is_a_device_and_two_hops_count_once(save):
    """The UEs' addresses are public and the server's is private, as in test networks."""
    ues, nodes = ["12.1.1.2", "12.1.1.3"], (GNB, SGW, UPF)
    packets = [p for teid, ue in enumerate(ues) for p in tunnelled(ue, "192.168.73.135", teid, nodes)]
    path = save(b.pcap(b.spaced([*packets, b.udp(GNB, UPF)])))
    with pytest.raises(InputError, match=r"several UEs: 12.1.1.2 .*12.1.1.3 .*--device"):
        read_trace(path)
    for trace, ue in zip(read_devices(path), ues, strict=True):
        assert trace.origin.device == (ue,)
        assert (trace.uplink.tolist(), trace.size_bytes.tolist()) == ([False, True, False], [128, 129, 130])
        assert np.array_equal(read_trace(path, device=ue).time_ns, trace.time_ns)


def test_a_call_between_two_ues_is_uplink_for_one_and_downlink_for_the_other(save):
    inner = b.udp(PHONE, "10.0.0.3")
    traces = read_devices(
        save(b.pcap(b.spaced([b.gtp(inner, GNB, UPF, 1, 1), b.gtp(inner, UPF, GNB, 2, 0)])))
    )
    assert {t.origin.device: t.uplink.tolist() for t in traces} == {(PHONE,): [True], ("10.0.0.3",): [False]}


def test_a_ues_ipv4_and_ipv6_share_its_tunnel(save):
    packets = tunnelled(PHONE, SERVER, 1, container=True) + tunnelled(PHONE6, SERVER6, 1, container=True)
    trace = read_trace(save(b.pcap(b.spaced(packets))))
    assert (trace.origin.device, len(trace)) == ((PHONE, PHONE6), 6)


def test_a_tunnel_without_evidence_asks_for_the_ue(save):
    path = save(b.pcap(b.spaced(tunnelled(ONE, TWO, 1))))
    with pytest.raises(InputError, match="which end of its GTP-U tunnels"):
        read_devices(path)
    assert read_trace(path, device=ONE).uplink.tolist() == [False, True, False]
    with pytest.raises(InputError, match=f"no packet to or from {GNB}"):
        read_trace(path, device=GNB)


def test_a_fragmented_outer_packet_gives_one_inner_packet_of_full_size(save):
    outer = b.gtp(b.udp(SERVER, PHONE, 1472), UPF, GNB, 1)[20:]
    parts = b.ip(UPF, GNB, 17, outer[1480:], 7, 1480 // 8), b.ip(UPF, GNB, 17, outer[:1480], 7, 0x2000)
    assert read_trace(save(b.pcap(b.spaced(parts)))).size_bytes.tolist() == [1500]
