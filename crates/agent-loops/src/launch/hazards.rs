//! What a guard cannot tell from addresses: whether a launch's memory is there, mapped twice, or seen by others.

use outboard_agent_process::mappings::Mappings;
use outboard_agent_process::memory;
use outboard_agent_process::signals::actions;
use outboard_agent_process::thread::census;
use outboard_contract::{Admitted, Footprint, Guard};

pub enum Hazard {
    /// Memory that the launch writes has, or may have, a second address that the launch also uses.
    Mirrored,
    /// The launch would fault, and the original must be the one to do so.
    Protected,
}

#[derive(Clone, Copy)]
pub struct Exposure {
    is_in_shared_memory: bool,
}

impl Exposure {
    /// Whether another thread or process may be using the cells that the launch writes, or their neighbours.
    pub fn is_seen_by_others(self) -> bool {
        self.is_in_shared_memory || !census::is_alone()
    }
}

/// Looks at the memory of the next `count` iterations. Without `must_not_fault`, a fault that would only end the
/// process is let happen.
pub fn inspect(guard: &Guard, admitted: &Admitted, count: u64, must_not_fault: bool) -> Result<Exposure, Hazard> {
    let footprints = guard.footprints(admitted, count);
    footprints.iter().flatten().all(Footprint::is_plausible).then_some(()).ok_or(Hazard::Protected)?;
    let written = || guard.written(&footprints);
    let is_private = written().all(|footprint| memory::is_private(footprint.pages()));
    let mappings = if is_private { None } else { Some(Mappings::read().ok_or(Hazard::Mirrored)?) };
    let mut exposure = Exposure { is_in_shared_memory: false };
    if let Some(mappings) = &mappings {
        exposure.is_in_shared_memory = written().any(|footprint| mappings.is_shared(&footprint.pages()));
        for mirror in written().flat_map(|footprint| mappings.mirrors(&(footprint.start as u64..footprint.end as u64)))
        {
            let mirror = Footprint::bytes(mirror.start.into(), (mirror.end - mirror.start).into());
            let mut used = footprints.iter().flatten().copied().chain(guard.memory_read(admitted));
            if guard.gathers || used.any(|footprint| footprint.overlaps(&mirror)) {
                return Err(Hazard::Mirrored);
            }
        }
    }
    // What a crash leaves in shared memory outlives the process.
    if must_not_fault || exposure.is_in_shared_memory {
        let is_accessible = |(footprint, array): (&Footprint, &outboard_ir::Array)| match &mappings {
            _ if !array.writable => memory::is_all_readable(footprint.pages()),
            // A file's disk may be full, which only a store to each page shows.
            Some(_) if actions::has_handled_faults() => memory::is_each_writable(footprint.pages()),
            Some(mappings) => mappings.is_writable(&footprint.pages()) && memory::is_all_readable(footprint.pages()),
            None => memory::is_all_writable(footprint.pages()),
        };
        let arrays = footprints.iter().zip(&guard.arrays);
        let mut arrays = arrays.filter_map(|(footprint, (array, _))| Some((footprint.as_ref()?, array)));
        arrays.all(is_accessible).then_some(()).ok_or(Hazard::Protected)?;
    }
    Ok(exposure)
}
