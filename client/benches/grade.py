#!/usr/bin/env python3
"""Times `cubes grade` on C++ submissions that include <bits/stdc++.h>, beside only compiling them.

Needs Linux and g++. Both use every core.
"""

import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import CLIENT, SCRATCH, build_project

SUBMISSION_COUNTS = [24, 100]

# A typical correct solution, with the standard containers and streams.
SOLUTION = """#include <bits/stdc++.h>
using namespace std;
int main() {
  const vector<string> names = {"front", "back", "left", "right", "top", "bottom"};
  for (int n, number = 1; cin >> n && n; number++) {
    map<int, pair<int, int>> best;
    vector<int> links;
    pair<int, int> tallest;
    while (n--) {
      array<int, 6> colors;
      array<pair<int, int>, 6> above;
      for (int face = 0; face < 6; face++) cin >> colors[face], above[face] = best[colors[face]];
      for (int face = 0; face < 6; face++) {
        pair<int, int> tower(above[face].first + 1, links.size());
        links.push_back(above[face].second);
        best[colors[face ^ 1]] = max(best[colors[face ^ 1]], tower);
        tallest = max(tallest, tower);
      }
    }
    deque<int> layers = {tallest.second};
    while ((int)layers.size() < tallest.first) layers.push_front(links[layers[0]]);
    cout << (number > 1 ? "\\n" : "") << "Case #" << number << "\\n" << layers.size() << "\\n";
    for (int layer : layers) cout << layer / 6 + 1 << " " << names[layer % 6] << "\\n";
  }
}
"""


def write_submissions(count: int) -> list[Path]:
    directory = SCRATCH / "submissions"
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    paths = [directory / f"student-{index}.cpp" for index in range(count)]
    for path in paths:
        path.write_text(f"// {path.stem}\n{SOLUTION}")
    return paths


def compile_source(path: Path) -> None:
    subprocess.run(["g++", "-std=gnu++20", "-O2", "-o", path.with_suffix(""), path], check=True)


def main() -> None:
    build_project()
    for count in SUBMISSION_COUNTS:
        paths = write_submissions(count)
        start = time.perf_counter()
        subprocess.run([CLIENT, "grade", "tower", *paths], stdout=subprocess.DEVNULL, check=True)
        grade_seconds = time.perf_counter() - start

        start = time.perf_counter()
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(compile_source, paths))
        compile_seconds = time.perf_counter() - start
        print(
            f"{count:4} submissions: grading {grade_seconds:5.1f} s, compiling "
            f"{compile_seconds:5.1f} s, ratio {grade_seconds / compile_seconds:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
