//! A site with its trampoline, and when it is safe to put the jump in or take it out.

use crate::trampoline::Trampoline;
use crate::{ShortKernel, SiteHandler, entry, rewrite, short_entry};
use outboard_agent_mailbox::Connection;
use outboard_agent_process::sampler::Tick;
use outboard_agent_process::signals::delivery;
use outboard_agent_process::thread::census;
use outboard_agent_process::{attachment, memory};
use outboard_contract::Site;
use outboard_reason::AgentReason;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};

/// It is *armed* while its jump is in place.
pub struct PatchedSite {
    pub address: usize,
    pub(crate) code: Site,
    trampoline: &'static Trampoline,
    /// Where the jump goes if it must spare the instructions after the first. Set once that has been sought.
    stepping_stone: OnceLock<Option<usize>>,
    /// Set once the code could not be written. It is not tried again.
    has_failed: AtomicBool,
    /// Until the next try to put the jump in.
    ticks_to_wait: AtomicU64,
}

impl PatchedSite {
    /// Unless `may_copy`, the site's body is left unused.
    pub(crate) fn new(
        module_base: u64,
        address: usize,
        code: Site,
        may_copy: bool,
    ) -> Result<&'static PatchedSite, AgentReason> {
        entry::prepare().ok_or(AgentReason::NoXsave)?;
        let with_copy = may_copy.then(|| Trampoline::new(module_base, address, &code)).flatten();
        let without_copy = || Trampoline::new(module_base, address, &Site { body: None, ..code.clone() });
        let trampoline = with_copy.or_else(without_copy).ok_or(AgentReason::NoRoomNearCode)?;
        trampoline.enter_by(entry::stub);
        let site = PatchedSite {
            address,
            code,
            trampoline,
            stepping_stone: OnceLock::new(),
            has_failed: false.into(),
            ticks_to_wait: 0.into(),
        };
        Ok(Box::leak(Box::new(site)))
    }

    /// A site keeps its first handler. Until it has one, visits go on to the original.
    pub fn set_handler(&self, handler: &'static dyn SiteHandler) {
        self.trampoline.handler.get_or_init(|| handler);
    }

    pub fn module_base(&self) -> u64 {
        self.trampoline.module_base
    }

    pub(crate) fn addresses(&self) -> Range<usize> {
        self.trampoline.detour.site.clone()
    }

    pub fn short(&self) -> Option<&'static ShortKernel> {
        self.trampoline.short()
    }

    /// Whether a call can be left to a copy of the loop, which runs as fast as the loop does without a jump.
    pub fn has_copy(&self) -> bool {
        self.trampoline.has_copy
    }

    /// From now on each visit tries this kernel first, and reaches the handler only if that will not do. Without a copy
    /// of the loop, there would be no telling whether that pays.
    pub fn use_short_entry(&self, short: &'static ShortKernel) {
        if self.has_copy() {
            self.trampoline.set_short(short);
            self.trampoline.enter_by(short_entry::stub);
        }
    }

    /// The visits that were skipped since it was last asked, up to the latest call of [`PatchedSite::skip`].
    pub fn take_skipped(&self) -> u64 {
        self.trampoline.take_skipped()
    }

    /// Lets so many visits go straight on to the original, unless the handler needs every visit.
    pub fn skip(&self, visits: u64) {
        self.trampoline.skip(visits);
    }

    pub fn skip_regardless(&self, visits: u64) {
        self.trampoline.skip_regardless(visits);
    }

    fn bytes(&self, is_armed: bool) -> [u8; 5] {
        let target = self.stepping_stone.get().copied().flatten().unwrap_or(self.trampoline.detour.start);
        let [a, b, c, d] = (target.wrapping_sub(self.address + 5) as u32).to_le_bytes();
        if is_armed { [0xe9, a, b, c, d] } else { std::array::from_fn(|at| self.code.bytes[at]) }
    }

    /// False once the module has been unloaded.
    pub fn is_intact(&self) -> bool {
        memory::copy(self.address, 5) == self.bytes(self.is_armed())
    }

    pub fn is_armed(&self) -> bool {
        self.trampoline.detour.is_armed.load(Relaxed)
    }

    /// After its module has been unloaded, and the jump with it.
    pub fn note_unloaded(&self) {
        self.trampoline.detour.is_armed.store(false, Release);
    }

    /// Puts the jump in, if that is safe at this tick and the code around the site `is_unchanged`.
    pub fn arm(&self, connection: &Connection, tick: &Tick, is_unchanged: impl FnOnce() -> bool) {
        /// Looking costs system calls, so code that has changed is looked at again only after so many ticks. A judgement.
        const WAITING_TICKS: u64 = 8;
        let must_wait = || self.ticks_to_wait.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
        if self.is_armed() || must_wait() || !self.is_safe_to_arm(tick) {
            return;
        }
        if self.may_be_written() && is_unchanged() {
            self.write(connection, true);
        } else {
            self.ticks_to_wait.store(WAITING_TICKS, Relaxed);
        }
    }

    pub fn disarm(&self, connection: &Connection) {
        if self.is_armed() && self.may_be_written() {
            self.write(connection, false);
        }
    }

    /// Under `attach` nothing tells of a library that was unloaded, so the bytes are looked at each time.
    fn may_be_written(&self) -> bool {
        !self.has_failed.load(Relaxed) && self.is_intact()
    }

    /// A jump over several instructions must not be written while a thread may be between them.
    fn is_safe_to_arm(&self, tick: &Tick) -> bool {
        let Some((start, end)) = self.code.only_within else { return true };
        let is_alone = census::is_alone();
        // A handler may have switched to another coroutine, and left this one amid the site's instructions.
        let wants_stone =
            self.code.may_be_entered || !is_alone || delivery::has_run_handler() || self.stepping_stone.get().is_some();
        if wants_stone && self.stepping_stone.get_or_init(|| self.lay_stepping_stone()).is_some() {
            return true;
        }
        let is_in_function = (start..end).contains(&(tick.address as u64).wrapping_sub(self.module_base()));
        let is_inside_jump = (self.address + 1..self.addresses().end).contains(&tick.address);
        is_alone && !self.code.may_be_entered && (tick.is_outside_handlers || is_in_function) && !is_inside_jump
    }

    fn lay_stepping_stone(&self) -> Option<usize> {
        let detour = &self.trampoline.detour;
        rewrite::stepping_stone(self.address, self.bytes(false), self.code.first_len, detour.start)
            .inspect(|_| detour.covers_others.store(false, Relaxed))
    }

    /// The connection's lock makes this the only writer.
    fn write(&self, connection: &Connection, is_armed: bool) {
        let has_threads = attachment::is_attached() || !census::is_alone();
        // SAFETY: one instruction changes, or `arm` has seen the only thread outside the site, or it holds our jump,
        // which no thread can be inside. The trampoline runs the same instructions.
        match unsafe { rewrite::rewrite(self.address, self.bytes(is_armed), has_threads) } {
            Ok(()) => self.trampoline.detour.is_armed.store(is_armed, Release),
            Err(reason) => {
                self.has_failed.store(true, Relaxed);
                connection.give_up(self.address, reason);
            }
        }
    }
}
