//! `ARCHITECTURE.md` and the page for developers name files that exist, and the first names every crate.

use crate::workspace::{crates, read, root};

/// What is between backquotes, outside blocks of code.
fn quoted(page: &str) -> Vec<String> {
    let text = read(page);
    text.split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2)).map(String::from).collect()
}

#[test]
fn each_path_exists() {
    let is_path = |text: &String| text.contains('/') && !text.contains(' ') && !text.starts_with("target/");
    let paths: Vec<String> =
        ["ARCHITECTURE.md", "docs/development.md"].into_iter().flat_map(quoted).filter(is_path).collect();
    let exists = |path: &&String| root().join(path).exists() || root().join("crates").join(path).exists();
    let missing: Vec<&String> = paths.iter().filter(|path| !exists(path)).collect();
    assert!(!paths.is_empty() && missing.is_empty(), "{missing:?}");
}

#[test]
fn each_crate_is_described() {
    let named = quoted("ARCHITECTURE.md");
    let missing: Vec<String> = crates().into_iter().filter(|name| !named.contains(name)).collect();
    assert!(missing.is_empty(), "{missing:?}");
}
