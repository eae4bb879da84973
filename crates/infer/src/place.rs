//! Where the user wants layers to run.

use outboard_onnx::{Layer, Network, Origin, printable};
use outboard_planner::Engine;
use std::collections::BTreeSet;

#[derive(Clone)]
pub struct Rule {
    /// An operator or a node. `None` is for all layers that no other rule names.
    name: Option<String>,
    place: Engine,
}

pub fn rule(text: &str) -> Result<Rule, String> {
    let (name, engine) =
        text.rsplit_once('=').map_or((None, text), |(name, engine)| (Some(name.trim().into()), engine));
    let local = || Engine::all().filter(|engine| engine.description().host != outboard_planner::Host::Server);
    let known = || format!("the engines are {}", local().map(Engine::name).collect::<Vec<_>>().join(", "));
    Ok(Rule { name, place: local().find(|own| own.name().eq_ignore_ascii_case(engine.trim())).ok_or_else(known)? })
}

/// A node's name counts before its operator, and a later rule before an earlier one.
fn named(rules: &[Rule], layer: &Layer) -> Option<Engine> {
    let by = |key: fn(&Origin) -> &String| {
        rules.iter().rev().find(|rule| layer.origins.iter().any(|origin| rule.name.as_ref() == Some(key(origin))))
    };
    by(|origin| &origin.name).or_else(|| by(|origin| &origin.operator)).map(|rule| rule.place)
}

fn default(rules: &[Rule]) -> Option<Engine> {
    rules.iter().rev().find(|rule| rule.name.is_none()).map(|rule| rule.place)
}

pub fn check(rules: &[Rule], network: &Network) -> Result<(), String> {
    let origins = || network.layers.iter().flat_map(|layer| &layer.origins);
    let mut names = rules.iter().filter_map(|rule| rule.name.as_ref());
    let Some(stray) = names.find(|name| origins().all(|origin| ![&origin.name, &origin.operator].contains(name)))
    else {
        return Ok(());
    };
    let operators = Vec::from_iter(origins().map(|origin| &origin.operator[..]).collect::<BTreeSet<_>>()).join(", ");
    Err(format!("--place names `{}`, which is no layer of the model. Its operators are {operators}", printable(stray)))
}

/// A layer may become part of the one before it unless it was placed elsewhere.
pub fn may_join(rules: &[Rule], first: &Layer, second: &Layer) -> bool {
    named(rules, second).is_none_or(|place| Some(place) == named(rules, first).or(default(rules)))
}

/// The place of each layer that is not left to the planner. Layers without weights that lie between two on the same
/// engine stay there, which saves two trips.
pub fn chosen(rules: &[Rule], network: &Network) -> Vec<Option<Engine>> {
    let layers = &network.layers;
    let mut places: Vec<_> = layers.iter().map(|layer| named(rules, layer).or(default(rules))).collect();
    let placed: Vec<usize> = (0..layers.len()).filter(|at| places[*at].is_some()).collect();
    for (&before, &after) in placed.iter().zip(placed.iter().skip(1)) {
        let place = places[before];
        let can_stay =
            |layer: &Layer| !layer.has_weights() && (place != Some(Engine::Fpga) || layer.suits_single_kernel());
        if places[after] == place && layers[before + 1..after].iter().all(can_stay) {
            places[before..after].fill(place);
        }
    }
    places
}
