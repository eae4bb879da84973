//! Which memory is the process's alone. Each launch asks the kernel anew about each mapping that it uses.

use crate::safeguard::Safeguard;
use crate::setback::Setback;
use outboard_agent_process::memory::{is_in_one_mapping, is_mapping_private};
use std::ops::Range;
use std::sync::Mutex;

const PAGE: u64 = outboard_os::PAGE as u64;
/// Finding a mapping's ends takes some dozens of system calls, so this many are remembered.
const MAX_HINTS: usize = 256;
/// A stream's hull may reach so many pages past its mapping.
const MAX_MISSING_PAGES: u32 = 2;

static HINTS: Mutex<Vec<Range<u64>>> = Mutex::new(Vec::new());

/// The private mappings that one chunk's slot has met in this launch.
#[derive(Default)]
pub struct Territory(Vec<Range<u64>>);

/// The most pages for which `holds` is true, if it is for one, and false for all from some number on.
fn most_pages(holds: impl Fn(u64) -> bool) -> u64 {
    let mut beyond = std::iter::successors(Some(2), |pages| Some(pages * 8)).find(|pages| !holds(*pages)).unwrap_or(2);
    let mut inside = (beyond / 8).max(1);
    while beyond - inside > 1 {
        let middle = inside.midpoint(beyond);
        *if holds(middle) { &mut inside } else { &mut beyond } = middle;
    }
    inside
}

fn mapping_around(page: u64) -> Range<u64> {
    let hint = HINTS.try_lock().ok().and_then(|hints| hints.iter().find(|hint| hint.contains(&page)).cloned());
    if let Some(hint) = hint.filter(|hint| is_in_one_mapping(hint.clone())) {
        return hint;
    }
    let above = most_pages(|pages| is_in_one_mapping(page..page + pages * PAGE));
    let below = most_pages(|pages| {
        page.checked_sub((pages - 1) * PAGE).is_some_and(|start| is_in_one_mapping(start..page + PAGE))
    });
    let mapping = page - (below - 1) * PAGE..page + above * PAGE;
    if let Ok(mut hints) = HINTS.try_lock() {
        hints.retain(|hint| !outboard_translate::overlap(hint, &mapping));
        let excess = hints.len().saturating_sub(MAX_HINTS - 1);
        hints.drain(..excess);
        hints.push(mapping.clone());
    }
    mapping
}

impl Territory {
    pub fn forget(&mut self) {
        self.0.clear();
    }

    /// `None` if nothing is mapped there.
    fn mapping_at(&mut self, address: u64) -> Result<Option<Range<u64>>, Setback> {
        if let Some(known) = self.0.iter().find(|known| known.contains(&address)) {
            return Ok(Some(known.clone()));
        }
        let page = address / PAGE * PAGE;
        match is_mapping_private(page) {
            None => Ok(None),
            Some(false) if Safeguard::SharedMemory.is_on() => Err(Setback::SharedMemory),
            Some(_) => {
                let mut found = mapping_around(page);
                for known in self.0.extract_if(.., |_| true).collect::<Vec<_>>() {
                    match known.start <= found.end && found.start <= known.end {
                        true => found = known.start.min(found.start)..known.end.max(found.end),
                        false => self.0.push(known),
                    }
                }
                self.0.push(found.clone());
                Ok(Some(found))
            }
        }
    }

    /// As much memory around the bytes as is known to hold nothing shared. With `may_be_missing`, a few of its pages
    /// need not be mapped.
    pub fn around(&mut self, bytes: &Range<u64>, may_be_missing: bool) -> Result<Range<u64>, Setback> {
        (bytes.start < bytes.end && bytes.end < u64::MAX - PAGE).then_some(()).ok_or(Setback::Fault)?;
        let (mut found, mut missing) = (bytes.start..bytes.start, 0);
        while found.end < bytes.end {
            let page = found.end / PAGE * PAGE;
            let next = self.mapping_at(found.end)?.unwrap_or_else(|| {
                missing += 1;
                page..page + PAGE
            });
            (missing <= if may_be_missing { MAX_MISSING_PAGES } else { 0 }).then_some(()).ok_or(Setback::Fault)?;
            found = found.start.min(next.start)..next.end;
        }
        Ok(found)
    }
}
