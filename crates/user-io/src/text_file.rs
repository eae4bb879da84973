//! Reads a file of the user's as text, however an editor saved it.

use crate::{AnyError, InFile, Unreadable};
use outboard_flow::document::decode;
use std::io::Read;
use std::path::Path;

/// A safety limit, far above any file that a person edits.
const MAX_MEBIBYTES: u64 = 16;

pub fn read_text(path: &Path) -> Result<String, Unreadable> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take((MAX_MEBIBYTES << 20) + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_MEBIBYTES << 20 {
        return Err(Unreadable::TooLarge { mebibytes: MAX_MEBIBYTES });
    }
    decode(&bytes).map_err(|why| Unreadable::NotText(why.into()))
}

/// Reads and parses a file. Any error names it.
pub fn read_with<T, E: Into<AnyError>>(path: &Path, parse: impl FnOnce(&str) -> Result<T, E>) -> Result<T, InFile> {
    let text = read_text(path).map_err(|why| InFile::new(path, why))?;
    parse(&text).map_err(|why| InFile::new(path, why))
}
