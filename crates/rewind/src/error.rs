//! Why a run is not recorded, or not undone.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot keep copies of the program's files in {}: {source}; set TMPDIR to another folder", folder.display())]
    NoStore { folder: PathBuf, source: io::Error },
    #[error("cannot watch the program's files: {0}")]
    CannotWatch(io::Error),
    /// Nothing has been changed.
    #[error("cannot keep a copy of {}: {why}", path.display())]
    NoCopy { path: PathBuf, why: String },
    /// Some files may be in either state.
    #[error("cannot put {} back: {source}", path.display())]
    CannotRestore { path: PathBuf, source: io::Error },
}
