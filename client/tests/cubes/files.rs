//! Input files in every supported encoding and layout, and files that must be rejected.

use crate::process::Server;
use crate::run::*;
use crate::solve::list_local_and_remote_arguments;

fn encode_utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{FEFF}{text}").encode_utf16().flat_map(to_bytes).collect()
}

fn create_file_variants(canonical: &str) -> Vec<Vec<u8>> {
    let crlf = canonical.replace('\n', "\r\n");
    let texts = [
        canonical.replace('\n', "\r"),
        format!("\u{FEFF}{}", crlf.trim_end()),
        canonical.replace(' ', "\t").replace('\n', " \n\n  "),
        canonical.replace(' ', "\u{A0}").replace('\n', "\u{3000}\n\u{2009}"),
        canonical.replace(' ', ",").replace('\n', ",,,\n,,\n"),
        crlf.replace(' ', " ; "),
        canonical.replace('\n', " "),
        canonical.replace([' ', '\n'], ", "),
        canonical.replace(" 1", " 0001").replace("\n1", "\n01"),
        canonical.to_uppercase(),
        canonical
            .lines()
            .map(|line| format!("\"{}\",\"\"\n", line.replace(' ', "\",\"")))
            .collect(),
    ];
    let mut files = texts.map(String::into_bytes).to_vec();
    files.extend([
        encode_utf16(&crlf, u16::to_le_bytes),
        encode_utf16(canonical, u16::to_be_bytes),
        crlf.into_bytes(),
    ]);
    files
}

#[test]
fn answer_is_same_for_every_encoding_and_separator() {
    let server = Server::start(&[]);
    for (problem, canonical, answer) in
        [("tower", TOWER_SAMPLE, TOWER_ANSWER), ("corner", CORNER_SAMPLE, "NO\nYES\n")]
    {
        for arguments in list_local_and_remote_arguments(&server, problem) {
            for file in create_file_variants(canonical) {
                assert_eq!(run_for_stdout(&arguments, &file), answer, "{}", file.escape_ascii());
            }
        }
    }
}

#[test]
fn answer_is_same_for_every_variant_of_long_file() {
    for (problem, options) in [("tower", "--cases 200"), ("corner", "--cubes 30000")] {
        let canonical = run_for_stdout(&format!("generate {problem} {options}"), "");
        let answer = run_for_stdout(&format!("solve {problem}"), &canonical);
        for file in create_file_variants(&canonical) {
            assert!(
                run_for_stdout(&format!("solve {problem}"), &file) == answer,
                "{}",
                file[..40].escape_ascii()
            );
        }
    }
}

#[test]
fn prints_note_if_terminator_is_missing() {
    let result = run("solve tower", ONE_CUBE);
    assert_eq!(
        (result.exit_code, result.stdout.as_str(), result.stderr.lines().count()),
        (0, ONE_CUBE_ANSWER, 1)
    );
    assert!(result.stderr.contains("without its closing 0"));
}

#[test]
fn rejects_input_if_last_zero_may_be_color_or_terminator() {
    let one_line = "2  1 2 3 4 5  1 7 8 9 10 11  0\n";
    for earlier_cases in [0, 1000] {
        let input = "1 1 2 3 4 5 6\n".repeat(earlier_cases) + one_line;
        assert_error(&run("solve tower", input), "a color may be missing");
    }
    for input in ["1\n1 2 3 4 5 0\n", "1 1 2 3 4 5 0\n0\n", "1 1 2 3 4 5 0\n1\n1 2 3 4 5 0\n"] {
        assert_eq!(run("solve tower", input).exit_code, 0, "{input}");
    }
}

/// Each follows one valid case on lines 1 and 2.
#[rustfmt::skip]
const TOWER_ERRORS: &[(&[u8], &str)] = &[
    (b"2\n1 2 3 4 5\n1 2 3 4 5 6 7\n0\n", "4:10: expected 6 colors for case 2, cube 1, found 5"),
    (b"1\n1 2 3 4 5 6 7\n0\n", "4:13: expected 6 colors for case 2, cube 1, found a seventh, `7`"),
    (b"2\n1 2 3 4 5 6\n0\n", "5:2: expected 6 colors for case 2, cube 2, found only one number; line 3 declares 2 cubes"),
    (b"6 5 4 3 2 1\n0\n", "3:1: expected a number of cubes, found a cube; case 1 declares 1 cube"),
    (b"2 1 2 3 4 5 6\n1 2 3 4 5 6\n0\n", "3:14: expected a count alone on its line, or followed there by all its cubes, found 6 of the 12 colors of case 2"),
    (b"1\n1 2 3 4 5 l0\n", "4:11: expected a color from 0 to 4294967295 for case 2, cube 1, found `l0`, which is not a number"),
    (b"1\n1 2 -3 4 5 6\n", "4:5: expected a color from 0 to 4294967295 for case 2, cube 1, found `-3`"),
    (b"1\n1 2 3.0 4 5 6\n", "found `3.0`"),
    (b"1\n1 4294967296 3 4 5 6\n", "found `4294967296`, which is too large"),
    (b"1\n1 18446744073709551617 3 4 5 6\n", "which is too large"),
    (b"1\n1,000 2 3 4 5\n", "4:7: expected a comma before `2`, as earlier on this line, found white space"),
    (b"1\n1,000;2;3;4;5\n", "4:7: expected a comma before `2`, as earlier on this line, found a semicolon"),
    (b"1\n1,2,,3,4,5,6\n", "4:6: expected an item in each cell, found an empty cell before `3`"),
    (b"1\n,1,2,3,4,5,6\n", "4:2: expected an item in each cell"),
    (b"1\nred red red red red red\n", "this looks like input for `corner`"),
    (b"3\n1 2 3 4 5 6\n", "5:1: expected 3 cubes in case 2, found the end of the input after 1"),
    (b"1\n1 2 3 4 5 6", "4:12: expected a newline or the closing 0 after case 2"),
    (b"0\n\n1\n", "5:1: expected nothing after the closing 0 on line 3, found `1`"),
    (b"0\n```\n", "4:1: expected only the input, found a Markdown code fence; remove this line"),
    (b"1\n1 2 3 4 5 6 # first\n", "4:13: expected only the input, found `#`; comments go only before the first count"),
    (b"Output\n", "3:1: expected a number of cubes, found `Output`"),
    (b"10000001\n", "3:1: expected a count of at most 10000000 cubes, found `10000001`; --max-cubes raises this limit"),
    (b"\xC2\xA0\x1B[2J\xE2\x80\xAE\n", "3:2: expected a number of cubes, found `\\u{1b}[2J\\u{202e}`"),
    (b"1\0\n\0", "found `1\\0`; save the file as UTF-8"),
    (b"1\n1\xA02 3 4 5 6\n", "found `1\u{FFFD}2`; save the file as UTF-8"),
    (&[b'0'; 65], "3:1: expected an item of at most 64 characters, found `000000000000000000000000...`"),
];

#[rustfmt::skip]
const CORNER_ERRORS: &[(&[u8], &str)] = &[
    (b"red red rad red red red\n", "3:9: expected a color (black, blue, red, green, yellow, orange) for cube 2, found `rad`"),
    (b"red red red red red\n", "3:20: expected 6 colors for cube 2, found 5"),
    (b"red red red red red red red\n", "3:25: expected 6 colors for cube 2, found a seventh"),
    (b"1 2 3 4 5 6\n", "this looks like input for `tower`"),
    (b"", "3:1: expected 2 cubes in the input, found the end of the input after 1"),
];

#[test]
fn reports_error_once_with_position_after_earlier_answers() {
    let server = Server::start(&[]);
    let valid_corner = "2\nred red red red red red\n";
    for (problem, valid_text, answer, errors) in [
        ("tower", ONE_CUBE, ONE_CUBE_ANSWER, TOWER_ERRORS),
        ("corner", valid_corner, "YES\n", CORNER_ERRORS),
    ] {
        for arguments in list_local_and_remote_arguments(&server, problem) {
            for (invalid_text, message) in errors {
                let result = run(&arguments, [valid_text.as_bytes(), invalid_text].concat());
                assert_error(&result, message);
                assert_eq!(
                    (result.stdout.as_str(), result.stderr.lines().count()),
                    (answer, 1),
                    "{message}"
                );
            }
        }
    }
}

#[test]
fn rejects_empty_input_and_extra_cube() {
    for problem in ["tower", "corner"] {
        assert_error(
            &run(&format!("solve {problem}"), " \n"),
            "2:1: expected a number of cubes, found the end of the input",
        );
    }
    let result = run("solve corner", format!("{CORNER_SAMPLE}red red red red red red\n"));
    assert_error(&result, "4:1: expected nothing more, since line 1 declares 2 cubes, found `red`");
    assert_eq!(result.stdout, "NO\nYES\n");
}

#[test]
fn skips_titles_and_headers_with_note() {
    let server = Server::start(&[]);
    for (heading, skipped) in [
        ("Sample Input\n", &[1][..]),
        (
            "# test 1 of 5, from bottom to top\n\nПример\r\n\"Front\",\"Back\",Left,Right,Top,Bottom\n",
            &[1, 3, 4],
        ),
        ("f b l r u d\n", &[1]),
        (&format!("https://example.com/{}\n", "x".repeat(300)), &[1]),
    ] {
        for (problem, input, answer) in
            [("tower", TOWER_SAMPLE, TOWER_ANSWER), ("corner", CORNER_SAMPLE, "NO\nYES\n")]
        {
            for arguments in list_local_and_remote_arguments(&server, problem) {
                let result = run(&arguments, format!("{heading}{input}"));
                assert_eq!((result.exit_code, result.stdout.as_str()), (0, answer), "{result:?}");
                let notes = result.stderr.lines().map(|note| note.split(": note: skipped").next());
                assert!(
                    notes.flatten().eq(skipped.iter().map(|line| format!("<stdin>:{line}"))),
                    "{result:?}"
                );
            }
        }
    }
}

#[test]
fn rejects_first_line_that_may_be_data_or_reorders_faces() {
    let order_error = "1:1: expected columns in the order front, back,";
    let count = "put the number of cubes on a line of its own";
    let title = "if this line is a title, start it with #";
    for (problem, start, message) in [
        ("tower", "top,bottom,front,back,left,right\n1\n", order_error),
        ("tower", "Up Down Front Back Left Right\n1\n", order_error),
        (
            "tower",
            "front_color;back_color;right_color;left_color;top_color;bottom_color\n1\n",
            order_error,
        ),
        ("corner", "U D F B L R\n1\n", order_error),
        ("tower", "10051 - Tower of Cubes\n1\n", title),
        ("tower", "[input]\n1\n", title),
        ("corner", "2 cubes\n", title),
        ("corner", "```text\n1\n", "1:1: expected only the input, found a Markdown code fence"),
        ("tower", "cube 1 2 3 4 5 6\n", count),
        ("tower", "1 2 3 4 5 6\n", count),
        ("tower", "0 1 2 3 4 5\n", count),
        ("corner", "Input\nred red red red red red\n", count),
        (
            "tower",
            "a\nb\nc\nd\n0\n",
            "4:1: expected a number of cubes, found `d`; at most 3 title lines",
        ),
        ("tower", "Only a title", "expected a number of cubes, found the end of the input"),
    ] {
        let result = run(&format!("solve {problem}"), start);
        assert_error(&result, message);
        assert_eq!(result.stdout, "");
    }
    assert_eq!(run("validate tower", TOWER_SAMPLE).exit_code, 0);
    assert_eq!(run("validate tower", format!("Input\n{TOWER_SAMPLE}")).exit_code, 3);
}

#[test]
fn accepts_input_at_limits_and_rejects_one_above() {
    assert_eq!(run_for_stdout("solve tower --max-cubes 10", TOWER_SAMPLE), TOWER_ANSWER);
    assert_error(
        &run("solve tower --max-cubes 9", TOWER_SAMPLE),
        "5:1: expected a count of at most 9",
    );
    assert_eq!(
        run_for_stdout("solve tower", format!("1\n1 2 {:064} 4 5 4294967295\n0", 3)),
        ONE_CUBE_ANSWER
    );
}

#[test]
fn rejects_input_above_limit_before_end_of_file() {
    for (start, message) in [
        ("4000000000\n".to_owned(), "at most 10000000 cubes"),
        ("7".repeat(1000), "at most 64 characters"),
        ("\0".repeat(1000), "at most 64 characters"),
        ("title".repeat(400), "at most 1000 characters"),
    ] {
        let mut solve = PipedRun::start("solve tower");
        solve.write(&start);
        assert_eq!(crate::process::wait_for_exit(&mut solve.child).code(), Some(2));
        assert_error(&solve.close_stdin_and_wait(), message);
    }
}
