//! The flow that a report carries, for its picture.

use crate::region::{Region, Status};
use outboard_flow::{Call, Flow};
use outboard_planner::{Engine, Placement};
use outboard_worker_api::ledger::Account;

/// A flow has one name for all of a server's engines.
fn placement(engine: &str) -> Placement {
    Placement::On(Engine::local().find(|local| local.name() == engine).unwrap_or(Engine::Server))
}

/// Replaces what a trace would predict with what happened. Calls that launch a kernel go unrecorded, so counts go too.
fn place_as_run(flow: &mut Flow, regions: &[&Region]) {
    let ran_ahead = regions.iter().any(|region| region.method.is_some());
    flow.frames = 0;
    for call in &mut flow.calls {
        call.run = Placement::Original;
        call.chain = None;
        call.count = 0;
        call.stage = call.stage.filter(|_| ran_ahead);
    }
    let mut chains = 0;
    for region in regions.iter().filter(|region| region.method.is_none()) {
        let Some(launches) = &region.launches else { continue };
        let len = flow.calls.len();
        for start in 0..len {
            // The pass that is shown may begin inside the chain.
            let positions = (start..start + region.calls.len()).map(|at| at % len);
            let is_own =
                |(at, name): (usize, &String)| flow.calls[at].function == *name && flow.calls[at].chain.is_none();
            if flow.calls[start].at == region.place && positions.clone().zip(&region.calls).all(is_own) {
                chains += 1;
                for at in positions {
                    flow.calls[at].run = placement(&launches.engine);
                    flow.calls[at].chain = Some(chains);
                }
            }
        }
    }
}

/// The calls and buffers of the process that spent the most in library calls.
pub fn flow(accounts: &[Account], regions: &[Region], is_traced: bool) -> Option<Flow> {
    let flows = accounts.iter().filter_map(|account| Some((account, account.flow.as_deref()?)));
    let (account, seen) = flows
        .filter(|(_, flow)| !flow.calls.is_empty())
        .max_by(|(_, a), (_, b)| a.milliseconds().total_cmp(&b.milliseconds()))?;
    let calls = seen.calls.iter().map(|call| Call { traced: None, samples: Vec::new(), ..call.clone() }).collect();
    let mut flow =
        Flow { calls, buffers: seen.buffers.clone(), frames: seen.frames, ..Flow::new(account.program.clone()) };
    if !is_traced {
        let is_own = |region: &&Region| {
            region.pid == account.pid && region.status == Status::Accelerated && !region.calls.is_empty()
        };
        place_as_run(&mut flow, &regions.iter().filter(is_own).collect::<Vec<_>>());
    }
    Some(flow)
}
