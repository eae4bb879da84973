//! All patched sites of the process, and what its code would be without their jumps.

use crate::PatchedSite;
use outboard_agent_mailbox::{Connection, Locked};
use outboard_agent_process::memory;
use outboard_agent_process::sampler::Tick;
use outboard_contract::{Evidence, Site};
use outboard_reason::AgentReason;
use std::ops::Range;

/// Every tick goes through them all. A judgement of how many that can bear.
const MAX_SITES: usize = 512;

static SITES: Locked<Vec<&'static PatchedSite>> = Locked::new(Vec::new());

fn overlapping(connection: &Connection, bytes: Range<usize>) -> impl Iterator<Item = &'static PatchedSite> {
    let overlaps = move |site: &&PatchedSite| site.address < bytes.end && bytes.start < site.addresses().end;
    SITES.get(connection).iter().copied().filter(overlaps)
}

/// A site that is new has no jump yet.
pub fn find_or_add(
    connection: &mut Connection,
    module_base: u64,
    code: Site,
) -> Result<&'static PatchedSite, AgentReason> {
    let address = module_base.wrapping_add(code.offset) as usize;
    if !holds(connection, address, &code.bytes) {
        return Err(AgentReason::CodeDiffersFromFile);
    }
    let found = overlapping(connection, address..address + code.bytes.len()).next();
    let may_copy = code.body.as_ref().is_some_and(|body| has_evidence(connection, module_base, &body.original));
    let sites = SITES.get_mut(connection);
    match found {
        Some(known) if known.address == address && known.code == code => Ok(known),
        Some(_) => Err(AgentReason::SiteTaken),
        None if sites.len() == MAX_SITES => Err(AgentReason::TooManySites),
        None => PatchedSite::new(module_base, address, code, may_copy).inspect(|site| sites.push(site)),
    }
}

pub fn remove(connection: &mut Connection, site: &PatchedSite) {
    SITES.get_mut(connection).retain(|known| !std::ptr::eq(*known, site));
}

/// The address of each site that has a jump, and the bytes that belong there.
pub fn jumps(connection: &Connection) -> Vec<(u64, Vec<u8>)> {
    let armed = SITES.get(connection).iter().filter(|site| site.is_armed() && site.is_intact());
    armed.map(|site| (site.address as u64, site.code.bytes.clone())).collect()
}

/// Whether the module at this base has the code and constants that a proof has read.
pub fn has_evidence(connection: &Connection, module_base: u64, evidence: &Evidence) -> bool {
    evidence.iter().all(|(offset, bytes)| holds(connection, module_base.wrapping_add(*offset) as usize, bytes))
}

/// Whether memory holds these bytes, apart from our own jumps.
fn holds(connection: &Connection, address: usize, expected: &[u8]) -> bool {
    let mut found = memory::copy(address, expected.len());
    for site in overlapping(connection, address..address + expected.len()).filter(|site| site.is_intact()) {
        for (at, byte) in (site.address..).zip(&site.code.bytes) {
            found.get_mut(at.wrapping_sub(address)).into_iter().for_each(|found| *found = *byte);
        }
    }
    found == expected
}

/// Whether the tick fell in a short kernel, which runs with signals open. It then counts as that kernel's time.
pub fn absorb_tick(connection: &Connection, tick: &Tick) -> bool {
    SITES.get(connection).iter().filter_map(|site| site.short()).any(|short| short.absorbs(tick.address, tick.weight))
}
