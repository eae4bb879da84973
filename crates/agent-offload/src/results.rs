//! Stores an engine's results in the program's memory: all of them or none, and no byte that the kernel left alone.

use outboard_agent_process::memory;
use outboard_os::PAGE;
use outboard_protocol::Extents;
use std::ops::Range;

pub struct ResultBytes<'a> {
    pub address: usize,
    pub bytes: &'a [u8],
    /// What was sent, where the kernel may have stored nothing. A byte that is still the same may be another thread's.
    pub sent: Option<&'a [u8]>,
}

impl ResultBytes<'_> {
    /// The pages that it changes.
    fn pages(&self) -> impl Iterator<Item = Range<u64>> {
        let end = self.address + self.bytes.len();
        let is_changed = move |page: &usize| {
            let part = self.address.max(*page) - self.address..end.min(page + PAGE) - self.address;
            self.sent.is_none_or(|sent| sent[part.clone()] != self.bytes[part])
        };
        (self.address / PAGE * PAGE..end).step_by(PAGE).filter(is_changed).map(|page| page as u64..(page + PAGE) as u64)
    }
}

/// False, with nothing stored, if a store would fault. The original is then left to meet that fault.
///
/// # Safety
/// The program's own code would have made these stores.
pub unsafe fn store_all(results: &[ResultBytes]) -> bool {
    let pages: Extents = results.iter().flat_map(ResultBytes::pages).collect();
    if !pages.ranges().iter().cloned().all(memory::is_all_writable) {
        return false;
    }
    for ResultBytes { address, bytes, sent } in results {
        let place = std::ptr::with_exposed_provenance_mut::<u8>(*address);
        // SAFETY: the caller's promise, and the pages were just found writable.
        unsafe {
            match sent {
                None => std::ptr::copy_nonoverlapping(bytes.as_ptr(), place, bytes.len()),
                Some(sent) => (0..bytes.len())
                    .filter(|at| bytes[*at] != sent[*at])
                    .for_each(|at| place.add(at).write_volatile(bytes[at])),
            }
        }
    }
    true
}
