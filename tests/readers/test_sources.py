"""The files of base stations, capture apps and simulators, and the tool output that is refused by name."""

import shutil
import subprocess

import pytest

from aidrx.errors import InputError
from aidrx.readers import ReadOptions, inspect, read_devices, read_trace
from aidrx.readers.sources import read_packets
from tests.readers import builders as b
from tests.readers.builders import PHONE, PHONE6, SERVER, SERVER6

FOUR, SIX = b.session(PHONE, SERVER), b.session(PHONE6, SERVER6, start_ns=13 * b.MS)
BOTH = sorted(FOUR + SIX)
APPS = ["Chat" if row in FOUR else "Caf\xe9" for row in BOTH]


def n3(link_type):
    """Two UEs, whose tunnels have the same two numbers the other way round."""
    frames = []
    for time, packet, up in BOTH:
        gtp = b.gtp(packet, SERVER, SERVER, 1 + (up == (packet[0] >> 4 == 4)), int(up))[28:]
        frames.append((time, b.exported_pdu(b"gtp", gtp) if link_type == 252 else gtp))
    return b.pcap(frames, link_type)


def pcapdroid(form):
    uids = {"Chat": 10_100, "Caf\xe9": 10_101}
    rows = [
        (time, packet, uids[app], app.encode()) for (time, packet, _), app in zip(BOTH, APPS, strict=True)
    ]
    if form == "pcap":
        return b.pcap([(time, b.with_trailer(*rest)) for time, *rest in rows], 1)
    blocks = [b.app_block(uid, b"org.example", app.encode()) for app, uid in uids.items()]
    blocks += [
        b.packet_block(b.EPOCH_NS + time, packet, comment=b"u-%d" % uid) for time, packet, uid, _ in rows
    ]
    return b.section() + b.interface() + b"".join(blocks)


def assert_is(trace, rows):
    assert trace.size_bytes.tolist() == [len(packet) for _, packet, _ in rows]
    assert trace.uplink.tolist() == [up for _, _, up in rows]


@pytest.mark.parametrize("link_type", [156, 252])
def test_a_gnbs_own_n3_capture(save, link_type):
    traces = {trace.origin.device: trace for trace in read_devices(save(n3(link_type)))}
    assert traces.keys() == {(PHONE,), (PHONE6,)}
    assert_is(traces[PHONE,], FOUR)
    assert_is(traces[PHONE6,], SIX)


def test_a_call_between_two_ues_of_one_gnb(save):
    frames = [b.gtp(b.udp(PHONE, "10.0.0.3"), SERVER, SERVER, 1 + up, up)[28:] for up in (1, 0)]
    traces = read_devices(save(b.pcap(b.spaced(frames), 156)))
    assert {t.origin.device: t.uplink.tolist() for t in traces} == {(PHONE,): [True], ("10.0.0.3",): [False]}


@pytest.mark.parametrize("form", ["pcap", "pcapng"])
def test_pcapdroids_apps_name_the_flows_and_add_no_bytes(save, form):
    trace = read_trace(save(pcapdroid(form)))
    assert_is(trace, BOTH)
    assert [trace.flow_names[flow] for flow in trace.flow] == APPS
    assert trace.origin.notes == ()


def test_an_app_without_a_name_and_a_trailer_that_was_cut_off(save):
    packet = b.udp(PHONE, SERVER, 101)
    frames = b.spaced([b.with_trailer(packet, uid, b"") for uid in (1051, -1)])
    assert read_trace(save(b.pcap(frames, 1))).flow_names == ("uid 1051", "unknown")
    assert read_trace(save(b.pcap(frames, 1, snap=96))).size_bytes.tolist() == [129, 129]


@pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not installed")
@pytest.mark.parametrize("content", [n3(156), n3(252), pcapdroid("pcap"), pcapdroid("pcapng")], ids=range(4))
def test_each_packet_equals_tsharks(save, content):
    path = save(content)
    as_gtp = 'uat:user_dlts:"User 9 (DLT=156)","gtp","0","","0",""'
    fields = [f"-e{name}" for name in ("frame.time_epoch", "ip.src", "ip.len", "ipv6.src", "ipv6.plen")]
    command = ["tshark", "-nr", path, "-o", as_gtp, "-Ytcp", "-Eoccurrence=l", "-Tfields", *fields]
    theirs = []
    for line in subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines():
        time, four, length, six, payload = line.split("\t")
        theirs.append((int(time.replace(".", "")), six or four, int(payload) + 40 if six else int(length)))
    packets = read_packets(path, ReadOptions())
    sources = [packets.hosts[host] for host in packets.flows["source"][packets.flow]]
    assert list(zip(packets.time_ns, sources, packets.size_bytes, strict=True)) == theirs
    assert len(theirs) == len(BOTH)


def trace_file(header, row):
    """Twelve rows 3.5 ms apart, for three UEs in turn. Cells are given with spaces and written with tabs."""
    rows = [row.format(s=0.25 + n * 0.0035, ms=250 + 4 * n, ue=1 + n % 3, size=200 + n) for n in range(12)]
    return "\n".join([header, *rows]).replace(" ", "\t").replace("%\t", "% ")


@pytest.mark.parametrize(
    ("name", "header", "row", "uplink"),
    [
        ("NrDlPdcpTxStats.txt", "time(s) cellId rnti lcid packetSize", "{s} 2 {ue} 4 {size}", False),
        ("NrUlPdcpTxStats.txt", "time(s) cellId rnti lcid packetSize", "{s} 2 {ue} 4 {size}", True),
        ("RxPacketTrace.txt", "DL/UL time cellId rnti tbSize rv", "UL {s} 2 {ue} {size} 0", True),
        ("RxPacketTrace.txt", "Time direction cellId rnti tbSize rv", "{s} DL 2 {ue} {size} 0", False),
        ("DlMacStats.txt", "% time cellId IMSI RNTI mcsTb1 sizeTb1", "{s} 1 {ue} 7 28 {size}", False),
        ("UlTxPhyStats.txt", "% time IMSI layer size rv ndi", "{ms} {ue} 0 {size} 0 1", True),
        ("log.tsv", "time_s UE_ID bytes direction", "{s} {ue} {size} ul", True),
        ("both.tsv", "time_s ue src dst bytes", f"{{s}} {{ue}} {SERVER} {PHONE} {{size}}", False),
    ],
)
def test_each_ue_of_a_table_is_a_device(tmp_path, name, header, row, uplink):
    (path := tmp_path / name).write_text(trace_file(header, row))
    with pytest.raises(InputError, match=r"several UEs: 1 \(4 records\), 2 .*3 .*--device"):
        read_trace(path)
    assert len(read_trace(path, device="1,3")) == 8
    for ue, trace in enumerate(read_devices(path)):
        assert trace.origin.device == read_trace(path, device=str(ue + 1)).origin.device == (str(ue + 1),)
        assert trace.size_bytes.tolist() == [200 + ue, 203 + ue, 206 + ue, 209 + ue]
        assert (trace.uplink == uplink).all() and 0.03 < trace.duration_s < 0.04


def test_an_rnti_is_one_ue_only_within_its_cell(save):
    path = save(trace_file("time_s cellId rnti bytes", "{s} {ue} 1 {size}"))
    assert inspect(path).candidates == (("1/1",), ("2/1",), ("3/1",))
    with pytest.raises(InputError, match="no packet to or from 9"):
        read_trace(path, device="9")


def test_a_flag_names_the_column_of_ues(save):
    path = save(trace_file("time_s bench bytes", "{s} {ue} {size}"))
    assert (len(read_devices(path)), len(read_devices(path, ue_column="bench"))) == (1, 3)


def test_a_block_that_harq_sent_again_counts_once(save):
    trace = read_trace(save("time_s,tbSize,rv,dir\n0.001,900,0,dl\n0.009,900,1,dl\n0.017,70,0,dl"))
    assert (trace.size_bytes.tolist(), trace.origin.left_out) == ([900, 70], {"HARQ retransmissions": 1})


CONNECTIONS = (
    "SrcIP,DstIp,BytesSent,PktsSent,PktsRcvd,FirstSeen\n" + f"{PHONE},{SERVER},2000,30,70,1.125\n" * 12
)


@pytest.mark.parametrize("options", [{}, {"time_column": "FirstSeen"}])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CONNECTIONS, "connections.*12 rows count 1200 packets.*save a pcap"),
        ("#fields\tts\tid.orig_h\torig_pkts\tresp_pkts\n1.5\t10.0.0.2\t4\t5\n", "flow log.*9 packets"),
        ("% start\tend\tIMSI\tnTxPDUs\tTxBytes\n0\t0.25\t1\t9\t900\n", "flow log"),
        ("time,packets,bytes\n0.1,4,900\n0.2,0,0\n", "flow log"),
        ("10:22:00.000000 IP 10.0.0.2.41000 > 1.1.1.1.443: Flags [.], length 0\n", "tcpdump -w"),
        ("listening on any\n1.25 wlan0 Out IP6 fd00::2.41000 > fd00::1.53: UDP, length 9\n", "tcpdump -w"),
        ("10:22:00.1 IP (tos 0x0, ttl 64)\n    10.0.0.2.41000 > 1.1.1.1.443: Flags [.]\n", "tcpdump -w"),
        ("    1   0.000000     10.0.0.2 \u2192 1.1.1.1      TCP 60 41000 \u2192 443\n", "tshark's text"),
        ("Frame 1: 60 bytes on wire (480 bits)\n", "tshark's text"),
        ('[\n  {\n    "_index": "packets",\n    "time": 3\n', "is JSON"),
        ('\ufeff{\n  "log": {"entries": [{\n"time": 50}]}}', "HAR"),
        ('<?xml version="1.0"?>\n<pdml>', "is XML"),
        ("+ 2 /NodeList/0/DeviceList/0/$ns3::PointToPointNetDevice/TxQueue/Enqueue\n", "ns-3's ASCII trace"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_other_kinds_of_file_are_refused_by_name(save, content, cause, options):
    with pytest.raises(InputError, match=cause):
        read_trace(save(content), **options)
