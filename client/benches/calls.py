#!/usr/bin/env python3
"""Times unary RPCs against gRPC's C++ server, in interleaved rounds.

Needs Debian's libgrpc++-dev, protobuf-compiler-grpc, pkg-config and nghttp2-client.
"""

import random
import re
import statistics
import struct
import subprocess
import sys
from pathlib import Path

from harness import ROOT, SCRATCH, SERVER, build_baseline, build_project, run_server


def build_baseline_server() -> Path:
    outputs = f"--cpp_out={SCRATCH}", f"--grpc_out={SCRATCH}"
    plugin = "--plugin=protoc-gen-grpc=/usr/bin/grpc_cpp_plugin"
    contract = f"-I{ROOT / 'proto'}", "cubes/v1/cubes.proto"
    subprocess.run(["protoc", *outputs, plugin, *contract], check=True)
    libraries = subprocess.check_output(["pkg-config", "--libs", "grpc++", "protobuf"], text=True)
    generated = SCRATCH.glob("cubes/v1/*.cc")
    return build_baseline("baseline-server", f"-I{SCRATCH}", *generated, *libraries.split())


def write_request_body(cube_count: int) -> Path:
    """A framed message whose field 1 holds `cube_count` random cubes."""
    generator = random.Random(cube_count)
    message = b""
    for _ in range(cube_count):
        faces = (bytes([8 * field, generator.randint(1, 100)]) for field in range(1, 7))
        message += b"\x0a\x0c" + b"".join(faces)
    (SCRATCH / "request").write_bytes(struct.pack(">BI", 0, len(message)) + message)
    return SCRATCH / "request"


def run_load(address: str, method: str, body: Path, call_count: int) -> tuple[float, int]:
    """Returns calls per second, and the response bytes received. A failed call has none."""
    options = f"-n{call_count}", "-c4", "-m16", f"-d{body}"
    headers = "-Hcontent-type: application/grpc", "-Hte: trailers"
    url = f"http://{address}/cubes.v1.CubeService/{method}"
    report = subprocess.check_output(["h2load", *options, *headers, url], text=True)
    rate = re.findall(r"([\d.]+) req/s", report)
    received = re.findall(r"\((\d+)\) data", report)
    return float(rate[0]), int(received[0])


def main() -> None:
    build_project()
    with (
        run_server(build_baseline_server()) as (_, baseline_address),
        run_server(SERVER, "--listen") as (_, server_address),
    ):
        addresses = baseline_address, server_address
        for method, cube_count, call_count in (
            ("FindCorner", 1, 100_000),
            ("BuildTower", 500, 25_000),
        ):
            body = write_request_body(cube_count)
            rounds = [
                [run_load(address, method, body, call_count) for address in addresses]
                for _ in range(5)
            ]
            if len({received for pair in rounds for _, received in pair}) != 1:
                sys.exit(f"some {method} calls failed, or response sizes differ from the baseline")
            rate = statistics.median(server_rate for _, (server_rate, _) in rounds)
            ratio = statistics.median(
                server_rate / baseline_rate for (baseline_rate, _), (server_rate, _) in rounds
            )
            print(f"{method:11}{rate:8.0f} calls/s{ratio:7.2f}x", flush=True)


if __name__ == "__main__":
    main()
