//! Which crates must not depend on which, not even through another crate.

use crate::workspace::read;
use std::collections::BTreeSet;

const FRONT_ENDS: [&str; 3] = ["lift", "catalog", "onnx"];
const ENGINES: [&str; 3] = ["engine-cpu", "engine-gpu", "engine-fpga"];

/// The workspace's crates that one is built from.
fn needs(name: &str) -> BTreeSet<String> {
    let manifest: toml::Table = read(format!("crates/{name}/Cargo.toml")).parse().unwrap();
    let direct = manifest.get("dependencies").and_then(toml::Value::as_table).into_iter().flat_map(toml::Table::keys);
    let own = direct.filter_map(|key| key.strip_prefix("outboard-"));
    own.flat_map(|name| needs(name).into_iter().chain([name.to_owned()])).collect()
}

fn assert_apart(names: &[&str], others: &[&str]) {
    for name in names {
        let needed = needs(name);
        assert!(needed.contains("ir"), "{name} should speak the IR");
        assert!(others.iter().all(|other| other == name || !needed.contains(*other)), "{name} needs {needed:?}");
    }
}

#[test]
fn front_ends_and_engines_meet_only_in_the_ir() {
    let both = [FRONT_ENDS, ENGINES].concat();
    assert_apart(&both, &both);
    assert_apart(&FRONT_ENDS, &["schedule", "engine-api", "transport", "team", "shared-memory"]);
}

#[test]
fn the_agent_carries_no_compiler_and_no_network() {
    assert_apart(&["agent"], &[&FRONT_ENDS[..], &ENGINES, &["isl", "transport"]].concat());
}

#[test]
fn no_layer_of_the_agent_needs_a_higher_one() {
    let layers: [&[&str]; 5] = [
        &["agent-process"],
        &["agent-mailbox"],
        &["agent-patch", "agent-offload", "agent-speculation"],
        &["agent-loops", "agent-calls", "agent-pages"],
        &["agent"],
    ];
    for (height, layer) in layers.iter().enumerate() {
        assert_apart(layer, &layers[height..].concat());
    }
}

#[test]
fn the_policy_reaches_no_process_and_no_compiler() {
    assert_apart(&["policy"], &[&FRONT_ENDS[..], &ENGINES, &["os", "shared-memory", "cache", "schedule"]].concat());
}
