//! What the worker keeps in the cache about a library's loops.

use super::region::{Observations, Region};
use crate::job::CompiledKernel;
use crate::library::Library;
use outboard_cache::Cache;
use outboard_contract::OriginalRates;
use outboard_policy::{LoopId, Note, Slot};
use outboard_reason::Reason;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::time::{Duration, SystemTime};
use xxhash_rust::xxh3::xxh3_64;

#[derive(Serialize, Deserialize)]
enum Stored {
    Kernel(CompiledKernel, Observations),
    Hot,
    Unfinished,
    Escaped { until: SystemTime },
    Declined { reason: Reason, until: SystemTime },
    Unproved { reason: Reason, took: Duration, retry_after: Duration, command: u64 },
    TimeWasted(Duration),
    Checked { site: usize },
    Unchecked { reason: Reason, retry_after: Duration, command: u64 },
    Superseded,
    Trusted(u32),
    Rates { rates: OriginalRates, command: u64 },
}

#[derive(Serialize, Deserialize)]
struct Entry {
    /// A hash of the whole library, since its key covers only the first page.
    contents: u128,
    header: u64,
    parent: Option<u64>,
    stored: Stored,
}

pub struct Finding {
    /// As [`Library::contents`].
    contents: u128,
    /// Offsets in the library: of the loop, and of the one that it lies in or is called in.
    pub header: u64,
    pub parent: Option<u64>,
    pub knowledge: Knowledge,
}

pub enum Knowledge {
    /// A run that has the kernel from its start takes no samples of the loop, so it has no observations of its own.
    Kernel(CompiledKernel, Observations),
    Note(Note),
    /// They come back as part of each of the loop's kernels.
    Rates(OriginalRates),
}

impl Finding {
    /// Whether it is about this very file. Finding that out reads all of it.
    pub fn is_about(&self, library: &Library) -> bool {
        self.contents == library.contents()
    }
}

/// Tells a process's command line from others.
pub fn command_of(pid: u32) -> u64 {
    xxh3_64(&std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default())
}

pub fn store(
    cache: &mut Cache,
    command: u64,
    region: &Region,
    parent: Option<LoopId>,
    slot: Slot,
    knowledge: Knowledge,
) {
    let stored = match knowledge {
        Knowledge::Kernel(kernel, observations) => Stored::Kernel(kernel, observations),
        Knowledge::Note(Note::Hot) => Stored::Hot,
        Knowledge::Note(Note::Unfinished) => Stored::Unfinished,
        Knowledge::Note(Note::Escaped { holds_for }) => Stored::Escaped { until: SystemTime::now() + holds_for },
        Knowledge::Note(Note::Declined { reason, holds_for }) => {
            Stored::Declined { reason, until: SystemTime::now() + holds_for }
        }
        Knowledge::Note(Note::Unproved { reason, took, retry_after, .. }) => {
            Stored::Unproved { reason, took, retry_after, command }
        }
        Knowledge::Rates(rates) => Stored::Rates { rates, command },
        Knowledge::Note(Note::TimeWasted(time)) => Stored::TimeWasted(time),
        Knowledge::Note(Note::Checked { site }) => Stored::Checked { site },
        Knowledge::Note(Note::Unchecked { reason, retry_after }) => Stored::Unchecked { reason, retry_after, command },
        Knowledge::Note(Note::Superseded) => Stored::Superseded,
        Knowledge::Note(Note::Trusted(id)) => Stored::Trusted(id),
    };
    let header = region.nest.header;
    let slot = match slot {
        Slot::Kernel(number) => format!("{header:x}-kernel{number:02}"),
        Slot::Rates => format!("{header:x}-rates"),
        Slot::Status => format!("{header:x}-status"),
        Slot::TimeWasted => format!("{header:x}-time"),
        Slot::Check => format!("{header:x}-check"),
        Slot::Trust(id) => format!("{header:x}-trust{id:08x}"),
    };
    let name = matches!(stored, Stored::Kernel(..)).then(|| region.name());
    let parent = parent.map(|parent| parent.wrapping_sub(region.base));
    let entry = Entry { contents: region.library.contents(), header, parent, stored };
    cache.set_slot(region.library.key, &slot, name.as_deref(), &entry);
}

/// Some may be about another build of the library.
pub fn load(cache: &Cache, this_command: u64, library: &Library) -> Vec<Finding> {
    let entries: Vec<Entry> = cache.slots(library.key);
    let trust = |entry: &Entry| match entry.stored {
        Stored::Trusted(id) => Some((entry.contents, entry.header, id)),
        _ => None,
    };
    let trusted: Vec<(u128, u64, u32)> = entries.iter().filter_map(trust).collect();
    let timed = |entry: &Entry| match &entry.stored {
        Stored::Rates { rates, command } => {
            Some(((entry.contents, entry.header), (rates.clone(), *command == this_command)))
        }
        _ => None,
    };
    let rates: HashMap<(u128, u64), (OriginalRates, bool)> = entries.iter().filter_map(timed).collect();
    let finding = |Entry { contents, header, parent, stored }| {
        let knowledge = match stored {
            Stored::Kernel(mut kernel, observations) => {
                kernel.plan.is_trusted = trusted.contains(&(contents, header, kernel.plan.id));
                kernel.plan.portable.iter_mut().flatten().for_each(|portable| portable.was_cached = true);
                (kernel.plan.original_rates, kernel.plan.are_rates_alike) =
                    rates.get(&(contents, header)).cloned().unwrap_or_default();
                Knowledge::Kernel(kernel, observations)
            }
            Stored::Hot => Knowledge::Note(Note::Hot),
            Stored::Unfinished => Knowledge::Note(Note::Unfinished),
            Stored::Escaped { until } => {
                Knowledge::Note(Note::Escaped { holds_for: until.duration_since(SystemTime::now()).ok()? })
            }
            Stored::Declined { reason, until } => {
                Knowledge::Note(Note::Declined { reason, holds_for: until.duration_since(SystemTime::now()).ok()? })
            }
            Stored::Unproved { reason, took, retry_after, command } => Knowledge::Note(Note::Unproved {
                reason,
                took,
                retry_after,
                is_of_this_command: command == this_command,
            }),
            Stored::Checked { site } => Knowledge::Note(Note::Checked { site }),
            // Other arguments may mean other sizes and other data.
            Stored::Unchecked { reason, retry_after, command } if command == this_command => {
                Knowledge::Note(Note::Unchecked { reason, retry_after })
            }
            Stored::Rates { .. } | Stored::Unchecked { .. } | Stored::Superseded => return None,
            Stored::TimeWasted(time) => Knowledge::Note(Note::TimeWasted(time)),
            Stored::Trusted(id) => Knowledge::Note(Note::Trusted(id)),
        };
        Some(Finding { contents, header, parent, knowledge })
    };
    entries.into_iter().filter_map(finding).collect()
}
