#!/usr/bin/env python3
"""Times the README's first command, and then the build of the tests, in a fresh clone.

Usage: first_build.py [COMMIT]

The crates are downloaded before the timing starts.
"""

import os
import subprocess
import sys
import tempfile
import time

from harness import ROOT

COMMANDS = [
    'echo "1  red blue red green red yellow" | cargo run -q -- solve corner --explain',
    "cargo test -q --workspace --no-run",
]


def main(commit: str) -> None:
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run(["git", "clone", "--quiet", "--no-checkout", ROOT, directory], check=True)
        subprocess.run(["git", "checkout", "--quiet", commit], cwd=directory, check=True)
        subprocess.run(["cargo", "fetch", "--quiet", "--locked"], cwd=directory, check=True)
        environment = os.environ | {"CARGO_TARGET_DIR": f"{directory}/target"}
        for command in COMMANDS:
            start = time.perf_counter()
            subprocess.run(
                ["sh", "-c", command],
                cwd=directory,
                env=environment,
                stdout=subprocess.DEVNULL,
                check=True,
            )
            print(f"{time.perf_counter() - start:6.0f} s  {command}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "HEAD")
