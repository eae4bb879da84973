//! The rules of `--place`: the engines that the user wants layers to run on.

use crate::error::Error;
use outboard_onnx::{Layer, Network, Origin};
use outboard_planner::Engine;
use std::collections::BTreeSet;
use std::str::FromStr;

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    /// An operator or a node. `None` is for all layers that no other rule names.
    pub name: Option<String>,
    pub engine: Engine,
}

#[derive(Debug, thiserror::Error)]
#[error("the engines are {}", Engine::local().map(Engine::name).collect::<Vec<_>>().join(", "))]
pub struct UnknownEngine;

pub fn local_engine(name: &str) -> Result<Engine, UnknownEngine> {
    Engine::local().find(|known| known.name().eq_ignore_ascii_case(name.trim())).ok_or(UnknownEngine)
}

impl FromStr for Rule {
    type Err = UnknownEngine;

    /// A node's name may hold `=`, and an engine's never does.
    fn from_str(text: &str) -> Result<Rule, UnknownEngine> {
        let (name, engine) = match text.rsplit_once('=') {
            Some((name, engine)) => (Some(name.trim().into()), engine),
            None => (None, text),
        };
        Ok(Rule { name, engine: local_engine(engine)? })
    }
}

/// Refuses a rule whose name is no node and no operator of the network.
pub fn check(rules: &[Rule], network: &Network) -> Result<(), Error> {
    let origins = || network.layers.iter().flat_map(|layer| &layer.origins);
    for name in rules.iter().filter_map(|rule| rule.name.as_ref()) {
        if !origins().any(|origin| origin.name == *name || origin.operator == *name) {
            let operators: BTreeSet<String> = origins().map(|origin| origin.operator.clone()).collect();
            return Err(Error::UnknownLayer { name: name.clone(), operators: operators.into_iter().collect() });
        }
    }
    Ok(())
}

/// A layer may become part of the one before it, unless a rule names it for another engine.
pub fn may_fuse(rules: &[Rule], first: &Layer, second: &Layer) -> bool {
    engine_by_name(rules, second).is_none_or(|engine| Some(engine) == engine_of(rules, first))
}

/// Each layer's engine, or `None` where it is left to the planner.
///
/// Layers without weights that lie between two layers of one engine go there too. They do little work, so copying their
/// tensors off the engine and back would cost more than they do.
pub fn engines(rules: &[Rule], network: &Network) -> Vec<Option<Engine>> {
    let layers = &network.layers;
    let mut engines: Vec<Option<Engine>> = layers.iter().map(|layer| engine_of(rules, layer)).collect();
    let ruled: Vec<usize> = (0..layers.len()).filter(|at| engines[*at].is_some()).collect();
    for (&before, &after) in ruled.iter().zip(ruled.iter().skip(1)) {
        let engine = engines[before];
        let can_stay =
            |layer: &Layer| !layer.has_weights() && (engine != Some(Engine::Fpga) || layer.suits_single_kernel());
        if engines[after] == engine && layers[before + 1..after].iter().all(can_stay) {
            engines[before..after].fill(engine);
        }
    }
    engines
}

fn engine_of(rules: &[Rule], layer: &Layer) -> Option<Engine> {
    let for_the_rest = || rules.iter().rfind(|rule| rule.name.is_none()).map(|rule| rule.engine);
    engine_by_name(rules, layer).or_else(for_the_rest)
}

/// A node's name counts before its operator, and a later rule before an earlier one.
fn engine_by_name(rules: &[Rule], layer: &Layer) -> Option<Engine> {
    let matching = |key: fn(&Origin) -> &String| {
        rules.iter().rfind(|rule| layer.origins.iter().any(|origin| rule.name.as_ref() == Some(key(origin))))
    };
    matching(|origin| &origin.name).or_else(|| matching(|origin| &origin.operator)).map(|rule| rule.engine)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::example;

    /// Each layer's first node, with its engine.
    fn ruled(rules: &str) -> Vec<(Origin, Option<Engine>)> {
        let options = example::parse(&["--place", rules]).unwrap();
        let network = example::open(&options).unwrap().network;
        let nodes = network.layers.iter().map(|layer| layer.origins[0].clone());
        nodes.zip(engines(&options.network.rules, &network)).collect()
    }

    fn of_operator(rules: &str, operator: &str) -> Vec<Option<Engine>> {
        ruled(rules).into_iter().filter(|(node, _)| node.operator == operator).map(|(_, engine)| engine).collect()
    }

    #[test]
    fn a_rule_takes_each_engine_of_this_machine_and_no_other() {
        for engine in Engine::all() {
            let rule = format!("a=b = {}", engine.name().to_uppercase()).parse().ok();
            let is_local = Engine::local().any(|local| local == engine);
            assert_eq!(rule, is_local.then(|| Rule { name: Some("a=b".into()), engine }));
        }
    }

    #[test]
    fn a_node_counts_before_its_operator_and_a_later_rule_before_an_earlier() {
        let [cpu, gpu] = [Engine::Cpu, Engine::Gpu].map(Some);
        let first = ruled("cpu").into_iter().find(|(node, _)| node.operator == "Conv").unwrap().0.name;
        assert_eq!(of_operator(&format!("{first}=cpu,Conv=gpu"), "Conv"), [cpu, gpu, gpu]);
        assert_eq!(of_operator("Conv=gpu,Conv=cpu", "Conv"), [cpu; 3]);
        assert_eq!(of_operator("Conv=gpu,cpu", "Conv"), [gpu; 3]);
    }

    #[test]
    fn a_layer_without_weights_stays_between_two_of_one_engine() {
        assert_eq!(of_operator("Conv=gpu", "MaxPool"), [Some(Engine::Gpu); 2]);
        assert_eq!(of_operator("Conv=gpu", "Softmax"), [None]);
        assert_eq!(of_operator("Conv=fpga", "MaxPool"), [None, None]);
    }
}
