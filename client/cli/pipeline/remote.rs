//! Streams the pool's batches through the client library, and returns the answers to the pool.

use std::future::pending;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use anyhow::Result;
use cubes_client::{Builder, Client, Code};
use cubes_text::answers::Answers;
use cubes_text::problem::Problem;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::runtime::{self, Runtime};

use super::job::Job;
use super::pool::Pool;

/// The runtime only moves and decodes bytes, so one thread serves this many cores.
const CORES_PER_IO_THREAD: usize = 4;
const MAX_IO_THREADS: usize = 4;

/// A connected client, and the runtime that drives it.
pub(crate) struct Remote {
    client: Client,
    /// Dropping it would wait for any name lookup that is still running.
    runtime: ManuallyDrop<Runtime>,
}

impl Remote {
    /// `core_count` is the number of cores that the run will use.
    pub(crate) fn connect(builder: Builder, core_count: usize) -> Result<Self> {
        let runtime = match core_count.div_ceil(CORES_PER_IO_THREAD).min(MAX_IO_THREADS) {
            ..=1 => runtime::Builder::new_current_thread().enable_all().build()?,
            count => {
                runtime::Builder::new_multi_thread().worker_threads(count).enable_all().build()?
            }
        };
        let runtime = ManuallyDrop::new(runtime);
        let client = runtime.block_on(builder.connect())?;
        Ok(Self { client, runtime })
    }

    pub(super) fn replica_count(&self) -> usize {
        self.client.replica_count()
    }

    /// Solves the batches of `pool` until `outcome` completes.
    pub(super) fn solve_until<T>(
        &self,
        outcome: impl Future<Output = T>,
        pool: &Arc<Pool>,
        problem: Problem,
    ) -> T {
        let solve_all = async {
            let result = self.solve_batches(pool, problem).await;
            pool.submit_job(Job::End(select_outcome(result, pool.take_input_error())));
            pending().await
        };
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                outcome = outcome => outcome,
                never = solve_all => never,
            }
        })
    }

    async fn solve_batches(
        &self,
        pool: &Arc<Pool>,
        problem: Problem,
    ) -> Result<(), cubes_client::Error> {
        let batches = stream::poll_fn(|context| pool.poll_unsent_batch(context));
        let mut results = match problem {
            Problem::Tower => self.client.tower_batches(batches).map_ok(Answers::Towers).boxed(),
            Problem::Corner => {
                let cubes = batches.map(|batch| batch.cubes);
                self.client.corner_batches(cubes).map_ok(Answers::Corners).boxed()
            }
        };
        while let Some(answers) = results.try_next().await? {
            pool.submit_remote_answers(answers);
        }
        Ok(())
    }
}

/// Returns the error that comes first in the input.
fn select_outcome(
    rpc_result: Result<(), cubes_client::Error>,
    input_error: Option<anyhow::Error>,
) -> Result<()> {
    match (rpc_result, input_error) {
        (Ok(()), None) => Ok(()),
        (Ok(()), Some(input_error)) => Err(input_error),
        // An input error inside a large case truncates it, and the server rejects that.
        (Err(rpc_error), Some(input_error)) if rpc_error.code() == Some(Code::InvalidArgument) => {
            Err(input_error)
        }
        (Err(rpc_error), _) => Err(rpc_error.into()),
    }
}
