//! Gives every run the same files to start from, and leaves the user those of one whole run.

use super::ignored_files::IgnoredFiles;
use super::options::CompareOptions;
use crate::error::Error;
use outboard_rewind::{Outcome, Recording, Rewinder, RunUnderWay};
use outboard_user_io::printable;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

pub struct Files {
    rewinder: Rewinder,
    pub ignored: IgnoredFiles,
    here: PathBuf,
    first: Option<Recording>,
    is_first_undone: bool,
    /// A later run, until it is undone.
    latest: Option<Recording>,
    /// Whether restoring has failed halfway, so that the user may need any copy.
    is_damaged: bool,
    /// The copies that outlast the command.
    kept: BTreeSet<PathBuf>,
    keeps_latest: bool,
    unreadable: BTreeSet<PathBuf>,
    missed: BTreeSet<String>,
    has_survivors: bool,
}

/// The first few, and how many more.
pub fn some_of(names: impl Iterator<Item = String>) -> String {
    const MAX_NAMED: usize = 3;
    let names: Vec<String> = names.collect();
    let (named, rest) = names.split_at(names.len().min(MAX_NAMED));
    named.join(", ") + &if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) }
}

impl Files {
    pub fn new(options: &CompareOptions) -> Result<Files, Error> {
        let here = std::env::current_dir().unwrap_or_else(|_| "/".into());
        // The cache must not appear between the runs, and the files that it gains then are not the program's to remove.
        _ = outboard_cache::private_folder();
        Ok(Files {
            rewinder: Rewinder::new(outboard_cache::is_in_cache)?,
            ignored: IgnoredFiles::new(&options.ignore_file, &here),
            here,
            first: None,
            is_first_undone: false,
            latest: None,
            is_damaged: false,
            kept: BTreeSet::new(),
            keeps_latest: false,
            unreadable: BTreeSet::new(),
            missed: BTreeSet::new(),
            has_survivors: false,
        })
    }

    pub fn name_of(&self, path: &Path) -> String {
        let within = path.strip_prefix(&self.here).ok().filter(|own| !own.as_os_str().is_empty());
        printable(&within.unwrap_or(path).to_string_lossy())
    }

    /// Undoes the run that has just ended.
    pub fn rewind(&mut self) -> Result<(), Error> {
        let Some(run) = self.latest.as_ref().or(self.first.as_ref()) else { return Ok(()) };
        self.rewinder.undo(run, |path| self.ignored.has(path)).map_err(|source| self.failure(source))?;
        self.is_first_undone = true;
        if let Some(undone) = self.latest.take().filter(|_| !std::mem::take(&mut self.keeps_latest)) {
            self.rewinder.forget(undone);
        }
        Ok(())
    }

    fn failure(&mut self, source: outboard_rewind::Error) -> Error {
        self.is_damaged = matches!(source, outboard_rewind::Error::CannotRestore { .. });
        if self.is_damaged {
            Error::HalfRewound { source, copies: self.rewinder.folder() }
        } else {
            Error::NotRewound(source)
        }
    }

    pub fn watch(&mut self, command: &mut Command) -> Result<RunUnderWay, Error> {
        Ok(self.rewinder.watch(command)?)
    }

    /// Gives the time for which copying held the program up.
    pub fn finish(&mut self, run: RunUnderWay) -> Duration {
        let recording = self.rewinder.finish(run);
        self.unreadable.extend(recording.unreadable.iter().cloned());
        self.missed.extend(recording.missed.iter().cloned());
        self.has_survivors |= recording.has_survivors;
        let slot = if self.first.is_none() { &mut self.first } else { &mut self.latest };
        slot.insert(recording).held_up
    }

    /// Of the first run and the latest.
    pub fn outcomes(&self) -> Vec<Outcome<'_>> {
        let runs = self.first.as_ref().zip(self.latest.as_ref());
        runs.map(|(first, latest)| self.rewinder.outcomes([first, latest])).unwrap_or_default()
    }

    /// Keeps the latest run's files where they are not those of the first.
    pub fn keep_latest(&mut self) {
        let copy_if_other = |outcome: &Outcome| {
            let [first, latest] = outcome.after;
            latest.filter(|latest| !first.is_some_and(|own| own.holds_same_as(latest)))?.content()?.copy.clone().ok()
        };
        let copies: Vec<PathBuf> = self.outcomes().iter().filter_map(copy_if_other).collect();
        self.kept.extend(copies);
        self.keeps_latest = true;
    }

    /// What was not compared, and why.
    pub fn gaps(&self) -> Vec<String> {
        let about = |paths: &BTreeSet<PathBuf>, why: &str| {
            let names = some_of(paths.iter().filter(|path| !self.ignored.has(path)).map(|path| self.name_of(path)));
            (!names.is_empty()).then(|| format!("neither compared nor put back, since {why}: {names}"))
        };
        let missed = some_of(self.missed.iter().map(|name| printable(name)));
        let gaps = [
            about(self.rewinder.shared(), "something else writes there too"),
            about(&self.unreadable, "it cannot be reached"),
            (!missed.is_empty())
                .then(|| format!("the system does not show which files these processes changed: {missed}")),
            self.has_survivors
                .then(|| "the program left processes running, and their later writes are not seen".into()),
        ];
        gaps.into_iter().flatten().collect()
    }

    /// The ignored files that later runs found as earlier ones had left them.
    pub fn not_put_back(&self) -> Option<String> {
        let names = some_of(self.rewinder.given_up().iter().map(|path| self.name_of(path)));
        (!names.is_empty()).then(|| format!("not put back, since no copy could be kept: {names}"))
    }

    /// Unless the latest run is trusted, the first one's files replace its own. It may give a note on where those went.
    pub fn close(mut self, trusts_latest: bool) -> Result<Option<String>, Error> {
        let mut result = Ok(());
        if !trusts_latest && self.is_first_undone && !self.is_damaged {
            self.keep_latest();
            let first = self.first.take().unwrap_or_default();
            result = self.rewinder.redo(&first, self.latest.as_ref(), |path| self.ignored.has(path));
        }
        let folder = self.rewinder.folder();
        if let Err(source) = result {
            return Err(Error::NotLeftAsAlone { source, copies: folder });
        }
        if self.is_damaged {
            return Ok(None);
        }
        self.rewinder.remove_copies_but(&self.kept.iter().map(PathBuf::as_path).collect());
        let note =
            format!("the files are as the first run left them. Other runs' versions are in {}", folder.display());
        Ok((!self.kept.is_empty()).then_some(note))
    }
}
