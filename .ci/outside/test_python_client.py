"""Python's gRPC library, with default options, as a client of the contract would use it."""

import json
import re

import pytest
from conftest import ROOT, SHARED, run

DELAYED_READER_SCRIPT = """
import sys, time, grpc
messages, services = grpc.protos_and_services("cubes/v1/cubes.proto")
stub = services.CubeServiceStub(grpc.insecure_channel(sys.argv[1]))
cube = dict(front=1, back=2, left=3, right=4, top=5, bottom=6)
request = messages.StreamTowersRequest(case_sizes=[1], cubes=[cube])
responses = stub.StreamTowers(request for _ in range(200_000))
time.sleep(3)
print(sum(list(response.heights) == [1] for response in responses))
"""

ORIGINAL_RPCS_SCRIPT = """
import sys, grpc
messages, services = grpc.protos_and_services("cubes/v1/cubes.proto")
stub = services.CubeServiceStub(grpc.insecure_channel(sys.argv[1]))
cube = messages.Cube(front=0, back=1, left=2, right=0, top=0, bottom=3)
layers = stub.BuildTower(messages.BuildTowerRequest(cubes=[cube, cube])).layers
assert [(layer.cube_number, layer.top_face) for layer in layers] == [(1, 2), (2, 1)]
check = messages.CheckTowerRequest(cubes=[cube, cube], layers=layers)
for compression in grpc.Compression.Gzip, grpc.Compression.Deflate:
    assert stub.CheckTower(check, compression=compression).verdict == messages.VERDICT_TALLEST
response = stub.FindCorner(messages.FindCornerRequest(cube=cube))
assert response.corner == messages.CORNER_FRONT_RIGHT_TOP
[response] = stub.StreamCorners(iter([messages.StreamCornersRequest(cubes=[cube])]))
assert list(response.corners) == [messages.CORNER_FRONT_RIGHT_TOP]

half = messages.PackedCubes(bytes_per_color=1, colors=bytes(6 * 500_000))
requests = [
    messages.StreamTowersRequest(case_sizes=[1_000_000], packed_cubes=half),
    messages.StreamTowersRequest(packed_cubes=half),
]
numbers = [n for response in stub.StreamTowers(iter(requests)) for n in response.cube_numbers]
assert numbers == list(range(1, 1_000_001))
"""


def test_answers_all_one_cube_messages_under_backpressure(server):
    assert (
        run("python", "-c", DELAYED_READER_SCRIPT, server.address, cwd=ROOT / "proto").stdout
        == "200000\n"
    )


@pytest.mark.parametrize("contract", [ROOT / "proto", SHARED / "contract"], ids=["ours", "shared"])
def test_original_rpcs_work_with_generated_stubs(contract, server):
    if not contract.exists():
        pytest.skip(f"there is no {contract}")
    run("python", "-c", ORIGINAL_RPCS_SCRIPT, server.address, cwd=contract)


WITH_RETRIES_SCRIPT = """
import json, sys, threading, time, grpc
messages, services = grpc.protos_and_services("cubes/v1/cubes.proto")
channel = grpc.insecure_channel(sys.argv[1], [("grpc.service_config", sys.argv[2])])
stub = services.CubeServiceStub(channel)
cube = dict(front=1, back=2, left=3, right=4, top=5, bottom=6)

def time_failure(call, request):
    started = time.monotonic()
    try:
        call(request)
    except grpc.RpcError as error:
        return error.code().name, time.monotonic() - started

permanent = time_failure(stub.BuildTower, messages.BuildTowerRequest(cubes=[cube, cube]))
done = threading.Event()
open_stream = stub.StreamCorners(iter(done.wait, True))
open_stream.initial_metadata()
retryable = time_failure(stub.FindCorner, messages.FindCornerRequest(cube=cube))
done.set()
# Python can hang at exit if a stream is still open.
list(open_stream)
channel.close()
print(json.dumps([permanent, retryable]))
"""


def test_documented_retry_policy_follows_pushback(start_server):
    [config] = re.findall(r"```json\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)
    server = start_server("--max-cubes=1", "--max-streams=1")
    result = run(
        "python", "-c", WITH_RETRIES_SCRIPT, server.address, config, cwd=ROOT / "proto", timeout=60
    )
    (permanent, _), (retryable, seconds) = json.loads(result.stdout)

    assert permanent == retryable == "RESOURCE_EXHAUSTED"
    assert server.read_metric("grpc_server_started_total", "BuildTower") == 1
    assert server.read_metric("grpc_server_started_total", "FindCorner") == 5
    assert seconds >= 4 * 0.25, "the pushback is longer than the client's backoff"
