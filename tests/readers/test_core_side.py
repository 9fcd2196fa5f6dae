"""Captures made in the network, where the link's flags and the first SYN may be a server's."""

import struct

import pytest

from aidrx.errors import InputError
from aidrx.readers import inspect, read_trace
from tests.readers import builders as b

SERVER = "192.168.70.135"


def from_core(server, ues, link=None, hop_limit=64):
    """The server opens a connection to each UE and then sends it 20 UDP packets, so 22 go down and 1 up."""
    packets = []
    for ue in ues:
        packets += [(packet, up) for _, packet, up in b.session(server, ue, 0, (50000, 5201))]
        packets += [(b.udp(server, ue, 900, hop_limit=hop_limit), True)] * 20
    if link is None:
        return b.pcap(b.spaced(packet for packet, _ in packets))
    return b.pcap(b.spaced(b.sll2(*each, link) for each in packets), 276)


@pytest.mark.parametrize(
    ("server", "ue", "link"),
    [
        ("10.45.0.1", "10.45.0.2", None),
        ("10.45.0.1", "10.45.0.2", b.TUN),
        ("2001:db8:cafe::1", "2001:db8:cafe:1::2", None),
    ],
)
def test_a_test_cores_own_addresses_show_the_ue(save, server, ue, link):
    trace = read_trace(save(from_core(server, [ue], link)))
    assert (trace.origin.device, trace.dl_packets, trace.ul_packets) == ((ue,), 22, 1)


@pytest.mark.parametrize("link", [None, b.TUN, b.WIRED])
@pytest.mark.parametrize(
    ("server", "ues"),
    [
        ("172.16.0.1", ["172.16.0.2"]),
        ("172.16.0.1", ["172.16.0.2", "172.16.0.3"]),
        ("45.45.0.1", ["45.45.0.2"]),
        ("2001:db8:7::1", ["2001:db8:7:1::2"]),
        (SERVER, ["10.0.0.2"]),
        (SERVER, ["100.64.0.2", "100.64.0.3", "100.64.0.4"]),
        (SERVER, ["12.1.1.2"]),
        (SERVER, ["10.60.0.1"]),
    ],
)
def test_a_server_that_begins_is_never_taken_for_the_device(save, server, ues, link):
    path = save(from_core(server, ues, link))
    with pytest.raises(InputError, match="--device") as refusal:
        read_trace(path)
    assert all(host in str(refusal.value) for host in (server, *ues))
    assert read_trace(path, device=ues[0]).dl_packets == 22


def connections(client, server, port, count):
    sessions = (b.session(client, server, 1, (40000 + n, port), n * 10**9) for n in range(count))
    return [row for session in sessions for row in session]


@pytest.mark.parametrize("tunnelled", [False, True])
@pytest.mark.parametrize(
    ("server", "ue", "port", "count"),
    [
        ("2001:db8:5::5", "2001:db8:6::7", 5201, 1),
        ("2001:db8:5::5", "2001:db8:6::7", 80, 12),
        (SERVER, "12.2.1.2", 5201, 1),
        (SERVER, "12.2.1.2", 5001, 12),
        (SERVER, "172.16.0.2", 80, 12),
        ("172.16.0.1", "172.16.0.2", 502, 12),
    ],
)
def test_iperf_and_polling_do_not_show_the_device(save, server, ue, port, count, tunnelled):
    def framed(packet, down):
        return (
            b.gtp(packet, *("10.9.0.2", "10.9.0.3")[:: 1 if down else -1], 1 + down) if tunnelled else packet
        )

    path = save(b.pcap([(time, framed(*rest)) for time, *rest in connections(server, ue, port, count)]))
    assert set(inspect(path).candidates) == {(server,), (ue,)}
    assert read_trace(path, device=ue).dl_packets == 4 * count


def test_a_server_that_polls_several_ues_is_not_the_device(save):
    rows = connections(SERVER, "172.16.0.2", 443, 12) + connections(SERVER, "172.16.0.3", 443, 12)
    assert len(inspect(save(b.pcap(sorted(row[:2] for row in rows)))).candidates) == 3


def test_iperf_over_udp_does_not_show_the_device(save):
    packets = [b.udp(SERVER, "12.2.1.2", 900, (40000, 5001))] * 5
    assert inspect(save(b.pcap(b.spaced(packets)))).candidates == ((SERVER,), ("12.2.1.2",))


@pytest.mark.parametrize(("server", "port"), [("10.60.0.9", 443), ("10.45.3.9", 7777), ("12.1.1.9", 443)])
def test_a_server_with_an_address_from_a_pool_is_not_the_device(save, server, port):
    packets = [
        b.udp("192.168.1.23", server, ports=(5000, port)),
        b.udp(server, "192.168.1.23", ports=(port, 5000)),
    ]
    assert set(inspect(save(b.pcap(b.spaced(packets * 5)))).candidates) == {(server,), ("192.168.1.23",)}


@pytest.mark.parametrize(
    ("phone", "server", "port", "link"),
    [
        (b.PHONE6, b.SERVER6, 443, "raw"),
        (b.PHONE, b.SERVER, 1883, "raw"),
        (b.PHONE, b.SERVER, 5201, "sll"),
        ("10.45.0.2", SERVER, 5201, "raw"),
    ],
)
def test_a_phone_with_one_server_is_read(save, phone, server, port, link):
    link_type, wrap = b.LINKS[link]
    path = save(
        b.pcap([(time, wrap(*rest)) for time, *rest in connections(phone, server, port, 1)], link_type)
    )
    assert read_trace(path).origin.device == (phone,)


def test_on_a_virtual_interface_a_private_address_is_not_enough(save):
    assert inspect(save(from_core(SERVER, ["44.1.1.2"], b.TUN))).candidates == ((SERVER,), ("44.1.1.2",))


def test_a_stream_to_a_test_cores_ue_is_downlink(save):
    packets = [b.sll(b.udp(SERVER, "12.1.1.2"), True, b.TUN)] * 5
    assert read_trace(save(b.pcap(b.spaced(packets), 113))).dl_packets == 5


def test_the_flag_of_a_forwarded_packet_is_no_evidence(save):
    def capture(hop_limit):
        packet = b.udp("198.51.100.7", "203.0.113.9", hop_limit=hop_limit)
        return save(b.pcap(b.spaced([b.sll(packet, True, b.WIRED)] * 3), 113))

    assert (inspect(capture(64)).origin.device, inspect(capture(63)).trace) == (("198.51.100.7",), None)


@pytest.mark.parametrize(
    ("ue", "peer"), [("172.16.0.2", "172.16.0.1"), ("10.60.0.1", SERVER), ("10.8.0.1", "93.184.216.34")]
)
def test_a_ue_that_begins_needs_no_flag(save, ue, peer):
    trace = read_trace(save(b.pcap([row[:2] for row in b.session(ue, peer)])))
    assert (trace.origin.device, trace.origin.notes) == ((ue,), ())


def test_a_table_that_names_apps_was_made_on_the_phone(save):
    ends = "172.30.1.1,172.30.1.250", "172.30.1.250,172.30.1.1"
    rows = [f"Mail,0.0{n}12,{ends[n % 2]},TCP,{size}" for n, size in enumerate((74, 74, 66))]
    trace = read_trace(save("\n".join(["App name,Time,Source,Destination,Protocol,Length", *rows])))
    assert (trace.origin.device, trace.origin.notes) == (("172.30.1.1",), ())


NGAP = b.ip("192.168.70.140", "192.168.70.132", 132, struct.pack(">HH24x", 41000, 38412))
PFCP = b.udp("192.168.70.133", "192.168.70.134", ports=(8805, 8805))
SBI = [packet for _, packet, _ in b.session("192.168.70.132", "192.168.70.130", ports=(40000, 8080))]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b.pcap(b.spaced([NGAP, PFCP])), r"only core signalling \(NGAP, PFCP\) and no UE traffic"),
        (b.pcap(b.spaced([NGAP, *SBI])), r"core signalling \(NGAP\) and no UE traffic"),
        ("Time,Source,Destination,Protocol\n0.001,a,b,NGAP/NAS-5GS\n0.002,b,a,SCTP", "only core signalling"),
        (b.pcap(b.spaced([b.udp("127.0.0.1", "127.0.0.1", ports=(13337, 4729))] * 2)), "radio signalling"),
        (b.pcap(b.spaced([b.exported_pdu(b"ngap", bytes(30))] * 2), 252), "'ngap'.*signalling.*on N3"),
        (b.pcap(b.spaced([b"\xde\xad\xbe\xef\0\x20\0\0mac-nr" + bytes(60)] * 2), 149), "radio frames.*on N3"),
        (b.pcap(b.spaced([b.gtp(b"\x80\x01" * 30, SERVER, SERVER, 1)[28:]] * 2), 156), "F1-U"),
    ],
    ids=range(7),
)
def test_signalling_is_refused_as_what_it_is(save, content, cause):
    with pytest.raises(InputError, match=cause):
        read_trace(save(content))
