//! The file that a report or a flow goes to.

use crate::CannotWrite;
use serde::Serialize;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Opened before the program starts, so that a bad path does not cost a long run its report.
pub struct Destination {
    path: PathBuf,
    file: File,
    /// Whether opening made the file, and nothing has been written to it.
    is_placeholder: bool,
}

impl Destination {
    pub fn open(path: &Path) -> Result<Destination, CannotWrite> {
        let is_placeholder = !path.exists();
        let file = File::options()
            .append(true)
            .create(true)
            .open(path)
            .map_err(|source| CannotWrite { path: path.into(), source })?;
        Ok(Destination { path: path.into(), file, is_placeholder })
    }

    pub fn write(self, report: &impl Serialize) -> Result<(), CannotWrite> {
        self.write_text(&format!("{}\n", serde_json::to_string_pretty(report).unwrap_or_default()))
    }

    pub fn write_text(self, text: &str) -> Result<(), CannotWrite> {
        self.write_bytes(text.as_bytes())
    }

    pub fn write_bytes(mut self, bytes: &[u8]) -> Result<(), CannotWrite> {
        self.is_placeholder = false;
        // A stream such as `/dev/stdout` may be a file that holds the program's output.
        if !self.path.starts_with("/dev") && !self.path.starts_with("/proc") {
            // The program may have cleaned out the folder.
            if self.file.metadata().is_ok_and(|about| about.nlink() == 0) {
                self.file =
                    File::create(&self.path).map_err(|source| CannotWrite { path: self.path.clone(), source })?;
            }
            let _ = self.file.set_len(0);
        }
        self.file.write_all(bytes).map_err(|source| CannotWrite { path: self.path.clone(), source })
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        if self.is_placeholder {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}
