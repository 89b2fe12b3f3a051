//! The workers, and the queues between the steps.
//!
//! A worker always takes the latest step that has work, which keeps little in flight. No worker
//! blocks on an ordered step: it leaves its result in the queue and does something else.
//! An ordered step has one piece of state, and only the worker that has taken it can run the step.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::thread::{self, ThreadId};

use anyhow::{Result, anyhow};
use cubes_solver::Batch;
use cubes_text::answers::Answers;
use cubes_text::read::{BoxedReader, Chunk, Input};
use cubes_text::write::TextBuffer;
use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::oneshot;

use super::batcher::Batcher;
use super::job::Job;
use super::remote_queue::RemoteQueue;
use super::reorder_buffer::ReorderBuffer;
use super::settings::Settings;
use super::worker::{JobOutput, Worker};

/// A worker that finds no work polls this many times before it sleeps, because waking a
/// thread takes about as long as a whole step. It does not spin while waiting for a server.
const SPIN_COUNT: usize = 100;

pub(super) struct Pool {
    state: Mutex<State>,
    work_condvar: Condvar,
    settings: Settings,
}

struct State {
    reader: Option<BoxedReader>,
    chunks: ReorderBuffer<(ThreadId, io::Result<Chunk>)>,
    batcher: Option<Box<Batcher>>,
    is_in_large_case: bool,
    remote_queue: RemoteQueue,
    jobs: VecDeque<QueuedJob>,
    next_case_number: u64,
    outputs: ReorderBuffer<(JobOutput, TextBuffer)>,
    writer: Option<Box<dyn Write + Send>>,
    /// It is `None` once the run has ended.
    outcome_sender: Option<oneshot::Sender<Result<()>>>,

    /// A worker prefers a chunk that it has read into, which is still in its core's cache.
    free_chunks: Vec<(ThreadId, Chunk)>,
    free_buffers: Vec<TextBuffer>,
    /// The memory of `jobs` and `outputs`.
    buffered_bytes: usize,
    thread_count: usize,
    idle_thread_count: usize,
}

struct QueuedJob {
    sequence_number: u64,
    first_case_number: u64,
    job: Job,
}

#[derive(Clone, Copy)]
enum Step {
    Write,
    Parse,
    Solve,
    Read,
}

type Guard<'a> = MutexGuard<'a, State>;

impl Pool {
    /// Starts the run. The receiver gets its outcome when everything is written. After an error,
    /// that does not wait for the workers, since one may be blocked on input that never comes.
    pub(super) fn start(
        reader: BoxedReader,
        input: Input,
        writer: Box<dyn Write + Send>,
        settings: Settings,
    ) -> (Arc<Self>, oneshot::Receiver<Result<()>>) {
        let (outcome_sender, outcome_receiver) = oneshot::channel();
        let state = Mutex::new(State {
            reader: Some(reader),
            chunks: ReorderBuffer::new(),
            batcher: Some(Box::new(Batcher::new(input, settings))),
            is_in_large_case: false,
            remote_queue: RemoteQueue::default(),
            jobs: VecDeque::new(),
            next_case_number: 1,
            outputs: ReorderBuffer::new(),
            writer: Some(writer),
            outcome_sender: Some(outcome_sender),
            free_chunks: Vec::new(),
            free_buffers: Vec::new(),
            buffered_bytes: 0,
            thread_count: 0,
            idle_thread_count: 0,
        });
        let pool = Arc::new(Self { state, work_condvar: Condvar::new(), settings });
        pool.schedule_work(&mut pool.state.lock());
        (pool, outcome_receiver)
    }

    /// Takes the next batch for a server. `None` is the end of the input.
    pub(super) fn poll_unsent_batch(
        self: &Arc<Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Batch>> {
        let mut state = self.state.lock();
        let batch = ready!(state.remote_queue.poll_unsent(context));
        self.schedule_work(&mut state);
        Poll::Ready(batch)
    }

    /// Adds a server's answers to the oldest unanswered batch.
    pub(super) fn submit_remote_answers(self: &Arc<Self>, answers: Answers) {
        let input = self.state.lock().remote_queue.pop_answered();
        self.submit_job(Job::Format { input, answers });
    }

    /// Returns the error that ended the input for a server, if there was one.
    pub(super) fn take_input_error(&self) -> Option<anyhow::Error> {
        self.state.lock().remote_queue.take_input_error()
    }

    pub(super) fn submit_job(self: &Arc<Self>, job: Job) {
        let mut state = self.state.lock();
        self.enqueue_job(&mut state, job);
        self.schedule_work(&mut state);
    }

    /// Hands any steps that are ready to a worker. Without workers, it runs them on this thread.
    fn schedule_work(self: &Arc<Self>, state: &mut Guard<'_>) {
        self.wake_worker(state);
        if state.thread_count == 0 && self.select_step(state).is_some() {
            self.run_ready_steps(state, &mut Worker::new(self.settings));
        }
    }

    fn run_worker(self: &Arc<Self>) {
        let mut worker = Worker::new(self.settings);
        let mut state = self.state.lock();
        loop {
            self.run_ready_steps(&mut state, &mut worker);
            if state.outcome_sender.is_none() {
                return;
            }
            self.wait_for_work(&mut state);
        }
    }

    fn run_ready_steps(self: &Arc<Self>, state: &mut Guard<'_>, worker: &mut Worker) {
        while let Some(step) = self.select_step(state) {
            match step {
                Step::Write => self.write_output(state),
                Step::Parse => self.parse_chunk(state),
                Step::Solve => self.run_job(state, worker),
                Step::Read => self.read_and_scan_chunk(state, worker),
            }
        }
    }

    fn wait_for_work(&self, state: &mut Guard<'_>) {
        let spin_count = if self.settings.is_remote { 0 } else { SPIN_COUNT };
        for _ in 0..spin_count {
            MutexGuard::unlocked(state, thread::yield_now);
            if state.outcome_sender.is_none() || self.select_step(state).is_some() {
                return;
            }
        }
        state.idle_thread_count += 1;
        self.work_condvar.wait(state);
    }

    fn select_step(&self, state: &State) -> Option<Step> {
        if state.outcome_sender.is_none() {
            None
        } else if state.writer.is_some() && state.outputs.has_next() {
            Some(Step::Write)
        } else if state.batcher.is_some() && state.chunks.has_next() {
            Some(Step::Parse)
        } else if !state.jobs.is_empty() {
            Some(Step::Solve)
        } else if state.reader.is_some() && self.has_read_capacity(state) {
            Some(Step::Read)
        } else {
            None
        }
    }

    fn has_read_capacity(&self, state: &State) -> bool {
        // A server responds to a large case only after the rest of it has been read.
        let remote_bytes = if state.is_in_large_case { 0 } else { state.remote_queue.memory() };
        state.buffered_bytes + remote_bytes < self.settings.max_buffered_bytes
            && state.chunks.outstanding_count() < 2 * self.settings.max_thread_count.max(1)
            && !state.remote_queue.is_full()
    }

    fn read_and_scan_chunk(self: &Arc<Self>, state: &mut Guard<'_>, worker: &mut Worker) {
        let Some(mut reader) = state.reader.take() else { return };
        let thread_id = thread::current().id();
        let sequence_number = state.chunks.issue_sequence_number();
        let own_index = state.free_chunks.iter().rposition(|&(owner, _)| owner == thread_id);
        let surplus_index = (state.free_chunks.len() > state.thread_count).then_some(0);
        let reusable_chunk =
            own_index.or(surplus_index).map(|index| state.free_chunks.remove(index).1);
        let mut chunk = self.run_unlocked(state, || {
            let mut chunk = reusable_chunk.unwrap_or_else(|| Chunk::new(self.settings.chunk_bytes));
            chunk.read(&mut reader).map(|()| chunk)
        });
        if let Some(chunk) = chunk.as_mut().ok().filter(|chunk| !chunk.text().is_empty()) {
            state.reader = Some(reader);
            self.run_unlocked(state, || chunk.scan(&mut worker.scanner));
        }
        state.chunks.insert(sequence_number, (thread_id, chunk));
    }

    fn parse_chunk(self: &Arc<Self>, state: &mut Guard<'_>) {
        let Some(mut batcher) = state.batcher.take() else { return };
        let Some((owner, chunk)) = state.chunks.pop_next() else { return };
        let jobs = match chunk {
            Ok(chunk) => {
                let jobs = self.run_unlocked(state, || batcher.feed(Ok(&chunk)));
                state.free_chunks.push((owner, chunk));
                jobs
            }
            Err(error) => batcher.feed(Err(error)),
        };
        state.is_in_large_case = batcher.is_in_large_case();
        if !matches!(jobs.last(), Some(Job::End(_))) {
            state.batcher = Some(batcher);
        }
        for job in jobs {
            if self.settings.is_remote {
                self.enqueue_remote_job(state, job);
            } else {
                self.enqueue_job(state, job);
            }
        }
    }

    fn enqueue_job(&self, state: &mut State, job: Job) {
        let sequence_number = state.outputs.issue_sequence_number();
        let first_case_number = state.next_case_number;
        state.next_case_number += job.count_cases(self.settings.problem) as u64;
        state.buffered_bytes += job.memory();
        state.jobs.push_back(QueuedJob { sequence_number, first_case_number, job });
    }

    fn enqueue_remote_job(&self, state: &mut State, job: Job) {
        let starts_case = job.count_cases(self.settings.problem) > 0;
        match job {
            Job::Solve(batch) if starts_case => {
                let input = self.settings.format.needs_input().then(|| batch.clone());
                state.remote_queue.push_cases(batch, input.unwrap_or_default());
            }
            Job::Solve(batch) => state.remote_queue.push_cubes(batch),
            Job::End(outcome) => state.remote_queue.close(outcome),
            Job::Format { .. } => self.enqueue_job(state, job),
        }
    }

    fn run_job(self: &Arc<Self>, state: &mut Guard<'_>, worker: &mut Worker) {
        let Some(queued) = state.jobs.pop_front() else { return };
        let QueuedJob { sequence_number, first_case_number, job } = queued;
        let job_bytes = job.memory();
        let mut text = state.free_buffers.pop().unwrap_or_default();
        let output = self.run_unlocked(state, || worker.run_job(job, first_case_number, &mut text));
        let output = output.unwrap_or_else(|error| JobOutput::End(Err(error)));
        state.buffered_bytes = state.buffered_bytes - job_bytes + output.memory(&text);
        state.outputs.insert(sequence_number, (output, text));
    }

    fn write_output(self: &Arc<Self>, state: &mut Guard<'_>) {
        let Some(mut writer) = state.writer.take() else { return };
        let Some((output, mut text)) = state.outputs.pop_next() else { return };
        let output_bytes = output.memory(&text);
        let format = self.settings.format;
        let outcome = self.run_unlocked(state, || output.write(format, &mut text, &mut writer));
        state.buffered_bytes -= output_bytes;
        state.free_buffers.push(text);
        match outcome {
            Some(outcome) => self.end_run(state, outcome),
            None => state.writer = Some(writer),
        }
    }

    /// Runs `step` without the lock, while another worker takes whatever else there is to do.
    fn run_unlocked<T>(self: &Arc<Self>, state: &mut Guard<'_>, step: impl FnOnce() -> T) -> T {
        self.wake_worker(state);
        MutexGuard::unlocked(state, step)
    }

    /// Wakes or starts one worker, if there is a step to run.
    fn wake_worker(self: &Arc<Self>, state: &mut State) {
        if self.select_step(state).is_none() {
            return;
        }
        if state.idle_thread_count > 0 {
            state.idle_thread_count -= 1;
            self.work_condvar.notify_one();
        } else if state.thread_count < self.settings.max_thread_count {
            let pool = self.clone();
            let run_worker = move || {
                if panic::catch_unwind(AssertUnwindSafe(|| pool.run_worker())).is_err() {
                    pool.end_run(&mut pool.state.lock(), Err(anyhow!("a worker thread panicked")));
                }
            };
            // If no more threads can start, the existing ones do the work.
            state.thread_count += usize::from(thread::Builder::new().spawn(run_worker).is_ok());
        }
    }

    fn end_run(&self, state: &mut State, outcome: Result<()>) {
        if let Some(sender) = state.outcome_sender.take() {
            // The receiver lives until it has this outcome.
            let _ = sender.send(outcome);
        }
        self.work_condvar.notify_all();
    }
}
