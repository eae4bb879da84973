//! Brings some paths to a saved state.
//!
//! A file keeps its inode where it can, so that its hard links and its readers are as they were: what was renamed is
//! renamed back, and what was edited is rewritten in place.

use crate::blocks;
use crate::error::Error;
use crate::node::{Identity, Kind, Node, Stamp, State, has_real_folder, look_at, permissions};
use crate::store::{Store, open_plain_file};
use rustix::fs::{AtFlags, CWD, Mode, Timespec, Timestamps, UTIME_OMIT, XattrFlags};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

const OWNER_MAY_ENTER_AND_WRITE: u32 = 0o700;
const OWNER_MAY_READ_AND_WRITE: u32 = 0o600;

struct Restorer<'r> {
    store: &'r mut Store,
    target: &'r State,
    /// Where each of the target's nodes is at the moment.
    homes: HashMap<Identity, &'r Path>,
    /// The paths that hold something of another process's.
    obstructed: BTreeSet<PathBuf>,
}

type Step<'r> = fn(&mut Restorer<'r>, &'r Path, Option<&'r Node>) -> io::Result<()>;

#[derive(PartialEq)]
enum Order {
    FoldersFirst,
    ContentsFirst,
}

/// Gives the paths that were left as they are, because another process has written there.
pub fn restore(store: &mut Store, target: &State) -> Result<BTreeSet<PathBuf>, Error> {
    let mut restorer = Restorer { store, target, homes: HashMap::new(), obstructed: BTreeSet::new() };
    restorer.each(Order::FoldersFirst, Restorer::unlock_folder)?;
    restorer.find_homes();
    // This frees the old names of what was renamed.
    restorer.each(Order::ContentsFirst, Restorer::remove_unless_moved)?;
    // A folder may still hold what is about to move out.
    restorer.obstructed.clear();
    restorer.each(Order::FoldersFirst, Restorer::move_back)?;
    restorer.each(Order::ContentsFirst, Restorer::remove_misfit)?;
    restorer.find_homes();
    restorer.each(Order::FoldersFirst, Restorer::fill)?;
    restorer.each(Order::ContentsFirst, Restorer::set_permissions_and_time)?;
    Ok(restorer.obstructed)
}

fn allow(path: &Path, about: &Metadata, bits: u32) {
    if permissions(about) & bits != bits {
        _ = fs::set_permissions(path, Permissions::from_mode(permissions(about) | bits));
    }
}

fn is_same_kind(path: &Path, about: &Metadata, node: &Node) -> bool {
    match &node.kind {
        Kind::File(_) => about.is_file(),
        Kind::Folder => about.is_dir(),
        Kind::Link(target) => fs::read_link(path).is_ok_and(|own| own == *target),
        Kind::Pipe => about.file_type().is_fifo(),
        Kind::Other => Identity::of(about) == node.stamp.identity,
    }
}

fn is_node(about: &Metadata, node: &Node) -> bool {
    // An overlay gives a file a new birth when it is first written to.
    Identity::of(about).without_birth() == node.stamp.identity.without_birth()
}

fn create(path: &Path, node: &Node) -> io::Result<()> {
    match &node.kind {
        Kind::File(_) => _ = File::options().write(true).create_new(true).mode(OWNER_MAY_READ_AND_WRITE).open(path)?,
        Kind::Folder => fs::DirBuilder::new().mode(OWNER_MAY_ENTER_AND_WRITE).create(path)?,
        Kind::Link(target) => std::os::unix::fs::symlink(target, path)?,
        Kind::Pipe => rustix::fs::mkfifoat(CWD, path, Mode::from_raw_mode(OWNER_MAY_READ_AND_WRITE))?,
        Kind::Other => return Ok(()),
    }
    // Only root may give a file away, but a member may still give it to its group.
    _ = std::os::unix::fs::lchown(path, Some(node.user), Some(node.group))
        .or_else(|_| std::os::unix::fs::lchown(path, None, Some(node.group)));
    for (name, value) in &node.attributes {
        _ = rustix::fs::lsetxattr(path, name.as_c_str(), value, XattrFlags::empty());
    }
    Ok(())
}

impl<'r> Restorer<'r> {
    fn each(&mut self, order: Order, step: Step<'r>) -> Result<(), Error> {
        let mut entries: Vec<_> = self.target.iter().collect();
        if order == Order::ContentsFirst {
            entries.reverse();
        }
        for (path, node) in entries {
            if !self.obstructed.contains(path) {
                step(self, path, node.as_ref())
                    .map_err(|source| Error::CannotRestore { path: path.clone(), source })?;
            }
        }
        Ok(())
    }

    fn find_homes(&mut self) {
        let wanted: HashSet<Identity> = self.target.values().flatten().map(|node| node.stamp.identity).collect();
        self.homes.clear();
        for (path, node) in self.target {
            let Ok(Some(about)) = look_at(path) else { continue };
            let identity = Identity::of(&about);
            // Of several hard links, one that is in its place stays there.
            let is_in_place = node.as_ref().is_some_and(|node| is_node(&about, node));
            if wanted.contains(&identity) && (is_in_place || !self.homes.contains_key(&identity)) {
                self.homes.insert(identity, path);
            }
        }
    }

    fn obstruct(&mut self, path: &Path) -> io::Result<()> {
        self.obstructed.insert(path.into());
        Ok(())
    }

    fn unlock_folder(&mut self, path: &Path, _: Option<&Node>) -> io::Result<()> {
        look_at(path)?.filter(Metadata::is_dir).iter().for_each(|about| allow(path, about, OWNER_MAY_ENTER_AND_WRITE));
        Ok(())
    }

    fn remove_unless_moved(&mut self, path: &Path, node: Option<&Node>) -> io::Result<()> {
        let is_wanted = look_at(path)?.is_some_and(|about| self.homes.contains_key(&Identity::of(&about)));
        if is_wanted { Ok(()) } else { self.remove_misfit(path, node) }
    }

    fn remove_misfit(&mut self, path: &Path, node: Option<&Node>) -> io::Result<()> {
        let Some(about) = look_at(path)? else { return Ok(()) };
        let lives_elsewhere = |node: &Node| {
            let home = self.homes.get(&node.stamp.identity).and_then(|home| fs::symlink_metadata(home).ok());
            home.is_some_and(|home| is_node(&home, node))
        };
        let will_do = |node: &Node| is_node(&about, node) || !about.is_file() && !lives_elsewhere(node);
        if node.is_some_and(|node| is_same_kind(path, &about, node) && will_do(node)) {
            return Ok(());
        }
        if about.is_file() && self.store.backed_up(&about).is_none() {
            return self.obstruct(path);
        }
        match if about.is_dir() { fs::remove_dir(path) } else { fs::remove_file(path) } {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {
                if node.is_some_and(|node| matches!(node.kind, Kind::Folder)) { Ok(()) } else { self.obstruct(path) }
            }
            removed => removed,
        }
    }

    /// A folder takes its contents along, and only paths of the target are put right afterwards.
    fn may_carry(&self, from: &Path, to: &Path) -> bool {
        let is_covered = |entry: walkdir::DirEntry| {
            let within = entry.path().strip_prefix(from).unwrap_or(entry.path());
            self.target.contains_key(entry.path()) && self.target.contains_key(&to.join(within))
        };
        let contents = WalkDir::new(from).follow_root_links(false).min_depth(1);
        contents.into_iter().all(|entry| entry.is_ok_and(is_covered))
    }

    fn move_back(&mut self, path: &Path, node: Option<&Node>) -> io::Result<()> {
        let Some((node, home)) = node.and_then(|node| Some((node, *self.homes.get(&node.stamp.identity)?))) else {
            return Ok(());
        };
        let belongs_there = self.target[home].as_ref().is_some_and(|own| own.stamp.identity == node.stamp.identity);
        let is_there = look_at(home)?.is_some_and(|about| is_node(&about, node));
        if is_there
            && !belongs_there
            && look_at(path)?.is_none()
            && has_real_folder(path)?
            && self.may_carry(home, path)
        {
            // If this fails, the copy is used.
            _ = fs::rename(home, path);
        }
        Ok(())
    }

    fn fill(&mut self, path: &'r Path, node: Option<&Node>) -> io::Result<()> {
        let Some(node) = node else { return Ok(()) };
        let mut is_empty = false;
        if look_at(path)?.is_none() {
            if !has_real_folder(path)? {
                return self.obstruct(path);
            }
            let other_name = self.homes.get(&node.stamp.identity).filter(|_| node.content().is_some());
            if other_name.is_none_or(|name| fs::hard_link(name, path).is_err()) {
                create(path, node)?;
                self.homes.insert(node.stamp.identity, path);
                is_empty = true;
            }
        }
        let Some((content, about)) = node.content().zip(look_at(path)?) else { return Ok(()) };
        let has_only_moved = content.copy.is_err() && Stamp::of(&about) == node.stamp;
        match self.store.backed_up(&about).filter(|_| !is_empty) {
            Some(hash) if Some(hash) == content.hash => return Ok(()),
            None if has_only_moved => return Ok(()),
            None if !is_empty => return self.obstruct(path),
            _ => {}
        }
        let copy = File::open(content.copy.clone().map_err(io::Error::other)?)?;
        allow(path, &about, OWNER_MAY_READ_AND_WRITE);
        let file = open_plain_file(path, File::options().write(true).truncate(true))?;
        blocks::copy(&copy, &file)?;
        // A network's file system sets the time when the file is closed.
        drop(file);
        self.note_restored(path, node)
    }

    fn note_restored(&mut self, path: &Path, node: &Node) -> io::Result<()> {
        if let Some(hash) = node.content().filter(|content| content.copy.is_ok()).and_then(|content| content.hash) {
            self.store.note_backed_up(&fs::symlink_metadata(path)?, hash);
        }
        Ok(())
    }

    /// Only the owner may set these, and then only the owner can have changed the permissions.
    fn set_permissions_and_time(&mut self, path: &Path, node: Option<&Node>) -> io::Result<()> {
        let Some((node, about)) = node.zip(look_at(path)?) else { return Ok(()) };
        if !about.is_symlink() && permissions(&about) != node.permissions {
            _ = fs::set_permissions(path, Permissions::from_mode(node.permissions));
        }
        let (tv_sec, tv_nsec) = node.stamp.modified;
        let last_access = Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT };
        let times = Timestamps { last_access, last_modification: Timespec { tv_sec, tv_nsec } };
        _ = rustix::fs::utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW);
        self.note_restored(path, node)
    }
}
