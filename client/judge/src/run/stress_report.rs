//! Saves the input that `stress` found, and says how to replay it.

use std::ffi::OsString;

use anyhow::Result;
use humantime::format_duration;

use super::escape::escape_name;
use super::failure::{Failure, MAX_REPORT_LINES};
use super::new_file;
use super::sandbox::Sandbox;
use super::stress::StressTest;
use super::test_result::Verdict;
use crate::verify::Layout;

/// Saves the input in the current directory, and returns the report.
pub fn save_and_report(stress: &StressTest<'_>, failure: &Failure) -> Result<String> {
    let (problem, verdict) = (stress.runner.problem, failure.record.result.verdict);
    let input_note = if failure.has_shrink_timed_out {
        "; a longer --duration may shrink it further"
    } else {
        ""
    };
    let report = failure.format_report(problem, stress.submission, MAX_REPORT_LINES, input_note)?;
    if !verdict.has_run() {
        return Ok(report.trim_end().to_owned());
    }
    let make_path = |number| format!("stress-{problem}-{number}.in").into();
    Ok(match new_file::save(make_path, &failure.test.text) {
        Ok(file) => {
            let file = file.display().to_string();
            let replay = format_replay_command(stress, verdict, &file)?;
            format!("{report}Saved as {file}. To replay:\n  {replay}")
        }
        Err(error) => format!("{report}The input could not be saved: {error}"),
    })
}

fn format_replay_command(stress: &StressTest<'_>, verdict: Verdict, file: &str) -> Result<String> {
    let (problem, limits) = (stress.runner.problem, stress.runner.limits);
    let strict = if stress.runner.layout == Layout::EXACT { " --strict" } else { "" };
    let Some(command) = stress.submission.user_command() else {
        let limit = match verdict {
            Verdict::TimeLimit => {
                format!(
                    " --time-limit {}",
                    format_duration(limits.time_limit).to_string().replace(' ', "")
                )
            }
            Verdict::MemoryLimit => format!(" --memory-limit {}KiB", limits.memory_bytes >> 10),
            _ => String::new(),
        };
        let sandbox = if stress.runner.sandbox == Sandbox::Disabled { " --no-sandbox" } else { "" };
        let source = join_for_shell(&[stress.submission.name.clone().into()])?;
        let dashes = if source.starts_with('-') { " --" } else { "" };
        return Ok(format!(
            "cubes grade {problem}{strict}{sandbox}{limit} --tests {file}{dashes} {source}"
        ));
    };
    let replay = format!("{} < {file}", join_for_shell(command)?);
    // `check` would hide a runtime error.
    Ok(match verdict {
        Verdict::WrongAnswer => format!("{replay} | cubes check {problem}{strict} {file} -"),
        _ => replay,
    })
}

fn join_for_shell(words: &[OsString]) -> Result<String> {
    let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    let joined = shlex::try_join(words.iter().map(AsRef::as_ref))?;
    // Newlines are kept, so that a script that was given as an argument still runs.
    Ok(joined.split('\n').map(escape_name).collect::<Vec<_>>().join("\n"))
}
