//! What each way to run a chain is told.

use super::bind::{Bound, bind};
use super::installed::Installed;
use super::nans::{self, Input};
use crate::invocation::{Invocation, replay_all};
use outboard_agent_process::session;
use outboard_contract::{Argument, Numbering, Parameter};
use outboard_ir::Type;
use outboard_shared_memory::session::Header;

/// All the calls of a chain, none of which has been done.
pub struct ChainCall<'a> {
    pub installed: &'a Installed,
    pub settings: &'static Header,
    pub bound: Bound,
    calls: &'a [Invocation],
}

impl<'a> ChainCall<'a> {
    /// `None` if the kernel cannot take these calls.
    ///
    /// # Safety
    /// The calls are the chain's, with their outputs created, and `buffers` has numbered them. While the result lives,
    /// their pointers stay valid and nothing else uses their outputs.
    pub unsafe fn new(installed: &'a Installed, calls: &'a [Invocation], buffers: &Numbering) -> Option<ChainCall<'a>> {
        let (settings, bound) = (session::settings()?, bind(&installed.chain, calls, buffers)?);
        Some(ChainCall { installed, settings, bound, calls })
    }

    /// Has the library do the calls, and gives what the last returns. `None` if that throws.
    pub fn replay(&self) -> Option<[u64; 2]> {
        // SAFETY: the promise of the caller of `new`.
        unsafe { replay_all(self.calls) }
    }

    /// Only a NaN that could change the kernel's result counts.
    pub fn has_nan_input(&self) -> bool {
        let first = &self.calls[0];
        let is_nan = |at: &usize| match (first.hook.parameters[*at], &first.call.arguments[*at]) {
            (Parameter::Float, Argument::Bits(bits)) => nans::is_nan(Type::F32, *bits),
            (Parameter::Double, Argument::Bits(bits)) => nans::is_nan(Type::F64, *bits),
            _ => false,
        };
        // SAFETY: `bind` has checked the inputs.
        let has_nan = |input: &Input| unsafe { input.has_nan() };
        self.installed.may_meet_nans()
            && (self.installed.chain.bindings.scalars.iter().any(is_nan) || self.bound.float_inputs.iter().any(has_nan))
    }
}
