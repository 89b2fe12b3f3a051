//! Selects the one line that names the cause of a compile error or a runtime error.

use cubes_text::display::escape_for_terminal;

const MAX_CHARACTERS: usize = 200;

/// What runtimes print after the cause.
const IGNORED_LINE_PREFIXES: [&str; 5] =
    ["Node.js v", "(Use `node", "note: ", "stack backtrace:", "Aborted"];

/// GNU ld does not prefix these with `error: `.
const LINKER_ERRORS: [&str; 2] = ["undefined reference", "multiple definition"];

/// The compiler's or the linker's first error.
pub(super) fn find_in_compiler_output(messages: &str) -> Option<String> {
    let mut lines = iter_unindented_lines(messages);
    let is_error = |line: &&str| {
        line.contains("error: ") || LINKER_ERRORS.iter().any(|text| line.contains(text))
    };
    lines.clone().find(is_error).or_else(|| lines.next()).map(truncate_line)
}

/// The last line that names an error, or else the last line. Earlier ones may be for debugging.
pub(super) fn find_in_stderr(stderr: &str) -> Option<String> {
    let mut lines = iter_unindented_lines(stderr)
        .filter(|line| !IGNORED_LINE_PREFIXES.iter().any(|prefix| line.starts_with(prefix)));
    lines.clone().rfind(|line| is_error_line(line)).or_else(|| lines.next_back()).map(truncate_line)
}

fn is_error_line(line: &str) -> bool {
    let first_word = line.split([' ', ':']).next().unwrap_or_default();
    ["Error", "Exception"].iter().any(|suffix| first_word.ends_with(suffix))
        || ["SUMMARY: ", "Caused by: ", "panic: "].iter().any(|start| line.starts_with(start))
}

/// The lines that are not indented, which leaves out stack frames and quoted code.
fn iter_unindented_lines(text: &str) -> impl DoubleEndedIterator<Item = &str> + Clone {
    text.lines().filter(|line| line.starts_with(|first: char| !first.is_whitespace()))
}

fn truncate_line(line: &str) -> String {
    escape_for_terminal(&line.chars().take(MAX_CHARACTERS).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected line is between `>>` and `<<`.
    fn assert_selects(select: fn(&str) -> Option<String>, annotated: &str) {
        let expected =
            annotated.split_once(">>").and_then(|(_, rest)| Some(rest.split_once("<<")?.0));
        assert_eq!(select(&annotated.replace(">>", "").replace("<<", "")).as_deref(), expected);
    }

    #[test]
    fn selects_cause_of_runtime_error() {
        for stderr in [
            "",
            "debug\n>>bad input<<\n\n",
            "Error count 0\nTraceback (most recent call last):\n  File \"a.py\"\n>>KeyError: 1<<\n",
            "a.js:1\nnull.x\n     ^\n\n>>TypeError: no x<<\n    at a.js:1 {\n}\n\nNode.js v20.1.0\n",
            "a.js:1\nthrow 'no'\n^\n>>no<<\n(Use `node --trace-uncaught ...`)\n\nNode.js v20.1.0\n",
            "debug\n>>Exception in thread \"main\" java.lang.StackOverflowError<<\n\tat A.f(A.java)\n",
            "Exception in thread \"main\" A\n\tat B\n>>Caused by: C<<\n\tat D\n\t... 1 more\n",
            "==1==ERROR: A\n>>SUMMARY: AddressSanitizer: overflow<<\nShadow bytes:\n==1==ABORTING\n",
            ">>terminate called after throwing an instance of 'std::bad_alloc'<<\n  what():  a\n",
            "thread 'main' panicked at a.rs:1:1:\n>>out of bounds<<\nnote: run with a backtrace\n",
            ">>panic: out of range<<\n\ngoroutine 1 [running]:\nmain.main()\n\ta.go:1\n",
        ] {
            assert_selects(find_in_stderr, stderr);
        }
    }

    #[test]
    fn selects_first_compiler_error() {
        for messages in [
            "a.c: In function 'main':\n>>a.c:1:2: error: first<<\n  1 | x\na.c:2:2: error: second\n",
            "ld: in function `_start':\n>>(.text): undefined reference to `main'<<\ncc: error: ld\n",
            "a.c:1:1: warning: first\n>>a.c:2:2: error: second<<\n",
            "ld: in function `f':\n>>b.c: multiple definition of `f'<<\ncollect2: error: ld\n",
            ">>cc: not found<<\nInstall it.\n",
        ] {
            assert_selects(find_in_compiler_output, messages);
        }
    }
}
