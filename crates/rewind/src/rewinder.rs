//! A series of runs that all have the same start.

use crate::error::Error;
use crate::node::{Node, State};
use crate::recorder::{Recorder, Recording, SharedStore};
use crate::restore::restore;
use crate::store::Store;
use outboard_write_watch::{Watch, Watched};
use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

/// How long a program's children may go on after it. A judgement: enough to finish a file, and a daemon never ends.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Rewinder {
    store: SharedStore,
    is_exempt: fn(&Path) -> bool,
    runs: usize,
    /// These two are neither undone nor compared.
    shared: BTreeSet<PathBuf>,
    given_up: BTreeSet<PathBuf>,
}

pub struct RunUnderWay(Watch<Recorder>);

/// What each of two runs has left at a path that either has changed.
pub struct Outcome<'r> {
    pub path: &'r Path,
    pub before: Option<&'r Node>,
    pub after: [Option<&'r Node>; 2],
}

/// The files of `state` that have no copy. One that `other` has under another name is safe, since it is only renamed.
fn lacking_copies<'s>(state: &'s State, other: &State) -> impl Iterator<Item = (&'s PathBuf, &'s String)> + use<'s> {
    let key = |node: &Node| Some((node.stamp, node.content()?.hash));
    let elsewhere: HashSet<_> = other.values().flatten().filter_map(key).collect();
    state.iter().filter_map(move |(path, node)| {
        let node = node.as_ref().filter(|node| key(node).is_some_and(|key| !elsewhere.contains(&key)))?;
        Some((path, node.content()?.copy.as_ref().err()?))
    })
}

impl Rewinder {
    /// Changes to exempt paths are not recorded.
    pub fn new(is_exempt: fn(&Path) -> bool) -> Result<Rewinder, Error> {
        let store = SharedStore::new(Store::create()?);
        Ok(Rewinder { store, is_exempt, runs: 0, shared: BTreeSet::new(), given_up: BTreeSet::new() })
    }

    /// Where the copies are.
    pub fn folder(&self) -> PathBuf {
        self.store.lock().root().into()
    }

    /// The changed paths that other processes write too.
    pub fn shared(&self) -> &BTreeSet<PathBuf> {
        &self.shared
    }

    /// The expendable files that could not be undone.
    pub fn given_up(&self) -> &BTreeSet<PathBuf> {
        &self.given_up
    }

    /// The command is then to be spawned once, and dropped.
    pub fn watch(&mut self, command: &mut Command) -> Result<RunUnderWay, Error> {
        self.runs += 1;
        let recorder = Recorder::new(self.store.clone(), self.runs, self.is_exempt);
        Watch::start(command, recorder).map(RunUnderWay).map_err(Error::CannotWatch)
    }

    /// For when the command has ended.
    pub fn finish(&mut self, run: RunUnderWay) -> Recording {
        let Watched { observer, has_survivors } = run.0.finish(PATIENCE);
        let recording = observer.finish(has_survivors);
        self.shared.extend(recording.shared.iter().cloned());
        recording
    }

    fn is_followed(&self, path: &Path) -> bool {
        !self.shared.contains(path) && !self.given_up.contains(path)
    }

    pub fn outcomes<'r>(&self, runs: [&'r Recording; 2]) -> Vec<Outcome<'r>> {
        let paths: BTreeSet<&PathBuf> = runs.iter().flat_map(|run| run.after.keys()).collect();
        let outcome = |path: &'r PathBuf| {
            let before = runs.iter().find_map(|run| run.before.get(path)).and_then(Option::as_ref);
            Outcome { path, before, after: runs.map(|run| run.after.get(path).map_or(before, Option::as_ref)) }
        };
        let is_known = |path: &&PathBuf| runs.iter().all(|run| !run.unreadable.contains(*path));
        paths.into_iter().filter(|path| self.is_followed(path)).filter(is_known).map(outcome).collect()
    }

    /// Puts the files back as they were before the latest run. An expendable one is left if it has no copy.
    pub fn undo(&mut self, latest: &Recording, is_expendable: impl Fn(&Path) -> bool) -> Result<(), Error> {
        self.change(&latest.after, latest.before.clone(), is_expendable)
    }

    /// Puts the files as an undone run had left them. `latest` is the run since, unless that is undone too.
    pub fn redo(
        &mut self,
        undone: &Recording,
        latest: Option<&Recording>,
        is_expendable: impl Fn(&Path) -> bool,
    ) -> Result<(), Error> {
        let (mut present, mut target) = (undone.before.clone(), State::new());
        if let Some(latest) = latest {
            present.extend(latest.after.clone());
            target.extend(latest.before.clone());
        }
        target.extend(undone.after.clone());
        self.change(&present, target, is_expendable)
    }

    fn change(
        &mut self,
        present: &State,
        mut target: State,
        is_expendable: impl Fn(&Path) -> bool,
    ) -> Result<(), Error> {
        for (path, why) in lacking_copies(present, &target).chain(lacking_copies(&target, present)) {
            if self.is_followed(path) && !is_expendable(path) {
                return Err(Error::NoCopy { path: path.clone(), why: why.clone() });
            } else if self.is_followed(path) {
                self.given_up.insert(path.clone());
            }
        }
        target.retain(|path, _| self.is_followed(path));
        if !target.is_empty() {
            let mut store = self.store.lock();
            store.flush();
            self.shared.extend(restore(&mut store, &target)?);
        }
        Ok(())
    }

    /// Frees the copies of a run that has been undone.
    pub fn forget(&self, run: Recording) {
        run.shelves().iter().for_each(|shelf| self.store.lock().remove_shelf(shelf));
    }

    /// The folder goes too, unless some copies are kept.
    pub fn remove_copies_but(self, kept: &HashSet<&Path>) {
        self.store.lock().remove_all_but(kept);
    }
}
