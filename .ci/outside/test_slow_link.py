"""A default Python client on a slow link gets its whole response, however its connection ends."""

import contextlib
import socket
import subprocess
import threading
import time

import pytest
from conftest import ROOT, wait_until

TALL_TOWER_SCRIPT = """
import sys, grpc
m, services = grpc.protos_and_services("cubes/v1/cubes.proto")
cubes = services.CubeServiceStub(grpc.insecure_channel(sys.argv[1]))
packed = m.PackedCubes(bytes_per_color=1, colors=bytes(6 * 600_000))
request = m.StreamTowersRequest(case_sizes=[600_000], packed_cubes=packed)
print(sum(len(response.cube_numbers) for response in cubes.StreamTowers(iter([request]))))
"""


def relay_bytes(source, sink, delay):
    with contextlib.suppress(OSError):
        while data := source.recv(4096):
            time.sleep(delay)
            sink.sendall(data)
    with contextlib.suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


@pytest.mark.parametrize("close_reason", ["SIGTERM", "connection age"])
def test_whole_response_arrives_if_connection_closes(close_reason, start, start_server):
    is_signalled = close_reason == "SIGTERM"
    server = start_server("--drain-timeout=1m" if is_signalled else "--max-connection-age=1s")
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket() as server_socket:
        relay_address = f"127.0.0.1:{listener.getsockname()[1]}"
        options = {"cwd": ROOT / "proto", "stdout": subprocess.PIPE, "text": True}
        client = start("python", "-c", TALL_TOWER_SCRIPT, relay_address, **options)
        listener.settimeout(60)
        with listener.accept()[0] as client_socket:
            server_socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16 << 10)
            server_socket.connect(("127.0.0.1", int(server.address.split(":")[1])))
            # The response takes seven seconds. A much shorter one would survive an early close.
            for link in (client_socket, server_socket, 0), (server_socket, client_socket, 0.01):
                threading.Thread(target=relay_bytes, args=link, daemon=True).start()
            wait_until(lambda: server.read_metric("cubes_solved_total") == 600_000)
            if is_signalled:
                server.process.terminate()
            assert client.communicate(timeout=60)[0] == "600000\n"
    assert not is_signalled or server.process.wait(timeout=60) == 0
