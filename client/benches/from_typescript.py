#!/usr/bin/env python3
"""Times `buildTowers` of the TypeScript example. Needs Node.js 26 and npm."""

import json
import shutil
import subprocess

from harness import BENCHES, ROOT, SCRATCH, SERVER, build_project, run_server

# A shape is a case count, a case size and a color count.
SHAPES = [(10_000, 5, 10), (2_000, 500, 100), (1, 1_000_000, 100), (200_000, 5, 10)]


def main() -> None:
    build_project()
    project = SCRATCH / "typescript"
    project.mkdir(exist_ok=True)
    for name in "package.json", "buf.gen.yaml", "towers.ts":
        shutil.copy(ROOT / "proto/examples/node" / name, project)
    shutil.copy(BENCHES / "time_towers.ts", project)
    subprocess.run(["npm", "install", "--silent"], cwd=project, check=True)
    subprocess.run(["npx", "buf", "generate", ROOT / "proto"], cwd=project, check=True)
    with run_server(SERVER, "--listen") as (_, address):
        for shape in SHAPES:
            command = "node", "time_towers.ts", address, json.dumps(shape)
            subprocess.run(command, cwd=project, check=True)


if __name__ == "__main__":
    main()
