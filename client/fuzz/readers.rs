//! Feeds any bytes to every reader: of input, of test files, and of a submission's output.

#![no_main]

#[path = "../text/tests/readers/agreement.rs"]
mod agreement;

use agreement::{parse_in_every_mode, parse_text};
use cubes_judge::verify::{Layout, WordReader, check_outputs, validate};
use cubes_text::problem::Problem;
use cubes_text::read::{Input, SizeLimit, Source};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [choice, text @ ..] = data else { return };
    let (problem, sample) = match choice % 2 {
        0 => (Problem::Tower, include_str!("../samples/tower.in")),
        _ => (Problem::Corner, include_str!("../samples/corner.in")),
    };
    let source = |bytes: &[u8]| Source::in_memory("fuzz", bytes.to_vec());

    let parsed = parse_in_every_mode(problem, text, usize::from(choice / 2) + 1);
    if validate(problem, source(text)).expect("text in memory can be read").is_ok() {
        assert!(parsed.outcome.is_ok() && parsed.titles.is_empty(), "a valid file is readable");
    }
    if parsed.outcome.is_ok() && parsed.titles.len() < 3 {
        let (titled, _) = parse_text(problem, &[b"Input:\n", text].concat(), 64, None);
        assert!(titled.outcome.is_ok() && titled.cubes == parsed.cubes, "a title changes nothing");
    }

    let sample = source(sample.as_bytes());
    let input = Input::new(&sample, problem, SizeLimit::NONE, |_| {});
    let outputs =
        [Layout::EXACT, Layout::LENIENT].map(|layout| WordReader::new(source(text), layout));
    let checked =
        check_outputs(sample, input, outputs.into()).expect("no output is the judge's error");
    assert!(
        checked.rejections[0].is_some() || checked.rejections[1].is_none(),
        "strict is stricter"
    );
});
