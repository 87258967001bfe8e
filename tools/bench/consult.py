"""Time `xmutest consult` against a loopback server with a fixed latency, with an empty cache and a full one."""

import argparse
import json
import statistics
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from run import BUILD_DIRECTORY, time_command

CONTENT = json.dumps({"label": "harmful", "phrases": ["clown"]})
BODY = json.dumps({"choices": [{"message": {"content": CONTENT}, "finish_reason": "stop"}]}).encode()


class Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, delay: float) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.delay = delay
        self.ports: list[int] = []


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.ports.append(self.client_address[1])
        time.sleep(self.server.delay)
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(BODY), BODY))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--posts", type=int, default=2000, help="distinct posts")
    parser.add_argument("--concurrency", type=int, default=32, help="concurrent requests")
    parser.add_argument("--delay", type=float, default=0.1, help="seconds for each reply")
    parser.add_argument("--repeats", type=int, default=3, help="runs, each with an empty cache")
    args = parser.parse_args()
    server = Server(args.delay)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    efficiencies = []
    for _ in range(args.repeats):
        with tempfile.TemporaryDirectory() as directory:
            posts = Path(directory) / "posts.txt"
            posts.write_text("".join(f"you are clown number {number}\n" for number in range(args.posts)))
            command = [BUILD_DIRECTORY / "xmutest", "consult", posts, "--url", f"http://127.0.0.1:{server.server_port}"]
            command += [
                "--llm",
                "mock",
                "--concurrency",
                args.concurrency,
                "--cache",
                directory,
                "-o",
                f"{directory}/r.jsonl",
            ]
            seconds = []
            for title in ("first run", "repeat"):
                server.ports.clear()
                seconds.append(time_command(command, {}, args.posts).seconds)
                print(
                    f"{title}: {seconds[-1]:.2f} s, {len(server.ports)} requests, {len(set(server.ports))} connections"
                )
            efficiencies.append(args.posts * args.delay / args.concurrency / seconds[0])
    print(f"median: {statistics.median(efficiencies):.1%} of the ideal rate")


if __name__ == "__main__":
    main()
