//! `cubes check`

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cubes_judge::verify::{CheckResult, Layout, WordReader, check_outputs};
use cubes_text::display::format_count;
use cubes_text::problem::Problem;
use cubes_text::read::{Input, Source};

use super::judge_protocol::{
    ACCEPTED, JUDGE_ERROR, JudgeOptions, Protocol, WRONG_ANSWER, WRONG_FORMAT, format_xml_report,
};
use super::max_cubes::MaxCubes;
use crate::console::{print_result, print_stderr};

const USAGE: &str = "cubes check [OPTIONS] <PROBLEM> <INPUT> <OUTPUT> [ANSWER]";

const SHORT_HELP: &str = "\
Exit code: 0 accepted, 1 wrong answer, 2 wrong output format, 3 an error in INPUT or ANSWER.

Examples:
  cubes check tower cases.in mine.out
  ./my-solution < cases.in | cubes check tower cases.in -";

const LONG_HELP: &str = "\
As a judge's checker:
  cubes check <PROBLEM> <INPUT> <OUTPUT> <ANSWER> <REPORT> [-appes]
  cubes check <PROBLEM> --protocol kattis <INPUT> <ANSWER> <FEEDBACK_DIR> [FLAG]...

With --protocol kattis, the output comes on standard input. The flags case_sensitive and
space_change_sensitive are honored, and others ignored.

Exit code: 0 accepted, 1 wrong answer, 2 wrong output format or layout, 3 an error in the judge's
files or arguments. With --protocol kattis: 42 accepted, 43 rejected, 3 an error.

Examples:
  cubes check tower cases.in mine.out
  ./my-solution < cases.in | cubes check tower cases.in -
  cubes check tower cases.in mine.out cases.ans report.xml -appes
  cubes check tower --protocol kattis cases.in cases.ans feedback/ case_sensitive < mine.out";

#[derive(clap::Args)]
#[command(override_usage = USAGE, after_help = SHORT_HELP, after_long_help = LONG_HELP)]
pub(super) struct Check {
    /// The problem that the files are for
    problem: Problem,

    /// The test's input
    input: PathBuf,

    /// The output to check, or - for standard input
    output: PathBuf,

    /// The judge's own answer, which is checked too
    answer: Option<PathBuf>,

    // The first two are separate, because clap recognizes no options once a list has begun.
    /// A file for the verdict; -appes after it makes it XML
    #[arg(value_name = "REPORT", allow_hyphen_values = true, hide_short_help = true)]
    first_extra: Option<OsString>,

    #[arg(hide = true, allow_hyphen_values = true)]
    second_extra: Option<OsString>,

    #[arg(hide = true, allow_hyphen_values = true)]
    later_extras: Vec<OsString>,

    /// Require the judge's exact layout
    #[arg(long)]
    strict: bool,

    #[command(flatten)]
    judge: JudgeOptions,

    #[command(flatten)]
    limit: MaxCubes,
}

impl Check {
    /// Whether it has all three files of Kattis's protocol.
    pub(super) fn is_for_kattis(&self) -> bool {
        self.judge.protocol == Protocol::Kattis && self.answer.is_some()
    }

    pub(super) fn run(self) -> Result<u8> {
        let extra_arguments: Vec<_> =
            self.first_extra.iter().chain(&self.second_extra).chain(&self.later_extras).collect();
        let (exit_code, message) = match self.judge.protocol {
            Protocol::Testlib => self.check_for_testlib(&extra_arguments)?,
            Protocol::Kattis => self.check_for_kattis(&extra_arguments)?,
        };
        print_result(message);
        Ok(self.judge.protocol.translate_exit_code(exit_code))
    }

    fn check_for_testlib(&self, extra_arguments: &[&OsString]) -> Result<(u8, String)> {
        let is_path_argument = |name: &OsString| !name.as_encoded_bytes().starts_with(b"-");
        let (report, is_xml) = match extra_arguments {
            [] => (None, false),
            [report] if is_path_argument(report) => (Some(report), false),
            [report, flag] if is_path_argument(report) && flag.eq_ignore_ascii_case("-appes") => {
                (Some(report), true)
            }
            _ => bail!(
                "unexpected arguments {extra_arguments:?} after ANSWER; expected [REPORT [-appes]]"
            ),
        };
        let verdict =
            self.check_output(&self.output, self.answer.as_deref(), Layout::exact_if(self.strict));
        if let Some(path) = report {
            let (exit_code, message) = match &verdict {
                Ok(verdict) => verdict.clone(),
                Err(error) => (JUDGE_ERROR, format!("{error:#}")),
            };
            write_report(
                path.as_ref(),
                if is_xml { format_xml_report(exit_code, &message) } else { message + "\n" },
            )?;
        }
        verdict
    }

    fn check_for_kattis(&self, flags: &[&OsString]) -> Result<(u8, String)> {
        // The fields are named for testlib's order of arguments.
        let (answer, feedback) = (self.output.as_path(), self.answer.as_ref());
        let feedback = feedback.context("--protocol kattis takes INPUT ANSWER FEEDBACK_DIR")?;
        let has_flag = |name: &str| {
            self.strict || flags.iter().any(|&flag| flag == name || flag == "--strict")
        };
        let layout = Layout {
            exact_case: has_flag("case_sensitive"),
            exact_spacing: has_flag("space_change_sensitive"),
        };
        // A package with its own output validator may have empty answer files.
        let is_empty = answer.metadata().is_ok_and(|metadata| metadata.len() == 0);
        let answer = (!is_empty).then_some(answer);
        let (exit_code, message) = self.check_output(Path::new("-"), answer, layout)?;
        write_report(&feedback.join("judgemessage.txt"), format!("{message}\n"))?;
        Ok((exit_code, message))
    }

    /// The testlib exit code and the message for `output`.
    fn check_output(
        &self,
        output: &Path,
        answer: Option<&Path>,
        layout: Layout,
    ) -> Result<(u8, String)> {
        let paths = [Some(self.input.as_path()), Some(output), answer];
        let stdin_count = paths.into_iter().filter(|&path| path == Some(Path::new("-"))).count();
        ensure!(
            stdin_count <= 1,
            "only one of INPUT, OUTPUT and ANSWER can be -, for standard input"
        );

        let source = Source::open(&self.input)?;
        let input = Input::new(&source, self.problem, self.limit.into(), print_stderr);
        let answer = answer.map(Source::open).transpose()?;
        let answer_name = answer.as_ref().map(|answer| answer.name.clone());
        // A missing output is the contestant's error, but the judge's own errors come first.
        let (output, open_error) = match Source::open(output) {
            Ok(output) => (output, None),
            Err(error) => (Source::in_memory("", []), Some(error)),
        };

        let mut outputs = vec![WordReader::new(output, layout)];
        outputs.extend(answer.map(|answer| WordReader::new(answer, Layout::LENIENT)));
        let CheckResult { case_count, rejections } = check_outputs(source, input, outputs)?;
        if let (Some(name), Some(Some(rejection))) = (answer_name, rejections.get(1)) {
            bail!("the judge's answer {name} is wrong: {rejection}");
        }
        Ok(match (open_error, &rejections[0]) {
            (Some(error), _) => (WRONG_FORMAT, format!("no output: {error:#}")),
            (None, None) => (ACCEPTED, format!("accepted: {}", format_count(case_count, "case"))),
            (None, Some(rejection)) => {
                let exit_code = if rejection.is_wrong_answer { WRONG_ANSWER } else { WRONG_FORMAT };
                (exit_code, format!("{}: {rejection}", rejection.heading()))
            }
        })
    }
}

fn write_report(path: &Path, report: String) -> Result<()> {
    fs::write(path, report).with_context(|| format!("cannot write the report {path:?}"))
}
