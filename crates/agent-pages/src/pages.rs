//! Which freed pages are worth keeping, and clearing them when they are handed out.

use outboard_agent_process::purse::PURSE;
use outboard_agent_process::{memory, session};
use outboard_os::{Mapping, PAGE, now};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

/// Clearing pays unless few of the pages would be touched. So most of so many must have been.
const SAMPLED_PAGES: usize = 8;
const MAX_UNUSED_PAGES: usize = 2;
/// Looking costs faults, so after each refusal in a row, twice as many are refused unseen.
const MAX_DOUBLINGS: u32 = 8;
const PROBED_PAGES: usize = 32;

static NANOS_PER_FAULT: OnceLock<u64> = OnceLock::new();

pub struct Appraiser {
    refusals: u32,
    unseen: u32,
}

pub fn is_one_mapping(pages: Range<usize>) -> bool {
    memory::is_in_one_mapping(pages.start as u64..pages.end as u64)
}

impl Appraiser {
    pub const NEW: Appraiser = Appraiser { refusals: 0, unseen: 0 };

    /// The pages are being given up. `looks_right` is asked only if they can be read.
    pub fn wants(&mut self, pages: Range<usize>, looks_right: impl FnOnce() -> bool) -> bool {
        if let Some(unseen) = self.unseen.checked_sub(1) {
            self.unseen = unseen;
            return false;
        }
        let is_unused = |sample: &usize| {
            let page = pages.start + (2 * sample + 1) * (pages.len() / PAGE) / (2 * SAMPLED_PAGES) * PAGE;
            // SAFETY: the page is in a writable mapping that its owner has given up.
            unsafe { std::slice::from_raw_parts(page as *const u64, PAGE / 8) }.iter().all(|word| *word == 0)
        };
        let is_wanted = memory::limit() == u64::MAX
            && is_one_mapping(pages.clone())
            && memory::is_mapping_private(pages.start as u64) == Some(true)
            && memory::is_writable(pages.end - PAGE)
            && looks_right()
            && (0..SAMPLED_PAGES).filter(is_unused).nth(MAX_UNUSED_PAGES).is_none();
        self.refusals = if is_wanted { 0 } else { (self.refusals + 1).min(MAX_DOUBLINGS) };
        self.unseen = (1 << self.refusals) / 4;
        is_wanted
    }
}

/// Times mapping a page, touching it and unmapping it. It takes the least of a few tries, since any may be interrupted.
pub fn time_faults() {
    let probe = |_| {
        let started = now();
        // SAFETY: the byte is the mapping's own.
        let touch = |page: &mut [u8]| unsafe { page.as_mut_ptr().write_volatile(1) };
        Mapping::private(PROBED_PAGES * PAGE)?.bytes_mut().chunks_mut(PAGE).for_each(touch);
        Some((now() - started) / PROBED_PAGES as u64)
    };
    NANOS_PER_FAULT.get_or_init(|| (0..3).filter_map(probe).min().unwrap_or(0));
}

/// # Safety
/// The pages were kept, and are about to be handed out.
pub unsafe fn clear(pages: Range<usize>) {
    // SAFETY: the caller's promise.
    unsafe { (pages.start as *mut u8).write_bytes(0, pages.len()) };
    session::settings().iter().for_each(|settings| _ = settings.reused_bytes.fetch_add(pages.len() as u64, Relaxed));
    count_saving(((pages.len() / PAGE) as u64 * NANOS_PER_FAULT.get().unwrap_or(&0)) as i64);
}

/// A cost is negative.
pub fn count_saving(nanos: i64) {
    PURSE.add(nanos);
    session::settings().iter().for_each(|settings| _ = settings.reuse_saved_nanos.fetch_add(nanos, Relaxed));
}
