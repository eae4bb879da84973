//! What an observer is told.

use std::path::PathBuf;

/// What a process is about to try. Each path is absolute, and leads through no symbolic link.
#[derive(Debug, PartialEq, Eq)]
pub enum Change {
    /// Opening for writing.
    Open {
        path: PathBuf,
        may_create: bool,
        must_create: bool,
    },
    /// Setting a length, permissions or times.
    Adjust(PathBuf),
    /// Making a folder, a symbolic link, a pipe or a socket.
    Create(PathBuf),
    Remove(PathBuf),
    /// Making a hard link. The file may have no name yet.
    Link {
        existing: Option<PathBuf>,
        new: PathBuf,
    },
    Rename {
        from: PathBuf,
        to: PathBuf,
        may_replace: bool,
    },
    Exchange([PathBuf; 2]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Permission {
    Granted,
    /// The call fails with `EACCES`.
    Denied,
}

pub trait Observer: Send + 'static {
    fn before(&mut self, change: Change) -> Permission;

    /// A process of this name is changing a file, and which one cannot be told.
    fn missed(&mut self, process: String);

    /// Called before each change, and many times a second.
    fn tick(&mut self);
}
