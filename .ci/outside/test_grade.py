"""One `cubes grade` command grades submissions in C, C++, Java and Python."""

import csv
import io
import os
import re
import shlex
import sys
from pathlib import Path

import pytest
from conftest import ROOT, SHARED, run

SOURCES = Path(__file__).parent / "submissions"
PYTHON_SOLUTION = (SOURCES / "accepted.py").read_text()
SAMPLE_TEST = f"--tests={ROOT}/client/samples/tower.in"
MEMORY_LIMIT = "--memory-limit=256MiB"


def make_c(before="", **macros):
    """The solution in C or C++, with its macros defined."""
    defines = "".join(f"#define {name} {value}\n" for name, value in macros.items())
    return f"{before}\n{defines}{(SOURCES / 'accepted.c').read_text()}"


def make_java(at_start="", declaration="public class Accepted"):
    source = (SOURCES / "Accepted.java").read_text().replace("// At the start.", at_start)
    return source.replace("public class Accepted", declaration)


def to_crlf(text):
    return text.replace("\n", "\r\n")


SCRATCH_FILE = f"""import os, sys
assert not os.listdir()
with open("input.txt", "w") as scratch:
    scratch.write(sys.stdin.read())
sys.stdin = open("input.txt")
{PYTHON_SOLUTION}"""

LOCAL_FILES = """
void redirect() {
#ifndef ONLINE_JUDGE
    freopen("input.txt", "r", stdin), freopen("output.txt", "w", stdout);
#endif
}"""

MAIN_THREAD_EXITS = """#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
void* allocate(void* unused) {
    usleep(100000);
    volatile char* pages = malloc(300 << 20);
    for (int at = 0; at < 300 << 20; at += 4096) pages[at] = 1;
    sleep(100);
}
int main() { pthread_t thread; pthread_create(&thread, 0, allocate, 0); pthread_exit(0); }"""

ALLOCATE = (
    "static volatile char kept[150 << 20]; for (int i = 0; i < 150 << 20; i += 4096) kept[i] = 1"
)
PAUSE = 'for (int i = 0; i < 20; ++i) system("pause")'
COMPUTE = "while (clock() < 1.2 * CLOCKS_PER_SEC) {}"
UNISTD_INCLUDE = "#include <unistd.h>"
GARBAGE = (
    "byte[][] kept = new byte[32][]; for (int i = 0; i < 8000; i++) kept[i % 32] = new byte[65536];"
)
REQUIRE_OPTIMIZING_JIT = (
    "if (!java.lang.management.ManagementFactory"
    ".getPlatformMXBean(com.sun.management.HotSpotDiagnosticMXBean.class)"
    '.getVMOption("TieredStopAtLevel").getValue().equals("4")) return;'
)
LEAK = "for (var kept = new ArrayDeque<int[]>(); arguments != null; ) kept.add(new int[65536]);"

# Each file, with its text.
ACCEPTED_SUBMISSIONS = {
    "plain/tower.c": make_c(),
    "computes for a while/tower.c": make_c("#include <time.h>", AT_START=COMPUTE),
    "calls pause/tower.c": make_c(AT_START=ALLOCATE, AT_END=PAUSE),
    "large local array/tower.c": make_c(AT_START="volatile char local[50 << 20]; local[0] = 1"),
    "local files/tower.cpp": make_c("#include <cstdio>" + LOCAL_FILES, AT_START="redirect()"),
    "recent standard/TOWER.CXX": make_c("#include <bit>", AT_START="std::popcount(1u)"),
    "UTF-16/tower.cc": to_crlf(make_c()).encode("utf-16"),
    "any name/solución final (2).java": make_java(),
    "package/Tower.java": "\ufeffpackage course.work;\n" + make_java(),
    "helper first/Main.java": make_java(declaration="class Helper {}\nclass Main"),
    "Latin-1 comment/Main.java": ("// año\n" + make_java()).encode("latin-1"),
    "much garbage/Main.java": make_java(GARBAGE),
    "large array/Main.java": make_java("int[] table = new int[35_000_000];"),
    "optimizing JIT/Main.java": make_java(REQUIRE_OPTIMIZING_JIT),
    "Windows line ends/tower.py": to_crlf("#!/usr/bin/env python3\n" + PYTHON_SOLUTION),
    "Big5 declared/tower.py": ("# coding: big5\n# 成功了\n" + PYTHON_SOLUTION).encode("big5"),
    "instance main/Tower.java": make_java(
        declaration="class Solver { void main() {} }\nclass Solution"
    ),
    "capital extension/tower.C": make_c("#include <vector>"),
    "scratch file/tower.py": SCRATCH_FILE,
    "équipe partagée/heapq.py": PYTHON_SOLUTION,
    "équipe partagée/tower.py": "from heapq import heappush\n" + PYTHON_SOLUTION,
    "de\u0301compose\u0301/tower.py": PYTHON_SOLUTION,
}

# Each file, with its text, its verdict and part of its message.
REJECTED_SUBMISSIONS = {
    "looks back 63/tower.cpp": (make_c(LOOK_BACK=63), "wrong-answer", "legal, but height"),
    "late base/tower.cpp": (make_c(BASE_AMONG_LAST=200), "wrong-answer", "legal, but height"),
    "reads a file/tower.c": (
        make_c(AT_START='freopen("input.txt", "r", stdin)'),
        "wrong-answer",
        "not to read standard input",
    ),
    "writes a file/tower.c": (
        make_c(AT_START='freopen("output.txt", "w", stdout)'),
        "wrong-answer",
        "but wrote `output.txt`",
    ),
    "crashes at the end/tower.c": (make_c(AT_END="abort()"), "crash", "its output was correct"),
    "sleeps at the end/tower.c": (
        make_c(UNISTD_INCLUDE, AT_END="if (height[0] && !height[6]) pause()"),
        "time-limit",
        "slept or blocked for 6s, twice the --time-limit; its output was correct",
    ),
    "loops/tower.c": (
        make_c(AT_END="while (!height[6]) {}"),
        "time-limit",
        "CPU time exceeded the --time-limit of 3s",
    ),
    "prints forever/tower.c": (
        make_c(AT_END='for (;;) puts("0")'),
        "output-limit",
        "stdout reached 4.0 MiB",
    ),
    "main thread exits/tower.c": (MAIN_THREAD_EXITS, "memory-limit", "256.0 MiB"),
    "leaks/Main.java": (make_java(LEAK), "memory-limit", "OutOfMemoryError"),
    "recurses/Main.java": (make_java("main(arguments);"), "crash", "StackOverflowError"),
    "divides/tower.py": ("print(1 / 0)", "crash", "ZeroDivisionError"),
    "Python 2 print/tower.py": ('print "Case"', "compile-error", "Python 2"),
    "Python 2 input/tower.py": ("raw_input()", "crash", "Python 2"),
    "empty/tower.py": ("", "compile-error", "the file is empty"),
    "typo/tower.py": ("\nprint(", "compile-error", "tower.py:2: error: '(' was never closed"),
    "typo/tower.cpp": ("int main() { a; b; }", "compile-error", "tower.cpp:1:14: error: "),
    "typo/work.java": (make_java("int a"), "compile-error", "work.java:12: error: ';' expected"),
    "no main/tower.c": ("int a;", "compile-error", "undefined reference to `main'"),
    "notes/read me.txt": ("Late, sorry.", "cannot-run", "unsupported file type"),
}


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())


def snapshot_files(directory):
    paths = (path for path in directory.rglob("*") if "feedback" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in paths}


def read_gradebook(*arguments, problem="tower", **options):
    graded = run(
        "cubes", "grade", problem, "--format=gradebook", *arguments, check=False, **options
    )
    assert "sandbox is incomplete" not in graded.stderr
    text = graded.stdout.removeprefix("\ufeff")
    assert text.startswith("program,passed,total,verdict,test,message\n"), graded.stderr
    rows = list(csv.DictReader(io.StringIO(text)))
    assert graded.returncode == any(row["verdict"] != "accepted" for row in rows)
    return rows


def assert_results(directory, files, expected, *arguments, variables=None):
    """Writes `files`, and grades the keys of `expected`, whose values are in `verdict: message`."""
    for name, text in files.items():
        write_file(directory / name, text)
    environment = os.environ | (variables or {})
    rows = read_gradebook(SAMPLE_TEST, *arguments, *expected, cwd=directory, env=environment)
    assert [row["program"] for row in rows] == list(expected)
    for row in rows:
        assert expected[row["program"]] in f"{row['verdict']}: {row['message']}", row


@pytest.fixture(params=["system", "conda"])
def toolchain_variables(request):
    """The variables that select the system's toolchains, or the current ones from conda-forge."""
    conda = Path(os.environ["TOOLS"]) / "toolchains/bin"
    return {"PATH": f"{conda}:{os.environ['PATH']}"} if request.param == "conda" else {}


def test_grades_sources_in_four_languages(tmp_path):
    for name, text in (
        ACCEPTED_SUBMISSIONS | {name: case[0] for name, case in REJECTED_SUBMISSIONS.items()}
    ).items():
        write_file(tmp_path / "class" / name, text)
    write_file(tmp_path / "input.txt", "1\n1 1 1 1 1 1\n0\n")
    write_file(tmp_path / "output.txt", "The teacher's own file.\n")
    (tmp_path / "temporary").mkdir()
    options = {"cwd": tmp_path, "env": os.environ | {"TMPDIR": str(tmp_path / "temporary")}}
    programs = sorted(path.relative_to(tmp_path) for path in tmp_path.glob("class/*/*"))
    before = snapshot_files(tmp_path)

    rows = read_gradebook(*programs, MEMORY_LIMIT, "--feedback=feedback", "--jobs=16", **options)

    assert [row["program"] for row in rows] == list(map(str, programs))
    for row in rows:
        _, verdict, message = REJECTED_SUBMISSIONS.get(
            row["program"].removeprefix("class/"), (0, "accepted", "")
        )
        assert row["verdict"] == verdict and message in row["message"], row
        assert (row["passed"] == row["total"]) == (verdict == "accepted"), row
    assert read_gradebook(*programs, MEMORY_LIMIT, "--jobs=1", **options) == rows
    assert snapshot_files(tmp_path) == before

    feedback = {path.name: path.read_text() for path in tmp_path.glob("feedback/*")}
    assert set(feedback) == {f"class_{name.replace('/', '_')}.txt" for name in REJECTED_SUBMISSIONS}
    for name, (_, _, message) in REJECTED_SUBMISSIONS.items():
        assert message in feedback[f"class_{name.replace('/', '_')}.txt"], name

    # The input in a report is whole, and the program does fail on it.
    report = feedback["class_looks back 63_tower.cpp.txt"]
    write_file(tmp_path / "reported.in", re.search(r"Input .*:\n((?:  .*\n)+)", report)[1])
    [row] = read_gradebook("class/looks back 63/tower.cpp", "--tests=reported.in", **options)
    assert row["message"] in report


@pytest.mark.parametrize("name", ["looks back 63/tower.cpp", "late base/tower.cpp"])
def test_stress_finds_heuristic_when_duration_is_short(name, tmp_path):
    write_file(tmp_path / name, REJECTED_SUBMISSIONS[name][0])
    found = run("cubes", "stress", "tower", name, "--duration=1ms", cwd=tmp_path, check=False)
    assert found.returncode == 1 and "legal, but height" in found.stdout, found


def test_names_cause_of_runtime_error_in_node_and_sanitizer(tmp_path):
    write_file(tmp_path / "tower.js", "null.height")
    [row] = read_gradebook("--with=node", "tower.js", cwd=tmp_path)
    assert "TypeError: Cannot read properties of null" in row["message"]

    write_file(tmp_path / "right.cpp", make_c())
    write_file(tmp_path / "wrong.cpp", make_c(AT_END="((volatile char*)malloc(1))[1] = 0"))
    sanitized = os.environ | {"CXX": "g++ -fsanitize=address"}
    right, wrong = read_gradebook("right.cpp", "wrong.cpp", cwd=tmp_path, env=sanitized)
    assert right["verdict"] == "accepted"
    assert "AddressSanitizer: heap-buffer-overflow" in wrong["message"]


def test_constant_answer_passes_documented_number_of_tests(tmp_path):
    constant = 'return ["1 front"]\n    by_color ='
    write_file(tmp_path / "tower.py", PYTHON_SOLUTION.replace("by_color =", constant, 1))
    [row] = read_gradebook("tower.py", cwd=tmp_path)
    manual = " ".join((ROOT / "docs/judging.md").read_text().split())
    assert f"`1 front` passes {row['passed']} of the {row['total']}" in manual


def test_accepts_programs_in_older_dialects(tmp_path, toolchain_variables):
    using_std = "#include <cstdio>\n#include <iostream>\nusing namespace std;\n"
    files = {
        "data.cpp": make_c(using_std + "int data;", AT_START="data = 1"),
        "next.c++": make_c(using_std + "int next;", AT_START="next = 1"),
        "gets.cpp": make_c(using_std + "void read_line(char* line) { gets(line); }"),
        "pointer.cpp": make_c(using_std + "void read_word(char* word) { cin >> word; }"),
        "index.c": make_c("#include <string.h>\nint index;"),
        "implicit.c": make_c().replace("int main(void)", "main()"),
        "implicit-index.c": make_c("#include <string.h>\nint index;\nf() { return 0; }"),
    }
    expected = dict.fromkeys(files, "accepted")
    assert_results(tmp_path, files, expected, variables=toolchain_variables)

    only_cpp20 = toolchain_variables | {"CXX": "c++ -std=c++20"}
    assert_results(tmp_path, {}, {"data.cpp": "is ambiguous"}, variables=only_cpp20)


def test_grades_each_directory_as_one_submission(tmp_path, toolchain_variables):
    helper = "package uva; class Helper { static void help() {} void main() {} }"
    files = {
        "cpp/src/main.cpp": make_c('#include "util.hpp"', AT_START="help()"),
        "cpp/src/util.cc": '#include "util.hpp"\nvoid help() {}',
        "cpp/include/util.hpp": "void help();",
        "java/src/uva/Accepted.java": "package uva;" + make_java("Helper.help();"),
        "java/src/uva/Helper.java": helper,
        "python/main.py": "import solver.tower",
        "python/solver/__init__.py": "",
        "python/solver/tower.py": PYTHON_SOLUTION,
        "python/.venv/main.py": "",
        "one python/src/tower.py": PYTHON_SOLUTION,
        "two python/a.py": PYTHON_SOLUTION,
        "two python/b.py": PYTHON_SOLUTION,
        "two java/Accepted.java": make_java(),
        "two java/Old.java": make_java(declaration="class Old"),
    }
    expected = dict.fromkeys(["cpp", "java", "python", "one python"], "accepted") | {
        "two python": "cannot-run: several Python files; rename the entry point to main.py: "
        "a.py, b.py",
        "two java": "cannot-run: several programs: Accepted.java, Old.java",
    }
    assert_results(tmp_path, files, expected, variables=toolchain_variables)


def test_confines_java_and_python(tmp_path, toolchain_variables):
    notes = tmp_path / "notes"
    read = f'new java.io.FileReader("{notes}");'
    files = {
        "notes": "secret",
        "reads.py": f"open({str(notes)!r})",
        "Reads.java": f"class Reads {{ public static void main(String[] a) throws Exception "
        f"{{ {read} }} }}",
        "right.py": PYTHON_SOLUTION,
        "Right.java": make_java(),
    }
    expected = dict.fromkeys(["reads.py", "Reads.java"], "see --no-sandbox")
    expected |= dict.fromkeys(["right.py", "Right.java"], "accepted")
    interfering_variables = {"PYTHONIOENCODING": "utf-32", "JAVA_TOOL_OPTIONS": "-verbose:class"}
    assert_results(tmp_path, files, expected, variables=toolchain_variables | interfering_variables)


def test_runs_python_behind_shim_in_home_directory(tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "versions/3")
    [packages] = tmp_path.glob("versions/3/lib/*/site-packages")
    write_file(packages / "installed.py", "")
    write_file(tmp_path / "shims/python3", '#!/bin/sh\nexec "$HOME/versions/3/bin/python3" "$@"')
    (tmp_path / "shims/python3").chmod(0o755)
    variables = {"HOME": str(tmp_path), "PATH": f"{tmp_path}/shims:{os.environ['PATH']}"}
    files = {"a.py": "import installed\n" + PYTHON_SOLUTION}
    assert_results(tmp_path, files, {"a.py": "accepted"}, variables=variables)


def test_jvm_warning_does_not_reach_stdout(tmp_path):
    # The JVM warns that the system has no large pages of this size.
    variables = {"JAVA_TOOL_OPTIONS": "-XX:+UseLargePages -XX:LargePageSizeInBytes=3m"}
    direct_run = run("java", "-version", env=os.environ | variables)
    assert "[warning]" in direct_run.stdout
    files = {"Main.java": make_java()}
    assert_results(tmp_path, files, {"Main.java": "accepted"}, "--no-sandbox", variables=variables)


@pytest.mark.parametrize("count, is_precompiled", [(1, False), (3, True)])
def test_precompiles_header_only_for_enough_submissions(count, is_precompiled, tmp_path):
    # A compiler may write only in its own directory, so it reports its arguments as a warning.
    write_file(tmp_path / "cxx", 'echo "$@" >&2; exec c++ "$@"')
    header = "#include <bits/stdc++.h>\nusing namespace std;\n"
    files = {f"{number}.cpp": make_c(header, AT_END="abort()") for number in range(count)}
    expected = dict.fromkeys(files, "its output was correct")
    files["old.cpp"] = make_c(header + "int data;", AT_START="data = 1")
    files["macro.cpp"] = make_c("#define NDEBUG\n" + header, AT_START="assert(0)")
    expected |= {"old.cpp": "accepted", "macro.cpp": "accepted"}
    (tmp_path / "temporary").mkdir()
    variables = {"CXX": "sh ./cxx -Werror=invalid-pch", "TMPDIR": str(tmp_path / "temporary")}

    assert_results(tmp_path, files, expected, "-j1", "--feedback=feedback", variables=variables)

    assert ("-include" in (tmp_path / "feedback/0.cpp.txt").read_text()) == is_precompiled
    assert not list((tmp_path / "temporary").iterdir())


@pytest.mark.parametrize(
    "name, source",
    [
        ("compiler.c", make_c("char table[4 << 20] = {1};")),
        ("scratch.py", "open('scratch', 'wb').write(bytes(4 << 20))\n" + PYTHON_SOLUTION),
    ],
    ids=["compiler", "run"],
)
def test_full_temporary_directory_is_an_error(name, source, tmp_path):
    write_file(tmp_path / name, source)
    (tmp_path / "small").mkdir()
    grade = shlex.join(["cubes", "grade", "tower", SAMPLE_TEST, name])
    script = f"mount -t tmpfs -o size=2m tmpfs small && TMPDIR=$PWD/small {grade}"
    graded = run("unshare", "-rm", "sh", "-c", script, cwd=tmp_path, check=False)
    assert (graded.returncode, graded.stdout) == (2, ""), graded
    assert "cannot write in the temporary directory" in graded.stderr


def test_prints_one_note_when_kernel_has_no_landlock(tmp_path):
    run("cc", "-o", tmp_path / "without_landlock", SOURCES / "without_landlock.c")
    right = SOURCES / "accepted.c"
    graded = run(tmp_path / "without_landlock", "cubes", "grade", "tower", right, right)
    [note] = graded.stderr.splitlines()
    assert "this kernel has no Landlock" in note


@pytest.mark.skipif(not SHARED.exists(), reason="the shared cases are not beside the repository")
def test_known_submissions_get_expected_results(toolchain_variables):
    options = {"cwd": SHARED / "cases/submissions", "env": os.environ | toolchain_variables}
    rows = {}
    for problem in "tower", "corner":
        names = [path.name for path in options["cwd"].glob(f"{problem}-*")]
        rows |= {row["program"]: row for row in read_gradebook(*names, problem=problem, **options)}
    assert "Python 2" in rows.pop("corner-python2.py")["message"]
    del rows["corner-missing-return.cpp"]
    assert {row["verdict"] for row in rows.values()} == {"accepted"}, rows


def test_failure_report_shows_missing_return_warning(tmp_path):
    write_file(tmp_path / "a.cpp", "int load() {}\nint main() {}")
    report = run("cubes", "grade", "tower", SAMPLE_TEST, "a.cpp", cwd=tmp_path, check=False).stdout
    assert "a.cpp:1:13: warning: no return statement" in report
