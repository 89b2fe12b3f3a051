#!/usr/bin/env python3
"""Times `cubes` against the C++ baseline, in interleaved rounds. Needs Linux, g++ and GNU time.

Usage: race.py [WORKLOAD...]        solve, with runs back to back
       race.py idle [WORKLOAD...]   solve, with a pause before each run, as a person would
       race.py check [WORKLOAD...]  check a correct output, while the baseline solves the input
       race.py explain [WORKLOAD...]  draw the answers, while the baseline solves the input
"""

import hashlib
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from harness import CLIENT, SCRATCH, SERVER, Command, build_baseline, build_project, run_server

IDLE_SECONDS = 3

JUDGE_ARGUMENTS = "tower --shape largest --cases 20000"
# The arguments of `cubes generate`.
MAIN_WORKLOADS = {
    "judge": JUDGE_ARGUMENTS,
    "tiny": "tower --cases 1000000 --cubes 10 --colors 10",
    "tall": f"{JUDGE_ARGUMENTS} --colors 4",
    "huge": "tower --shape largest --cases 1 --cubes 10000000",
    "wide": "tower --shape largest --cases 1 --cubes 2000000 --colors 1000000",
    "corner": "corner --cubes 5000000",
}
EXTRA_WORKLOADS = {
    "small": "tower --shape largest --cases 20",
    **{f"colors-{n}": f"{JUDGE_ARGUMENTS} --colors {n}" for n in (1, 255, 256, 1000, 70000)},
    "two-colors": "tower --shape largest --cases 1 --cubes 10000000 --colors 2",
    "tallest": "tower --shape largest --cases 1 --cubes 1000000 --colors 1",
    "commas": JUDGE_ARGUMENTS,
    "crlf": JUDGE_ARGUMENTS,
    "one-line": JUDGE_ARGUMENTS,
    "quoted": JUDGE_ARGUMENTS,
    "no-break": JUDGE_ARGUMENTS,
    "mixed": "tower --shape large-then-small --cases 200 --cubes 100000",
    "any-size": "tower --cases 200 --cubes 100000",
    "one-cube": "tower --shape one-cube --cases 3000000",
    "from-pipe": JUDGE_ARGUMENTS,
    "to-file": JUDGE_ARGUMENTS,
}
# How the input of `cubes` is reformatted. The baseline reads the original file.
REFORMATTERS: dict[str, Callable[[bytes], bytes]] = {
    "commas": lambda text: text.replace(b" ", b","),
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "one-line": lambda text: text.replace(b"\n", b" "),
    "quoted": lambda text: b'"' + text.replace(b" ", b'","').replace(b"\n", b'"\n"')[:-1],
    "no-break": lambda text: text.replace(b" ", "\N{NO-BREAK SPACE}".encode()),
}
# Shell redirections. Other workloads read a file and discard their output.
REDIRECTIONS = {"from-pipe": 'cat | "$@"', "to-file": f'"$@" > "{SCRATCH}/output"'}


def time_command(command: Command, path: Path, pause: float) -> float:
    time.sleep(pause)
    with path.open("rb") as file:
        start = time.perf_counter()
        subprocess.run(command, stdin=file, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start


def measure_digest_and_memory(command: Command, path: Path) -> tuple[bytes, float]:
    with path.open("rb") as file:
        measured: Command = ["time", "--format=%M", *command]
        result = subprocess.run(measured, stdin=file, capture_output=True, check=True)
    return hashlib.sha256(result.stdout).digest(), int(result.stderr) / 1024


def generate_input(name: str) -> tuple[str, Path]:
    """Returns the workload's problem and the path of its input."""
    arguments = (MAIN_WORKLOADS | EXTRA_WORKLOADS)[name].split()
    path = SCRATCH / "input"
    with path.open("wb") as file:
        subprocess.run([CLIENT, "generate", *arguments], stdout=file, check=True)
    return arguments[0], path


def measure_medians(commands: list[Command], paths: list[Path], pause: float = 0) -> list[float]:
    """The first command's milliseconds, and then each other command's speedup."""
    round_count = 5 if pause else 7 if paths[0].stat().st_size > 10**7 else 101
    runs = list(zip(commands, paths, strict=True))
    rounds = [
        [time_command(command, path, pause) for command, path in runs] for _ in range(round_count)
    ]
    measurements = (
        [1000 * first, *(first / other for other in others)] for first, *others in rounds
    )
    return [statistics.median(column) for column in zip(*measurements, strict=True)]


def benchmark_check(name: str, baseline: Path) -> None:
    problem, path = generate_input(name)
    output = SCRATCH / "output"
    with output.open("wb") as file:
        subprocess.run([CLIENT, "solve", problem, path], stdout=file, check=True)
    commands: list[Command] = [[baseline, problem], [CLIENT, "check", problem, "-", output]]
    baseline_ms, speedup = measure_medians(commands, [path] * 2)
    print(f"{name:13}{baseline_ms:7.1f} ms{speedup:9.2f}x", flush=True)


def benchmark_explain(name: str, baseline: Path) -> None:
    problem, path = generate_input(name)
    explain: Command = [CLIENT, "solve", problem, "--explain"]
    baseline_ms, speedup = measure_medians([[baseline, problem], explain], [path] * 2)
    _, memory = measure_digest_and_memory(explain, path)
    print(f"{name:13}{baseline_ms:7.1f} ms{speedup:9.2f}x{memory:6.0f} MiB", flush=True)


def benchmark_solve(name: str, baseline: Path, address: str, pause: float) -> tuple[float, float]:
    """Prints one row, and returns the median speedups, embedded and through the server."""
    problem, path = generate_input(name)
    paths = [path] * 3
    if name in REFORMATTERS:
        paths[1:] = [SCRATCH / "reformatted"] * 2
        paths[1].write_bytes(REFORMATTERS[name](path.read_bytes()))
    solve: Command = [CLIENT, "solve", problem]
    commands: list[Command] = [[baseline, problem], solve, [*solve, "--server", address]]
    digests, memory = zip(*map(measure_digest_and_memory, commands, paths), strict=True)
    if len(set(digests)) != 1:
        sys.exit(f"the output differs from the baseline's on {name}")

    if name in REDIRECTIONS:
        commands = [["sh", "-c", REDIRECTIONS[name], "sh", *command] for command in commands]
    baseline_ms, embedded, remote = measure_medians(commands, paths, pause)
    row = f"{name:13}{baseline_ms:7.1f} ms{embedded:9.2f}x{remote:7.2f}x{memory[1]:6.0f} MiB"
    print(row, flush=True)
    return embedded, remote


def main(names: list[str]) -> None:
    mode = names.pop(0) if names[:1] in (["idle"], ["check"], ["explain"]) else None
    names = names or ([*MAIN_WORKLOADS, "small"] if mode else [*MAIN_WORKLOADS, *EXTRA_WORKLOADS])
    if not set(names) <= set(MAIN_WORKLOADS | EXTRA_WORKLOADS):
        sys.exit(f"{__doc__}\nWorkloads: {', '.join(MAIN_WORKLOADS | EXTRA_WORKLOADS)}")
    build_project()
    baseline = build_baseline("baseline")
    if mode in ("check", "explain"):
        benchmark = benchmark_check if mode == "check" else benchmark_explain
        print(f"{'':13}{'baseline':>10}{mode:>10}")
        for name in names:
            benchmark(name, baseline)
        return
    pause = IDLE_SECONDS if mode == "idle" else 0
    print(f"{'':13}{'baseline':>10}{'embedded':>10}{'gRPC':>8}{'memory':>10}")
    with run_server(SERVER, "--listen") as (_, address):
        results = {name: benchmark_solve(name, baseline, address, pause) for name in names}
    if set(MAIN_WORKLOADS) <= set(results):
        means = [
            statistics.geometric_mean(results[name][column] for name in MAIN_WORKLOADS)
            for column in (0, 1)
        ]
        print(f"{'mean of the first six':23}{means[0]:9.2f}x{means[1]:7.2f}x")


if __name__ == "__main__":
    main(sys.argv[1:])
