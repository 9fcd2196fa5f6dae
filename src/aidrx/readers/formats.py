"""Files that aidrx does not read, and what to give it instead."""

import re

from aidrx.errors import InputError

_UNPACK, _CONVERT = "Unpack it first", "Convert it with `editcap IN OUT.pcapng`"
_GIVE_CAPTURE = "Give the pcap or pcapng file that it was made from"
# How each begins.
_KINDS = {
    rb"BZh": f"a bzip2 file. {_UNPACK}",
    rb"\xfd7zXZ": f"an xz file. {_UNPACK}",
    rb"7z\xbc\xaf": f"a 7-Zip archive. {_UNPACK}",
    rb"\x04\x22\x4d\x18": f"an LZ4 file. {_UNPACK}",
    rb"\x1f\x8b": f"compressed twice. {_UNPACK}",
    rb"snoop\0": f"a snoop capture. {_CONVERT}",
    rb"GMBU": f"a Network Monitor capture. {_CONVERT}",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Office file. Save it as xlsx or CSV",
    rb"version https://git-lfs": "a Git LFS pointer, not the file itself. Run `git lfs pull`",
    rb'\s*\{\s*"log"': "a HAR file, whose JSON lists requests and not packets. Capture with tcpdump or PCAPdroid",
    rb'[\s\[]*\{\s*"': f"JSON. {_GIVE_CAPTURE}, or a CSV table",
    rb"\s*<(\?xml|pdml|psml)": f"XML. {_GIVE_CAPTURE}, or a CSV table",
    rb"(.*\n){0,3}[^\n,;]*\bIP6? (\(.*\s+)?\S+ > \S+: ": "tcpdump's text. Save the packets with `tcpdump -w FILE`",
    rb"(.*\n)? *\d+ [ \d.:-]+ \S+ +(\xe2\x86\x92|->) |Frame \d+: ": f"tshark's text. {_GIVE_CAPTURE} (`tshark -w`)",
    rb"[-+rdt] [\d.]+ /NodeList/": "ns-3's ASCII trace. Give the file from EnablePcap, or a PDCP or RLC trace",
}


def refuse_other_formats(head: bytes, name: str) -> None:
    for start, what in _KINDS.items():
        if re.match(start, head.removeprefix(b"\xef\xbb\xbf")[:1024]):
            raise InputError(f"{name} is {what}")
