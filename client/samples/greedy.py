"""A wrong solution to Tower of Cubes, to try `cubes stress` and `cubes grade` on.

It is greedy: it starts with the first cube, and adds every later cube that fits.
"""

import sys

FACES = ["front", "back", "left", "right", "top", "bottom"]


def greedy_tower(cubes: list[list[int]]) -> list[str]:
    lines, underneath = [], cubes[0][0]
    for number, cube in enumerate(cubes, start=1):
        if underneath in cube:
            face = cube.index(underneath)
            lines.append(f"{number} {FACES[face]}")
            underneath = cube[face ^ 1]
    return lines


numbers = map(int, sys.stdin.read().split())
answers: list[str] = []
while count := next(numbers):
    tower = greedy_tower([[next(numbers) for _ in FACES] for _ in range(count)])
    answers.append("\n".join([f"Case #{len(answers) + 1}", str(len(tower)), *tower]))
print("\n\n".join(answers))
