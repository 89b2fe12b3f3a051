"""The browser example, in headless Chromium."""

import functools
import http.server
import os
import threading

import pytest
from conftest import ROOT, run

CHROMIUM_OPTIONS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
]


@pytest.fixture
def page_port():
    handler = functools.partial(
        http.server.SimpleHTTPRequestHandler, directory=ROOT / "proto/examples/browser"
    )
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as http_server:
        threading.Thread(target=http_server.serve_forever, daemon=True).start()
        yield http_server.server_port
        http_server.shutdown()


def test_cors_allows_only_listed_origin(page_port, start_server, tmp_path):
    server = start_server("--grpc-web", f"http://localhost:{page_port}")

    def render_page(host):
        sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
        url = f"http://{host}:{page_port}/?server=http://{server.address}"
        options = f"--user-data-dir={tmp_path / host}", "--virtual-time-budget=10000", "--dump-dom"
        return run("chromium", *CHROMIUM_OPTIONS, *sandbox, *options, url, timeout=120).stdout

    assert "<output>YES: front, right, top</output>" in render_page("localhost")
    assert "<output>The call failed" in render_page("127.0.0.1")
    assert server.read_metric("cubes_solved_total") == 1
