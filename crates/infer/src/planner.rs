//! Has the planner place the layers that the user has left open, so that a batch takes the least time.

use outboard_onnx::Network;
use outboard_planner::{Cost, Offer, Problem};
use outboard_planner::{Engine, Rates};
use std::collections::BTreeMap;

/// The bytes that must move before each layer if the one before it ran elsewhere, and last those of the results.
fn live_bytes(network: &Network, value_bytes: u64) -> Vec<u64> {
    let bytes = |tensor: &usize| network.shape(*tensor).iter().product::<usize>() as u64 * value_bytes;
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

/// `chosen` has an entry for each layer, `usable` the engines that the planner may pick, and `value_bytes` is the size
/// of a number.
pub fn plan(
    network: &Network,
    chosen: &[Option<Engine>],
    usable: &BTreeMap<Engine, Rates>,
    value_bytes: u64,
) -> Vec<Engine> {
    let rates = |engine: Engine| usable.get(&engine).copied().unwrap_or_default();
    let mut offers = Vec::new();
    for (step, (layer, chosen)) in network.layers.iter().zip(chosen).enumerate() {
        let engines = chosen.map_or_else(|| usable.keys().copied().collect(), |engine| vec![engine]);
        offers.extend(
            engines.into_iter().map(|engine| Offer::for_step(step, engine, rates(engine).cost(network.work(layer), 0))),
        );
    }
    // The results end up with the cores.
    offers.push(Offer::for_step(network.layers.len(), Engine::Cpu, Cost::default()));
    let live = live_bytes(network, value_bytes);
    let handover = |step: usize, from: Engine, to: Engine| {
        rates(from).copy_nanos(live[step]).saturating_add(rates(to).copy_nanos(live[step]))
    };
    let plan = outboard_planner::plan(&Problem { handover: &handover, ..Problem::new(&offers) })
        .expect("each layer has an offer");
    plan.chosen.iter().take(network.layers.len()).map(|offer| offers[*offer].engine).collect()
}
