//! What is at a path at one moment.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// A folder comes before what is in it. `None` means that nothing is there.
pub type State = BTreeMap<PathBuf, Option<Node>>;

/// It stays the same when a file is renamed or written to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    device: u64,
    inode: u64,
    /// An inode's number is soon used again.
    pub born: Option<SystemTime>,
}

impl Identity {
    pub fn of(about: &Metadata) -> Identity {
        Identity { device: about.dev(), inode: about.ino(), born: about.created().ok() }
    }

    pub fn without_birth(self) -> Identity {
        Identity { born: None, ..self }
    }
}

/// It changes when a file is written to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp {
    pub identity: Identity,
    len: u64,
    /// Seconds and nanoseconds.
    pub modified: (i64, i64),
}

impl Stamp {
    pub fn of(about: &Metadata) -> Stamp {
        Stamp { identity: Identity::of(about), len: about.len(), modified: (about.mtime(), about.mtime_nsec()) }
    }
}

#[derive(Clone, Debug)]
pub struct Content {
    /// It is `None` if the file cannot be read.
    pub(crate) hash: Option<u128>,
    /// Where its copy is, or why there is none.
    pub copy: Result<PathBuf, String>,
}

#[derive(Clone, Debug)]
pub enum Kind {
    File(Content),
    Folder,
    Link(PathBuf),
    Pipe,
    /// A socket or a device, which is never made again.
    Other,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub kind: Kind,
    pub permissions: u32,
    pub(crate) stamp: Stamp,
    pub(crate) user: u32,
    pub(crate) group: u32,
    /// The extended ones, which include access control lists.
    pub(crate) attributes: Vec<(CString, Vec<u8>)>,
}

impl Node {
    pub(crate) fn new(path: &Path, about: &Metadata, kind: Kind) -> Node {
        let attributes = extended_attributes(path).unwrap_or_default();
        let (user, group) = (about.uid(), about.gid());
        Node { kind, permissions: permissions(about), stamp: Stamp::of(about), user, group, attributes }
    }

    pub fn content(&self) -> Option<&Content> {
        if let Kind::File(content) = &self.kind { Some(content) } else { None }
    }

    pub fn holds_same_as(&self, other: &Node) -> bool {
        match (&self.kind, &other.kind) {
            (Kind::File(own), Kind::File(others)) => match own.hash.zip(others.hash) {
                Some((own, others)) => own == others,
                None => self.stamp == other.stamp,
            },
            (Kind::Link(own), Kind::Link(others)) => own == others,
            (own, others) => std::mem::discriminant(own) == std::mem::discriminant(others),
        }
    }

    /// Whether there is nothing to undo.
    pub(crate) fn is_unchanged_in(&self, later: &Node) -> bool {
        let is_same_time = matches!(self.kind, Kind::Folder) || self.stamp == later.stamp;
        let is_same_node = self.stamp.identity == later.stamp.identity && self.permissions == later.permissions;
        is_same_node && is_same_time && self.holds_same_as(later)
    }
}

pub fn permissions(about: &Metadata) -> u32 {
    about.mode() & 0o7777
}

fn extended_attributes(path: &Path) -> io::Result<Vec<(CString, Vec<u8>)>> {
    let mut names = vec![0; rustix::fs::llistxattr_query(path)?];
    let len = if names.is_empty() { 0 } else { rustix::fs::llistxattr(path, &mut names[..])? };
    let read = |name: &[u8]| {
        let mut value = vec![0; rustix::fs::lgetxattr_query(path, name)?];
        rustix::fs::lgetxattr(path, name, &mut value[..])?;
        Ok((CString::new(name)?, value))
    };
    names[..len].split(|byte| *byte == 0).filter(|name| !name.is_empty()).map(read).collect()
}

/// Whether the path's folder is there. One that has since become a link would lead to somebody else's files.
pub fn has_real_folder(path: &Path) -> io::Result<bool> {
    let Some(folder) = path.parent() else { return Ok(true) };
    match fs::canonicalize(folder) {
        Ok(real) => Ok(real == folder && real.is_dir()),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Err(error),
        Err(_) => Ok(false),
    }
}

/// What is at the path, without following any link.
pub fn look_at(path: &Path) -> io::Result<Option<Metadata>> {
    match fs::symlink_metadata(path) {
        Ok(about) => Ok(has_real_folder(path)?.then_some(about)),
        Err(error) if error.kind() == ErrorKind::NotFound || !has_real_folder(path)? => Ok(None),
        Err(error) => Err(error),
    }
}
