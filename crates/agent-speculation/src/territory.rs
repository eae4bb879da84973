//! Which memory is the process's alone. Each launch asks the kernel anew about each mapping that it uses, but only
//! once: the question takes a lock of the whole process, at which threads would go to sleep.

use crate::safeguard::Safeguard;
use crate::setback::Setback;
use crate::traps::lock;
use outboard_agent_process::memory::{is_in_one_mapping, is_mapping_private};
use std::ops::Range;
use std::sync::Mutex;

const PAGE: u64 = outboard_os::PAGE as u64;
/// Finding a mapping's ends takes some dozens of system calls, so this many are remembered.
const MAX_KNOWN: usize = 256;
/// A stream's hull may reach so many pages past its mapping.
const MAX_MISSING_PAGES: u32 = 2;

static KNOWN: Mutex<Vec<Known>> = Mutex::new(Vec::new());

/// A private mapping, or a part of one that has grown.
struct Known {
    pages: Range<u64>,
    /// If not, it is from an earlier launch, and only a hint.
    is_current: bool,
}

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
    let above = most_pages(|pages| is_in_one_mapping(page..page + pages * PAGE));
    let below = most_pages(|pages| {
        page.checked_sub((pages - 1) * PAGE).is_some_and(|start| is_in_one_mapping(start..page + PAGE))
    });
    page - (below - 1) * PAGE..page + above * PAGE
}

/// `None` if nothing is mapped there.
fn private_mapping_at(page: u64) -> Result<Option<Range<u64>>, Setback> {
    let mut known = lock(&KNOWN);
    let hint = known.iter().find(|own| own.pages.contains(&page));
    if let Some(current) = hint.filter(|own| own.is_current) {
        return Ok(Some(current.pages.clone()));
    }
    let Some(is_private) = is_mapping_private(page) else { return Ok(None) };
    (is_private || !Safeguard::SharedMemory.is_on()).then_some(()).ok_or(Setback::SharedMemory)?;
    let confirmed = hint.map(|own| own.pages.clone()).filter(|pages| is_in_one_mapping(pages.clone()));
    let pages = confirmed.unwrap_or_else(|| mapping_around(page));
    known.retain(|own| !outboard_translate::overlap(&own.pages, &pages));
    let excess = known.len().saturating_sub(MAX_KNOWN - 1);
    known.drain(..excess);
    known.push(Known { pages: pages.clone(), is_current: true });
    Ok(Some(pages))
}

/// Before a launch or an observation, since the program may have changed its mappings.
pub fn doubt_mappings() {
    lock(&KNOWN).iter_mut().for_each(|own| own.is_current = false);
}

/// Whether the pages lie in one mapping. The kernel is asked only if what is known does not say so.
pub fn has_no_seam(pages: Range<u64>) -> bool {
    private_mapping_at(pages.start).ok().flatten().is_some_and(|known| pages.end <= known.end)
        || is_in_one_mapping(pages)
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
        let Some(mut found) = private_mapping_at(address / PAGE * PAGE)? else { return Ok(None) };
        self.0.retain(|known| {
            let is_apart = known.start > found.end || found.start > known.end;
            (!is_apart).then(|| found = known.start.min(found.start)..known.end.max(found.end));
            is_apart
        });
        self.0.push(found.clone());
        Ok(Some(found))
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
