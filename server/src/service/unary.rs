//! Solves the cases of a unary RPC.

use std::sync::Arc;

use cubes_proto::direct::Cases;
use cubes_proto::v1::{CheckTowerResponse, Verdict};
use cubes_solver::{Layer, TowerCheck, Towers, WrongTower, with_cubes};
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;

use super::case_solver::{CaseSolver, MIN_CUBES_TO_YIELD, check_case_size};
use crate::context::CallContext;
use crate::resources::MemoryReservation;

/// Rejects a batch with a case above `max_cubes` before any case is solved, and names that case.
pub(super) fn check_batch_case_sizes(call: &CallContext, cases: &Cases) -> Result<(), Status> {
    for (index, &case_size) in cases.case_sizes.iter().enumerate() {
        check_case_size(call, case_size as usize).map_err(|status| {
            Status::new(status.code(), format!("requests[{index}]: {}", status.message()))
        })?;
    }
    Ok(())
}

pub(super) async fn solve_cases(call: Arc<CallContext>, cases: &Cases) -> Result<Towers, Status> {
    let mut solver = CaseSolver::new(call);
    solver.add_cases(&cases.case_sizes)?;
    let mut cubes = cases.cubes.clone();
    let cube_count = cubes.cube_count()?;
    let solve = async move {
        while solver.check_current_case_size()? > 0 {
            solver.solve_slice(&mut cubes).await?;
        }
        Ok(solver.take_towers())
    };
    if cube_count < MIN_CUBES_TO_YIELD {
        return solve.await;
    }
    // A unary call runs in its connection's task, which a long one must not block.
    let task = AbortOnDropHandle::new(tokio::spawn(solve));
    task.await.map_err(|_| Status::internal("the solver's task failed"))?
}

pub(super) async fn check_tower(
    call: Arc<CallContext>,
    case: &Cases,
    layers: &[Layer],
) -> Result<CheckTowerResponse, Status> {
    let tallest_height = solve_cases(call.clone(), case).await?.placements.len();
    let _copy = MemoryReservation::try_new(&call.consumer, case.cubes.colors.len())?;
    let error = with_cubes!(case.cubes.unpack()?, cubes => {
        TowerCheck::with_color_type(&cubes).check_all(layers, tallest_height).err()
    });
    let verdict = match error {
        None => Verdict::Tallest,
        Some(WrongTower::TooShort(_)) => Verdict::TooShort,
        Some(_) => Verdict::Illegal,
    };
    Ok(CheckTowerResponse {
        verdict: verdict.into(),
        tallest_height: tallest_height as u32,
        reason: error.map(|error| error.to_string()).unwrap_or_default(),
    })
}
