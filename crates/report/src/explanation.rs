//! A reason as a report stores it.

use outboard_reason::Reason;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Explanation {
    reason: String,
    /// Text, since a later release may have codes that this one does not know.
    reason_code: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instruction: Option<String>,
}

impl From<Reason> for Explanation {
    fn from(reason: Reason) -> Explanation {
        Explanation {
            reason: reason.to_string(),
            reason_code: Some(reason.cause.code().into()),
            instruction: reason.instruction,
        }
    }
}

impl std::fmt::Display for Explanation {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.instruction {
            Some(instruction) => write!(out, "{} (at {instruction})", self.reason),
            None => out.write_str(&self.reason),
        }
    }
}
