import datetime as dt
import gzip
import io

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from aidrx.errors import InputError
from aidrx.readers import read_devices, read_trace, tables

TIMES_NS = [0, 2_039_000, 750_123_000, 1_500_001_000]
SIZES, UPLINK = [420, 1400, 60, 1400], [True, False, True, False]
PHONE, SERVER = "10.0.0.2", "198.51.100.7"
START = dt.datetime(2024, 3, 9, 23, 59, 59)
CLOCK = [START + dt.timedelta(microseconds=ns // 1000) for ns in TIMES_NS]


def text(header="time_s,bytes,direction", row="{s:.6f},{size},{way}", end="\n"):
    rows = [
        row.format(
            n=n + 1,
            s=ns / 1e9,
            ms=ns / 1e6,
            epoch_ns=1_710_028_799 * 10**9 + 1 + ns,
            epoch=f"{1_710_028_799 + ns // 10**9}.{ns % 10**9 + 1:09}",
            gap=(ns - TIMES_NS[max(n - 1, 0)]) / 1e9,
            clock=CLOCK[n],
            size=size,
            bits=8 * size,
            kb=size / 1000,
            sent="tx" if up else "rx",
            way="ul" if up else "dl",
            up=int(up),
            src=PHONE if up else SERVER,
            dst=SERVER if up else PHONE,
        )
        for n, (ns, size, up) in enumerate(zip(TIMES_NS, SIZES, UPLINK, strict=True))
    ]
    return end.join([header, *rows] if header else rows) + end


def assert_clean(trace):
    assert (trace.time_ns.tolist(), trace.size_bytes.tolist(), trace.uplink.tolist()) == (
        TIMES_NS,
        SIZES,
        UPLINK,
    )


def timed(cell, name="time"):
    return text(f"{name},bytes,direction", cell + ",{size},{way}")


WIRESHARK = text("No.,Time,Source,Destination,Length,Info", '{n},{s:.6f},{src},{dst},{size},"a, ""b""\nc"')
FORMS = {
    "wireshark": WIRESHARK,
    "sorted by another column": "\n".join(np.array(text().splitlines())[[0, 3, 1, 2, 4]]),
    "semicolons and decimal commas": "\ufeff" + text(end="\r\n").replace(",", ";").replace(".", ","),
    "quoted decimal commas": timed('"{s:.6f}"').replace(".", ","),
    "old Mac line ends": text(end="\r"),
    "a comment mark before the names": text("% time bytes direction", "{s:.6f} {size} {way}"),
    "bits": text("time_s,length (bits),direction", "{s},{bits},{way}"),
    "kilobytes": text("time_s,Size (kB),direction", "{s},{kb:.3f},{way}"),
    "kilobytes with decimal commas": text("time_s;size_kbytes;dir", "{s};{kb:.3f};{way}").replace(".", ","),
    "sizes with decimals": text(row="{s},{size:.3f},{way}"),
    "addresses beside tx and rx": text("time_s,size,src,dst,dir", "{s},{size},{src},{dst},tx"),
    "spaces": text("time  bytes  direction", "  {s:.6f}   {size}\t{way} "),
    "spaces and units": text("Time (ms) Size (bits) direction", "{ms} {bits} {way}"),
    "a remark in brackets": timed("{clock:%H:%M:%S.%f}", "Time (local)"),
    "a title and a total": "Time of day 2,,\n,,\n" + text() + ",,\nTotal,3280,\n",
    "a repeated header": text().replace("0.750123", "time_s,bytes,direction\n0.750123"),
    "thousands": text("Time (ms),Size,Dir", '"{ms:,.3f}","{size:,}",{way}'),
    "units in cells": text(row="{s:.6f} s,{size} B,{way}"),
    "a column named uplink": text("t,len,uplink", "{s},{size},{up}"),
    "tshark": text(
        "frame.time_epoch\tip.src\tipv6.src\tip.dst\tframe.len", "{epoch}\t\t{src}\t{dst}\t{size}"
    ),
    "tshark's frame.time": timed('"{clock:%b %e, %Y %H:%M:%S.%f}000 CET"', "frame.time"),
    "nanoseconds since 1970": timed("{epoch_ns}"),
    "a column named for gaps": timed("{gap:.6f}", "frame.time_delta"),
    "ISO 8601": timed("{clock:%Y-%m-%dT%H:%M:%S.%f}+01:00"),
    "day first": timed("{clock:%d/%m/%Y %H:%M:%S.%f}"),
    "month first, twelve hours": timed("{clock:%m/%d/%y %I:%M:%S.%f %p}"),
    "across midnight": timed("{clock:%H:%M:%S.%f}"),
    "a date column": timed("{clock:%Y-%m-%d,%H:%M:%S.%f}", "date,time"),
    "PowerShell's UTF-16": text(end="\r\n").encode("utf-16"),
    "big-endian UTF-16, packed": gzip.compress(("\ufeff" + WIRESHARK).encode("utf-16-be")),
    "Windows-1252": text("time_s,bytes,direction,note", "{s},{size},{way},caf\xe9").encode("cp1252"),
    "a unit in Windows-1252": timed("{ms:.3f}", "Time (\xb5s)").replace(".", "").encode("cp1252"),
    "gzip": gzip.compress(WIRESHARK.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_way_of_saving_gives_the_clean_result(save, form):
    assert_clean(read_trace(save(FORMS[form])))


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (
            text("wann,wie viel,wohin", "{ms},{size},{way}"),
            {
                "time_column": "wann",
                "size_column": "wie viel",
                "direction_column": "wohin",
                "time_unit": "ms",
            },
        ),
        (
            text("", "{src},{dst},{s},{size}"),
            {"time_column": "3", "size_column": "4", "source_column": "1", "destination_column": "2"},
        ),
        (timed("{ms}", "Time (ticks)"), {"time_unit": "ms"}),
        (timed("{gap:.6f}"), {"times": "gaps"}),
        (text(row="{s},{size},{sent}"), {"seen_from": "device"}),
        (text(row="{s},{size},{way}").replace("ul", "In").replace("dl", "Out"), {"seen_from": "network"}),
    ],
)
def test_flags_say_what_the_header_does_not(save, content, options):
    assert_clean(read_trace(save(content), **options))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize("plain_rows", [1, 20_000])
def test_names_with_accents_stay_apart(save, encoding, plain_rows):
    names = ["Ann"] * plain_rows + ["Ren\xe9", "Ren\xe8"]
    content = "time_s,ue\n" + "".join(f"{n}.125,{name}\n" for n, name in enumerate(names))
    found = [trace.origin.device[0] for trace in read_devices(save(content.encode(encoding)))]
    assert len(found) == 3
    assert found == names[-3:] or (encoding, plain_rows) == ("cp1252", 20_000)


def test_blocks_of_a_long_file_are_joined(save, monkeypatch):
    monkeypatch.setattr(tables, "_BLOCK_CHARACTERS", 70)
    assert_clean(read_trace(save(WIRESHARK)))
    with pytest.raises(InputError, match="line 5"):
        read_trace(save(text().replace("1.500001", "1.5x")))


def test_frames_arrays_and_parquet(save):
    columns = {"time_ns": np.array(TIMES_NS), "size_bytes": np.array(SIZES), "uplink": np.array(UPLINK)}
    dated = pl.DataFrame(columns).drop("time_ns").with_columns(time=pl.Series(CLOCK))
    dated.write_parquet(file := io.BytesIO())
    elapsed = dated.with_columns(pl.col("time") - START)
    for source in (columns, pl.DataFrame(columns), dated, dated.lazy(), elapsed, save(file.getvalue())):
        assert_clean(read_trace(source))
    trace = read_trace(columns)
    assert read_trace(trace) is trace
    assert columns["time_ns"].tolist() == TIMES_NS


def test_a_pandas_frame_with_its_times_as_the_index():
    pandas = pytest.importorskip("pandas")
    frame = pandas.read_csv(io.StringIO(WIRESHARK))
    assert_clean(read_trace(frame))
    assert_clean(read_trace(frame.assign(Time=pandas.DatetimeIndex(CLOCK, tz="CET")).set_index("Time")))


def workbook(*sheets, note_at=(0, 0)):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        book.add_worksheet("Notes").write(*note_at, "Measured indoors")
        for name in sheets:
            sheet = book.add_worksheet(name)
            sheet.write(1, 1, "Day 2")
            sheet.write_row(3, 1, ["Time", "Length", "Direction"])
            for row, (ns, size, up) in enumerate(zip(TIMES_NS, SIZES, UPLINK, strict=True), 4):
                sheet.write_row(row, 1, [ns / 1e9, size, "UL" if up else "DL"])
            sheet.write_row(9, 1, ["Total", sum(SIZES)])
    return file.getvalue()


def test_a_workbook_is_read_from_the_sheet_with_packets(save):
    assert_clean(read_trace(save(workbook("A"))))
    assert_clean(read_trace(save(workbook("A", "B")), sheet="B"))


def test_a_stray_cell_keeps_only_its_own_sheet_from_being_read(save):
    path = save(workbook("A", note_at=(1_048_575, 16_383)))
    assert_clean(trace := read_trace(path))
    assert "stray cell on sheet 'Notes'" in trace.origin.notes[0]
    assert "stray" not in str(read_trace(path, sheet="A").origin.notes)
    with pytest.raises(InputError, match="stray cell on sheet 'Notes'"):
        read_trace(path, sheet="Notes")


def test_times_alone_are_downlink_with_notes(save):
    for header in ("time\n", ""):
        trace = read_trace(save(header + "0.125\n0.5\n0.875\n"))
        assert (trace.dl_packets, trace.duration_s, len(trace.origin.notes)) == (3, 0.75, 3)


def test_an_export_cut_inside_a_row_gives_the_rest(save):
    trace = read_trace(save(text(row='"{s}","{size}","{way}"')[:-8]))
    assert (len(trace), "cut off" in trace.origin.notes[0]) == (3, True)


def test_shuffled_rows_are_sorted_with_a_note():
    times = np.random.default_rng(0).permutation(500) * 0.0123
    trace = read_trace({"time_s": times, "bytes": np.full(500, 9), "direction": ["dl"] * 500})
    assert np.array_equal(trace.time_ns, np.arange(500) * 12_300_000)
    assert "out of order" in trace.origin.notes[0]


@pytest.mark.parametrize(
    "rows", [["DNS,70", "DNS,130"], ["TCP,74", "TCP,74", "TCP,66", "TCP,66", "TLSv1.3,583"]]
)
def test_queries_and_handshakes_show_the_device_without_an_info_column(save, rows):
    for ends in (("192.0.2.8", "192.0.2.9"), ("192.0.2.9", "192.0.2.8")):
        lines = [
            f"0.0{n}12,{ends[(n + 1) % 2]},{ends[n % 2]},{row}" for n, row in enumerate(["UDP,900", *rows])
        ]
        trace = read_trace(save("\n".join(["Time,Source,Destination,Protocol,Length", *lines])))
        assert trace.origin.device == ends[:1]


def test_dns_rows_from_one_side_are_no_evidence(save):
    rows = [f"{2 * n}.012,10.0.0.77,10.0.0.20,DNS,{size}" for n, size in enumerate((120, 300) * 3)]
    with pytest.raises(InputError, match=r"10.0.0.77 .*10.0.0.20 .*--device"):
        read_trace(save("\n".join(["Time,Source,Destination,Protocol,Length", *rows])))


@pytest.mark.parametrize(
    ("content", "size_bytes"),
    [
        ('time_s,bytes\n0.125,"1,000"\n0.25,"1,000"', 1000),
        ('time_s,bytes\n0.125,"64,000"\n0.25,"64,000"', 64_000),
        ("time_s;bytes\n0,125;1.000\n0,25;1.000", 1000),
        ("time_s;bytes\n0,125;60,000\n0,25;60,000", 60),
        ('time_s,bits\n0.125,"12,000"\n0.25,"12,000"', 1500),
        ('time_s,size [kB]\n0.125,"1,500"\n0.25,"1,500"', 1_500_000),
        ("time_s,packetSizeKbit\n0.125,12\n0.25,12", 1500),
        ("time_s,Length in KiB\n0.125,1.5\n0.25,1.5", 1536),
        ("time_s,size_MB\n0.125,0.002\n0.25,0.002", 2000),
    ],
)
def test_sizes_follow_their_separators_and_unit(save, content, size_bytes):
    assert read_trace(save(content)).size_bytes.tolist() == [size_bytes] * 2


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (text(), []),
        (WIRESHARK, []),
        (timed("{epoch}"), []),
        (timed("{s}"), ["read as seconds", "--time-unit"]),
        (timed("{epoch_ns}"), ["ns since 1970"]),
        (text("time_s,size_kb,direction"), ["read as bytes"]),
    ],
)
def test_what_is_assumed_is_a_note(save, content, words):
    notes = read_trace(save(content)).origin.notes
    assert len(notes) == bool(words) and all(word in notes[0] for word in words)


@pytest.mark.parametrize(
    "name",
    [
        *(
            "ran_ue_ngap_id",
            "AMF-UE-NGAP-ID",
            "ngap.RAN_UE_NGAP_ID",
            "eNB_UE_S1AP_ID",
            "gnb_du_ue_f1ap_id",
            "UE",
        ),
        *(
            "msisdn",
            "e212.imsi",
            "5G-GUTI",
            "ue_name",
            "ueIpAddress",
            "Subscriber ID",
            "device_name",
            "mac-nr.rnti",
        ),
    ],
)
def test_a_column_of_ues_makes_several_devices(save, name):
    path = save(text(f"time_s,bytes,direction,{name}", "{s},{size},{way},{size}"))
    assert [trace.origin.device for trace in read_devices(path)] == [("420",), ("1400",), ("60",)]


@pytest.mark.parametrize(
    "name", ["ue_tx_power", "num_ue", "queue_id", "user_agent", "rnti_type", "capture_device"]
)
def test_other_columns_are_not_taken_for_ues(save, name):
    assert_clean(read_trace(save(text(f"time_s,bytes,direction,{name}", "{s},{size},{way},{n}"))))


def test_an_identity_is_preferred_to_a_column_that_may_name_an_interface(save):
    assert (
        len(read_devices(save(text("time_s,bytes,direction,device,msisdn", "{s},{size},{way},tun0,{n}"))))
        == 4
    )


def stray(row, column):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for number, cells in enumerate(text().splitlines()):
            sheet.write_row(number, 0, cells.split(","))
        sheet.write_blank(1_048_575, 16_383, None, book.add_format({"bold": True}))
        sheet.write(row, column, "x")
    return file.getvalue()


@pytest.mark.parametrize("cell", [(20_000, 25), (2, 16_383)])
def test_a_workbook_with_a_stray_cell_nearby_is_read(save, cell):
    assert_clean(read_trace(save(stray(*cell))))


def test_a_workbooks_times_since_1970_keep_their_microseconds(save):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        book.add_worksheet().write_column(0, 0, ["time", *(1_710_028_799 + ns / 1e9 for ns in TIMES_NS)])
    assert read_trace(save(file.getvalue())).time_ns.tolist() == TIMES_NS


def test_a_workbooks_dates_keep_their_milliseconds(save, caplog):
    for cells in (CLOCK, [each.time() for each in CLOCK]):
        with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "hh:mm:ss.000"}) as book:
            book.add_worksheet().write_column(0, 2, ["time", *cells])
            book.worksheets()[0].write_column(0, 0, ["bytes", *SIZES])
        assert (read_trace(save(file.getvalue())).time_ns // 10**6).tolist() == [0, 2, 750, 1500]
    assert not caplog.records


def column(*cells):
    return "time;bytes;direction\n" + "".join(f"{cell};100;dl\n" for cell in cells)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("time_s,bytes,direction\n", "no row"),
        ("a,b\n1,2\n", "--time-column"),
        (timed("{s}", "Time (min)"), "unknown unit 'min'"),
        (timed("{s}", "time_hours"), "unknown unit 'hours'"),
        (text("Time [jiffies] bytes", "{s} {size}"), "unknown unit 'jiffies'"),
        (timed("{s}", "Time of sending"), "starts with 'Time of sending', 'bytes'.*--time-column"),
        (timed("{s}", "Time of sending").replace(",", "\t"), "starts with 'Time of sending', 'bytes'"),
        (text("time,bytes,wohin"), "'wohin' seems to hold directions"),
        (text().replace("0.750123", "n/a"), "line 4: column 'time_s' has 'n/a'"),
        (text().replace(",60,", ",-60,"), "line 4: column 'bytes' has '-60'"),
        (text().replace("420,ul", "420,left"), "line 2: column 'direction' has 'left'"),
        (text(row="{s:.6f},{size},{up}"), "name the column 'uplink' or 'downlink'"),
        (text("time,direction,bytes", "{s},{way},{size:,}"), "line 3: there are more cells"),
        (column(0, 0, 0, 1, 1, 2), "too coarse"),
        (column("59:59.3", "59:59.4"), "too coarse"),
        (column(0, "2.039", "2.279.022"), "line 4: column 'time' has '2.279.022'.*thousands"),
        (column(0, 999, "1,234"), "decimals or thousands"),
        (column(0, 0.351, 0.002, 0.011, 0.001, 0.2), "--times gaps"),
        (column(0, *[0.02] * 9), "--times gaps"),
        (column(0.001, 0.002, "*REF*", 0.001), "time reference"),
        (column(0.001, 1_700_000_000.5, 1_700_000_000.6), "jumps 54 years"),
        (column("2024-10-27 02:59:59.123", "2024-10-27 02:00:00.456"), "summer time"),
        (column("01/02/2024 10:00:00.123", "01/05/2024 10:00:00.456"), "day and month"),
        (column(45360.99998843, 45360.99998846), "counted in days"),
        (column(0.125, '"0.25"x', 0.5), "quotation mark"),
        ("time\tip.src\tip.dst\n0.125\t10.0.0.1,10.45.0.2\t10.0.0.2,8.8.8.8\n", "occurrence=l"),
        (text("frame.time_epoch,ip.src,ip.dst", "{epoch},{src},{dst},{dst},{src}"), "-E occurrence=f"),
        (text(row="{s},{size},{sent}"), "has 'tx'.*--seen-from device or --seen-from network"),
        (text().replace("ul", "sent").replace("dl", "received"), "--seen-from"),
        (text().encode("utf-16-le"), "save it again as UTF-8"),
        (stray(1_048_575, 16_383), "stray cell.*column XFD and row 1,048,576"),
        (workbook("A", "B"), "--sheet"),
        (workbook("A")[:-30], "damaged workbook"),
        (workbook("A")[:99] + workbook("A")[120:], "damaged workbook"),
        (b"PAR1 and no more", "cannot be read as Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_the_refusal_names_the_cause(save, content, cause):
    with pytest.raises(InputError, match=cause):
        read_trace(save(content))


@pytest.mark.parametrize(
    "options",
    [{"reply_bytes": -1}, {"reply_window_ms": float("nan")}, {"time_unit": "h"}, {"size_column": "none"}],
)
def test_bad_options_are_named(save, options):
    with pytest.raises(InputError, match=next(iter(options)).replace("_", ".")):
        read_trace(save(text()), **options)
