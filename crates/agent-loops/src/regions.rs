//! The process's loops that have a site, and the worker's orders about them.

use crate::checked::{CheckedLoop, InnerKernel};
use crate::region::Region;
use crate::verify::Recorder;
use outboard_agent_mailbox::{Connection, Locked};
use outboard_agent_patch::sites;
use outboard_agent_process::sampler::Tick;
use outboard_agent_process::session;
use outboard_contract::{CheckOrder, Guard, Plan, Site};
use outboard_planner::Placement;
use outboard_reason::AgentReason;

/// One for each patched site.
static REGIONS: Locked<Vec<&'static Region>> = Locked::new(Vec::new());

fn region_at(connection: &Connection, address: u64) -> Option<&'static Region> {
    REGIONS.get(connection).iter().copied().find(|region| region.site.address as u64 == address)
}

fn kernels(connection: &Connection) -> Vec<InnerKernel> {
    let of_region = |region: &&'static Region| {
        let (site, module_base) = (region.site.address as u64, region.site.module_base());
        region.kernels().map(move |kernel| InnerKernel { site, module_base, kernel })
    };
    REGIONS.get(connection).iter().flat_map(of_region).collect()
}

fn find_or_add(connection: &mut Connection, module_base: u64, site: Site) -> Result<&'static Region, AgentReason> {
    let site = sites::find_or_add(connection, module_base, site)?;
    Ok(region_at(connection, site.address as u64).unwrap_or_else(|| {
        let region = Region::new(site);
        REGIONS.get_mut(connection).push(region);
        region
    }))
}

fn remove(connection: &mut Connection, region: &Region) {
    REGIONS.get_mut(connection).retain(|known| !std::ptr::eq(*known, region));
    sites::remove(connection, region.site);
}

/// Follows [`outboard_contract::ToAgent::Watch`].
pub fn watch(connection: &mut Connection, module_base: u64, site: Site, after: Option<(u64, u64)>) {
    let address = module_base.wrapping_add(site.offset) as usize;
    match find_or_add(connection, module_base, site) {
        Ok(region) => region.watch(after),
        Err(reason) => connection.give_up(address, reason),
    }
}

/// Follows [`outboard_contract::ToAgent::Install`].
pub fn install(connection: &mut Connection, module_base: u64, plan: Plan, placement: Placement, counters: usize) {
    let address = module_base.wrapping_add(plan.site.offset) as usize;
    let add = || {
        if !sites::has_evidence(connection, module_base, &plan.evidence) {
            return Err(AgentReason::CodeDiffersFromFile);
        }
        let counters = session::counters(counters).ok_or(AgentReason::TooManyKernelsInRun)?;
        find_or_add(connection, module_base, plan.site.clone())?.add(plan, placement, counters)
    };
    if let Err(reason) = add() {
        connection.give_up(address, reason);
    }
}

/// Follows [`outboard_contract::ToAgent::Record`].
pub fn record(connection: &Connection, site: u64, guard: Guard, outer_block: u64, is_major: bool) {
    if let Some(region) = region_at(connection, site) {
        region.record(Recorder::new(guard, outer_block), is_major);
    }
}

/// Follows [`outboard_contract::ToAgent::Check`].
pub fn check(connection: &mut Connection, order: &CheckOrder) {
    let address = order.module_base.wrapping_add(order.site.offset) as usize;
    let checked = CheckedLoop::new(order, kernels).ok_or(AgentReason::TooManyKernelsInRun);
    match checked.and_then(|checked| Ok((find_or_add(connection, order.module_base, order.site.clone())?, checked))) {
        Ok((region, checked)) => region.check(Some(checked)),
        Err(reason) => connection.give_up(address, reason),
    }
}

/// Follows [`outboard_contract::ToAgent::Approve`].
pub fn approve(connection: &Connection, site: u64) {
    region_at(connection, site).into_iter().for_each(Region::approve);
}

/// Follows [`outboard_contract::ToAgent::StopChecking`].
pub fn stop_checking(connection: &Connection, site: u64) {
    region_at(connection, site).into_iter().for_each(|region| region.check(None));
}

/// Follows [`outboard_contract::ToAgent::Settle`].
pub fn settle(connection: &Connection, site: u64) {
    region_at(connection, site).into_iter().for_each(Region::settle);
}

pub fn on_tick(connection: &Connection, tick: &Tick) {
    REGIONS.get(connection).iter().for_each(|region| region.on_tick(connection, tick));
}

/// For when page faults stop, since a kernel may have lost only by taking them.
pub fn measure_anew(connection: &Connection) {
    REGIONS.get(connection).iter().for_each(|region| region.measure_anew());
}

/// Takes every jump out, for good.
pub fn restore_code(connection: &mut Connection) {
    for region in REGIONS.get(connection).clone() {
        remove(connection, region);
        region.site.disarm(connection);
        region.drop_recording();
    }
}

/// Another library may have taken the place of one that was closed.
pub fn forget_unloaded(connection: &mut Connection) {
    let is_stale = |region: &&Region| !region.site.is_intact() || !region.is_unchanged(connection);
    let stale: Vec<&Region> = REGIONS.get(connection).iter().copied().filter(is_stale).collect();
    for region in stale {
        remove(connection, region);
        if !region.site.is_intact() {
            region.drop_recording();
            region.site.note_unloaded();
        }
    }
}
