//! Writes a report for the author of each submission that failed.

use std::path::{Component, Path};
use std::time::Duration;

use anyhow::{Context, Result};

use super::failure::{Failure, MAX_REPORT_LINES};
use super::grade::{GradedSubmission, Grader};
use super::new_file;
use super::test_result::RunRecord;

const SHRINK_TIMEOUT: Duration = Duration::from_secs(10);

/// File systems allow 255 bytes in a name.
const MAX_STEM_BYTES: usize = 230;

/// Writes a new text file in `directory` for each submission that failed, and returns their number.
pub async fn write_feedback(
    grader: &Grader<'_>,
    submissions: &[GradedSubmission],
    directory: &Path,
) -> Result<usize> {
    let failed =
        submissions.iter().filter_map(|graded| Some((graded, graded.smallest_failure.as_ref()?)));
    let write_file = async |(graded, failure)| {
        let text = format_feedback(grader, graded, failure).await?;
        let stem = to_file_stem(&graded.submission.name);
        let make_path = |number| match number {
            1 => directory.join(format!("{stem}.txt")),
            _ => directory.join(format!("{stem}.{number}.txt")),
        };
        new_file::save(make_path, text.as_bytes()).with_context(|| {
            format!("cannot write the feedback for {} in {directory:?}", graded.name())
        })
    };
    Ok(grader.scheduler.run_stage("writing feedback", failed.collect(), write_file).await?.len())
}

async fn format_feedback(
    grader: &Grader<'_>,
    graded: &GradedSubmission,
    (test_index, record): &(usize, RunRecord),
) -> Result<String> {
    let (runner, submission) = (grader.runner, &graded.submission);
    let (test_name, test) = &grader.suite[*test_index];
    let failure = Failure::new(test.clone(), record.clone());
    let failure = failure.shrink(runner, submission, SHRINK_TIMEOUT).await?;

    // The reader has no other copy of the input. An answer has at most twice as many lines.
    let max_lines = 2 * (failure.test.cube_count() + failure.test.cases.len()) + MAX_REPORT_LINES;
    let input_note = format!(", made from the test {test_name}");
    let report = failure.format_report(runner.problem, submission, max_lines, &input_note)?;
    let (name, passed, total) = (graded.name(), graded.passed_count(), graded.results.len());
    Ok(format!("{name} passed {passed} of {total} tests.\n\n{}\n", report.trim_end()))
}

/// `class/a/main.c` becomes `class_a_main.c`. A long path is truncated to its last `MAX_STEM_BYTES`.
fn to_file_stem(path: &Path) -> String {
    let parts = path.components().filter(|part| matches!(part, Component::Normal(_)));
    let parts: Vec<_> = parts.map(|part| part.as_os_str().to_string_lossy()).collect();
    let stem = parts.join("_").replace(char::is_control, "_");
    match &stem[stem.ceil_char_boundary(stem.len().saturating_sub(MAX_STEM_BYTES))..] {
        "" => "submission".to_owned(),
        stem => stem.to_owned(),
    }
}
