//! Which words may name a size, a scalar, an array, a function or a loop counter.

use crate::Op;

const RESERVED: &str = "kernel size scalar require in out temp rows stride extern for if do let eval gather escape when and or \
                        true false index choose";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    #[error("`{0:.40}` is not a name")]
    NotAWord(String),
    #[error("`{0}` is a reserved word")]
    Reserved(String),
    #[error("`{0}` is already declared")]
    AlreadyDeclared(String),
}

pub fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Checks a name that is about to be declared. `is_taken` says whether something in scope already has it.
pub fn check_name(name: &str, is_taken: bool) -> Result<(), NameError> {
    if !is_word(name) {
        Err(NameError::NotAWord(name.into()))
    } else if RESERVED.split(' ').any(|word| word == name) || Op::ALL.iter().any(|op| op.name() == name) {
        Err(NameError::Reserved(name.into()))
    } else if is_taken {
        Err(NameError::AlreadyDeclared(name.into()))
    } else {
        Ok(())
    }
}
