//! Runs a bounded number of tasks at once, and reports progress.

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};

/// How far a stage of grading has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    /// What the tasks are doing, such as `compiling`.
    pub stage: &'static str,
    /// The number of tasks that have finished. It is 0 when the stage starts.
    pub finished_count: usize,
    /// The number of tasks in the stage.
    pub task_count: usize,
}

/// The concurrency of grading.
#[derive(Clone, Copy)]
pub struct Scheduler<'a> {
    /// The number of compilers or programs to run at once.
    pub job_count: usize,
    /// Called when a stage starts, and after each task.
    pub on_progress: &'a dyn Fn(Progress),
}

impl Scheduler<'_> {
    /// Runs `task` on each of `items`, and returns the results in the same order.
    pub(super) async fn run_stage<Item, Output>(
        self,
        stage: &'static str,
        items: Vec<Item>,
        task: impl AsyncFn(Item) -> Result<Output>,
    ) -> Result<Vec<Output>> {
        let task_count = items.len();
        // In order, one slow task would block all those after it.
        let mut finished = stream::iter(items.into_iter().enumerate())
            .map(async |(index, item)| anyhow::Ok((index, task(item).await?)))
            .buffer_unordered(self.job_count);
        let mut outputs = Vec::new();
        loop {
            (self.on_progress)(Progress { stage, finished_count: outputs.len(), task_count });
            let Some(output) = finished.try_next().await? else { break };
            outputs.push(output);
        }
        outputs.sort_by_key(|&(index, _)| index);
        Ok(outputs.into_iter().map(|(_, output)| output).collect())
    }
}
