"""Checks with programs that share no code with ours. `.ci/run` installs them and sets the PATH."""

import contextlib
import re
import socket
import subprocess
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
STUDENT = ROOT / "target/debug/examples/student"


def run(*command, check=True, **options):
    """The finished process, with its output as text."""
    result = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert not check or result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result


def find_free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "condition still false after 60 s"
        time.sleep(0.02)


def is_listening(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


@dataclass
class Server:
    process: subprocess.Popen
    address: str
    metrics: str

    def fetch_metrics(self):
        with urllib.request.urlopen(f"http://{self.metrics}/metrics") as page:
            return page.read().decode()

    def read_metric(self, name, *labels):
        """The sum of the samples that have all of `labels`."""
        lines = (line for line in self.fetch_metrics().splitlines() if line.startswith(name))
        values = [float(line.split()[-1]) for line in lines if all(x in line for x in labels)]
        assert values, f"no series is {name} with {labels}"
        return sum(values)


@pytest.fixture
def start():
    """Starts a process, and ends it with the test."""
    with contextlib.ExitStack() as stack:

        def start(*command, **options):
            process = stack.enter_context(subprocess.Popen([*map(str, command)], **options))
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def start_server(start):
    def start_server(
        *options, program="cubes-server", listen="127.0.0.1:0", metrics="127.0.0.1:0", env=None
    ):
        arguments = "--listen", listen, "--metrics-listen", metrics, *options
        process = start(program, *arguments, stderr=subprocess.PIPE, text=True, env=env)
        address, metrics = re.findall(r"127\.0\.0\.1:\d+", process.stderr.readline())
        return Server(process, address, metrics)

    return start_server


@pytest.fixture
def server(start_server):
    return start_server()
