//! `cubes solve`, embedded and through a server.

use std::fmt::Write;
use std::process::Stdio;

use cubes_solver::{Cube, tallest_tower};
use serde_json::Value;

use crate::process::Server;
use crate::run::*;

/// The arguments that solve in the process, and those that solve through `server`.
pub fn list_local_and_remote_arguments(server: &Server, problem: &str) -> [String; 2] {
    [format!("solve {problem}"), format!("solve {problem} --server {}", server.address)]
}

/// The judge's output, made without the client's reader, pipeline or printer.
fn compute_expected_output(input: &str) -> String {
    let mut numbers = input.split_whitespace().map(|word| word.parse::<u32>().expect("a number"));
    let mut answers = Vec::new();
    while let Some(count @ 1..) = numbers.next() {
        let cubes: Vec<Cube> =
            (0..count).map(|_| std::array::from_fn(|_| numbers.next().expect("a color"))).collect();
        let tower = tallest_tower(&cubes).expect("few cubes");
        let mut answer = format!("Case #{}\n{}\n", answers.len() + 1, tower.len());
        for layer in tower {
            writeln!(answer, "{} {}", layer.cube_number, layer.top_face.name()).expect("a string");
        }
        answers.push(answer);
    }
    answers.join("\n")
}

#[test]
fn solves_samples_from_file_and_stdin() {
    let server = Server::start(&[]);
    for (problem, input, answer) in
        [("tower", TOWER_SAMPLE, TOWER_ANSWER), ("corner", CORNER_SAMPLE, "NO\nYES\n")]
    {
        for arguments in list_local_and_remote_arguments(&server, problem) {
            assert_eq!(run_for_stdout(&arguments, input), answer);
            assert_eq!(run_for_stdout(&format!("{arguments} samples/{problem}.in"), ""), answer);
            assert_eq!(run_for_stdout(&arguments, "0\n"), "");
        }
    }
}

#[test]
fn output_is_ordered_for_batches_of_every_size_and_width() {
    let server = Server::start(&[]);
    let mut input = String::new();
    for options in [
        "--cases 20000 --cubes 9 --colors 10",
        "--cases 3 --cubes 130000 --shape large-then-small",
        "--cases 300 --colors 300",
        "--cases 2 --cubes 60000 --colors 70000 --shape largest",
        "--cases 50 --colors 4294967295 --shape boundary-colors",
        "--cases 1 --cubes 900000 --shape largest --colors 1",
        "--cases 100",
    ] {
        input += run_for_stdout(&format!("generate tower {options}"), "")
            .strip_suffix("0\n")
            .expect("closed");
    }
    input += "0\n";
    let expected = compute_expected_output(&input);
    for arguments in list_local_and_remote_arguments(&server, "tower") {
        assert!(run_for_stdout(&arguments, &input) == expected, "{arguments}");
    }
}

#[test]
fn finds_corner_in_7866_of_all_colorings() {
    let server = Server::start(&[]);
    let input = run_for_stdout("generate corner --shape all-colorings", "");
    let words: Vec<&str> = input.split_whitespace().skip(1).collect();
    let found = words
        .chunks(6)
        .map(|cube| cube.iter().any(|color| cube.chunks(2).all(|pair| pair.contains(color))));
    let expected: String = found.map(|found| if found { "YES\n" } else { "NO\n" }).collect();
    assert_eq!((expected.lines().count(), expected.matches("YES").count()), (46_656, 7_866));
    for arguments in list_local_and_remote_arguments(&server, "corner") {
        assert!(run_for_stdout(&arguments, &input) == expected);
    }
}

#[test]
fn prints_each_answer_before_input_ends() {
    let server = Server::start(&[]);
    for arguments in list_local_and_remote_arguments(&server, "tower") {
        let mut solve = PipedRun::start(&arguments);
        solve.write(&format!("{ONE_CUBE}2\n1 1 1 1 1 1\n"));
        assert_eq!(solve.read_lines(3), ONE_CUBE_ANSWER);
        solve.write("1 1 1 1 1 1\n");
        assert_eq!(solve.read_lines(5), "\nCase #2\n2\n1 front\n2 front\n");
        solve.write("0\n");
        assert_eq!(solve.close_stdin_and_wait().exit_code, 0);
    }
}

#[test]
fn prints_earlier_answers_if_large_case_has_input_error() {
    let server = Server::start(&[]);
    let input = format!("{ONE_CUBE}900000\n{}1 2 x\n", "1 2 3 4 5 6\n".repeat(750_000));
    for arguments in list_local_and_remote_arguments(&server, "tower") {
        let result = run(&arguments, &input);
        assert_error(&result, "<stdin>:750004:5: ");
        assert_eq!(result.stdout, ONE_CUBE_ANSWER);
    }
}

#[test]
fn prints_earlier_answers_if_server_rejects_case() {
    let server = Server::start_with_metrics(&["--max-cubes", "3"]);
    let arguments = format!("solve tower --patience 1m --server {}", server.url());
    let result = run(&arguments, TOWER_SAMPLE);
    assert_error(&result, "--max-cubes");
    assert_eq!(result.stdout, "Case #1\n2\n2 front\n3 front\n");
    assert_eq!(
        server.read_metric(&["started_total", "CubeService"]),
        1.0,
        "there is no probe and no retry"
    );

    let large_case = format!("{ONE_CUBE}900000\n{}0\n", "1 2 3 4 5 6\n".repeat(900_000));
    let result = run(&arguments, large_case);
    assert_error(&result, "--max-cubes");
    assert!(!result.stderr.contains("case 1"), "the second case starts a stream: {result:?}");
    assert_eq!(result.stdout, ONE_CUBE_ANSWER);
}

#[test]
fn exits_silently_if_stdout_is_closed() {
    for (arguments, input) in
        [("solve tower", TOWER_SAMPLE), ("generate tower", ""), ("completions bash", "")]
    {
        let (_, closed) = std::io::pipe().expect("a pipe");
        let result = run_command(create_command(arguments).stdout(closed), input);
        assert_eq!((result.exit_code, result.stderr.as_str()), (0, ""));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn fails_if_disk_is_full() {
    for (arguments, input) in [("solve tower", TOWER_SAMPLE), ("generate tower --cubes 1", "")] {
        let full = Stdio::from(std::fs::File::create("/dev/full").expect("Linux has it"));
        assert_error(&run_command(create_command(arguments).stdout(full), input), "No space left");
    }
}

#[test]
fn fails_if_stdout_is_read_only() {
    for arguments in ["solve tower", "generate tower", "grade tower true"] {
        let read_only = std::fs::File::open("/dev/null").expect("Unix has it");
        assert_error(
            &run_command(create_command(arguments).stdout(read_only), TOWER_SAMPLE),
            "cannot write to standard output",
        );
    }
}

#[test]
fn steps_show_heights_that_each_cube_raises() {
    let server = Server::start(&[]);
    for arguments in list_local_and_remote_arguments(&server, "tower --steps") {
        let steps = run_for_stdout(&arguments, "3  1 2 3 3 3 3  9 9 9 9 9 9  2 1 2 2 2 2  0");
        let rows = "\
cube  front   back   left  right    top bottom   heights raised
   1      1      2      3      3      3      3   color 1 to 1, color 2 to 1, color 3 to 1
   2      9      9      9      9      9      9   color 9 to 1
   3      2      1      2      2      2      2   color 1 to 2, color 2 to 2

The greatest height is 2. Cube 3 reaches it first, so it is the base:
┌──────── color 1 ─────────┐
│     cube 1, front up     │";
        assert!(steps.contains(rows), "{steps}");
        assert_error(
            &run(&arguments, "51\n"),
            "at most 50 cubes, found `51`; --steps is for small cases",
        );
    }
}

#[test]
fn error_escapes_name_of_unreadable_file() {
    assert_error(&run("solve tower no-such-\x1b[2J", ""), "cannot open no-such-\\u{1b}[2J");
    assert_error(&run("solve tower samples", ""), "cannot open samples: it is a directory");
}

#[test]
fn explain_output_is_same_locally_and_remotely() {
    let server = Server::start(&[]);
    let tower = "\
Case #1: height 2, from 2 cubes
┌──────── color 2 ─────────┐
│     cube 1, back up      │
├──────── color 1 ─────────┤
│     cube 2, front up     │
└──────── color 7 ─────────┘
";
    for arguments in list_local_and_remote_arguments(&server, "tower --explain") {
        assert_eq!(run_for_stdout(&arguments, "2 1 2 3 4 5 6 1 7 8 9 10 11 0"), tower);
    }
    let corner = "\
Cube #1: YES, the back, left and bottom faces are red
           ┌─── top ──┐
           │  orange  │
┌── left ──┼── front ─┼── right ─┬── back ──┐
│  *red*   │   blue   │  green   │  *red*   │
└──────────┼─ bottom ─┼──────────┴──────────┘
           │  *red*   │
           └──────────┘
";
    for arguments in list_local_and_remote_arguments(&server, "corner --explain") {
        assert_eq!(run_for_stdout(&arguments, "1 blue red red green orange red"), corner);
    }
}

#[test]
fn jsonl_has_one_object_for_each_case() {
    let server = Server::start(&[]);
    for arguments in list_local_and_remote_arguments(&server, "tower --format jsonl") {
        let mut solve = PipedRun::start(&arguments);
        solve.write("2 1 2 3 4 5 6 1 7 8 9 10 11\n");
        assert_eq!(
            solve.read_lines(1).trim_end(),
            r#"{"case":1,"height":2,"layers":[{"cube_number":1,"top_face":"back"},{"cube_number":2,"top_face":"front"}]}"#
        );
        solve.write("x\n");
        let result = solve.close_stdin_and_wait();
        assert_error(&result, "<stdin>:2:1: ");
        assert_eq!(result.stdout, "");
    }
    for arguments in list_local_and_remote_arguments(&server, "corner --format jsonl") {
        let output =
            run_for_stdout(&arguments, "2 red blue red green red yellow red red red red blue blue");
        let expected = [
            r#"{"case":1,"found":true,"corner":["front","left","top"]}"#,
            r#"{"case":2,"found":false,"corner":null}"#,
        ];
        assert_eq!(Vec::from_iter(output.lines()), expected);
    }
    assert_error(&run("solve tower --format jsonl --explain", "0\n"), "cannot be used with");
}

/// Many small cases, a case that is too tall to format at once, and a large case.
fn generate_mixed_towers() -> String {
    let options = [
        "--cases 3000 --cubes 9 --colors 10",
        "--cases 1 --cubes 60000 --shape largest --colors 2",
        "--cases 1 --cubes 200000 --shape largest --colors 300",
        "--cases 5",
    ];
    let parts = options.map(|options| run_for_stdout(&format!("generate tower {options}"), ""));
    parts.each_ref().map(|part| part.strip_suffix("0\n").expect("closed")).concat() + "0\n"
}

#[test]
fn jsonl_matches_judge_format_for_cases_of_every_size() {
    let server = Server::start(&[]);
    let input = generate_mixed_towers();
    let expected = compute_expected_output(&input);
    for arguments in list_local_and_remote_arguments(&server, "tower --format jsonl") {
        let output = run_for_stdout(&arguments, &input);
        let cases = output.lines().map(|line| {
            let case: Value = serde_json::from_str(line).expect("JSON");
            let mut text = format!("Case #{}\n{}\n", case["case"], case["height"]);
            for layer in case["layers"].as_array().expect("an array") {
                let face = layer["top_face"].as_str().expect("a string");
                writeln!(text, "{} {face}", layer["cube_number"]).expect("a string");
            }
            text
        });
        assert!(Vec::from_iter(cases).join("\n") == expected, "{arguments}");
    }
}

#[test]
fn explain_matches_judge_format_for_cases_of_every_size() {
    let server = Server::start(&[]);
    let input = generate_mixed_towers();
    let expected = compute_expected_output(&input);
    for arguments in list_local_and_remote_arguments(&server, "tower --explain") {
        let drawing = run_for_stdout(&arguments, &input);
        let mut text = String::new();
        for line in drawing.lines().filter(|line| !line.contains("color")) {
            let line = line.trim_matches(['│', ' ']).replace(": height ", "\n");
            let line = line.split(", from").next().expect("one part").replace(',', "");
            writeln!(text, "{}", line.trim_start_matches("cube ").trim_end_matches(" up"))
                .expect("a string");
        }
        assert!(text == expected, "{arguments}");
        for edge in ['┌', '└'] {
            assert_eq!(drawing.matches(edge).count(), expected.matches("Case").count());
        }
    }
}

#[test]
fn corner_cases_are_numbered_consecutively_in_every_format() {
    let server = Server::start(&[]);
    let input = run_for_stdout("generate corner --shape largest --cubes 20000", "");
    let answers = run_for_stdout("solve corner", &input);
    let expected = || (1..).zip(answers.lines());
    for arguments in list_local_and_remote_arguments(&server, "corner") {
        let drawing = run_for_stdout(&format!("{arguments} --explain"), &input);
        let headings =
            drawing.lines().filter_map(|line| line.strip_prefix("Cube #")?.split(',').next());
        assert!(headings.eq(expected().map(|(case, word)| format!("{case}: {word}"))));

        let json = run_for_stdout(&format!("{arguments} --format jsonl"), &input);
        let prefixes = json.lines().filter_map(|line| line.split(r#","corner""#).next());
        let format_prefix = |(case, word)| format!(r#"{{"case":{case},"found":{}"#, word == "YES");
        assert!(prefixes.eq(expected().map(format_prefix)));
    }
}

/// The input stays open, so that the process is still there to be measured.
#[test]
#[cfg(target_os = "linux")]
fn memory_does_not_grow_with_text_of_tall_tower() {
    const LAYER_COUNT: usize = 1_000_000;
    let input = format!("{LAYER_COUNT}\n{}", "1 1 1 1 1 1\n".repeat(LAYER_COUNT));
    // The JSON takes 40 MiB, and the drawing 90 MiB.
    for (option, line_count) in [("--format jsonl", 1), ("--explain", 2 * LAYER_COUNT + 2)] {
        let mut solve = PipedRun::start(&format!("solve tower {option}"));
        solve.write(&input);
        assert!(solve.read_lines(line_count).len() > 40 * LAYER_COUNT);
        let status = std::fs::read_to_string(format!("/proc/{}/status", solve.child.id()));
        let status = status.expect("it is running");
        let peak = status.split_whitespace().skip_while(|&word| word != "VmHWM:").nth(1);
        let peak_kibibytes: usize = peak.expect("a field").parse().expect("a number");
        assert!(peak_kibibytes < 48 << 10, "{option}: {peak_kibibytes} KiB");
        assert_eq!(solve.close_stdin_and_wait().exit_code, 0);
    }
}
