//! A directory as one submission.

use std::fs;
use std::os::unix::fs::symlink;

use crate::fixture::{PRINT_ANSWER, assert_results, create_fixture, write_c_source, write_file};
use crate::run::*;

#[test]
fn builds_sources_together_and_skips_other_files() {
    let fixture = create_fixture(&[]);
    let function = format!("#include <stdio.h>\nvoid solve(void) {{ {PRINT_ANSWER} }}\n");
    let disabled_main = format!("{function}#ifdef TEST\nint main(void) {{}}\n#endif\n");
    for (name, contents) in [
        ("linked/src/main.c", "#include \"solve.h\"\nint main(void) { solve(); }"),
        ("linked/include/solve.h", "void solve(void);"),
        ("linked/-solve.c", &disabled_main),
        ("linked/README.md", "int main"),
        ("linked/.github/check.py", ""),
        ("linked/src/._main.c", "\0"),
        ("linked/__MACOSX/main.c", "\0"),
        ("linked/build/CMakeFiles/id.cpp", "int main() {}"),
        ("linked/venv/pyvenv.cfg", ""),
        ("linked/venv/lib/site.py", ""),
        (
            "commented/main.c",
            "/*\n#include \"solve.c\"\n*/\nvoid solve(void);\nint main(void) { solve(); }",
        ),
        ("commented/solve.c", &function),
        ("table/main.c", "#if 0\ndon't\n#endif\n#include \"solve\"\nint main(void) { solve(); }"),
        ("table/solve", &function),
        ("included/main.c", "#include \"solve.c\"\nint main(void) { solve(); }"),
        ("included/solve.c", &function),
    ] {
        write_file(&fixture, name, contents);
    }
    write_c_source(&fixture, "named.py/deep/er/tower.c", "");
    let names = ["linked", "commented", "table", "included/", "named.py"];
    assert_results(&mut create_command(""), &fixture, &names.map(|name| (name, "accepted")));

    let result =
        run_command(create_command("stress tower --duration 1ms linked").current_dir(&fixture), "");
    assert!(result.stdout.ends_with("--tests stress-tower-1.in linked\n"), "{result:?}");
}

#[test]
fn names_files_when_directory_is_not_one_program() {
    let fixture = create_fixture(&[]);
    fs::create_dir(fixture.path().join("empty")).expect("created");
    for name in ["two/a.c", "two/old/b.c", "mixed/a.c", "mixed/b.py", "typo/a.c"] {
        write_c_source(&fixture, name, "");
    }
    for name in ["two/util.c", "other/a.js", "other/b.pdf", "library/a.c", "library/b.c"] {
        write_file(&fixture, name, "typedef int a;");
    }
    write_file(&fixture, "typo/lib/b.c", "int a = b;");
    assert_results(
        &mut create_command(""),
        &fixture,
        &[
            ("empty", "cannot-run: no source: the directory is empty"),
            ("other", "cannot-run: no C, C++, Java or Python source, only: a.js, b.pdf"),
            ("two", "cannot-run: several programs: a.c, old/b.c"),
            ("mixed", "cannot-run: several languages: C (a.c), Python (b.py)"),
            ("library", "cannot-run: no main function in any source: a.c, b.c"),
            ("typo", "compile error: lib/b.c:1:9: error"),
        ],
    );
}

#[test]
fn single_source_includes_only_headers() {
    let fixture = create_fixture(&[]);
    for extension in ["tcc", "csv"] {
        write_file(&fixture, &format!("own.{extension}"), "");
        write_c_source(
            &fixture,
            &format!("{extension}.c"),
            &format!("#include \"own.{extension}\""),
        );
    }
    let expected = [("tcc.c", "accepted"), ("csv.c", "fatal error: ")];
    assert_results(&mut create_command(""), &fixture, &expected);
}

#[test]
fn does_not_follow_symlinks_out_of_submission() {
    let fixture = create_fixture(&[]);
    write_file(&fixture, "notes", "#error secret");
    write_c_source(&fixture, "header/main.c", "#include \"notes.h\"");
    write_c_source(&fixture, "source/main.c", "");
    for link in ["header/notes.h", "source/notes.c"] {
        symlink("../notes", fixture.path().join(link)).expect("created");
    }
    symlink("source/main.c", fixture.path().join("alias.c")).expect("created");
    assert_results(
        &mut create_command(""),
        &fixture,
        &[
            ("header", "fatal error: "),
            ("header/main.c", "fatal error: "),
            ("source", "accepted"),
            ("source/notes.c", "cannot-run: it is a symbolic link"),
            ("alias.c", "accepted"),
        ],
    );
}
