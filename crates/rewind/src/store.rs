//! The folder of copies. It mirrors the files' paths, so that a user can find them after a crash.

use crate::blocks;
use crate::error::Error;
use crate::node::{Content, Kind, Node, Stamp, look_at};
use rustix::fs::{Access, OFlags};
use std::collections::{HashMap, HashSet};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};
use walkdir::WalkDir;

/// Unlike `/tmp`, it is on a disk and outlasts a restart.
const USUAL_PLACE: &str = "/var/tmp";
/// A file's times may be this coarse, so a younger file can change again without their showing it.
const SETTLING_SECONDS: i64 = 2;
const README: &str = "\
These are copies that `outboard compare` has made of the files that a program changed.
Each folder has them under their full paths. Odd runs were alone, and even ones with Outboard.

  runN-before   the files as they were before run N changed them
  runN-after    the files as run N left them

Remove this folder when you have no use for it.
";

pub struct Store {
    root: PathBuf,
    /// The program may need the same disk, so half of what was free at the start is left to it.
    reserved_bytes: u64,
    copies: HashMap<u128, PathBuf>,
    /// The hashes of files that need not be read again, by their stamps and the time of their last change of any kind.
    settled: HashMap<(Stamp, i64, i64), u128>,
    /// The hashes of the files that are safe to replace.
    backed_up: HashMap<Stamp, u128>,
}

fn free_bytes(folder: &Path) -> io::Result<u64> {
    let about = rustix::fs::statvfs(folder)?;
    // A file system in memory may have no limit.
    Ok(if about.f_blocks == 0 { u64::MAX } else { about.f_bavail.saturating_mul(about.f_frsize) })
}

/// Something else may have taken the file's place since it was looked at.
pub fn open_plain_file(path: &Path, options: &mut fs::OpenOptions) -> io::Result<File> {
    options.custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32).open(path)
}

impl Store {
    pub fn create() -> Result<Store, Error> {
        let is_usual =
            std::env::var_os("TMPDIR").is_none() && rustix::fs::access(USUAL_PLACE, Access::WRITE_OK).is_ok();
        let folder = if is_usual { USUAL_PLACE.into() } else { std::env::temp_dir() };
        let create = || {
            let private = fs::Permissions::from_mode(0o700);
            let root = tempfile::Builder::new().prefix("outboard-compare-").permissions(private).tempdir_in(&folder)?;
            fs::write(root.path().join("README"), README)?;
            Ok((free_bytes(root.path())? / 2, fs::canonicalize(root.keep())?))
        };
        let (reserved_bytes, root) = create().map_err(|source| Error::NoStore { folder: folder.clone(), source })?;
        Ok(Store { root, reserved_bytes, copies: HashMap::new(), settled: HashMap::new(), backed_up: HashMap::new() })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A shelf holds the files of one moment.
    pub fn save(&mut self, shelf: &str, path: &Path) -> io::Result<Option<Node>> {
        let Some(about) = look_at(path)? else { return Ok(None) };
        let kind = match about.file_type() {
            own if own.is_file() => Kind::File(self.save_content(shelf, path, &about)),
            own if own.is_dir() => Kind::Folder,
            own if own.is_symlink() => Kind::Link(fs::read_link(path)?),
            own if own.is_fifo() => Kind::Pipe,
            _ => Kind::Other,
        };
        Ok(Some(Node::new(path, &about, kind)))
    }

    fn save_content(&mut self, shelf: &str, path: &Path, about: &Metadata) -> Content {
        let opened = open_plain_file(path, File::options().read(true));
        let (hash, file) = match opened.and_then(|file| Ok((self.hash(&file, about)?, file))) {
            Ok(read) => read,
            Err(error) => return Content { hash: None, copy: Err(error.to_string()) },
        };
        let copy = self.root.join(shelf).join(path.strip_prefix("/").unwrap_or(path));
        if let Err(error) = self.copy(&file, about, hash, &copy) {
            self.backed_up.remove(&Stamp::of(about));
            return Content { hash: Some(hash), copy: Err(error.to_string()) };
        }
        self.note_backed_up(about, hash);
        Content { hash: Some(hash), copy: Ok(copy) }
    }

    fn hash(&mut self, file: &File, about: &Metadata) -> io::Result<u128> {
        let key = (Stamp::of(about), about.ctime(), about.ctime_nsec());
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs() as i64);
        let hash = self.settled.get(&key).map_or_else(|| blocks::hash(file), |hash| Ok(*hash))?;
        if now - about.ctime() > SETTLING_SECONDS {
            self.settled.insert(key, hash);
        }
        Ok(hash)
    }

    fn copy(&mut self, file: &File, about: &Metadata, hash: u128, copy: &Path) -> io::Result<()> {
        fs::create_dir_all(copy.parent().unwrap_or(copy))?;
        if self.copies.get(&hash).is_some_and(|same| fs::hard_link(same, copy).is_ok()) {
            return Ok(());
        }
        if free_bytes(&self.root)?.saturating_sub(about.blocks() * 512) < self.reserved_bytes {
            let folder = self.root.parent().unwrap_or(&self.root).display();
            return Err(io::Error::other(format!("there is too little room in {folder}")));
        }
        // Half a copy must not pass for a whole one.
        let partial = tempfile::Builder::new().suffix(".partial").tempfile_in(&self.root)?;
        blocks::copy(file, partial.as_file())?;
        if Stamp::of(&file.metadata()?) != Stamp::of(about) {
            return Err(io::Error::other("it changed while it was being copied"));
        }
        partial.persist(copy)?;
        self.copies.insert(hash, copy.into());
        Ok(())
    }

    pub fn note_backed_up(&mut self, about: &Metadata, hash: u128) {
        self.backed_up.insert(Stamp::of(about), hash);
    }

    /// The file's hash, if the store has what the file holds now.
    pub fn backed_up(&self, about: &Metadata) -> Option<u128> {
        self.backed_up.get(&Stamp::of(about)).copied()
    }

    /// Has the copies outlast a loss of power.
    pub fn flush(&self) {
        _ = File::open(&self.root).map(rustix::fs::syncfs);
    }

    pub fn remove_shelf(&self, shelf: &str) {
        _ = fs::remove_dir_all(self.root.join(shelf));
    }

    pub fn remove_all_but(&self, kept: &HashSet<&Path>) {
        for entry in WalkDir::new(&self.root).contents_first(true).into_iter().flatten() {
            let is_needed_guide = !kept.is_empty() && entry.path() == self.root.join("README");
            if entry.file_type().is_dir() {
                _ = fs::remove_dir(entry.path());
            } else if !kept.contains(entry.path()) && !is_needed_guide {
                _ = fs::remove_file(entry.path());
            }
        }
    }
}
