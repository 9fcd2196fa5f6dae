"""Real programs for `benchmarks.replay`. Run as a script, inside the emulator's namespaces only.

serve WORKLOAD FOLDER                   FOLDER is one that `prepare` has filled
use WORKLOAD RTT_MS SEED FILE           FILE gets the times at which each load began and ended, in ns

The loads start at times that are drawn beforehand, so a run is equally long under every policy.
"""

import asyncio
import json
import os
import random
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from xmlrpc.client import ServerProxy
from xmlrpc.server import SimpleXMLRPCRequestHandler, SimpleXMLRPCServer

HOST = os.environ.get("AIDRX_NETWORK_IP")
PORT, LOOKUP_PORT = 8443, 53
FILE_BYTES, CHUNK_BYTES, UPLOAD_BYTES = 10_000_000, 1_000_000, 1_000_000
HTML_BYTES, OBJECTS, WAVES, CONNECTIONS = 30_000, 10, 2, 6
CALLS = 8


def command(*words):
    """The command that runs this script."""
    return [sys.executable, "-I", __file__, *map(str, words)]


def take_priority():
    """Over the machine's other work, if that is allowed. Linux shares the cores among sessions first."""
    with suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, 0, -15)
    with suppress(OSError):
        Path("/proc/self/autogroup").write_text("-15")


def prepare(folder):
    """A certificate, and a repository to clone."""
    key, repository, rng = folder / "key.pem", folder / "repository", random.Random(0)
    repository.mkdir(exist_ok=True)
    for number in range(20):
        (repository / str(number)).write_bytes(rng.randbytes(10_000))
    certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=aidrx"
    git = ["git", "-C", repository, "-c", "user.name=aidrx", "-c", "user.email="]
    for words in (
        ["openssl", *certificate.split(), "-keyout", key, "-out", folder / "certificate.pem"],
        [*git, "init"],
        [*git, "add", "."],
        [*git, "commit", "--allow-empty", "-m", "Files"],
    ):
        subprocess.run(words, check=True, capture_output=True)


class Handler(BaseHTTPRequestHandler):
    """/N answers with N bytes, and /N/MS does so after that many ms."""

    protocol_version, disable_nagle_algorithm, wbufsize = "HTTP/1.1", True, 2**16

    def do_GET(self):
        size, _, wait_ms = self.path[1:].partition("/")
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        time.sleep(int(wait_ms or 0) / 1000)
        self.send_response(200)
        self.send_header("Content-Length", size)
        self.end_headers()
        self.wfile.write(bytes(int(size)))

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


def serve_https(folder, congestion=None):
    server, tls = Server((HOST, PORT), Handler), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    if congestion:
        server.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, congestion)
    tls.load_cert_chain(folder / "certificate.pem", folder / "key.pem")
    server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.serve_forever()


def serve_with_cubic(folder):
    serve_https(folder, b"cubic")


def serve_with_lookups(folder):
    threading.Thread(target=serve_with_cubic, args=[folder], daemon=True).start()
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind((HOST, LOOKUP_PORT))
        while True:
            query, client = server.recvfrom(512)
            server.sendto(query + bytes(48), client)


def serve_rpc(_):
    class Calls(SimpleXMLRPCRequestHandler):
        protocol_version = "HTTP/1.1"

    def answer(size, wait_ms):
        time.sleep(wait_ms / 1000)
        return "x" * size

    Calls.encode_threshold = None
    server = SimpleXMLRPCServer((HOST, PORT), Calls, logRequests=False)
    server.register_function(answer)
    server.serve_forever()


def serve_git(folder):
    flags = f"--base-path={folder}", f"--listen={HOST}", f"--port={PORT}", "--export-all"
    subprocess.run(["git", "daemon", *flags], check=True)


def serve_quic(folder):
    from aioquic.asyncio import serve
    from aioquic.quic.configuration import QuicConfiguration

    async def answer(reader, writer):
        writer.write(bytes(int(await reader.read())))
        writer.write_eof()

    async def run():
        configuration, tasks = QuicConfiguration(is_client=False, alpn_protocols=["pages"]), []
        configuration.load_cert_chain(folder / "certificate.pem", folder / "key.pem")
        await serve(
            HOST,
            PORT,
            configuration=configuration,
            stream_handler=lambda *stream: tasks.append(asyncio.create_task(answer(*stream))),
        )
        await asyncio.Future()

    asyncio.run(run())


def curl(paths, *flags, body=None):
    urls = [word for path in paths for word in ("-o", os.devnull, f"https://{HOST}:{PORT}/{path}")]
    words = ["curl", "-skf", "--no-progress-meter", "--http1.1", "-m", "60", *flags, *urls]
    subprocess.run(words, input=body, check=True)


def waves(rng):
    objects = (
        [round(min(rng.lognormvariate(9.4, 1), 200_000)) for _ in range(OBJECTS)] for _ in range(WAVES)
    )
    return [[HTML_BYTES], *objects]


def pages(rng):
    """The HTML, then two waves of objects. Each wave opens up to six connections."""
    while True:
        yield
        for sizes in waves(rng):
            curl(sizes, "--parallel", "--parallel-immediate", "--parallel-max", str(CONNECTIONS))


def large_file(_):
    while True:
        yield
        curl([FILE_BYTES])


def video(rng):
    """Chunks on one connection."""
    from http.client import HTTPSConnection

    connection = HTTPSConnection(HOST, PORT, context=ssl._create_unverified_context())
    while True:
        yield
        connection.request("GET", f"/{round(CHUNK_BYTES * rng.uniform(0.5, 1.5))}")
        connection.getresponse().read()


def quic_pages(rng):
    """The same pages on one QUIC connection each, with a stream for each object."""
    from aioquic.asyncio import connect
    from aioquic.quic.configuration import QuicConfiguration

    async def fetch(client, size):
        reader, writer = await client.create_stream()
        writer.write(str(size).encode())
        writer.write_eof()
        await reader.read()

    async def load(loaded):
        configuration = QuicConfiguration(alpn_protocols=["pages"], verify_mode=ssl.CERT_NONE)
        async with connect(HOST, PORT, configuration=configuration) as client:
            for sizes in waves(rng):
                await asyncio.gather(*(fetch(client, size) for size in sizes))
            loaded.append(time.time_ns())

    loaded = [None]
    while True:
        yield loaded[-1]  # closing the connection takes three timeouts more
        asyncio.run(load(loaded))


def rpc(rng):
    """Each call is made when the last is answered, and the server takes up to 20 ms over it."""
    proxy = ServerProxy(f"http://{HOST}:{PORT}")
    while True:
        yield
        for _ in range(CALLS):
            proxy.answer(rng.randrange(100, 3000), rng.randrange(20))


def upload(_):
    while True:
        yield
        curl([200], "--data-binary", "@-", "-H", "Expect:", body=bytes(UPLOAD_BYTES))


def api(rng):
    """A name is looked up, and then a server takes up to 150 ms over each of three requests."""
    while True:
        yield
        with socket.socket(type=socket.SOCK_DGRAM) as resolver:
            resolver.sendto(bytes(36), (HOST, LOOKUP_PORT))
            resolver.recv(512)
        curl([f"{rng.randrange(300, 40_000)}/{rng.randrange(150)}" for _ in range(3)])


def clone(_):
    while True:
        yield
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(
                ["git", "clone", "-q", "--bare", f"git://{HOST}:{PORT}/repository", folder], check=True
            )


class Workload(NamedTuple):
    serve: Callable
    client: Callable
    """A generator that makes one load at each step. It may yield when the last one ended."""
    loads: int
    gap_s: float
    round_trips: int
    """Loads start `gap_s` and this many round trips apart, which leaves room for the slowest setting."""
    group: str = "Used in making the rules"


HELD_OUT = "Held out"
# On its one connection, CUBIC keeps for good the threshold at which jitter first made it leave slow start.
WORKLOADS = {
    "pages": Workload(serve_https, pages, 12, 2.4, 28),
    "file": Workload(serve_https, large_file, 8, 2.4, 14),
    "video": Workload(serve_https, video, 16, 1.8, 6),
    "video-cubic": Workload(serve_with_cubic, video, 16, 1.8, 6, "Decided by one chance event"),
    "quic": Workload(serve_quic, quic_pages, 14, 2.0, 12),
    "rpc": Workload(serve_rpc, rpc, 16, 1.7, 10),
    "upload": Workload(serve_https, upload, 12, 2.0, 10, HELD_OUT),
    "api": Workload(serve_with_lookups, api, 16, 1.8, 10, HELD_OUT),
    "git": Workload(serve_git, clone, 16, 1.8, 10, HELD_OUT),
}


def use(name, rtt_ms, seed, file):
    workload, times = WORKLOADS[name], random.Random(int(seed))
    gap_s = workload.gap_s + workload.round_trips * float(rtt_ms) / 1000
    client, spans = workload.client(random.Random(int(seed))), []
    next(client)
    time.sleep(1)  # for the server to start
    due = time.monotonic()
    for _ in range(workload.loads):
        began = time.time_ns()
        spans.append((began, next(client) or time.time_ns()))
        due += gap_s * times.uniform(0.9, 1.1)
        time.sleep(max(due - time.monotonic(), 0))
    Path(file).write_text(json.dumps(spans))


if __name__ == "__main__":
    take_priority()
    if sys.argv[1] == "serve":
        WORKLOADS[sys.argv[2]].serve(Path(sys.argv[3]))
    else:
        use(*sys.argv[2:])
