//! Seeded properties of the input readers. They start no process, so they also run under an emulator.

mod agreement;

use agreement::{create_scanners, parse_in_every_mode, parse_text};
use cubes_solver::CubeVec;
use cubes_text::problem::Problem;
use cubes_text::read::{Chunk, Parser, Scanner, SizeLimit, Terminator};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

fn create_seeded_config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// A valid input, as the items of each line.
type Lines = Vec<Vec<String>>;

fn arbitrary_cases(
    color: BoxedStrategy<String>,
    max_case_count: usize,
) -> impl Strategy<Value = Lines> {
    let case = prop_oneof![vec(vec(color.clone(), 6), 1..12), vec(vec(color, 6), 1..400)]
        .prop_map(|cubes| [vec![vec![cubes.len().to_string()]], cubes].concat());
    vec(case, 1..=max_case_count).prop_map(|cases| cases.concat())
}

fn arbitrary_input() -> impl Strategy<Value = (Problem, Lines)> {
    // Each bound is near a point where the scanner changes its method.
    let bounds = select(vec![9, 100, 126, 128, 130, 1_100, 99_999_999, 101_000_000, u32::MAX]);
    let tower = bounds.prop_flat_map(|max_value| {
        arbitrary_cases((0..=max_value).prop_map(|color| color.to_string()).boxed(), 5)
    });
    let words = select(vec!["black", "blue", "red", "green", "yellow", "orange", "Blue", "ORANGE"]);
    prop_oneof![
        3 => tower.prop_map(|lines| (Problem::Tower, [lines, vec![vec!["0".to_owned()]]].concat())),
        1 => arbitrary_cases(words.prop_map(str::to_owned).boxed(), 1).prop_map(|lines| (Problem::Corner, lines)),
    ]
}

/// What goes before a line, between its items, and after it.
type Spacing = (&'static str, &'static str, &'static str);

const CANONICAL_SPACING: [Spacing; 1] = [("", " ", "\n")];

fn arbitrary_spacings() -> impl Strategy<Value = Vec<Spacing>> {
    let before = select(vec!["", "", " ", "\t  "]);
    let between = select(vec![" ", " ", " ", "   ", "\t", ",", " , ", ";", "\u{A0}", " \u{2003}"]);
    let after = select(vec!["\n", "\n", "\r\n", "\r\n", "\r", " \n", "\n\n", ",,\r\n", "\n;;\n"]);
    vec((before, between, after), 1..3)
}

fn format_lines(lines: &Lines, spacings: &[Spacing]) -> Vec<u8> {
    let spaced = lines.iter().zip(spacings.iter().cycle());
    spaced
        .map(|(items, (before, between, after))| format!("{before}{}{after}", items.join(between)))
        .collect::<String>()
        .into()
}

fn quote_items(lines: &Lines) -> Lines {
    lines.iter().map(|items| items.iter().map(|item| format!("\"{item}\"")).collect()).collect()
}

fn arbitrary_chunk_bytes() -> impl Strategy<Value = usize> {
    prop_oneof![1..40usize, 40..6000usize]
}

proptest! {
    #![proptest_config(create_seeded_config(200))]

    #[test]
    fn result_is_same_for_any_spacing((problem, lines) in arbitrary_input(), spacings in arbitrary_spacings(), chunk_bytes in arbitrary_chunk_bytes()) {
        let canonical = parse_in_every_mode(problem, &format_lines(&lines, &CANONICAL_SPACING), chunk_bytes);
        prop_assert_eq!(&canonical.outcome, &Ok(Terminator::Present));
        prop_assert_eq!(canonical.cubes.len(), lines.iter().filter(|items| items.len() == 6).count());
        prop_assert_eq!(parse_in_every_mode(problem, &format_lines(&lines, &spacings), chunk_bytes), canonical);
    }

    #[test]
    fn scanner_matches_lexer_on_mutated_input(
        (problem, lines) in arbitrary_input(),
        spacings in arbitrary_spacings(),
        is_quoted: bool,
        mutations in vec((any::<Index>(), 0..3usize, prop_oneof![any::<u8>(), select(&b"0159 \n\r,;:/`deRK\"#"[..])]), 1..3),
        chunk_bytes in arbitrary_chunk_bytes(),
    ) {
        let lines = if is_quoted { quote_items(&lines) } else { lines };
        let mut text = format_lines(&lines, &spacings);
        for (index, removed, byte) in mutations {
            let start = index.index(text.len());
            text.splice(start..text.len().min(start + removed), [byte]);
        }
        parse_in_every_mode(problem, &text, chunk_bytes);
        // An error at the end names the line of the last count, which may be in a scanned part.
        parse_in_every_mode(problem, &[&format_lines(&lines, &spacings)[..], b"\n1\n"].concat(), chunk_bytes);
        parse_in_every_mode(problem, &[&format_lines(&lines[..lines.len() - 1].to_vec(), &spacings)[..], b"\n2\n7\n\n"].concat(), chunk_bytes);
    }

    #[test]
    fn reports_missing_or_extra_color_on_its_line(
        (problem, mut lines) in arbitrary_input(), cube in any::<Index>(), face in 0..6usize, is_added: bool, chunk_bytes in arbitrary_chunk_bytes(),
    ) {
        let cube_lines: Vec<usize> = (0..lines.len()).filter(|&line| lines[line].len() == 6).collect();
        let line = *cube.get(&cube_lines);
        let color = lines[line].remove(face);
        if is_added {
            lines[line].extend([color.clone(), color]);
        }
        let (result, _) = parse_text(problem, &format_lines(&lines, &CANONICAL_SPACING), chunk_bytes, Some(Scanner::new(problem)));
        prop_assert_eq!(result.outcome.map_err(|error| error.line), Err(line as u64 + 1));
        prop_assert_eq!(result.cubes.len(), cube.index(cube_lines.len()));
    }

    #[test]
    fn scans_regular_input_at_every_simd_level_and_width(
        (problem, lines) in arbitrary_input(),
        between in select(vec![" ", "  \t", ",", " ; ", "\u{A0}", "\u{3000}"]),
        is_quoted: bool,
        after in select(vec!["\n", "\r\n", "\r", " \n\n", ",,\n", ""]),
    ) {
        // An empty line end puts the whole input on one line.
        let after = if after.is_empty() { between } else { after };
        prop_assume!(after != ",,\n" || between == ",");
        let lines = if is_quoted { quote_items(&lines) } else { lines };
        let text = format_lines(&lines, &[("", between, after)]);
        for (scanner, name) in create_scanners(problem) {
            let (result, scanned_bytes) = parse_text(problem, &text, text.len(), Some(scanner));
            prop_assert_eq!(result.outcome, Ok(Terminator::Present));
            prop_assert!(scanned_bytes + 40 >= text.len() as u64, "{name}: {scanned_bytes} of {}", text.len());
        }
    }

    #[test]
    fn result_is_same_with_titles_and_quotes(
        (problem, lines) in arbitrary_input(),
        titles in vec(select(vec!["Input:", "# 1 2 3 4 5", "Тест №2", "入力", "\"Case 1\",,", "front;back;left;right;top;bottom"]), 0..=3),
        is_quoted: bool,
        chunk_bytes in arbitrary_chunk_bytes(),
    ) {
        let canonical = parse_in_every_mode(problem, &format_lines(&lines, &CANONICAL_SPACING), chunk_bytes);
        let lines = if is_quoted { quote_items(&lines) } else { lines };
        let heading: String = titles.iter().map(|title| format!("{title}\r\n\n")).collect();
        let with_titles = parse_in_every_mode(problem, &[heading.into(), format_lines(&lines, &CANONICAL_SPACING)].concat(), chunk_bytes);
        prop_assert!(with_titles.titles.iter().map(|(line, _)| *line).eq((1..).step_by(2).take(titles.len())));
        prop_assert_eq!((with_titles.case_sizes, with_titles.cubes, with_titles.outcome), (canonical.case_sizes, canonical.cubes, canonical.outcome));
    }
}

#[test]
fn scanner_matches_lexer_for_every_byte_at_every_index() {
    for (problem, line) in [
        (Problem::Tower, "7 42 100 1000 12345 1\n"),
        (Problem::Tower, "\"7\",4,\"1\",\"2\",3,\"1\",\"\"\n"),
        (Problem::Tower, "7\u{A0}4\u{2003}\"1\"\u{A0}2 3 1\u{A0}\n"),
        (Problem::Corner, "black blue red green yellow orange\n"),
    ] {
        let canonical = format!("3\n{line}{line}{line}");
        for index in 2 + line.len()..2 + 2 * line.len() {
            for byte in 0..=u8::MAX {
                let mut text = canonical.clone().into_bytes();
                text[index] = byte;
                parse_in_every_mode(problem, &text, 50);
            }
        }
    }
}

#[test]
fn quotes_count_toward_item_length_limit() {
    for digit_count in 60..=66 {
        let text = format!("2\n1 2 3 4 5 6\n1 \"{:0digit_count$}\" 3 4 5 6\n0\n", 2);
        let result = parse_in_every_mode(Problem::Tower, text.as_bytes(), 50);
        assert_eq!(result.outcome.is_ok(), digit_count <= 62, "{digit_count} digits");
    }
}

#[test]
fn error_column_counts_characters_after_scanned_unicode_spaces() {
    let line = format!("3 {}x", "1 ".repeat(17)).replace(' ', "\u{A0}");
    let result = parse_in_every_mode(Problem::Tower, line.as_bytes(), 20);
    assert_eq!(result.outcome.map_err(|error| error.column), Err(37));
}

#[test]
fn large_color_widens_only_its_own_batch() {
    let text = format!("1\n1 2 3 4 5 70000\n{}", "2\n1 2 3 4 5 6\n1 2 3 4 5 6\n".repeat(100));
    let mut parser = Parser::new(Problem::Tower, SizeLimit::NONE);
    let mut chunk = Chunk::new(500);
    let mut text = text.as_bytes();
    let mut are_narrow = Vec::new();
    while !text.is_empty() {
        chunk.read(&mut text).expect("in memory");
        parser.feed(&chunk).expect("valid");
        are_narrow
            .extend(parser.take_whole_cases().map(|batch| matches!(batch.cubes, CubeVec::U8(_))));
    }
    assert_eq!(are_narrow, [false, true, true, true, true, true]);
}
