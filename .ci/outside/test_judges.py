"""Real judge tools, with `cubes` as their checker and validator."""

import json
import os
import re
import shutil
import time
import uuid
from pathlib import Path

import pytest
from conftest import STUDENT, run

BUGS = {"tower": "ends-with-last-cube", "corner": "opposite-faces-meet"}


@pytest.mark.parametrize("problem", BUGS)
def test_online_judge_tools_uses_checker(problem, tmp_path):
    # A fresh record of its last update check keeps it off the network.
    cache = tmp_path / "cache/online-judge-tools"
    cache.mkdir(parents=True)
    record = {"time": int(time.time()), "version": "0.0.0"}
    packages = "online-judge-tools", "online-judge-api-client"
    (cache / "pypi.json").write_text(json.dumps(dict.fromkeys(packages, record)))
    options = {"cwd": tmp_path, "env": os.environ | {"XDG_CACHE_HOME": str(cache.parent)}}

    run("cubes", "generate", problem, "--suite", "tests", **options)

    def run_tests(bug):
        judge = "--judge-command", f"cubes check {problem}"
        tests = (
            "--directory",
            "tests",
            *(f"tests/{path.name}" for path in tmp_path.glob("tests/*.in")),
        )
        program = "--command", f"{STUDENT} {bug}"
        return run("oj", "test", *tests, *judge, *program, check=False, **options)

    right, wrong = run_tests("none"), run_tests(BUGS[problem])
    assert right.returncode == 0 and "accepted:" in right.stdout, right.stdout
    assert wrong.returncode == 1 and "wrong_answer:_case" in wrong.stdout, wrong.stdout


def write_script(directory, command):
    directory.mkdir(parents=True)
    for name, line in ("build", "true"), ("run", f"exec {command}"):
        (directory / name).write_text(f"#!/bin/sh\n{line}\n")
        (directory / name).chmod(0o755)


def write_package(package, problem, output_validator):
    """The files that both package formats share, as the manual describes them."""
    cubes = shutil.which("cubes")
    run("cubes", "generate", problem, "--suite", package / "data/secret")
    (package / "data/sample").mkdir()
    for test in package.glob("data/secret/*-one-cube.*"):
        shutil.move(test, package / "data/sample")
    for directory, command in ("input_validators/cubes", "validate"), (output_validator, "check"):
        write_script(package / directory, f'{cubes} {command} {problem} --protocol kattis "$@"')
    for verdict, bug in ("accepted", "none"), ("wrong_answer", BUGS[problem]):
        source = package / f"submissions/{verdict}/student.c"
        source.parent.mkdir(parents=True)
        call = f'execl("{STUDENT}", "student", "{bug}", (char *)0)'
        source.write_text(f"#include <unistd.h>\nint main(void) {{ return {call}; }}\n")


@pytest.mark.parametrize("problem", BUGS)
def test_problemtools_verifies_legacy_package(problem, tmp_path):
    package = tmp_path / problem
    write_package(package, problem, "output_validators/cubes")
    (package / "problem.yaml").write_text("validation: custom\nvalidator_flags: case_sensitive\n")

    report = run("verifyproblem", package, "-p", "validators", "data", "submissions").stdout
    assert "0 errors" in report, report
    assert "accepted/student.c (C) OK: AC" in report, report
    assert "wrong_answer/student.c (C) OK: WA" in report, report


@pytest.mark.parametrize("problem", BUGS)
def test_bapctools_runs_current_package_with_empty_answer(problem, tmp_path):
    package = tmp_path / problem
    write_package(package, problem, "output_validator")
    (package / "problem.yaml").write_text(
        f"problem_format_version: 2025-09\nname: Cubes\nuuid: {uuid.uuid4()}\n"
        "limits:\n  time_limit: 10\n"
    )
    (package / "data/secret/test_group.yaml").write_text("input_validator_args: [--max_n, '500']\n")
    (package / "statement").mkdir()
    (package / "statement/problem.en.tex").write_text("\\problemname{Cubes}\n")

    # It asks for PyPy unless told otherwise.
    (tmp_path / "bapctools").mkdir()
    (tmp_path / "bapctools/languages.yaml").write_text(
        "python3:\n  compile: python3 -m py_compile {files}\n  run: python3 {mainfile}\n"
    )
    variables = {"TMPDIR": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}
    # It colors its output if either is set, even when that goes to a pipe.
    variables |= {"CI": "", "GITLAB_CI": ""}
    bt = Path(os.environ["TOOLS"]) / "bapctools/bin/bt"
    options = {"cwd": package, "env": os.environ | variables}
    run(bt, "validate", "--no-bar", **options)
    (package / f"data/secret/{problem}-random.ans").write_text("")
    report = run(bt, "run", "--no-bar", "--no-generate", **options).stderr
    assert re.search(r"accepted/student.c: +AC ", report), report
    assert re.search(r"wrong_answer/student.c: +WA ", report), report
