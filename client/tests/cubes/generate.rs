//! `cubes generate`

use std::collections::BTreeSet;
use std::fs;

use tempfile::TempDir;

use crate::run::*;

/// FNV-1a, which unlike the standard hasher never changes.
fn compute_digest(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0xCBF2_9CE4_8422_2325, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3)
    })
}

#[test]
fn suite_is_valid_and_reproducible_and_keeps_existing_files() {
    for (problem, test_count, expected_digest) in
        [("tower", 14, 0x0985_D7A8_5AC0_E021), ("corner", 8, 0x65FF_5D45_15B2_E31E)]
    {
        let suite = TempDir::new().expect("a directory");
        let run_in_suite =
            |arguments: String| run_command(create_command(&arguments).current_dir(&suite), "");
        assert_eq!(run_in_suite(format!("generate {problem} --suite .")).exit_code, 0);

        let paths =
            fs::read_dir(&suite).expect("listed").map(|entry| entry.expect("an entry").file_name());
        let names: BTreeSet<_> =
            paths.filter_map(|name| Some(name.to_str()?.strip_suffix(".in")?.to_owned())).collect();
        assert_eq!(names.len(), test_count);
        let mut all_inputs = Vec::new();
        for name in names {
            assert_eq!(
                run_in_suite(format!("validate {problem} {name}.in")).exit_code,
                0,
                "{name}"
            );
            assert_eq!(
                run_in_suite(format!("check {problem} --strict {name}.in {name}.ans")).exit_code,
                0,
                "{name}"
            );
            all_inputs.extend(fs::read(suite.path().join(name + ".in")).expect("read"));
        }
        assert_eq!(
            compute_digest(&all_inputs),
            expected_digest,
            "{problem}: a seed must keep its bytes"
        );
        assert_error(&run_in_suite(format!("generate {problem} --suite . --seed 2")), "exists");
    }
}

#[test]
fn each_shape_has_its_documented_property() {
    let generate_input = |options: &str| run_for_stdout(&format!("generate tower {options}"), "");
    let lines = |text: String, is_count: bool| -> Vec<u32> {
        let lines = text.lines().filter(|line| line.parse::<u32>().is_ok() == is_count);
        lines.flat_map(|line| line.split(' ')).map(|word| word.parse().expect("a number")).collect()
    };
    let list_colors =
        |options| Vec::from_iter(BTreeSet::from_iter(lines(generate_input(options), false)));
    let solve_heights =
        |options| lines(run_for_stdout("solve tower", generate_input(options)), true);

    assert_eq!(list_colors("--shape few-colors"), [1, 2, 3]);
    assert_eq!(list_colors("--shape boundary-colors --colors 256"), [1, 2, 255, 256]);
    assert_eq!(lines(generate_input("--shape largest --cases 2"), true), [500, 500, 0]);
    assert_eq!(lines(generate_input("--shape one-cube --cases 2"), true), [1, 1, 0]);
    assert!(matches!(
        lines(generate_input("--shape large-then-small --cases 3"), true)[..],
        [500, 1..=3, 500, 0]
    ));
    assert_eq!(solve_heights("--shape nothing-stacks --cases 50"), [1; 50]);
    assert_eq!(
        [solve_heights("--shape all-alike"), vec![0]].concat(),
        lines(generate_input("--shape all-alike"), true)
    );
    assert_eq!(solve_heights("--shape tallest --cases 3"), [500; 3]);
    assert_eq!(list_colors("--shape tallest").len(), 100);
    assert_eq!(solve_heights("--shape many-cases").len(), 1100);
    assert_eq!(solve_heights("--shape long-gap"), [7; 10]);
    assert_eq!(solve_heights("--shape clustered"), [7; 10]);
    assert_eq!(solve_heights("--shape dead-ends"), [16; 10]);
    assert_eq!(solve_heights("--shape two-towers"), [251; 10]);
    assert_ne!(generate_input("--seed 1"), generate_input("--seed 2"));

    let near_misses = run_for_stdout(
        "solve corner",
        run_for_stdout("generate corner --shape near-misses --cubes 1000", ""),
    );
    assert!((300..700).contains(&near_misses.matches("NO").count()));
}

#[test]
fn rejects_options_that_do_not_apply_to_problem() {
    assert_error(
        &run("generate tower --shape near-misses", ""),
        "invalid --shape near-misses: the shapes for tower are random,",
    );
    assert_error(&run("generate corner --colors 7", ""), "invalid --colors 7: corner has 6");
}
