//! Builds the agent, so that the one executable can carry it.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    let variable = |name: &str| PathBuf::from(env::var_os(name).unwrap_or_else(|| panic!("Cargo sets {name}")));
    let (crates, out) = (variable("CARGO_MANIFEST_DIR").join(".."), variable("OUT_DIR"));
    // The cache tells builds apart by this hash.
    println!("cargo::rustc-link-arg-bins=-Wl,--build-id=sha1");
    println!("cargo::rerun-if-changed=../../Cargo.lock");

    // Linting runs nothing, and has its own `OUT_DIR`.
    if cfg!(clippy) {
        return fs::write(out.join("agent.so"), []).expect("the build folder is writable");
    }
    // Debug and release builds want the same agent, so they share one folder for it where they can.
    let target =
        out.ancestors().nth(4).filter(|target| target.join("CACHEDIR.TAG").exists()).unwrap_or(&out).join("embedded");
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["build", "--locked", "--profile", "agent", "--package", "outboard-agent", "--target-dir"]).arg(&target);
    if env::var_os("CARGO_FEATURE_WITHOUT_CHECKS").is_some() {
        cargo.args(["--features", "without-checks"]);
    }
    cargo.current_dir(&crates).env("CARGO_BUILD_BUILD_DIR", &target);
    for inherited in ["RUSTC_WORKSPACE_WRAPPER", "CARGO_ENCODED_RUSTFLAGS", "CARGO_BUILD_TARGET", "CLIPPY_ARGS"] {
        cargo.env_remove(inherited);
    }
    assert!(cargo.status().is_ok_and(|status| status.success()), "the agent did not build");
    fs::copy(target.join("agent/liboutboard_agent.so"), out.join("agent.so")).expect("the agent was built");

    for member in fs::read_dir(&crates).expect("the workspace is there").flatten() {
        println!("cargo::rerun-if-changed={}", member.path().join("src").display());
    }
}
