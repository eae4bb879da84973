//! The worker's orders about library calls, and the hooks that they have put in place.

use crate::hooks::Slots;
use crate::opencv::mat;
use crate::{chain, deferral, dispatch, observe, video};
use outboard_agent_mailbox::{Connection, Locked};
use outboard_contract::ToWorker;
use outboard_contract::hook::Order;

/// Slots that the loader binds late are looked at in each of the first ticks, when programs call most functions for the
/// first time, and then now and then. Both are judgements.
const EARLY_TICKS: u64 = 64;
const LATER_SPACING: u64 = 16;

static SLOTS: Locked<Slots> = Locked::new(Slots::NONE);

pub fn obey(connection: &mut Connection, order: Order) {
    match order {
        Order::UseOpenCv(opencv) => _ = mat::LIBRARIES.push(opencv),
        Order::Hook(hook) => SLOTS.get_mut(connection).add(hook, dispatch::stub),
        Order::GlueCode { site, glue } => _ = deferral::GLUE_CODE.push(deferral::GlueAfter { site, glue }),
        Order::Chain(chain) => {
            let counters = chain.counters;
            if let Err(reason) = chain::install(*chain) {
                connection.send(&ToWorker::Dropped { counters, reason });
            }
        }
        Order::Pipeline(pipeline) => _ = video::PIPELINES.push(pipeline),
        Order::Overlap { site, counters } => _ = video::OVERLAPS.push(video::Overlap { site, counters }),
        Order::KeepSamples(folder) => _ = observe::SAMPLE_FOLDER.push(folder),
    }
}

pub fn on_tick(connection: &mut Connection, number: u64) {
    if number < EARLY_TICKS || number.is_multiple_of(LATER_SPACING) {
        patch_bound_slots(connection);
    }
    observe::tick(number);
    chain::end_rests();
}

/// For slots that the loader binds at their first call.
pub fn patch_bound_slots(connection: &mut Connection) {
    SLOTS.get_mut(connection).patch_bound();
}

/// Removes the hooks. False if a thread relies on them, so that it must be tried again.
pub fn unhook(connection: &mut Connection) -> bool {
    dispatch::is_unrelied_on().then(|| SLOTS.get_mut(connection).restore()).is_some()
}
