"""Inputs with known results, if that directory is beside the repository."""

import pytest
from conftest import SHARED, run

CASES = SHARED / "cases"
ERROR_LINES = {
    "corner-extra-cube": 4,
    "corner-typo": 3,
    "tower-count-too-low": 15,
    "tower-cut-short": 10,
    "tower-enormous": 1,
    "tower-five-then-seven": 3,
    "tower-given-corner": 2,
    "tower-joined": 17,
    "tower-letter": 7,
    "tower-negative": 8,
    "tower-overflow": 9,
    "tower-header-reordered": 1,
    "tower-no-count": 1,
    "corner-no-count": 1,
}


def parametrize_paths(pattern):
    return pytest.mark.parametrize("path", sorted(CASES.glob(pattern)), ids=lambda path: path.name)


def get_problem(path):
    return path.name.split("-")[0]


def solve_locally_and_remotely(path, server):
    for options in [], ["--server", server.address]:
        yield run("cubes", "solve", get_problem(path), path, *options, check=False)


@parametrize_paths("right/*.in")
def test_output_matches_known_answer(path, server):
    for result in solve_locally_and_remotely(path, server):
        assert (result.returncode, result.stdout) == (0, path.with_suffix(".ans").read_text())


@parametrize_paths("right/*.other.out")
def test_check_accepts_other_tallest_towers(path):
    stem = str(path).removesuffix(".other.out")
    run("cubes", "check", get_problem(path), f"{stem}.in", path, f"{stem}.ans")


@parametrize_paths("same/*.in")
def test_output_is_same_for_equivalent_input(path, server):
    answer = (CASES / f"right/{get_problem(path)}-sample.ans").read_text()
    for result in solve_locally_and_remotely(path, server):
        assert (result.returncode, result.stdout) == (0, answer)


@parametrize_paths("pasted/*.in")
def test_pasted_title_is_skipped_with_note(path, server):
    answer = (CASES / f"right/{get_problem(path)}-sample.ans").read_text()
    for result in solve_locally_and_remotely(path, server):
        assert (result.returncode, result.stdout) == (0, answer)
        assert result.stderr.startswith(f"{path}:1: note: skipped")


@parametrize_paths("refused/*.in")
def test_invalid_input_is_rejected_on_its_line(path, server):
    embedded, remote = solve_locally_and_remotely(path, server)
    assert (embedded.returncode, remote.returncode, embedded.stdout) == (2, 2, remote.stdout)
    assert embedded.stderr == remote.stderr
    assert embedded.stderr.startswith(f"{path}:{ERROR_LINES[path.stem]}:")
