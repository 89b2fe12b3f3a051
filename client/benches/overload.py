#!/usr/bin/env python3
"""Times the same runs of `cubes solve --server` four at a time, and then all at once.

The server has too little memory for all of them, so it rejects some, which retry. Needs Linux.
"""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from harness import CLIENT, SCRATCH, SERVER, Command, build_project, get_peak_mebibytes, run_server

RUN_COUNT = 40

# The server's memory, and the options of `cubes generate`.
LOADS = [
    ("64MiB", "--shape=largest --cases=2000 --cubes=500 --colors=100"),
    ("256MiB", "--shape=largest --cases=1 --cubes=600000 --colors=4000000000"),
]


def read_output(command: Command) -> bytes:
    return subprocess.run(command, capture_output=True, check=True, timeout=120).stdout


def measure_load(memory: str, solve: Command, concurrency: int) -> str:
    expected_output = read_output(solve)
    with (
        run_server(SERVER, "--max-memory", memory, "--listen") as (process_id, address),
        ThreadPoolExecutor(concurrency) as pool,
    ):
        start = time.perf_counter()
        max_health_seconds = 0.0
        runs = [
            pool.submit(partial(read_output, [*solve, "--server", address]))
            for _ in range(RUN_COUNT)
        ]
        while not all(run.done() for run in runs):
            health_start = time.perf_counter()
            read_output([CLIENT, "health", "--server", address])
            max_health_seconds = max(max_health_seconds, time.perf_counter() - health_start)
            time.sleep(0.05)
        seconds = time.perf_counter() - start
        assert all(run.result() == expected_output for run in runs)
        peak = get_peak_mebibytes(process_id)
    health_ms = 1000 * max_health_seconds
    return f"{seconds:.1f} s, peak {peak:.0f} MiB, slowest health check {health_ms:.0f} ms"


def main() -> None:
    build_project()
    for memory, options in LOADS:
        (SCRATCH / "overload.in").write_bytes(
            read_output([CLIENT, "generate", "tower", *options.split()])
        )
        print(f"--max-memory {memory}, {options}")
        for concurrency in 4, RUN_COUNT:
            solve: Command = [CLIENT, "solve", "tower", SCRATCH / "overload.in"]
            summary = measure_load(memory, solve, concurrency)
            print(f"{concurrency:4} at once: {summary}", flush=True)


if __name__ == "__main__":
    main()
