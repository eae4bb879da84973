//! The workspace's files.

use std::path::{Path, PathBuf};

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn read(path: impl AsRef<Path>) -> String {
    let path = root().join(path);
    std::fs::read_to_string(&path).unwrap_or_else(|why| panic!("{}: {why}", path.display()))
}

/// The names of the crates' folders.
pub fn crates() -> Vec<String> {
    let folders = std::fs::read_dir(root().join("crates")).unwrap().map(Result::unwrap);
    let mut names: Vec<String> = folders
        .filter(|folder| folder.path().join("Cargo.toml").exists())
        .map(|folder| folder.file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

/// The Rust files under a folder, as paths from there.
pub fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let within = |entry: std::fs::DirEntry| match PathBuf::from(entry.file_name()) {
        name if entry.path().is_dir() => rust_files(&entry.path()).iter().map(|inner| name.join(inner)).collect(),
        name => Vec::from_iter(name.extension().is_some_and(|ending| ending == "rs").then_some(name)),
    };
    std::fs::read_dir(folder).unwrap().map(Result::unwrap).flat_map(within).collect()
}
