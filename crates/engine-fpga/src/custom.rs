//! Users' own modules.

use crate::tree::identifier;
use serde::{Deserialize, Serialize};

/// It bounds the delay lines that wait for a module. A judgement of what no pipeline needs.
const MAX_LATENCY: u32 = 1000;

/// A user's module, which a kernel calls as an `extern` function of the same name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Custom {
    pub module: String,
    pub text: String,
    /// The enabled cycles from its operands to its result.
    pub latency: u32,
}

/// The caller names the file.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum CustomError {
    #[error("it must hold a module of its own name, which is a plain word that does not start with `ob_`")]
    BadName,
    #[error("the latency is from 1 to {MAX_LATENCY} cycles")]
    BadLatency,
}

impl Custom {
    pub fn new(module: &str, text: String, latency: u32) -> Result<Custom, CustomError> {
        let words: Vec<&str> =
            text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect();
        let is_declared = words.windows(2).any(|pair| pair == ["module", module]);
        if identifier(module) != module || module.starts_with("ob_") || !is_declared {
            return Err(CustomError::BadName);
        }
        if !(1..=MAX_LATENCY).contains(&latency) {
            return Err(CustomError::BadLatency);
        }
        Ok(Custom { module: module.into(), text, latency })
    }
}
