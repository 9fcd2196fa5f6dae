"""The traffic of the emulator's benchmarks and tests. Run as a script, inside the emulator's namespaces only.

serve                                     HTTP: /N answers with N bytes
send ADDRESS COUNT RATE_PER_S BYTES KIND  UDP at `poisson` or `steady` times, each packet stamped
receive COUNT FILE                        FILE gets each packet's time of sending and of receipt, in ns
"""

import json
import os
import random
import signal
import socket
import struct
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8000
LIFETIME_S = 600
UDP_HEADER_BYTES = 28


def command(*words):
    """The command that runs this script."""
    return [sys.executable, "-I", "-S", __file__, *map(str, words)]


class Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, 2**16

    def do_GET(self):
        body = bytes(int(self.path[1:]))
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


def serve():
    Server((os.environ["AIDRX_NETWORK_IP"], PORT), Handler).serve_forever()


def send(address, count, rate_per_s, size_bytes, kind):
    rng, rate = random.Random(0), float(rate_per_s)
    padding = bytes(int(size_bytes) - UDP_HEADER_BYTES - 8)
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        due = time.monotonic() + (1 if address == "AIDRX_UE_IP" else 0)  # the UE's command starts second
        for _ in range(int(count)):
            if (wait := due - time.monotonic()) > 0:
                time.sleep(wait)
            sender.sendto(struct.pack("q", time.time_ns()) + padding, (os.environ[address], PORT))
            due += rng.expovariate(rate) if kind == "poisson" else 1 / rate


def receive(count, file):
    """The kernel stamps each receipt, so that this process's own wait for a core does not count."""
    so_timestampns, so_rcvbufforce, times = 35, 33, []
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.setsockopt(socket.SOL_SOCKET, so_timestampns, 1)
        try:
            receiver.setsockopt(socket.SOL_SOCKET, so_rcvbufforce, 2**26)
        except PermissionError:
            receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**26)
        receiver.bind(("", PORT))
        receiver.settimeout(10)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        try:
            while len(times) < int(count):
                data, [(_, _, stamp)], _, _ = receiver.recvmsg(8, 64)
                seconds, nanoseconds = struct.unpack("qq", stamp)
                times.append((*struct.unpack("q", data), seconds * 10**9 + nanoseconds))
        finally:
            Path(file).write_text(json.dumps(times))


if __name__ == "__main__":
    signal.alarm(LIFETIME_S)
    {"serve": serve, "send": send, "receive": receive}[sys.argv[1]](*sys.argv[2:])
