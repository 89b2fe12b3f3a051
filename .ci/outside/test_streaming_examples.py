"""One table of scenarios for `tallest_towers`, `tallest_towers_async` and `buildTowers`.

Each runs in a driver that reads a case from each line of stdin, as JSON. The driver prints towers
in the judge's format, and then a JSON report on stderr. With `--first-only`, it stops after one
tower. With `--pause-input`, its input pauses for two seconds after 1,000 cases.
"""

import contextlib
import functools
import json
import re
import runpy
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import grpc
import numpy as np
import pytest
from conftest import ROOT, run, wait_until
from example_support import generate_typescript_stubs, hold_open_stream

sys.path.append(str(ROOT / "proto"))
messages, services = grpc.protos_and_services("cubes/v1/cubes.proto")

COMMANDS = {
    "blocking": ["python", "driver.py", "blocking"],
    "asyncio": ["python", "driver.py", "asyncio"],
    "typescript": ["node", "driver.ts"],
}
CUBE = [1, 2, 3, 4, 5, 6]
TIMEOUT_SECONDS = 300
SHORT_IDLE_TIMEOUT_SECONDS = 1
HANG_TIMEOUT_SECONDS = 20
LONG_WORKLOAD_CASE_SIZE = 500
MAX_READ_AHEAD_CASES = 400_000 // LONG_WORKLOAD_CASE_SIZE


@dataclass(frozen=True)
class Workload:
    """A driver's input, and the output of `cubes solve` for the same cases."""

    input_text: str
    expected_output: bytes


@functools.cache
def generate_workload(*shapes):
    """Each shape is a case count, a case size and a color count."""
    generator = np.random.default_rng(1)
    cases = []
    for case_count, case_size, color_count in shapes:
        cases += generator.integers(color_count, size=(case_count, case_size, 6)).tolist()
    lines = [f"{json.dumps(case)}\n" for case in cases]
    judge_input = "".join(f"{len(case)} {line}" for case, line in zip(cases, lines, strict=True))
    judge_input = judge_input.translate(str.maketrans("", "", "[],")) + "0\n"
    output = run("cubes", "solve", "tower", input=judge_input).stdout
    return Workload("".join(lines), output.encode())


def generate_long_workload():
    """Longer than the read-ahead, so a driver whose stdout is unread stops in mid-stream."""
    return generate_workload((1_500, LONG_WORKLOAD_CASE_SIZE, 10))


def format_cases(*cases):
    return "".join(f"{json.dumps(case)}\n" for case in cases)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A user's project, with only the files that the manual says to copy."""
    directory = tmp_path_factory.mktemp("project")
    shutil.copytree(Path(__file__).parent / "drivers", directory, dirs_exist_ok=True)
    shutil.copytree(ROOT / "proto/cubes", directory / "cubes")
    shutil.copy(ROOT / "proto/examples/python/numpy_towers.py", directory)
    for name in "towers.ts", "buf.gen.yaml", "package.json":
        shutil.copy(ROOT / "proto/examples/node" / name, directory)
    generate_typescript_stubs(directory)
    return directory


@pytest.fixture(params=COMMANDS)
def start_driver(request, project, start, tmp_path):
    def start_driver(address, input_text, *options, **constants):
        """`constants` override those of the helper that have the same name in upper case."""
        directory = shutil.copytree(project, tmp_path / "project", symlinks=True)
        for name, value in constants.items():
            pattern = rf"(?<=\b{name.upper()} = )\d+"
            for path in directory / "numpy_towers.py", directory / "towers.ts":
                path.write_text(re.sub(pattern, str(value), path.read_text()))
        (tmp_path / "input").write_text(input_text)
        with (tmp_path / "input").open() as stdin:
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
            return start(
                *COMMANDS[request.param], address, *options, cwd=directory, stdin=stdin, **pipes
            )

    return start_driver


@pytest.fixture
def start_short_timeout_driver(start_driver):
    no_backoff = {"max_backoff_seconds": 0, "max_backoff_ms": 0}
    return functools.partial(
        start_driver, idle_timeout_seconds=SHORT_IDLE_TIMEOUT_SECONDS, **no_backoff
    )


def wait_for_result(driver, timeout=TIMEOUT_SECONDS):
    """Returns the unread output, and the report."""
    output, errors = driver.communicate(timeout=timeout)
    assert driver.returncode == 0, errors.decode()
    assert b"Traceback" not in errors, errors.decode()
    return output, json.loads(errors.splitlines()[-1])


def restart_in_mid_stream(driver, server, stop_signal, start_server, *options):
    """Returns the output before the restart, and the new server."""
    output = driver.stdout.read(1)
    server.process.send_signal(stop_signal)
    server.process.wait()
    return output, start_server(*options, listen=server.address)


def count_streams(server):
    return server.read_metric("grpc_server_started_total", "StreamTowers")


WORKLOADS = {
    "no_cases": [],
    "10000_small_cases": [(10_000, 5, 10)],
    "million_layers_between_small_cases": [(3, 5, 10), (1, 1_000_000, 1), (3, 5, 10)],
    "every_color_width": [
        (1, 100_000, 256),
        (1, 100_000, 257),
        (2, 60_000, 65_536),
        (1, 210_000, 2**32),
    ],
}


@pytest.mark.parametrize("name", WORKLOADS)
def test_towers_match_cubes_solve(name, start_driver, server):
    workload = generate_workload(*WORKLOADS[name])
    output, report = wait_for_result(start_driver(server.address, workload.input_text))
    assert report["error"] is None
    assert output == workload.expected_output
    assert count_streams(server) == 1


@pytest.mark.parametrize("stop_signal", [signal.SIGKILL, signal.SIGTERM], ids=lambda s: s.name)
def test_resumes_after_restart_in_mid_stream(stop_signal, start_driver, start_server):
    workload = generate_long_workload()
    server = start_server("--drain-timeout=100ms")
    driver = start_driver(server.address, workload.input_text)
    first_output, server = restart_in_mid_stream(driver, server, stop_signal, start_server)
    output, report = wait_for_result(driver)

    assert report["error"] is None
    assert first_output + output == workload.expected_output
    assert (
        0
        < server.read_metric("cubes_solved_total") / LONG_WORKLOAD_CASE_SIZE
        < report["read_count"]
    )
    assert report["max_unanswered_count"] <= MAX_READ_AHEAD_CASES


def test_retries_until_full_server_has_capacity(start_driver, start_server):
    workload = generate_workload((10_000, 5, 10))
    server = start_server("--max-streams=1")
    with hold_open_stream(server):
        driver = start_driver(server.address, workload.input_text)
        wait_until(lambda: server.read_metric("cubes_refused_total", "streams_full") >= 2)
    output, report = wait_for_result(driver)
    assert report["error"] is None
    assert output == workload.expected_output


def test_fails_after_max_attempts_when_server_stays_full(start_driver, start_server):
    server = start_server("--max-streams=1")
    with hold_open_stream(server):
        driver = start_driver(server.address, format_cases([CUBE]), max_attempts=3)
        _, report = wait_for_result(driver)
    assert report["error"].startswith("RESOURCE_EXHAUSTED: the server is busy")
    assert count_streams(server) == 3


IDLE_TIMEOUT_ERROR = (
    f"UNAVAILABLE: no response from the server for {SHORT_IDLE_TIMEOUT_SECONDS} seconds"
)


@pytest.mark.parametrize("is_mid_stream", [False, True], ids=["before_connecting", "mid_stream"])
def test_fails_when_server_is_frozen(is_mid_stream, start_short_timeout_driver, server):
    workload = generate_long_workload()
    if not is_mid_stream:
        server.process.send_signal(signal.SIGSTOP)
    driver = start_short_timeout_driver(server.address, workload.input_text)
    if is_mid_stream:
        driver.stdout.read(1)
        server.process.send_signal(signal.SIGSTOP)
    _, report = wait_for_result(driver, HANG_TIMEOUT_SECONDS)
    assert report["error"] == IDLE_TIMEOUT_ERROR


def test_slow_consumer_is_not_an_idle_timeout(start_short_timeout_driver, server):
    workload = generate_long_workload()
    driver = start_short_timeout_driver(server.address, workload.input_text, max_attempts=1)
    first_output = driver.stdout.read(1)
    time.sleep(2 * SHORT_IDLE_TIMEOUT_SECONDS)
    output, report = wait_for_result(driver)
    assert report["error"] is None
    assert first_output + output == workload.expected_output


def test_slow_producer_is_not_an_idle_timeout(start_short_timeout_driver, server):
    workload = generate_long_workload()
    driver = start_short_timeout_driver(
        server.address, workload.input_text, "--pause-input", max_attempts=1
    )
    output, report = wait_for_result(driver)
    assert report["error"] is None
    assert output == workload.expected_output


INVALID_CASES = {
    "no_cubes": [],
    "five_colors": [CUBE[:5]],
    "negative_color": [[-1, *CUBE[1:]]],
    "color_above_32_bits": [[2**32, *CUBE[1:]]],
    "fractional_color": [[1.5, *CUBE[1:]]],
}


@pytest.mark.parametrize("name", INVALID_CASES)
def test_invalid_case_is_named_after_earlier_towers(name, start_driver, server):
    workload = generate_workload((1, 100_000, 256), (5_000, 5, 10))
    input_text = workload.input_text + format_cases(INVALID_CASES[name], [CUBE])
    output, report = wait_for_result(start_driver(server.address, input_text))
    assert report["error"].startswith("cases[5001]: expected ")
    assert output == workload.expected_output


def test_rejected_case_is_named_by_input_index_after_resume(start_driver, start_server):
    workload = generate_long_workload()
    # The server rejects this case while the client is still writing it.
    input_text = workload.input_text + format_cases([CUBE] * 600_000, [CUBE])
    server = start_server()
    driver = start_driver(server.address, input_text)
    first_output, server = restart_in_mid_stream(
        driver, server, signal.SIGKILL, start_server, "--max-cubes=500"
    )
    output, report = wait_for_result(driver)

    assert report["error"].startswith("RESOURCE_EXHAUSTED: cases[1500]: a case of 600000 cubes")
    assert first_output + output == workload.expected_output
    assert count_streams(server) == 1


def test_missing_token_is_not_retried(start_driver, start_server, tmp_path):
    (tmp_path / "token").write_text("secret\n")
    server = start_server("--token-file", tmp_path / "token")
    _, report = wait_for_result(start_driver(server.address, generate_long_workload().input_text))
    assert report["error"].startswith("UNAUTHENTICATED: ")
    assert count_streams(server) == 1


def test_exits_when_caller_stops_early(start_driver, server):
    driver = start_driver(server.address, generate_long_workload().input_text, "--first-only")
    output, report = wait_for_result(driver)
    assert report["error"] is None
    assert output.count(b"Case #") == 1
    assert report["read_count"] <= MAX_READ_AHEAD_CASES


def test_numpy_accepts_mixed_dtypes_and_strided_arrays(server):
    example = runpy.run_path(ROOT / "proto/examples/python/numpy_towers.py")
    generator = np.random.default_rng(1)
    cases = []
    for dtype in "u1", "i1", ">u2", "i4", "u8", "i8", "u1":
        # In a type that is too narrow, the colors of a case become equal.
        color_step = min(np.iinfo(dtype).max, 2**32 - 1) // 16 + 1
        cases.append((color_step * generator.integers(16, size=(6, 50))).astype(dtype).T)
    judge_input = "".join(f"50 {' '.join(map(str, case.flat))}\n" for case in cases) + "0\n"
    expected_output = run("cubes", "solve", "tower", input=judge_input).stdout

    with grpc.insecure_channel(server.address) as channel:
        layers = np.concatenate(list(example["tallest_towers"](channel, cases))).tolist()
    lines = [f"{cube} {messages.Face.Name(face)[5:].lower()}" for cube, face in layers]
    assert lines == re.findall(r"^\d+ \w+$", expected_output, re.MULTILINE)


@contextlib.contextmanager
def serve_mock(*handlers):
    """Serves each StreamTowers call with the next handler, for what a real server rarely does."""
    next_handlers = iter(handlers)

    class Service(services.CubeServiceServicer):
        def StreamTowers(self, requests, context):
            case_sizes = [size for request in requests for size in request.case_sizes]
            yield from next(next_handlers)(case_sizes, context)

    server = grpc.server(ThreadPoolExecutor(2))
    services.add_CubeServiceServicer_to_server(Service(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(None).wait()


def create_response(heights, cube_numbers):
    top_faces = [messages.FACE_TOP] * len(cube_numbers)
    return messages.StreamTowersResponse(
        heights=heights, cube_numbers=cube_numbers, top_faces=top_faces
    )


def test_progress_resets_attempts_and_partial_tower_is_discarded(start_driver):
    received_case_sizes = []

    def send_one_tower_and_partial_tower(case_sizes, context):
        received_case_sizes.append(case_sizes)
        yield create_response([], [])  # a heartbeat
        yield create_response([1], [case_sizes[0]])
        if len(case_sizes) > 1:
            yield create_response([2], [1])
        context.abort(grpc.StatusCode.UNAVAILABLE, "shutting down")

    input_text = format_cases(*([CUBE] * size for size in (2, 3, 4)))
    with serve_mock(*[send_one_tower_and_partial_tower] * 3) as address:
        output, report = wait_for_result(start_driver(address, input_text, max_attempts=2))
    assert report["error"] is None
    assert output == b"Case #1\n1\n2 top\n\nCase #2\n1\n3 top\n\nCase #3\n1\n4 top\n"
    assert received_case_sizes == [[2, 3, 4], [3, 4], [4]]


def wait_for_cancellation(context):
    is_cancelled = threading.Event()
    if context.add_callback(is_cancelled.set):
        is_cancelled.wait()


def test_idle_timeout_is_retried_and_heartbeat_is_not_progress(start_short_timeout_driver):
    received_case_sizes = []

    def send_heartbeat_and_freeze(case_sizes, context):
        received_case_sizes.append(case_sizes)
        yield create_response([], [])
        wait_for_cancellation(context)

    def send_tower_and_freeze(case_sizes, context):
        yield create_response([1], [1])
        yield from send_heartbeat_and_freeze(case_sizes, context)

    handlers = send_heartbeat_and_freeze, send_tower_and_freeze, send_heartbeat_and_freeze
    with serve_mock(*handlers) as address:
        driver = start_short_timeout_driver(address, format_cases([CUBE], [CUBE] * 2))
        output, report = wait_for_result(driver, HANG_TIMEOUT_SECONDS)
    assert report["error"] == IDLE_TIMEOUT_ERROR
    assert output == b"Case #1\n1\n1 top\n"
    assert received_case_sizes == [[1, 2], [1, 2], [2]]


def test_heartbeats_reset_idle_timeout(start_short_timeout_driver):
    def send_heartbeats_and_tower(case_sizes, context):
        interval_seconds = int(dict(context.invocation_metadata())["cubes-heartbeat-ms"]) / 1000
        for _ in range(round(2 * SHORT_IDLE_TIMEOUT_SECONDS / interval_seconds)):
            time.sleep(interval_seconds)
            yield create_response([], [])
        yield create_response([1], [1])

    with serve_mock(send_heartbeats_and_tower) as address:
        driver = start_short_timeout_driver(address, format_cases([CUBE]), max_attempts=1)
        output, report = wait_for_result(driver)
    assert report["error"] is None
    assert output == b"Case #1\n1\n1 top\n"


def test_waits_for_pushback(start_driver):
    call_times = []

    def push_back(case_sizes, context):
        call_times.append(time.monotonic())
        context.set_trailing_metadata([("grpc-retry-pushback-ms", "1000")])
        context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "busy")

    with serve_mock(push_back, push_back) as address:
        wait_for_result(start_driver(address, format_cases([CUBE]), max_attempts=2))
    first_time, second_time = call_times
    assert second_time - first_time >= 0.99


def test_fails_when_stream_ends_without_all_towers(start_driver):
    with serve_mock(lambda case_sizes, context: [create_response([1], [1])]) as address:
        _, report = wait_for_result(start_driver(address, format_cases([CUBE], [CUBE])))
    assert report["error"] == "the stream ended with no tower for cases[1]"
