"""The read-only port: /metrics, /healthz and /readyz."""

import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import ThreadingHTTPServer

from prometheus_client import CollectorRegistry, MetricsHandler

from streamfilter.base.errors import UserError
from streamfilter.config.settings.service import MetricsSettings

Probe = Callable[[], str | None]  # what is wrong, or None


@contextmanager
def serving(
    settings: MetricsSettings, metrics: CollectorRegistry, probes: Mapping[str, Probe]
) -> Iterator[int]:
    """Answer in the background. Yields the port."""

    class Handler(MetricsHandler):
        registry = metrics
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            with suppress(ConnectionError):
                if path == "/metrics":
                    super().do_GET()
                elif path in probes:
                    trouble = probes[path]()
                    self.say(503 if trouble else 200, trouble or "ok")
                else:
                    self.say(404, f"try /metrics, {', '.join(probes)}")

        def say(self, status: int, text: str) -> None:
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; charset=utf-8")
            self.end_headers()
            self.wfile.write(f"{text}\n".encode())

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET

    try:
        server = Server((settings.host, settings.port), Handler)
    except OSError as error:
        raise UserError(
            f"metrics: cannot listen on {settings.host}:{settings.port}: {error.strerror}. "
            "Change metrics.host or metrics.port, or give --metrics-port."
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
