//! Reads a file of the user's as text, however an editor saved it.

use outboard_flow::document::decode;
use std::io::Read;
use std::path::Path;

const MAX_FILE_BYTES: u64 = 16 << 20;

pub fn read_text(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|why| format!("it cannot be read: {why}"))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        Err(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20))
    } else {
        decode(&bytes)
    }
}
