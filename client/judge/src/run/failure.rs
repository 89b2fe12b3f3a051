//! Shrinks an input on which a submission fails, and describes the failure to its author.

use std::time::{Duration, Instant};

use anyhow::Result;
use cubes_text::display::format_count;
use cubes_text::problem::Problem;
use cubes_text::read::Source;

use super::excerpt::Excerpt;
use super::runner::Runner;
use super::shrink::shrink;
use super::submission::Submission;
use super::suite::Test;
use super::test_result::{RunRecord, Verdict};
use crate::answer::write_answer;

/// The shrunk input is run this many more times, to see whether the failure is reproducible.
const RERUN_COUNT: usize = 3;

/// A report on a terminal shows this much of each text. No report shows more of standard error.
pub(super) const MAX_REPORT_LINES: usize = 20;

const NOT_REPRODUCIBLE: &str = "\
The failure did not repeat when this input was run again. The program may use uninitialized
memory, random numbers or the time, or it may be close to a limit.\n\n";

/// An input on which a submission fails.
pub struct Failure {
    pub(super) test: Test,
    pub(super) record: RunRecord,
    /// Whether shrinking stopped at its deadline.
    pub(super) has_shrink_timed_out: bool,
    is_flaky: bool,
}

impl Failure {
    pub(super) fn new(test: Test, record: RunRecord) -> Self {
        Self { test, record, has_shrink_timed_out: false, is_flaky: false }
    }

    /// Finds a smaller input with the same verdict. No new attempt starts after `timeout`.
    pub(super) async fn shrink(
        self,
        runner: Runner,
        submission: &Submission,
        timeout: Duration,
    ) -> Result<Self> {
        let Self { test, mut record, .. } = self;
        let (deadline, verdict) = (Instant::now() + timeout, record.result.verdict);
        // The verdict must stay the same, or shrinking could reproduce a different bug.
        let cases = shrink(test.cases, deadline, async |candidate| {
            let test = Test::new(runner.problem, candidate.clone())?;
            let candidate_record = runner.run(submission, &test).await?;
            let has_same_verdict = candidate_record.result.verdict == verdict;
            if has_same_verdict {
                record = candidate_record;
            }
            Ok(has_same_verdict)
        })
        .await?;
        let has_shrink_timed_out = Instant::now() >= deadline;
        let test = Test::new(runner.problem, cases)?;

        // A run that times out is slow, so it is repeated only once.
        let mut is_flaky = false;
        for _ in 0..if verdict == Verdict::TimeLimit { 1 } else { RERUN_COUNT } {
            is_flaky |= runner.run(submission, &test).await?.result.verdict != verdict;
        }
        Ok(Self { test, record, has_shrink_timed_out, is_flaky })
    }

    /// The report, with up to `max_lines` of each text. `input_note` goes in the input's heading.
    pub(super) fn format_report(
        &self,
        problem: Problem,
        submission: &Submission,
        max_lines: usize,
        input_note: &str,
    ) -> Result<String> {
        let RunRecord { result, stdout, stderr, .. } = &self.record;
        let mut report = format!("{}\n\n", result.message);
        if !submission.compiler_messages.is_empty() {
            report += &submission
                .compiler_messages
                .format_section("The compiler's messages", MAX_REPORT_LINES);
        }
        if !result.verdict.has_run() {
            return Ok(report);
        }

        let format_section =
            |title: &str, text| Excerpt::new(text, usize::MAX).format_section(title, max_lines);
        let cubes = format_count(self.test.cube_count() as u64, "cube");
        report += &format_section(&format!("Input ({cubes}{input_note})"), &self.test.text);
        if matches!(result.verdict, Verdict::WrongAnswer | Verdict::Crash) || !stdout.is_empty() {
            report += &stdout.format_section("The program's output", max_lines);
        }
        if !stderr.is_empty() {
            report += &stderr.format_section("Its standard error", MAX_REPORT_LINES);
        }
        // The answer does not help with a program that is too slow.
        let mut answer = Vec::new();
        if result.verdict != Verdict::TimeLimit {
            write_answer(problem, Source::in_memory("input", self.test.text.clone()), &mut answer)?;
            report += &format_section("A right answer", &answer);
        }
        Ok(report + if self.is_flaky { NOT_REPRODUCIBLE } else { "" })
    }
}
