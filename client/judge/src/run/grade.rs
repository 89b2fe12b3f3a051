//! Runs each of several submissions on each of several tests.

use std::cell::RefCell;

use anyhow::Result;

use super::escape::escape_name;
use super::runner::Runner;
use super::scheduler::Scheduler;
use super::submission::Submission;
use super::suite::Suite;
use super::test_result::{RunRecord, TestResult};

/// Grades submissions on a suite.
pub struct Grader<'a> {
    /// The rules of each run.
    pub runner: Runner,
    /// The tests.
    pub suite: &'a Suite,
    /// The number of concurrent runs.
    pub scheduler: Scheduler<'a>,
}

/// One submission's results.
pub struct GradedSubmission {
    pub(super) submission: Submission,
    /// Its result on each test of the suite.
    pub(super) results: Vec<TestResult>,
    /// The index of the failed test with the fewest cubes, and the run on it.
    pub(super) smallest_failure: Option<(usize, RunRecord)>,
}

impl GradedSubmission {
    /// Whether it passed every test.
    pub fn is_accepted(&self) -> bool {
        self.smallest_failure.is_none()
    }

    pub(super) fn name(&self) -> String {
        escape_name(&self.submission.name)
    }

    pub(super) fn passed_count(&self) -> usize {
        self.results.iter().filter(|result| result.is_accepted()).count()
    }
}

impl Grader<'_> {
    /// The results of `submissions`, in their order.
    pub async fn grade(&self, submissions: Vec<Submission>) -> Result<Vec<GradedSubmission>> {
        let suite = self.suite;
        let size_key = |test_index: usize| (suite[test_index].1.cube_count(), test_index);
        let smallest_failures = vec![RefCell::new(None); submissions.len()];
        let run = async |(index, test_index): (usize, usize)| {
            let record = self.runner.run(&submissions[index], &suite[test_index].1).await?;
            let result = record.result.clone();
            let mut smallest = smallest_failures[index].borrow_mut();
            let is_smaller =
                smallest.as_ref().is_none_or(|&(other, _)| size_key(test_index) < size_key(other));
            if !result.is_accepted() && is_smaller {
                *smallest = Some((test_index, record));
            }
            Ok(result)
        };
        let runs = (0..submissions.len())
            .flat_map(|index| (0..suite.len()).map(move |test_index| (index, test_index)));
        let mut results =
            self.scheduler.run_stage("running", runs.collect(), run).await?.into_iter();

        let graded =
            submissions.into_iter().zip(smallest_failures).map(|(submission, smallest)| {
                GradedSubmission {
                    submission,
                    results: results.by_ref().take(suite.len()).collect(),
                    smallest_failure: smallest.into_inner(),
                }
            });
        Ok(graded.collect())
    }
}
