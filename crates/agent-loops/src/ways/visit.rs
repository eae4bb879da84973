//! What each way is told.

use crate::call::AdmittedCall;
use outboard_agent_patch::Context;

/// A thread that stands at a loop's site.
pub struct Visit<'a> {
    pub context: &'a mut Context,
    /// `None` if the region has no kernel whose guard admits this call.
    pub call: Option<&'a AdmittedCall<'a>>,
}
