//! Has the planner place the layers that the user has left open, so that a batch takes the least time.

use outboard_onnx::{Network, TensorId};
use outboard_planner::{Cost, Engine, Offer, Problem, Rates};
use std::collections::BTreeMap;

/// Gives each layer's engine.
///
/// `ruled` has the user's choice for each layer, and `candidates` the engines that the planner may pick for the others.
/// `value_bytes` is the size of one number in a tensor.
pub fn choose_engines(
    network: &Network,
    ruled: &[Option<Engine>],
    candidates: &BTreeMap<Engine, Rates>,
    value_bytes: u64,
) -> Vec<Engine> {
    // An engine that only the user picks has not been measured. Its layers cost the same in every plan.
    let rates = |engine: Engine| candidates.get(&engine).copied().unwrap_or_default();
    let mut offers = Vec::new();
    for (step, layer) in network.layers.iter().enumerate() {
        let engines = ruled[step].map_or_else(|| candidates.keys().copied().collect(), |engine| vec![engine]);
        for engine in engines {
            // Tensors stay on an engine between its layers, so bytes move in the handovers only.
            offers.push(Offer::for_step(step, engine, rates(engine).cost(network.work(layer), 0)));
        }
    }
    // A last step that costs nothing brings the results back to the cores.
    offers.push(Offer::for_step(network.layers.len(), Engine::Cpu, Cost::default()));

    let live = live_bytes(network, value_bytes);
    // Tensors go from one engine to another through this process, and so over both links.
    let handover = |step: usize, from: Engine, to: Engine| {
        rates(from).copy_nanos(live[step]).saturating_add(rates(to).copy_nanos(live[step]))
    };
    let problem = Problem { handover: &handover, ..Problem::new(&offers) };
    let plan = outboard_planner::plan(&problem).expect("each layer has an offer");
    plan.chosen.iter().take(network.layers.len()).map(|offer| offers[*offer].engine).collect()
}

/// The bytes of the tensors that are live before each layer, and last those of the results.
fn live_bytes(network: &Network, value_bytes: u64) -> Vec<u64> {
    let bytes = |tensor: &TensorId| network.shape(*tensor).iter().product::<usize>() as u64 * value_bytes;
    let mut live = network.outputs.clone();
    let mut totals = vec![live.iter().map(bytes).sum()];
    for layer in network.layers.iter().rev() {
        live.retain(|tensor| *tensor != layer.output && !layer.inputs.contains(tensor));
        live.extend(network.variables(layer));
        totals.push(live.iter().map(bytes).sum());
    }
    totals.reverse();
    totals
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::example;

    const CORES: Rates = Rates { latency_nanos: 0, nanos_per_mebibyte: 0, nanos_per_work: 100_000 };
    const QUICK_GPU: Rates = Rates { latency_nanos: 0, nanos_per_mebibyte: 1, nanos_per_work: 1000 };

    fn lenet() -> Network {
        example::open(&example::parse(&[]).unwrap()).unwrap().network
    }

    fn choose(network: &Network, first_layer: Option<Engine>, gpu: Rates) -> Vec<Engine> {
        let mut ruled = vec![None; network.layers.len()];
        ruled[0] = first_layer;
        choose_engines(network, &ruled, &[(Engine::Cpu, CORES), (Engine::Gpu, gpu)].into(), 4)
    }

    #[test]
    fn a_quicker_engine_gets_the_layers_unless_its_link_is_slow() {
        let network = lenet();
        let all_on = |engine: Engine| vec![engine; network.layers.len()];
        assert_eq!(choose(&network, None, QUICK_GPU), all_on(Engine::Gpu));
        assert_eq!(choose(&network, None, Rates { nanos_per_mebibyte: 1 << 40, ..QUICK_GPU }), all_on(Engine::Cpu));
        assert_eq!(choose(&network, None, Rates { latency_nanos: 1 << 40, ..QUICK_GPU }), all_on(Engine::Cpu));
    }

    #[test]
    fn latency_keeps_small_layers_on_the_cores() {
        let network = lenet();
        let work: Vec<u64> = network.layers.iter().map(|layer| network.work(layer)).collect();
        let most = *work.iter().max().unwrap();
        let engines = choose(&network, None, Rates { latency_nanos: CORES.compute_nanos(most) / 2, ..QUICK_GPU });
        assert_eq!(engines[work.iter().position(|own| *own == most).unwrap()], Engine::Gpu);
        assert_eq!(engines.last(), Some(&Engine::Cpu));
    }

    #[test]
    fn the_users_choice_stands() {
        assert_eq!(choose(&lenet(), Some(Engine::Cpu), QUICK_GPU)[..2], [Engine::Cpu, Engine::Gpu]);
        assert_eq!(choose(&lenet(), Some(Engine::Fpga), QUICK_GPU)[..2], [Engine::Fpga, Engine::Gpu]);
    }

    #[test]
    fn the_input_is_live_at_first_and_the_result_at_last() {
        let live = live_bytes(&lenet(), 2);
        assert_eq!([live[0], live[live.len() - 1]], [64 * 28 * 28 * 2, 64 * 10 * 2]);
    }
}
