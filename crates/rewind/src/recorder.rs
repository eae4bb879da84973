//! Saves each path before one run first changes it, and again when the run has ended.

use crate::node::{Identity, State, look_at};
use crate::outsiders::{CloseCounter, open_for_writing};
use crate::store::Store;
use outboard_write_watch::{Change, Observer, Permission};
use rustix::fs::Access;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use walkdir::WalkDir;

/// What is written there is not kept in a file.
const NOT_FILES: [&str; 2] = ["/proc", "/sys"];

/// What one run has done to files.
#[derive(Default)]
pub struct Recording {
    pub(crate) number: usize,
    /// These two have the same paths, each of which the run has changed.
    pub(crate) before: State,
    pub(crate) after: State,
    /// Changed files that another process writes too.
    pub(crate) shared: BTreeSet<PathBuf>,
    /// Changed paths that cannot be looked at.
    pub unreadable: BTreeSet<PathBuf>,
    /// The names of processes whose changes could not be followed.
    pub missed: BTreeSet<String>,
    /// How long the program was held up while copies were made.
    pub held_up: Duration,
    pub has_survivors: bool,
}

impl Recording {
    pub(crate) fn shelves(&self) -> [String; 2] {
        ["before", "after"].map(|moment| format!("run{}-{moment}", self.number))
    }
}

/// The watch's thread has it while the program runs.
#[derive(Clone)]
pub struct SharedStore(Arc<Mutex<Store>>);

impl SharedStore {
    pub fn new(store: Store) -> SharedStore {
        SharedStore(Arc::new(Mutex::new(store)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Store> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct Recorder {
    store: SharedStore,
    is_exempt: fn(&Path) -> bool,
    recording: Recording,
    /// Where each saved file was first met. By another of its hard links it may have changed since.
    first_names: HashMap<Identity, PathBuf>,
    /// The old names of files that the run has given a new hard link.
    linked: HashMap<Identity, PathBuf>,
    /// The paths at which the program may have put another file, or none.
    replaced: HashSet<PathBuf>,
    closes: CloseCounter,
}

fn existing(path: &Path) -> Option<Metadata> {
    std::fs::symlink_metadata(path).ok()
}

impl Recorder {
    pub fn new(store: SharedStore, number: usize, is_exempt: fn(&Path) -> bool) -> Recorder {
        Recorder {
            store,
            is_exempt,
            recording: Recording { number, ..Recording::default() },
            first_names: HashMap::new(),
            linked: HashMap::new(),
            replaced: HashSet::new(),
            closes: CloseCounter::new(),
        }
    }

    fn save(&mut self, path: &Path) {
        if self.recording.before.contains_key(path) || (self.is_exempt)(path) {
            return;
        }
        let started = Instant::now();
        let is_told_apart = |about: &Metadata| about.nlink() > 1 || Identity::of(about).born.is_some();
        let file = look_at(path).ok().flatten().filter(|about| about.is_file() && is_told_apart(about));
        let first_name = file.map(|about| self.first_names.entry(Identity::of(&about)).or_insert_with(|| path.into()));
        let saved = match first_name.and_then(|name| self.recording.before.get(name)) {
            Some(node) => Ok(node.clone()),
            None => self.store.lock().save(&self.recording.shelves()[0], path),
        };
        match saved {
            Ok(node) => _ = self.recording.before.insert(path.into(), node),
            Err(_) => _ = self.recording.unreadable.insert(path.into()),
        }
        self.recording.held_up += started.elapsed();
    }

    fn save_before_editing(&mut self, path: &Path, about: &Metadata) {
        if let Some(old_name) = self.linked.remove(&Identity::of(about)) {
            self.save(&old_name);
        }
        self.save(path);
    }

    fn save_before_replacing(&mut self, path: &Path) {
        self.save(path);
        self.replaced.insert(path.into());
    }

    /// Renaming a folder changes every path in it.
    fn save_before_moving(&mut self, from: &Path, to: &Path) {
        let Some(about) = existing(from) else { return };
        self.save_before_replacing(from);
        self.save_before_replacing(to);
        let contents = about.is_dir().then(|| WalkDir::new(from).min_depth(1).same_file_system(true));
        for entry in contents.into_iter().flatten().flatten() {
            let within = entry.path().strip_prefix(from).unwrap_or(entry.path());
            self.save_before_replacing(entry.path());
            self.save_before_replacing(&to.join(within));
        }
    }

    /// A call that must fail is left out. What then happens at its path is another process's doing.
    fn record(&mut self, change: &Change) {
        match change {
            Change::Open { path, may_create, must_create } => {
                match existing(path) {
                    None if *may_create => self.save_before_replacing(path),
                    Some(about) if about.is_file() && !must_create && may_write(path) => {
                        self.save_before_editing(path, &about);
                    }
                    _ => return,
                }
                self.closes.program_opens(path);
            }
            Change::Adjust(path) => {
                let about = existing(path).filter(|about| about.is_file() || about.is_dir());
                about.iter().for_each(|about| self.save_before_editing(path, about));
            }
            Change::Create(path) if existing(path).is_none() => self.save_before_replacing(path),
            Change::Remove(path) if existing(path).is_some() => self.save_before_replacing(path),
            Change::Link { existing: old_name, new } if existing(new).is_none() => {
                self.save_before_replacing(new);
                if let Some((name, about)) = old_name.as_ref().and_then(|name| Some((name, existing(name)?))) {
                    self.linked.entry(Identity::of(&about)).or_insert_with(|| name.clone());
                }
            }
            Change::Rename { from, to, may_replace } if *may_replace || existing(to).is_none() => {
                self.save_before_moving(from, to);
            }
            Change::Exchange([one, other]) => {
                self.save_before_moving(one, other);
                self.save_before_moving(other, one);
            }
            Change::Create(_) | Change::Remove(_) | Change::Link { .. } | Change::Rename { .. } => {}
        }
    }

    pub fn finish(self, has_survivors: bool) -> Recording {
        let Recorder { store, mut recording, replaced, closes, .. } = self;
        let (written_by_others, shelf) = (closes.written_by_others(), &recording.shelves()[1]);
        let still_open = if recording.before.is_empty() { HashSet::new() } else { open_for_writing() };
        for (path, before) in std::mem::take(&mut recording.before) {
            let saved = store.lock().save(shelf, &path);
            let Ok(after) = saved else {
                recording.unreadable.insert(path);
                continue;
            };
            match (&before, &after) {
                (None, None) => continue,
                (Some(before), Some(after)) if before.is_unchanged_in(after) => continue,
                _ => {}
            }
            let [old, new] = [&before, &after].map(|node| node.as_ref().map(|node| node.stamp.identity));
            // An overlay gives a file a new birth when it is first written to.
            let is_swapped = old.map(Identity::without_birth) != new.map(Identity::without_birth);
            if still_open.contains(&path)
                || [old, new].iter().flatten().any(|identity| written_by_others.contains(identity))
                || is_swapped && !replaced.contains(&path)
            {
                recording.shared.insert(path.clone());
            }
            recording.before.insert(path.clone(), before);
            recording.after.insert(path, after);
        }
        Recording { has_survivors, ..recording }
    }
}

fn may_write(path: &Path) -> bool {
    rustix::fs::access(path, Access::WRITE_OK).is_ok()
}

impl Observer for Recorder {
    fn before(&mut self, change: Change) -> Permission {
        let (paths, moved) = match &change {
            Change::Open { path, .. } | Change::Adjust(path) | Change::Create(path) => (vec![path], 0),
            Change::Remove(path) | Change::Link { new: path, .. } => (vec![path], 0),
            Change::Rename { from, to, .. } => (vec![from, to], 1),
            Change::Exchange([one, other]) => (vec![one, other], 2),
        };
        let store = self.store.lock().root().to_owned();
        // A program may clean out the temporary folder, and the copies must outlast that.
        if paths.iter().any(|path| path.starts_with(&store))
            || paths[..moved].iter().any(|path| store.starts_with(path))
        {
            return Permission::Denied;
        }
        if !NOT_FILES.iter().any(|folder| paths[0].starts_with(folder)) {
            self.record(&change);
        }
        Permission::Granted
    }

    fn missed(&mut self, process: String) {
        self.recording.missed.insert(process);
    }

    fn tick(&mut self) {
        self.closes.catch_up();
    }
}
