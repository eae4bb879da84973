//! The code that a site jumps to. It counts skipped visits, moves to the thread's state, and runs the site's
//! instructions. For an innermost loop it also has a copy of the whole loop, which needs no counting.

use crate::code::{Code, Data, Onward, RESUME};
use crate::short_kernel::ShortKernel;
use crate::timing::Stamps;
use crate::{SiteHandler, rewrite};
use outboard_agent_process::detour::Detour;
use outboard_agent_process::signals::delivery;
use outboard_agent_process::thread::state::{self, ThreadState};
use outboard_os::PAGE;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::*};

/// Its address is also that of its detour.
#[repr(C)]
pub struct Trampoline {
    pub detour: Detour,
    pub module_base: u64,
    /// It is set before the site is armed.
    pub handler: OnceLock<&'static dyn SiteHandler>,
    /// Null while the site has no kernel for short calls.
    short: AtomicPtr<ShortKernel>,
    pub has_copy: bool,
    /// What the count of visits to skip was last set to, and the skipped visits that nobody has asked about yet.
    skips_granted: AtomicU64,
    skipped: AtomicU64,
}

impl Trampoline {
    /// The caller holds the connection's lock.
    pub fn new(module_base: u64, address: usize, site: &outboard_contract::Site) -> Option<&'static Trampoline> {
        let mut pages = rewrite::pages_near(address)?;
        let start = pages.address();
        let mut trampoline = Box::new(Trampoline {
            detour: Detour::new(address..address + site.bytes.len(), start, start + RESUME, site.only_within.is_some()),
            module_base,
            handler: OnceLock::new(),
            short: AtomicPtr::default(),
            has_copy: site.body.is_some(),
            skips_granted: 0.into(),
            skipped: 0.into(),
        });
        let code = Code::new(start, address, site, &raw const *trampoline as usize)?;
        pages.seal_code(&code.bytes)?;
        // A thread may be inside at any later time.
        std::mem::forget(pages);
        trampoline.detour.stretches = code.stretches;
        trampoline.data().end_visit.store(delivery::end_visit as *const () as usize, Relaxed);
        let trampoline = &*Box::leak(trampoline);
        trampoline.stamps().detour.store(std::ptr::from_ref(&trampoline.detour).cast_mut(), Relaxed);
        trampoline.detour.register();
        Some(trampoline)
    }

    /// The one through which the thread's visit came.
    ///
    /// # Safety
    /// The thread is in a visit, and the trampoline has called its stub.
    pub unsafe fn visited_by(state: &ThreadState) -> &'static Trampoline {
        // SAFETY: a trampoline stores its own address there before it calls the stub, and is never freed.
        unsafe { &*state.detour.load(Relaxed).cast::<Trampoline>() }
    }

    pub fn stamps(&'static self) -> &'static Stamps {
        &self.data().stamps
    }

    fn data(&self) -> &Data {
        // SAFETY: the second page is ours, writable and never unmapped.
        unsafe { &*((self.detour.start + PAGE) as *const Data) }
    }

    /// The stub is called with the stack pointer at the thread's state, and this trampoline in RDI.
    pub fn enter_by(&self, stub: unsafe extern "C" fn()) {
        self.data().stub.store(stub as usize, Release);
    }

    pub fn short(&self) -> Option<&'static ShortKernel> {
        // SAFETY: the pointer is null or from a `'static` reference.
        unsafe { self.short.load(Acquire).as_ref() }
    }

    pub fn set_short(&self, short: &'static ShortKernel) {
        self.short.store(std::ptr::from_ref(short).cast_mut(), Release);
    }

    /// For the visit that the calling thread is in. Without a copy, it goes on in the loop.
    #[inline]
    pub fn send_onward(onward: Onward) {
        state::local().iter().for_each(|local| local.onward.store(onward as u8, Relaxed));
    }

    /// Lets so many visits go straight on to the original, unless the handler is counting them. All threads share the
    /// count, so it would take visits from one that is comparing.
    pub fn skip(&self, visits: u64) {
        let is_counting = visits > 0 && self.handler.get().is_some_and(|handler| handler.needs_every_visit());
        self.skip_regardless(if is_counting { 0 } else { visits });
    }

    /// Threads may lose each other's counts, so this is a hint.
    pub fn skip_regardless(&self, visits: u64) {
        let visits = visits.min(i64::MAX as u64);
        let left = self.data().visits_to_skip.swap(visits as i64, Relaxed).max(0) as u64;
        self.skipped
            .fetch_add(self.skips_granted.swap(visits, Relaxed).saturating_sub(left).min(u32::MAX.into()), Relaxed);
    }

    /// The visits that were skipped since it was last asked, up to the latest change of the count.
    pub fn take_skipped(&self) -> u64 {
        self.skipped.swap(0, Relaxed)
    }
}
