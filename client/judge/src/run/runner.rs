//! Runs one submission on one test, and gives a verdict.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use cubes_text::problem::Problem;
use cubes_text::read::{Input, SizeLimit, Source};

use super::diagnosis::RunObservation;
use super::excerpt::Excerpt;
use super::process::{Execution, Limits, OutputLimits};
use super::sandbox::{RunConditions, Sandbox};
use super::submission::{Language, Launcher, Submission};
use super::suite::Test;
use super::temporary;
use super::test_result::{RunRecord, TestResult};
use crate::verify::{Layout, Rejection, WordReader, check_outputs};

/// A program may print this much, or four times its input if that is more.
const MIN_OUTPUT_LIMIT: usize = 4 << 20;

/// How much of an output is kept for a failure report.
const STDOUT_EXCERPT_BYTES: usize = 64 << 10;

/// With less free space than this, a run may have failed because it could not write a file.
const MIN_FREE_BYTES: u64 = 1 << 20;

/// The rules by which submissions are run and judged.
#[derive(Clone, Copy)]
pub struct Runner {
    /// The problem that the submissions solve.
    pub problem: Problem,
    /// How closely an output must follow the statement.
    pub layout: Layout,
    /// What a submission may use on one test.
    pub limits: Limits,
    /// Whether submissions and compilers are confined.
    pub sandbox: Sandbox,
}

impl Runner {
    pub(super) async fn run(self, submission: &Submission, test: &Test) -> Result<RunRecord> {
        let mut record = match &submission.launcher {
            Ok(launcher) => self.launch(launcher, &submission.name, test).await?,
            Err(error) => error.clone().into(),
        };
        if !record.result.is_accepted() {
            submission.append_hints(&mut record.result.message);
        }
        Ok(record)
    }

    async fn launch(self, launcher: &Launcher, name: &Path, test: &Test) -> Result<RunRecord> {
        // Each run reads a file, as on a judge, and has its own copy, which no other run can alter.
        let root = temporary::create_directory()?;
        let (input, directory) = (root.path().join("input"), root.path().join("run"));
        fs::write(&input, &test.text)
            .and_then(|()| fs::create_dir(&directory))
            .with_context(temporary::describe_write_error)?;

        let limits = Limits { time_multiplier: test.time_multiplier(), ..self.limits };
        let output_limits =
            OutputLimits { stdout: MIN_OUTPUT_LIMIT.max(4 * test.text.len()), stderr: usize::MAX };
        let conditions =
            RunConditions { directory: &directory, input: Some(&input), limits, output_limits };
        let spawn_result = launcher.execute(self.sandbox, conditions);
        let Execution { termination, usage, has_read_input, stdout, stderr } =
            match spawn_result.await? {
                Ok(execution) => execution,
                Err(error) => {
                    return Ok(launcher.diagnose_spawn_error(self.problem, name, &error)?.into());
                }
            };
        let stdout = Arc::<[u8]>::from(stdout);
        let (input_text, output_text) = (Arc::clone(&test.text), Arc::clone(&stdout));
        let [rejection, layout_error] =
            tokio::task::spawn_blocking(move || self.check_output(input_text, &output_text))
                .await??;

        let observation = RunObservation {
            termination,
            rejection: rejection.as_ref(),
            stdout_len: stdout.len(),
            stderr: &stderr,
            has_read_input,
            written_file: find_written_file(&directory),
            is_empty_file: launcher.is_empty_file(),
            is_built_from_source: launcher.language().is_some(),
            is_sandboxed: launcher.is_sandboxed(self.sandbox),
            out_of_memory_marker: launcher.language().and_then(Language::out_of_memory_marker),
        };
        let (verdict, message) = observation.diagnose(limits);
        let result = TestResult { verdict, message, usage };
        if !result.is_accepted() && observation.written_file.is_some() {
            temporary::check_free_space(MIN_FREE_BYTES)?;
        }
        let excerpt_bytes = if result.is_accepted() { 0 } else { STDOUT_EXCERPT_BYTES };
        let (stdout, stderr) =
            (Excerpt::new(&stdout, excerpt_bytes), Excerpt::from_messages(&stderr));
        Ok(RunRecord { result, stdout, stderr, layout_error })
    }

    /// The output's first error in the chosen layout, and in the exact one.
    fn check_output(self, input: Arc<[u8]>, output: &Arc<[u8]>) -> Result<[Option<Rejection>; 2]> {
        let source = Source::in_memory("input", input);
        let input = Input::new(&source, self.problem, SizeLimit::NONE, |_| {});
        let create_reader =
            |layout| WordReader::new(Source::in_memory("output", output.clone()), layout);
        let readers = vec![create_reader(self.layout), create_reader(Layout::EXACT)];
        let mut rejections = check_outputs(source, input, readers)?.rejections.into_iter();
        Ok(std::array::from_fn(|_| rejections.next().flatten()))
    }
}

/// The first name in `directory`, except for the links that the command line needed.
fn find_written_file(directory: &Path) -> Option<String> {
    let entries = fs::read_dir(directory).ok()?.flatten();
    let files = entries.filter(|entry| !entry.path().is_symlink());
    Some(files.map(|entry| entry.file_name()).min()?.display().to_string())
}
