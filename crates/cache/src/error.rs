//! Why the cache cannot be used.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no cache folder: set OUTBOARD_CACHE_DIR")]
    NoFolder,
    #[error("the cache folder {} cannot be used: {source}; set OUTBOARD_CACHE_DIR to another", folder.display())]
    Unusable { folder: PathBuf, source: io::Error },
    #[error("the cache folder {} is not used, because others can write to it: own it and `chmod 700` it", .0.display())]
    NotPrivate(PathBuf),
    #[error("the cache is not used, because /proc/self/exe gives no build ID to tell this build's entries by")]
    UnknownBuild,
    #[error("cannot remove {}: {source}", path.display())]
    CannotRemove { path: PathBuf, source: io::Error },
}
