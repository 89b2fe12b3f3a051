//! The tests that submissions are run on.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use cubes_text::problem::Problem;
use cubes_text::read::{Input, NoteCallback, SizeLimit, Source};
use walkdir::WalkDir;

use super::escape::escape_name;
use crate::generate::{Cases, DEFAULT_SEED, Generator, Shape, Sizes, format_input};

/// Tests with their names, in the order of the names.
pub type Suite = Vec<(String, Test)>;

/// A test with more cases than this, all of them tiny, checks array sizes and not speed.
const MANY_CASES_THRESHOLD: usize = 1000;
const TINY_CASE_CUBES: usize = 3;

/// A correct program may clear a large table for each case, so such a test gets more CPU time.
const MANY_CASES_TIME_MULTIPLIER: u32 = 10;

/// An input in the judge's exact layout.
#[derive(Clone)]
pub struct Test {
    pub(super) cases: Cases,
    pub(super) text: Arc<[u8]>,
}

impl Test {
    pub(super) fn new(problem: Problem, cases: Cases) -> Result<Self> {
        Ok(Self { text: format_input(problem, &cases)?.into(), cases })
    }

    pub(super) fn cube_count(&self) -> usize {
        self.cases.iter().map(Vec::len).sum()
    }

    /// The multiple of `--time-limit` that a run on this test gets.
    pub(super) fn time_multiplier(&self) -> u32 {
        let has_many_tiny_cases = self.cases.len() > MANY_CASES_THRESHOLD
            && self.cases.iter().all(|cubes| cubes.len() <= TINY_CASE_CUBES);
        if has_many_tiny_cases { MANY_CASES_TIME_MULTIPLIER } else { 1 }
    }
}

/// The same tests that `cubes generate --suite` writes.
pub fn generate_suite(problem: Problem) -> Result<Suite> {
    let generate_test = |shape: Shape| {
        let sizes = Sizes::default_for(problem, shape);
        let cases = Generator::new(problem, shape, sizes, DEFAULT_SEED).into_cases();
        Ok((shape.test_name(problem), Test::new(problem, cases)?))
    };
    Shape::all(problem).map(generate_test).collect::<Result<_>>().map(sort_by_name)
}

/// The `.in` files in `root` and its subdirectories, or `root` itself if it is such a file.
pub fn read_suite(problem: Problem, root: &Path, on_note: NoteCallback) -> Result<Suite> {
    // Hidden files include the `._NAME.in` that macOS adds to archives.
    let entries = WalkDir::new(root)
        .follow_links(true)
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || !entry.is_hidden());
    let mut suite = Vec::new();
    for entry in entries {
        let entry = entry.with_context(|| format!("cannot read --tests {root:?}"))?;
        let path = entry.path();
        let is_input =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("in"));
        if is_input && !entry.file_type().is_dir() {
            let name = if entry.depth() == 0 { path } else { path.strip_prefix(root)? };
            let name = escape_name(name.with_extension(""));
            suite.push((name, Test::new(problem, read_cases(problem, path, on_note)?)?));
        }
    }
    ensure!(!suite.is_empty(), "no .in files in --tests {root:?}");
    Ok(sort_by_name(suite))
}

/// Numbers in names are padded with zeros, so that `2` comes before `10`.
fn sort_by_name(mut suite: Suite) -> Suite {
    suite.sort_by_cached_key(|(name, _)| {
        let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
        let padded = runs.flat_map(|run| {
            let zeros = if run[0].is_ascii_digit() { 20usize.saturating_sub(run.len()) } else { 0 };
            std::iter::repeat_n(b'0', zeros).chain(run.iter().copied())
        });
        (padded.collect::<Vec<u8>>(), name.clone())
    });
    suite
}

/// A test is parsed and written again, so that a correct program cannot fail on its title or commas.
fn read_cases(problem: Problem, path: &Path, on_note: NoteCallback) -> Result<Cases> {
    let source = Source::open(path)?;
    let mut cases = if problem == Problem::Corner { vec![Vec::new()] } else { Vec::new() };
    Input::new(&source, problem, SizeLimit::NONE, on_note).for_each_batch(source, |batch| {
        match problem {
            Problem::Tower => {
                cases.extend(batch.case_ranges().map(|case| batch.cubes.to_vec(case)))
            }
            Problem::Corner => cases[0].extend(batch.cubes.to_vec(0..batch.cubes.len())),
        }
        Ok(())
    })?;
    Ok(cases)
}
