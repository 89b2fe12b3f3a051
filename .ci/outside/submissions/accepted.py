"""A linear solution."""

import sys
from typing import NamedTuple

FACES = ["front", "back", "left", "right", "top", "bottom"]


class Tower(NamedTuple):
    height: int
    line: str
    above: "Tower | None"


def tallest_tower(cubes: list[list[int]]) -> list[str]:
    by_color = [Tower(0, "", None)] * 101
    for number, cube in enumerate(cubes, start=1):
        for face, above in enumerate([by_color[color] for color in cube]):
            if above.height >= by_color[cube[face ^ 1]].height:
                by_color[cube[face ^ 1]] = Tower(above.height + 1, f"{number} {FACES[face]}", above)
    lines, layer = [], max(by_color, key=lambda tower: tower.height)
    while layer.above:
        lines.append(layer.line)
        layer = layer.above
    return lines[::-1]


numbers = map(int, sys.stdin.read().split())
for case, count in enumerate(iter(numbers.__next__, 0), start=1):
    tower = tallest_tower([[next(numbers) for _ in FACES] for _ in range(count)])
    print(f"Case #{case}", len(tower), *tower, "", sep="\n")
