//! Writes the stages of compiling to files in `$OUTBOARD_DUMP`, for developers.
#![forbid(unsafe_code)]

use std::io::Write;

/// Appends to the file `name.ending`. The text is made only if it is wanted.
pub fn dump(name: &str, ending: &str, text: impl FnOnce() -> String) {
    if let Some(folder) = std::env::var_os("OUTBOARD_DUMP") {
        let path = std::path::Path::new(&folder).join(format!("{name}.{ending}"));
        let file = std::fs::File::options().append(true).create(true).open(path);
        let _ = file.and_then(|mut file| file.write_all(text().as_bytes()));
    }
}

pub fn is_wanted() -> bool {
    std::env::var_os("OUTBOARD_DUMP").is_some()
}
