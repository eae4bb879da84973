//! Why the agent could not install or use a kernel.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, IntoStaticStr, VariantNames, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum AgentReason {
    #[error("there is no executable memory to be had near its code")]
    NoRoomNearCode,
}
