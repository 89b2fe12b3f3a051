"""Each language's basic example gives the towers that `cubes solve` gives."""

import os
import shutil

import pytest
from conftest import ROOT, run
from example_support import copy_sources, generate_typescript_stubs, hold_open_stream

CASES = """
2  1 2 3 4 5 6  1 7 8 9 10 11
3  1 1 1 1 1 1  2 2 2 2 2 2  1 1 1 1 1 1
2  0 0 5 9 0 0  7 7 7 7 9 8
0
"""


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return copy_sources(ROOT / "proto", tmp_path_factory.mktemp("examples") / "proto") / "examples"


@pytest.fixture(scope="module")
def python_example(examples):
    return "python", examples / "python/example.py"


@pytest.fixture(scope="module")
def typescript_example(examples):
    generate_typescript_stubs(examples / "node")
    return "node", examples / "node/example.ts"


@pytest.fixture(scope="module")
def go_example(examples, tmp_path_factory):
    # Debian's libraries are found through GOPATH instead of modules.
    go_path = tmp_path_factory.mktemp("go")
    environment = os.environ | {"GO111MODULE": "off", "GOPATH": f"{go_path}:/usr/share/gocode"}
    run("go", "generate", cwd=examples / "go", env=environment)
    shutil.copytree(examples / "go", go_path / "src/cubes")
    assert run("gofmt", "-d", examples / "go/example.go").stdout == ""
    run("go", "vet", "cubes", env=environment)
    run("go", "build", "-o", go_path / "example", "cubes", env=environment)
    # Debian's grpc-go is older than the release that enables retries by default.
    return "env", "GRPC_GO_RETRY=on", go_path / "example"


@pytest.mark.parametrize(
    ("example", "code_name"),
    [
        ("python_example", "INVALID_ARGUMENT"),
        ("typescript_example", "InvalidArgument"),
        ("go_example", "InvalidArgument"),
    ],
)
def test_example_prints_expected_towers_and_error(example, code_name, server, request):
    output = run(*request.getfixturevalue(example), server.address).stdout
    towers = run("cubes", "solve", "tower", input=CASES).stdout
    assert output == f"{towers}\nA cube with two faces gets {code_name}: cubes[0].left is not set\n"
    assert server.read_metric("grpc_server_started_total", '"BatchBuildTowers"') == 1


@pytest.mark.parametrize("example", ["python_example", "go_example"])
def test_example_retries_when_server_is_full(example, start_server, request):
    command = request.getfixturevalue(example)
    server = start_server("--max-streams=1")
    with hold_open_stream(server):
        assert "the server is busy" in run(*command, server.address, check=False).stderr
    assert server.read_metric("grpc_server_started_total", '"BuildTower"') == 5


def test_numpy_example_runs_as_script(server, examples):
    output = run("python", examples / "python/numpy_towers.py", server.address).stdout
    assert output.startswith("height ")


def test_rust_example_prints_expected_towers(server):
    example = run(ROOT / "target/debug/examples/call_server", server.address)
    assert example.stdout == run("cubes", "solve", "tower", input=CASES).stdout
