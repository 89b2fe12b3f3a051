"""What the benchmarks share: the built programs, a scratch directory, and running servers."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

BENCHES = Path(__file__).resolve().parent
ROOT = BENCHES.parents[1]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()
CLIENT, SERVER = TARGET / "release/cubes", TARGET / "release/cubes-server"
SCRATCH = TARGET / "benchmark"

Command = list[str | Path]


def build_project() -> None:
    subprocess.run(["cargo", "build", "--release", "--workspace", "--quiet"], cwd=ROOT, check=True)
    SCRATCH.mkdir(exist_ok=True)


def build_baseline(name: str, *arguments: str | Path) -> Path:
    flags = "-std=c++17", "-O3", "-DNDEBUG", "-march=native"
    subprocess.run(
        ["g++", *flags, "-o", SCRATCH / name, BENCHES / f"{name}.cpp", *arguments], check=True
    )
    return SCRATCH / name


@contextlib.contextmanager
def run_server(*command: str | Path) -> Iterator[tuple[int, str]]:
    """Runs `command ADDRESS` on a free loopback port, and yields its process id and the address."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        host, port = probe.getsockname()
    with subprocess.Popen([*command, f"{host}:{port}"], stderr=subprocess.DEVNULL) as process:
        try:
            for _ in range(500):
                with socket.socket() as probe:
                    if probe.connect_ex((host, port)) == 0:
                        break
                time.sleep(0.01)
            else:
                sys.exit(f"{command[0]} did not start listening")
            yield process.pid, f"{host}:{port}"
        finally:
            process.kill()


def get_peak_mebibytes(process_id: int) -> float:
    """The peak resident set size of a running process."""
    status = Path(f"/proc/{process_id}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024
