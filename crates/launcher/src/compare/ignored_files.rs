//! Which files `--ignore-file` means.

use glob::{MatchOptions, Pattern};
use std::cell::Cell;
use std::path::{Path, PathBuf};

const AS_IN_SHELL: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: false };

pub struct IgnoredFiles {
    here: PathBuf,
    globs: Vec<Glob>,
}

struct Glob {
    text: String,
    /// For a glob with a slash, the real path of the folder that it starts from.
    folder: Option<PathBuf>,
    rest: Pattern,
    has_matched: Cell<bool>,
}

impl Glob {
    /// Recorded paths have no links and no dots, so the part of the glob that exists must lose its own.
    fn new(pattern: &Pattern, here: &Path) -> Glob {
        let text = pattern.as_str();
        let whole = here.join(text);
        let split = |start: &Path| {
            let rest = Pattern::new(whole.strip_prefix(start).ok()?.to_str()?).ok()?;
            Some((Some(std::fs::canonicalize(start).ok()?), rest))
        };
        let is_path = text.contains('/') || here.join(text).is_symlink();
        let (folder, rest) = whole.ancestors().find_map(split).filter(|_| is_path).unwrap_or((None, pattern.clone()));
        Glob { text: text.into(), folder, rest, has_matched: Cell::new(false) }
    }

    fn matches(&self, path: &Path, here: &Path) -> bool {
        let fits = |text: &std::ffi::OsStr| self.rest.matches_with(&text.to_string_lossy(), AS_IN_SHELL);
        match (&self.folder, path.strip_prefix(here)) {
            (Some(folder), _) => {
                path.strip_prefix(folder).is_ok_and(|own| own.ancestors().any(|own| fits(own.as_ref())))
            }
            (None, Ok(within)) => within.iter().any(fits),
            // A folder above this one may have the name by chance, and would hide everything.
            (None, Err(_)) => path.file_name().is_some_and(fits),
        }
    }
}

impl IgnoredFiles {
    pub fn new(patterns: &[Pattern], here: &Path) -> IgnoredFiles {
        IgnoredFiles { here: here.into(), globs: patterns.iter().map(|pattern| Glob::new(pattern, here)).collect() }
    }

    /// Every glob is tried, so that two for the same file both count as matched.
    pub fn has(&self, path: &Path) -> bool {
        let matching = self.globs.iter().filter(|glob| glob.matches(path, &self.here));
        matching.inspect(|glob| glob.has_matched.set(true)).count() > 0
    }

    pub fn unmatched(&self) -> impl Iterator<Item = &str> {
        self.globs.iter().filter(|glob| !glob.has_matched.get()).map(|glob| glob.text.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_holds_anywhere_and_a_path_only_there() {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let here = top.join("job [1]");
        std::fs::create_dir(&here).unwrap();
        std::os::unix::fs::symlink(&top, here.join("up")).unwrap();
        for (glob, path, is_ignored) in [
            ("*.log", "job [1]/deep/run.log", true),
            ("*.log", "run.log", true),
            ("*.log", "job [1]/run.log.txt", false),
            ("deep", "job [1]/deep/er/result", true),
            ("deep/", "job [1]/deep/er/result", true),
            ("job*", "job [1]/result", false),
            ("./*.log", "job [1]/run.log", true),
            ("./*.log", "job [1]/deep/run.log", false),
            ("../*.log", "run.log", true),
            ("up/*.log", "run.log", true),
            ("deep/**/*.log", "job [1]/deep/a/b/run.log", true),
        ] {
            let ignored = IgnoredFiles::new(&[Pattern::new(glob).unwrap()], &here);
            assert_eq!(ignored.has(&top.join(path)), is_ignored, "{glob} for {path}");
            assert_eq!(ignored.unmatched().count(), usize::from(!is_ignored));
        }
    }
}
