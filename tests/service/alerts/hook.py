"""A webhook's other end, on loopback."""

import json
import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def hook():
    """Yields its address, and the posts by path. `/503/200` answers with those in turn; `/stall` never."""
    posted, closing = defaultdict(list), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            path = self.path.partition("?")[0]
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            posted[path].append((body, self.headers))
            if path == "/stall":
                closing.wait()
                return
            answers = path.split("/")[1:]
            self.send_response(int(answers[min(len(posted[path]), len(answers)) - 1]))
            self.send_header("Location", "/204")
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", posted
        finally:
            closing.set()
            server.shutdown()
