//! `cubes validate`

use std::ffi::OsString;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cubes_judge::verify::validate;
use cubes_text::display::format_count;
use cubes_text::problem::Problem;
use cubes_text::read::Source;

use super::judge_protocol::{ACCEPTED, JUDGE_ERROR, JudgeOptions, Protocol};
use super::testlib_files::TestlibFiles;
use crate::console::{print_result, print_stderr};

const EXAMPLES: &str = "\
Exit code: 0 valid, 3 invalid. With --protocol kattis: 42 valid, 43 invalid, and all
later arguments are ignored.

Examples:
  cubes validate tower cases.in
  cubes validate corner --protocol kattis < cases.in";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Validate {
    /// The problem that the file is for
    problem: Problem,

    /// The test file, or - for standard input (with --protocol kattis, always standard input)
    #[arg(default_value = "-", allow_hyphen_values = true)]
    file: OsString,

    #[arg(hide = true, allow_hyphen_values = true)]
    package_arguments: Vec<OsString>,

    #[command(flatten)]
    judge: JudgeOptions,

    #[command(flatten)]
    testlib_files: TestlibFiles,
}

impl Validate {
    pub(super) fn is_for_kattis(&self) -> bool {
        self.judge.protocol == Protocol::Kattis
    }

    pub(super) fn run(self) -> Result<u8> {
        let (extras, files) = (&self.package_arguments, &self.testlib_files);
        ensure!(
            self.is_for_kattis() || extras.is_empty(),
            "unexpected arguments {extras:?} after FILE"
        );
        let path = if self.is_for_kattis() { Path::new("-") } else { self.file.as_ref() };
        let (mut source, mut text) = (Source::open(path)?, Vec::new());
        if files.needs_text() {
            let read = source.bytes.read_to_end(&mut text);
            read.with_context(|| format!("cannot read {}", source.name))?;
            source = Source::in_memory(&source.name, text.clone());
        }
        let (exit_code, message) = match validate(self.problem, source)? {
            Ok(case_count) => {
                files.write(self.problem, &text)?;
                (ACCEPTED, format!("valid: {}", format_count(case_count, "case")))
            }
            Err(error) => (JUDGE_ERROR, error),
        };
        if files.uses_stdout() {
            print_stderr(format_args!("{message}"));
        } else {
            print_result(message);
        }
        Ok(self.judge.protocol.translate_exit_code(exit_code))
    }
}
