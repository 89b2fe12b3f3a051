//! Solves a call's cases a slice at a time, within the limits on cubes and memory.

use std::mem;
use std::sync::Arc;

use cubes_proto::CUBES_PER_MESSAGE;
use cubes_proto::v1::PackedCubes;
use cubes_solver::{BatchSolver, Color, Cube, TowerBuilder, Towers, with_cubes};
use tokio::task::{self, coop};
use tonic::Status;

use crate::context::CallContext;
use crate::resources::{LimitError, MemoryReservation, QueuePermit};
use crate::telemetry::Activity;

/// Cubes are solved this many at a time, so that other calls run in between, and so that a deadline
/// or a cancellation stops the work. A case with more cubes than this is large, and is queued.
pub(super) const MAX_SLICE_CUBES: usize = CUBES_PER_MESSAGE;

/// Solving fewer cubes than this takes no longer than switching tasks.
pub(super) const MIN_CUBES_TO_YIELD: usize = 2048;

/// The colors of this many cubes are enough to estimate the memory of a large case.
const SAMPLE_CUBES: usize = 256;

/// The maximum bytes that one cube adds to the towers and to their encoded response.
const RESPONSE_BYTES_PER_CUBE: usize = 20;

/// Between cases, the solver keeps its memory only if there is no more than this.
const MAX_RETAINED_BYTES: usize = 32 << 10;

/// Small cases get a direct table for about 100,000 colors. A larger one would need new pages for each
/// slice, which takes longer than hashing. A large case may have one as large as the hash map for six
/// new colors in each cube, up to a quarter of the memory.
const SMALL_CASE_TABLE_BYTES: usize = 896 << 10;
const LARGE_CASE_TABLE_BYTES_PER_CUBE: usize = 192;

pub(super) fn check_case_size(call: &CallContext, cube_count: usize) -> Result<(), Status> {
    let max_cubes = call.server().config.max_cubes;
    if cube_count > max_cubes as usize {
        return Err(call.consumer.reject(LimitError::CaseTooLarge { cube_count, max_cubes }));
    }
    Ok(())
}

pub(super) struct CaseSolver {
    call: Arc<CallContext>,
    solver: BatchSolver,
    towers: Towers,
    /// Set while a large case is being solved.
    queue_permit: Option<QueuePermit>,
    /// For `solver` and `towers`.
    reservation: MemoryReservation,
}

impl CaseSolver {
    pub(super) fn new(call: Arc<CallContext>) -> Self {
        Self {
            reservation: MemoryReservation::new(&call.consumer),
            call,
            solver: BatchSolver::default(),
            towers: Towers::default(),
            queue_permit: None,
        }
    }

    pub(super) fn batch_solver(&self) -> &BatchSolver {
        &self.solver
    }

    /// The towers of the finished cases.
    pub(super) fn towers(&self) -> &Towers {
        &self.towers
    }

    pub(super) fn take_towers(&mut self) -> Towers {
        let towers = mem::take(&mut self.towers);
        self.update_reservation();
        towers
    }

    /// The size of the first unfinished case, or 0 if there is none.
    pub(super) fn current_case_size(&self) -> usize {
        self.solver.open_cases().next().unwrap_or(0) as usize
    }

    /// Returns [`current_case_size`](Self::current_case_size), unless it exceeds `max_cubes`.
    pub(super) fn check_current_case_size(&self) -> Result<usize, Status> {
        let case_size = self.current_case_size();
        check_case_size(&self.call, case_size)?;
        Ok(case_size)
    }

    /// Adds cases whose cubes are still to come.
    pub(super) fn add_cases(&mut self, case_sizes: &[u32]) -> Result<(), Status> {
        if case_sizes.is_empty() {
            return Ok(());
        }
        // The solver's list of sizes at least doubles when it grows.
        let growth = size_of::<u32>() * (case_sizes.len() + 2 * self.solver.open_cases().len());
        self.reservation.try_grow_to(self.allocated_bytes() + growth)?;
        self.solver.announce(case_sizes);
        self.update_reservation();
        Ok(())
    }

    /// Removes the next slice from `cubes`, and solves it. A large case first waits in the queue.
    pub(super) async fn solve_slice(&mut self, cubes: &mut PackedCubes) -> Result<(), Status> {
        if self.current_case_size() > MAX_SLICE_CUBES && self.queue_permit.is_none() {
            let sample = cubes.clone().split_to(SAMPLE_CUBES).into_cubes()?;
            self.queue_permit = Some(Box::pin(self.wait_in_queue(sample)).await);
        }
        let slice = cubes.split_to(self.compute_slice_len(cubes.cube_count()?));
        if slice.cube_count()? < MIN_CUBES_TO_YIELD {
            coop::consume_budget().await;
        } else {
            task::yield_now().await;
        }

        self.call.stats.lock().set_activity(Some(Activity::Solve));
        match slice.as_byte_cubes() {
            Some(cubes) => self.feed(cubes)?,
            None => {
                let _copy = MemoryReservation::try_new(&self.call.consumer, slice.colors.len())?;
                with_cubes!(slice.unpack()?, cubes => self.feed(&cubes))?;
            }
        }
        self.call.stats.lock().set_activity(None);
        Ok(())
    }

    async fn wait_in_queue(&self, sample: Vec<Cube>) -> QueuePermit {
        let max_color = sample.into_flattened().into_iter().max().unwrap_or(0);
        let estimated_bytes = TowerBuilder::typical_memory(self.current_case_size(), max_color);
        self.call.stats.lock().set_activity(Some(Activity::QueueWait));
        let permit = self.call.server().large_case_queue.acquire(estimated_bytes).await;
        self.call.stats.lock().set_activity(None);
        permit
    }

    /// A slice is a part of one large case, or only small cases that are within `max_cubes`.
    fn compute_slice_len(&self, available_count: usize) -> usize {
        let max_len = available_count.min(MAX_SLICE_CUBES);
        let case_size = self.current_case_size();
        let mut len = case_size - self.solver.builder().cube_count();
        if case_size <= MAX_SLICE_CUBES {
            let max_case_size = MAX_SLICE_CUBES.min(self.call.server().config.max_cubes as usize);
            for case_size in self.solver.open_cases().skip(1).map(|size| size as usize) {
                if case_size > max_case_size || len >= max_len {
                    break;
                }
                len += case_size;
            }
        }
        len.min(max_len)
    }

    fn feed<C: Color>(&mut self, cubes: &[Cube<C>]) -> Result<(), Status> {
        let table_bytes = match self.current_case_size() {
            ..=MAX_SLICE_CUBES => SMALL_CASE_TABLE_BYTES,
            case_size => case_size.saturating_mul(LARGE_CASE_TABLE_BYTES_PER_CUBE),
        };
        self.solver.limit_direct_table(table_bytes.min(self.call.server().config.max_memory / 4));
        // The lists of earlier towers may double, and are held at both sizes for a moment.
        let tower_bytes = 3 * self.towers.memory()
            + size_of::<u32>() * self.solver.builder().height()
            + RESPONSE_BYTES_PER_CUBE * cubes.len();
        self.reservation.try_grow_to(self.solver.memory_with(cubes) + tower_bytes)?;
        let result = self.solver.feed(cubes, &mut self.towers);
        result.map_err(|error| Status::internal(error.to_string()))?;

        self.call.record_solved_cubes(cubes.len());
        if self.solver.builder().cube_count() == 0 {
            self.queue_permit = None;
        } else if let Some(permit) = &self.queue_permit {
            permit.record_progress(cubes.len());
        }
        if self.solver.memory() > MAX_RETAINED_BYTES {
            self.solver.shrink_to_fit();
        }
        self.update_reservation();
        Ok(())
    }

    fn update_reservation(&mut self) {
        self.reservation.resize(self.allocated_bytes());
    }

    fn allocated_bytes(&self) -> usize {
        self.solver.memory() + self.towers.memory()
    }
}
