//! Notices files that other processes write too. Undoing the program's part would take theirs with it.
//!
//! It can miss a writer, such as one on another machine.

use crate::node::Identity;
use procfs::process::{FDPermissions, FDTarget};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use std::collections::{HashMap, HashSet};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

/// A file that is not there after so many ticks was not created.
const MAX_TRIES: u32 = 5;

/// A file that is closed after writing more often than the program has opened it has another writer.
pub struct CloseCounter {
    events: Option<OwnedFd>,
    /// By inotify's number for the file: which it is, and the program's opens less everybody's closes.
    balances: HashMap<i32, (Identity, i64)>,
    /// The program's opens of files that are not watched yet.
    uncounted: HashMap<PathBuf, i64>,
    /// Files that were about to be created, and how often each has been looked for.
    awaited: Vec<(PathBuf, u32)>,
}

impl CloseCounter {
    pub fn new() -> CloseCounter {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
        CloseCounter { events, balances: HashMap::new(), uncounted: HashMap::new(), awaited: Vec::new() }
    }

    pub fn program_opens(&mut self, path: &Path) {
        *self.uncounted.entry(path.into()).or_default() += 1;
        if !self.watch(path) {
            self.awaited.push((path.into(), 0));
        }
    }

    fn watch(&mut self, path: &Path) -> bool {
        // Equal events in a row are merged, so opens are wanted to keep closes apart.
        let wanted = WatchFlags::OPEN | WatchFlags::CLOSE_WRITE | WatchFlags::DONT_FOLLOW;
        let Some(number) = self.events.as_ref().and_then(|own| inotify::add_watch(own, path, wanted).ok()) else {
            return false;
        };
        let Ok(about) = std::fs::symlink_metadata(path) else { return false };
        let opens = self.uncounted.remove(path).unwrap_or(0);
        self.balances.entry(number).or_insert((Identity::of(&about), 0)).1 += opens;
        true
    }

    pub fn catch_up(&mut self) {
        for (path, tries) in std::mem::take(&mut self.awaited) {
            if !self.watch(&path) && tries < MAX_TRIES {
                self.awaited.push((path, tries + 1));
            }
        }
        let Some(events) = &self.events else { return };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut reader = inotify::Reader::new(events, &mut buffer);
        while let Ok(event) = reader.next() {
            if event.events().contains(ReadFlags::CLOSE_WRITE) {
                self.balances.entry(event.wd()).and_modify(|(_, balance)| *balance -= 1);
            }
        }
    }

    pub fn written_by_others(mut self) -> HashSet<Identity> {
        self.catch_up();
        self.balances.into_values().filter(|(_, balance)| *balance < 0).map(|(identity, _)| identity).collect()
    }
}

/// The files that any process has open for writing, as far as this user may know. That includes this process's own.
pub fn open_for_writing() -> HashSet<PathBuf> {
    let processes = procfs::process::all_processes().into_iter().flatten().flatten();
    let descriptors = processes.filter_map(|process| process.fd().ok()).flatten().flatten();
    let writing = descriptors.filter(|descriptor| descriptor.mode().contains(FDPermissions::WRITE));
    writing.filter_map(|own| if let FDTarget::Path(path) = own.target { Some(path) } else { None }).collect()
}
