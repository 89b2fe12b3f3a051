"""Runs numpy_towers.py for test_streaming_examples.py, which describes the input and output.

python driver.py blocking|asyncio ADDRESS [--first-only] [--pause-input]
"""

import asyncio
import json
import sys
import time

import grpc
import numpy as np
from numpy_towers import tallest_towers, tallest_towers_async

FACES = ["front", "back", "left", "right", "top", "bottom"]

api, address, *options = sys.argv[1:]
is_first_only = "--first-only" in options
report = {"error": None, "read_count": 0, "max_unanswered_count": 0}
tower_count = 0


def read_cases():
    for line in sys.stdin:
        if report["read_count"] == 1000 and "--pause-input" in options:
            time.sleep(2)
        cubes = np.array(json.loads(line))
        report["read_count"] += 1
        unanswered_count = report["read_count"] - tower_count
        report["max_unanswered_count"] = max(report["max_unanswered_count"], unanswered_count)
        yield cubes
        cubes.fill(0)  # a caller may reuse its array


def print_tower(tower):
    global tower_count
    tower_count += 1
    separator = "\n" if tower_count > 1 else ""
    layers = "".join(f"{cube} {FACES[face - 1]}\n" for cube, face in tower.tolist())
    sys.stdout.write(f"{separator}Case #{tower_count}\n{len(tower)}\n{layers}")


def run_blocking():
    with grpc.insecure_channel(address) as channel:
        for tower in tallest_towers(channel, read_cases()):
            print_tower(tower)
            if is_first_only:
                break


async def run_asyncio():
    async with grpc.aio.insecure_channel(address) as channel:
        async for tower in tallest_towers_async(channel, read_cases()):
            print_tower(tower)
            if is_first_only:
                break


try:
    if api == "blocking":
        run_blocking()
    else:
        asyncio.run(run_asyncio())
except grpc.RpcError as error:
    report["error"] = f"{error.code().name}: {error.details()}"
except (ValueError, RuntimeError) as error:
    report["error"] = str(error)
print(json.dumps(report), file=sys.stderr)
