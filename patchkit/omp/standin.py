"""A server on loopback that takes every request of one confined OMP."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from patchkit.omp.machine import require_loopback
from patchkit.omp.sandbox import ORIGINAL_URL_HEADER
from patchkit.omp.wire import Request, Response, Service, json_response

# Not a status that OMP retries, or takes for a bad credential.
_REFUSAL = json_response({"error": {"message": "No stand-in serves this address."}}, 404)
# When a search engine refuses a page, OMP waits minutes for a browser. A blank page just has no results.
_BLANK_PAGE = Response([b"<html></html>"], content_type="text/html")


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256
    service: Service
    fault: Exception | None = None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        # OMP hangs up as soon as it has read enough.
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        request = Request(headers.pop(ORIGINAL_URL_HEADER, self.path), self.command, headers, body)
        try:
            response = self.server.service(request)
        except Exception as error:
            self.server.fault, response = error, None
        self._send(response or (_BLANK_PAGE if "text/html" in headers.get("accept", "") else _REFUSAL))

    do_GET = do_PUT = do_DELETE = do_POST

    def _send(self, response: Response) -> None:
        time.sleep(response.delay)
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(sum(map(len, response.chunks))))
        if response.location:
            self.send_header("Location", response.location)
        self.end_headers()
        for index, chunk in enumerate(response.chunks):
            if index:
                time.sleep(0.001)  # or the reader gets them as one
            self.wfile.write(chunk)

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def stand_in(service: Service) -> Iterator[str]:
    """Serve for as long as the block runs, and yield the address."""
    require_loopback()
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.service = service
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
        if server.fault:
            raise server.fault
