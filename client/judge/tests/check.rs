//! Seeded properties of the checker.

use std::io::{self, Read};

use cubes_judge::verify::{Layout, WordReader, check_outputs};
use cubes_solver::{Face, Layer, check_tower};
use cubes_text::problem::Problem;
use cubes_text::read::{BoxedReader, Input, SizeLimit, Source};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

fn find_rejection(problem: Problem, input: &str, output: Source, layout: Layout) -> Option<String> {
    let source = Source::in_memory("in", input.to_owned());
    let input = Input::new(&source, problem, SizeLimit::NONE, |_| {});
    let checked = check_outputs(source, input, vec![WordReader::new(output, layout)]);
    checked.expect("a valid input").rejections.remove(0).map(|rejection| rejection.to_string())
}

/// Gives one byte at a time, so that no word is ever whole in a buffer, and only the lexer reads.
struct OneByteReader(BoxedReader);

impl Read for OneByteReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.by_ref().take(1).read(buffer)
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn fast_path_matches_lexer_on_edited_outputs(
        edits in vec((any::<Index>(), 0..2usize, select(vec![
            "", " ", "\n", "\r", "\r\n", "\t", ",", "#", "0", "1", "\u{A0}", "\u{A0}\n", "TOP",
        ])), 0..4),
    ) {
        let input = "2 1 2 3 4 5 6 1 7 8 9 10 11 1 1 1 1 1 1 1 0";
        let mut output: Vec<_> = "Case #1\n2\n1 back\n2 front\n\nCase #2\n1\n1 top\n".chars().collect();
        for (index, removed, inserted) in edits {
            let index = index.index(output.len());
            output.splice(index..index + removed, inserted.chars());
        }
        for layout in [Layout::EXACT, Layout::LENIENT] {
            let [buffered, mut bytewise] = [(); 2].map(|()| Source::in_memory("out", String::from_iter(&output)));
            bytewise.bytes = Box::new(OneByteReader(bytewise.bytes));
            let [buffered, bytewise] = [buffered, bytewise].map(|output| find_rejection(Problem::Tower, input, output, layout));
            prop_assert_eq!(buffered, bytewise);
        }
    }

    #[test]
    fn text_checker_matches_solver_check(
        cubes in vec(prop::array::uniform6(0..3u32), 1..4),
        layers in vec((0..5u32, 0..6usize).prop_map(|(cube, face)| Layer::new(cube, Face::ALL[face])), 0..4),
    ) {
        let colors: String = cubes.iter().flatten().map(|color| format!(" {color}")).collect();
        let line = |layer: &Layer| format!("{} {}\n", layer.cube_number, layer.top_face.name());
        let lines: String = layers.iter().map(line).collect();
        let output = Source::in_memory("out", format!("Case #1\n{}\n{lines}", layers.len()));
        let input = format!("{}{colors} 0", cubes.len());
        match (find_rejection(Problem::Tower, &input, output, Layout::EXACT), check_tower(&cubes, &layers)) {
            (Some(rejection), Err(wrong)) => prop_assert!(rejection.ends_with(&wrong.to_string())),
            verdicts => prop_assert_eq!(verdicts, (None, Ok(()))),
        }
    }
}
