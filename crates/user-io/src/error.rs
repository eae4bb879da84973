//! What can be wrong with a user's file, option or variable.

use std::io;
use std::path::{Path, PathBuf};

/// An error of another crate, where the only use for it is to show it.
pub type AnyError = Box<dyn std::error::Error + Send + Sync>;

/// Names the file that an error is about.
#[derive(Debug, thiserror::Error)]
#[error("{}: {source}", path.display())]
pub struct InFile {
    path: PathBuf,
    source: AnyError,
}

impl InFile {
    pub fn new(path: &Path, source: impl Into<AnyError>) -> InFile {
        InFile { path: path.into(), source: source.into() }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("it cannot be read: {0}")]
    Io(#[from] io::Error),
    #[error("it is larger than {mebibytes} MiB")]
    TooLarge { mebibytes: u64 },
    #[error(transparent)]
    NotText(AnyError),
}

#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {source}", path.display())]
pub struct CannotWrite {
    pub path: PathBuf,
    pub source: io::Error,
}

#[derive(Debug, thiserror::Error)]
#[error("it must be a number from {least} to {most}")]
pub struct InvalidValue {
    pub least: f64,
    pub most: f64,
}

#[derive(Debug, thiserror::Error)]
pub enum InvalidVariable {
    #[error("OUTBOARD_LINK_TIMEOUT is in seconds, and {0}")]
    LinkTimeout(InvalidValue),
    #[error("OUTBOARD_LEAST_WORK must be a whole number, not `{0}`")]
    LeastWork(String),
    #[error("OUTBOARD_CHUNK_ITERATIONS must be a whole number, not `{0}`")]
    ChunkIterations(String),
    #[error("OUTBOARD_VECTORS must be sse2, avx2 or avx512, not `{0}`")]
    Vectors(String),
}
