//! Builds the agent, so that the one executable can carry it, and names this build for the cache.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};
use xxhash_rust::xxh3::Xxh3;

fn hash_sources(path: &Path, hasher: &mut Xxh3) {
    let mut entries: Vec<PathBuf> =
        fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    entries.sort();
    entries.iter().for_each(|entry| hash_sources(entry, hasher));
    hasher.update(&fs::read(path).unwrap_or_default());
}

fn main() {
    let variable = |name: &str| PathBuf::from(env::var_os(name).unwrap_or_else(|| panic!("Cargo sets {name}")));
    let (crates, out) = (variable("CARGO_MANIFEST_DIR").join(".."), variable("OUT_DIR"));
    let mut hasher = Xxh3::new();
    let mut members: Vec<PathBuf> =
        fs::read_dir(&crates).expect("the workspace is there").flatten().map(|entry| entry.path()).collect();
    members.sort();
    for source in members
        .iter()
        .map(|member| member.join("src"))
        .chain(["../Cargo.lock", "../catalog", "../rtl"].map(|name| crates.join(name)))
        .filter(|path| path.exists())
    {
        println!("cargo::rerun-if-changed={}", source.display());
        hash_sources(&source, &mut hasher);
    }
    println!("cargo::rustc-env=OUTBOARD_BUILD={:016x}", hasher.digest());

    // Linting runs nothing, and has its own `OUT_DIR`.
    if cfg!(clippy) {
        return fs::write(out.join("agent.so"), []).expect("the build folder is writable");
    }
    // Debug and release builds want the same agent, so they share one folder for it where they can.
    let target =
        out.ancestors().nth(4).filter(|target| target.join("CACHEDIR.TAG").exists()).unwrap_or(&out).join("embedded");
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["build", "--locked", "--profile", "agent", "--package", "outboard-agent", "--target-dir"]).arg(&target);
    cargo.current_dir(&crates).env("CARGO_BUILD_BUILD_DIR", &target);
    for inherited in ["RUSTC_WORKSPACE_WRAPPER", "CARGO_ENCODED_RUSTFLAGS", "CARGO_BUILD_TARGET", "CLIPPY_ARGS"] {
        cargo.env_remove(inherited);
    }
    assert!(cargo.status().is_ok_and(|status| status.success()), "the agent did not build");
    fs::copy(target.join("agent/liboutboard_agent.so"), out.join("agent.so")).expect("the agent was built");
}
