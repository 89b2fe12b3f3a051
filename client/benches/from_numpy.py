#!/usr/bin/env python3
"""Times each way to solve many cases from Python, from numpy arrays to decoded responses.

Needs `pip install grpcio grpcio-tools numpy`.
"""

import asyncio
import runpy
import statistics
import time
from collections.abc import Callable

import grpc
import numpy as np
from harness import ROOT, SERVER, build_project, run_server
from numpy.typing import NDArray

EXAMPLE = runpy.run_path(str(ROOT / "proto/examples/python/numpy_towers.py"))
messages = EXAMPLE["messages"]
services = EXAMPLE["services"]

ROUND_COUNT = 5
MAX_BATCH_CUBES = 80_000
# A shape is a case count, a case size and a color count. Only the first suits unpacked cubes.
SMALL_SHAPE = (10_000, 5, 10)
PACKED_SHAPES = [(20_000, 500, 100), (1, 10_000_000, 100), (200_000, 5, 10), (20, 500, 100)]

Cases = NDArray[np.uint8]
# Connects to an address, solves the cases, and returns the height of each tower.
Method = Callable[[str, Cases], list[int]]


def create_cubes(case: list[list[int]]) -> list[dict[str, int]]:
    return [
        {"front": front, "back": back, "left": left, "right": right, "top": top, "bottom": bottom}
        for front, back, left, right, top, bottom in case
    ]


def solve_with_message_per_case(address: str, cases: Cases) -> list[int]:
    requests = (
        messages.StreamTowersRequest(case_sizes=[len(case)], cubes=create_cubes(case))
        for case in cases.tolist()
    )
    with grpc.insecure_channel(address) as channel:
        responses = services.CubeServiceStub(channel).StreamTowers(requests)
        return [height for response in responses for height in response.heights]


def solve_with_batch_rpc(address: str, cases: Cases) -> list[int]:
    cases_per_batch = MAX_BATCH_CUBES // cases.shape[1]
    heights: list[int] = []
    with grpc.insecure_channel(address) as channel:
        stub = services.CubeServiceStub(channel)
        for start in range(0, len(cases), cases_per_batch):
            batch = cases[start : start + cases_per_batch].tolist()
            requests = [{"cubes": create_cubes(case)} for case in batch]
            response = stub.BatchBuildTowers(messages.BatchBuildTowersRequest(requests=requests))
            heights += (len(tower.layers) for tower in response.responses)
    return heights


def solve_with_tallest_towers(address: str, cases: Cases) -> list[int]:
    with grpc.insecure_channel(address) as channel:
        return [len(tower) for tower in EXAMPLE["tallest_towers"](channel, cases)]


def solve_with_tallest_towers_async(address: str, cases: Cases) -> list[int]:
    async def solve() -> list[int]:
        async with grpc.aio.insecure_channel(address) as channel:
            return [len(tower) async for tower in EXAMPLE["tallest_towers_async"](channel, cases)]

    return asyncio.run(solve())


def compare_methods(address: str, shape: tuple[int, int, int], methods: dict[str, Method]) -> None:
    """Prints the median time of each method, from interleaved rounds."""
    case_count, case_size, color_count = shape
    generator = np.random.default_rng(1)
    cases = generator.integers(color_count, size=(case_count, case_size, 6), dtype=np.uint8)
    expected_heights = solve_with_tallest_towers(address, cases)
    assert len(expected_heights) == case_count
    durations: dict[str, list[float]] = {name: [] for name in methods}
    for _ in range(ROUND_COUNT):
        for name, method in methods.items():
            start = time.perf_counter()
            heights = method(address, cases)
            durations[name].append(time.perf_counter() - start)
            assert heights == expected_heights, name

    print(f"{case_count} cases of {case_size} cubes")
    for name in methods:
        seconds = statistics.median(durations[name])
        rate = case_count * case_size / seconds / 1e6
        print(f"  {name:22}{1000 * seconds:8.1f} ms{rate:7.2f} million cubes/s", flush=True)


def main() -> None:
    build_project()
    unpacked_methods: dict[str, Method] = {
        "one case per message": solve_with_message_per_case,
        "BatchBuildTowers": solve_with_batch_rpc,
    }
    packed_methods: dict[str, Method] = {
        "tallest_towers": solve_with_tallest_towers,
        "tallest_towers_async": solve_with_tallest_towers_async,
    }
    with run_server(SERVER, "--listen") as (_, address):
        compare_methods(address, SMALL_SHAPE, unpacked_methods | packed_methods)
        for shape in PACKED_SHAPES:
            compare_methods(address, shape, packed_methods)


if __name__ == "__main__":
    main()
