//! No modules import each other in a circle.
//!
//! At each level of a crate's tree, the parts are a module's children, each with all that is under it, and the module's
//! own items.

use crate::imports::{Crate, Path};
use crate::workspace::{crates, read, root, rust_files};
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;

/// The parts of each circle, by name.
fn circles(modules: &Crate) -> Vec<Vec<String>> {
    let part = |module: &Path, shared: usize| match module.get(..=shared) {
        Some(child) => child.join("::"),
        None => [module.clone(), vec!["self".into()]].concat().join("::"),
    };
    let between_parts = |(from, to): &(Path, Path)| {
        let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
        (part(from, shared), part(to, shared))
    };
    let edges: Vec<(String, String)> = modules.imports().iter().map(between_parts).collect();
    let graph = DiGraphMap::<&str, ()>::from_edges(edges.iter().map(|(from, to)| (from.as_str(), to.as_str())));
    let sorted = |mut parts: Vec<&str>| {
        parts.sort_unstable();
        parts.into_iter().map(String::from).collect()
    };
    tarjan_scc(&graph).into_iter().filter(|parts| parts.len() > 1).map(sorted).collect()
}

#[test]
fn no_crate_has_a_circle_of_modules() {
    let in_crate = |name: String| {
        let source = root().join("crates").join(&name).join("src");
        let files = rust_files(&source).into_iter().map(|file| (file.display().to_string(), read(source.join(file))));
        circles(&Crate::parse(files)).into_iter().map(move |parts| format!("{name}: {}", parts.join(", ")))
    };
    let found: Vec<String> = crates().into_iter().flat_map(in_crate).collect();
    assert!(found.is_empty(), "these import each other:\n{}", found.join("\n"));
}

#[test]
fn a_circle_is_found_however_it_is_written() {
    let with = |back: &str| {
        let files = [
            ("lib.rs", "mod a; mod b; pub use a::A;"),
            ("a.rs", "use crate::b::{inner::{self, X}};"),
            ("b/mod.rs", "pub mod inner;"),
            ("b/inner.rs", back),
        ];
        circles(&Crate::parse(files.map(|(name, text)| (name.into(), text.into()))))
    };
    let ways_back = [
        "use crate::a::A;",
        "use crate::A as Other;",
        "pub use super::super::a::*;",
        "fn f() { crate::a::g() }",
        "fn f() -> Vec<crate::A> { Vec::new() }",
        "fn f() { assert!(true, \"{}\", [crate::a::N][0]) }",
    ];
    for back in ways_back {
        assert_eq!(with(back), [["a", "b"]], "{back}");
    }
    for harmless in ["use other::a::A;", "// crate::a::A", "#[cfg(test)] mod tests { use crate::A; }"] {
        assert!(with(harmless).is_empty(), "{harmless}");
    }
}
