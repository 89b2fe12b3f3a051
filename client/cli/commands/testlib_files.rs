//! The files that Polygon may ask a testlib validator to write about a valid test.

use std::fs;
use std::io::{self, Write};
use std::num::NonZero;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cubes_text::problem::Problem;

use crate::console::Stdout;

const MARKUP_HEADER: &[u8] = b"MU\xF3\x01";

/// In place of a file's name, testlib takes these for its own streams.
const STDOUT: &str = "stdout";
const STDERR: &str = "stderr";

#[derive(clap::Args)]
pub(super) struct TestlibFiles {
    /// Receives a list of the bounds that the test reaches. The list is left empty.
    #[arg(long = "testOverviewLogFileName", hide = true)]
    overview: Option<PathBuf>,

    /// Receives the test, with a tag before each case.
    #[arg(long = "testMarkupFileName", hide = true)]
    markup: Option<PathBuf>,

    /// The number of a case to copy.
    #[arg(long = "testCase", hide = true)]
    case: Option<NonZero<usize>>,

    /// Receives that case, if the test has it.
    #[arg(long = "testCaseFileName", hide = true, default_value = STDOUT)]
    case_file: PathBuf,
}

impl TestlibFiles {
    /// Whether any of the files is made from the test's text.
    pub(super) fn needs_text(&self) -> bool {
        self.markup.is_some() || self.case.is_some()
    }

    /// Whether standard output is one of the files, and so must contain nothing else.
    pub(super) fn uses_stdout(&self) -> bool {
        let case_file = self.case.map(|_| &self.case_file);
        let paths = [self.overview.as_ref(), self.markup.as_ref(), case_file];
        paths.into_iter().flatten().any(|path| path == Path::new(STDOUT))
    }

    /// `text` must be a valid test.
    pub(super) fn write(&self, problem: Problem, text: &[u8]) -> Result<()> {
        let parts = split_before_cases(problem, text);
        if let Some(path) = &self.overview {
            write_file(path, b"")?;
        }
        if let Some(path) = &self.markup {
            // A valid test has neither of the characters that the markup escapes.
            let mut markup = [MARKUP_HEADER, &parts[0]].concat();
            for (number, case) in parts.iter().enumerate().skip(1) {
                write!(markup, "!c{number};")?;
                markup.extend(case);
            }
            write_file(path, &markup)?;
        }
        match self.case.and_then(|number| parts.get(number.get())) {
            Some(case) => write_file(&self.case_file, case),
            None => Ok(()),
        }
    }
}

/// What comes before the first case, and then each case. As in testlib, the last runs to the end.
fn split_before_cases(problem: Problem, text: &[u8]) -> Vec<Vec<u8>> {
    let (mut parts, mut part) = (Vec::new(), Vec::new());
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let is_cube = line.contains(&b' ');
        let starts_case = match problem {
            Problem::Tower => !is_cube && line != b"0\n",
            Problem::Corner => is_cube,
        };
        if starts_case {
            parts.push(std::mem::take(&mut part));
        }
        part.extend(line);
    }
    parts.push(part);
    parts
}

fn write_file(path: &Path, contents: &[u8]) -> Result<()> {
    let written = match path.to_str() {
        Some(STDOUT) => Stdout::plain().and_then(|mut stdout| stdout.write_all(contents)),
        Some(STDERR) => io::stderr().write_all(contents),
        _ => fs::write(path, contents),
    };
    written.with_context(|| format!("cannot write {path:?}"))
}
