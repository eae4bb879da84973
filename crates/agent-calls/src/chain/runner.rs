//! Collects one thread's calls while they follow a chain, and does them when the chain ends.

use super::call::ChainCall;
use super::installed::{CHAINS, Installed};
use super::ways;
use crate::invocation::{Invocation, replay_all};
use crate::opencv::mat::has_known_dispatch;
use outboard_contract::{Call, Footprint, Numbering};
use outboard_team::FloatState;

/// Above every real address.
const UNUSED_ADDRESSES: u64 = 1 << 60;

#[derive(Default)]
pub struct Runner {
    pending: Vec<Invocation>,
    /// The same calls as a chain has them.
    numbered: Vec<Call>,
    buffers: Numbering,
}

/// Whether some chain starts at this call.
pub fn may_start(function: usize, site: u64) -> bool {
    CHAINS.iter().any(|installed| {
        installed.takes_calls()
            && (installed.chain.calls[0].function, installed.chain.calls[0].site) == (function, site)
    })
}

impl Runner {
    pub fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    /// The chains that begin with the pending calls.
    fn chains(&self) -> impl Iterator<Item = &'static Installed> {
        CHAINS.iter().filter(|installed| {
            let calls = &installed.chain.calls;
            installed.takes_calls()
                && calls.len() >= self.numbered.len()
                && self.numbered.iter().zip(calls).all(|(own, planned)| own.is_instance_of(planned))
        })
    }

    fn next_of(&self, invocation: &Invocation) -> Option<&'static Installed> {
        self.chains().find(|installed| {
            let Some(planned) =
                installed.chain.calls.get(self.pending.len()).filter(|planned| invocation.resembles(planned))
            else {
                return false;
            };
            let numbered = self.buffers.clone().number(&invocation.as_created(planned, UNUSED_ADDRESSES), &[]);
            numbered.is_some_and(|numbered| numbered.is_instance_of(planned))
        })
    }

    /// Whether the call has read values from pixels that a pending call is still to write.
    pub fn is_ahead_of(&self, invocation: &Invocation) -> bool {
        invocation
            .peeked
            .iter()
            .any(|peeked| self.buffers.uses().any(|buffer| buffer.is_output && buffer.footprint().overlaps(peeked)))
    }

    /// Takes the call and gives what it returns, or does what is pending and gives the call back. `may_wait` says
    /// whether the next call may come before these pixels are needed.
    ///
    /// # Safety
    /// The program is making this call, or its matrices are the agent's own.
    #[expect(clippy::result_large_err, reason = "the call is handed back, not an error")]
    pub unsafe fn offer(
        &mut self,
        mut invocation: Invocation,
        may_wait: impl FnOnce(&[Footprint]) -> bool,
    ) -> Result<[u64; 2], Invocation> {
        let takes_images = invocation.mats.iter().any(Option::is_some);
        let state = FloatState::current();
        let is_known =
            if takes_images { state.is_default() && (!self.is_idle() || has_known_dispatch()) } else { !state.traps() };
        if !is_known {
            self.next_of(&invocation).into_iter().for_each(Installed::note_unknown_state);
        }
        let mut found = self.next_of(&invocation).filter(|_| is_known);
        if found.is_none() && !self.is_idle() {
            self.flush();
            found = self.next_of(&invocation).filter(|_| is_known);
        }
        let Some(installed) = found.filter(|_| invocation.is_safe(&self.buffers)) else {
            self.flush();
            return Err(invocation);
        };
        let position = self.pending.len();
        // SAFETY: the caller's promise, and the call resembles the planned one.
        let created = unsafe { invocation.create_outputs(&installed.chain.calls[position]) };
        let Some(numbered) = created.then(|| self.buffers.number(&invocation.call, &[])).flatten() else {
            self.flush();
            return Err(invocation);
        };
        let can_be_kept = invocation.can_be_kept();
        self.numbered.push(numbered);
        self.pending.push(invocation.detached());
        let goes_on = self.chains().any(|longer| longer.chain.calls.len() > self.pending.len());
        if goes_on && can_be_kept && may_wait(&self.buffers.uses().map(|buffer| buffer.footprint()).collect::<Vec<_>>())
        {
            return Ok(installed.chain.results[position]);
        }
        Ok(self.flush())
    }

    /// Does the pending calls, with a kernel if they make a whole chain, and gives what the last returns.
    pub fn flush(&mut self) -> [u64; 2] {
        let whole = self.chains().find(|installed| installed.chain.calls.len() == self.pending.len());
        // SAFETY: `offer` has created the outputs and holds them. A call with pointers is done before its hook returns.
        let result = unsafe {
            let call = whole.and_then(|installed| ChainCall::new(installed, &self.pending, &self.buffers));
            call.map_or_else(|| replay_all(&self.pending), |mut call| ways::run_best(&mut call))
        };
        *self = Runner::default();
        result.unwrap_or_default()
    }
}
