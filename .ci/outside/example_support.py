"""Setup that the tests of the basic and the streaming examples share."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

from conftest import ROOT, run, wait_until


def generate_typescript_stubs(directory):
    """Does `npm install && npx buf generate`, with the packages that `.ci/install` installed."""
    (directory / "node_modules").symlink_to(Path(os.environ["TOOLS"]) / "node/node_modules")
    run("buf", "generate", ROOT / "proto", cwd=directory)


def copy_sources(source, destination):
    generated = shutil.ignore_patterns("node_modules", "gen")
    return shutil.copytree(source, destination, ignore=generated)


@contextlib.contextmanager
def hold_open_stream(server):
    """Fills a server that has `--max-streams=1`."""
    contract = "-import-path", ROOT / "proto", "-proto", "cubes/v1/cubes.proto"
    method = "cubes.v1.CubeService/StreamCorners"
    command = "grpcurl", "-plaintext", *contract, "-d", "@", server.address, method
    with subprocess.Popen(command, stdin=subprocess.PIPE):
        wait_until(lambda: server.read_metric("grpc_server_started_total", "StreamCorners") == 1)
        yield
