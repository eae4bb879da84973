//! Places the layers that the user has left open, so that a batch takes the least time, trips included.

use super::place::Place;
use crate::engines::Speeds;
use outboard_onnx::Network;

/// An engine that the planner may pick. The cores have no link to pay for.
pub type Offer = (Place, Speeds);

struct Stop {
    work: u64,
    /// What must travel if the layer before ran elsewhere.
    arriving_bytes: u64,
    chosen: Option<Place>,
}

/// `chosen` has an entry for each layer, and `value_bytes` is the size of a number.
pub fn plan(network: &Network, chosen: &[Option<Place>], offers: &[Offer], value_bytes: u64) -> Vec<Place> {
    let bytes = |tensor: usize| network.shape(tensor).iter().product::<usize>() as u64 * value_bytes;
    let (mut live, mut stops) = (network.outputs.clone(), Vec::new());
    stops.push(Stop { work: 0, arriving_bytes: live.iter().copied().map(bytes).sum(), chosen: Some(Place::Cpu) });
    for (layer, chosen) in network.layers.iter().zip(chosen).rev() {
        live.retain(|tensor| *tensor != layer.output && !layer.inputs.contains(tensor));
        live.extend(network.variables(layer));
        stops.push(Stop {
            work: network.work(layer),
            arriving_bytes: live.iter().copied().map(bytes).sum(),
            chosen: *chosen,
        });
    }
    stops.reverse();
    let mut places = quickest(&stops, offers);
    places.pop();
    places
}

fn quickest(stops: &[Stop], offers: &[Offer]) -> Vec<Place> {
    let speeds = |place: Place| offers.iter().find(|offer| offer.0 == place).map_or(Speeds::default(), |offer| offer.1);
    let per_million = |count: u64, nanos: u64| count.saturating_mul(nanos) >> 20;
    // The quickest way so far that ends on each engine.
    let mut ways = vec![(0u64, Place::Cpu, Vec::new())];
    for stop in stops {
        let extend = |place: Place| {
            let Speeds { latency_nanos, nanos_per_mebibyte, nanos_per_work } = speeds(place);
            let arrival = |(nanos, last, _): &(u64, Place, Vec<Place>)| {
                let rate = if *last == place { 0 } else { speeds(*last).nanos_per_mebibyte + nanos_per_mebibyte };
                nanos + per_million(stop.arriving_bytes, rate)
            };
            let way = ways.iter().min_by_key(|way| arrival(way))?;
            let nanos = arrival(way) + latency_nanos + per_million(stop.work, nanos_per_work);
            Some((nanos, place, [&way.2[..], &[place]].concat()))
        };
        let open = || offers.iter().map(|offer| offer.0).collect();
        ways = stop.chosen.map_or_else(open, |place| vec![place]).into_iter().filter_map(extend).collect();
    }
    ways.into_iter().min().map_or(Vec::new(), |way| way.2)
}

#[cfg(test)]
mod tests {
    use super::Place::{Cpu, Gpu};
    use super::*;

    /// Two heavy layers with a light one between them, and a light one at the end.
    fn places(latency_nanos: u64, nanos_per_mebibyte: u64, last: Option<Place>) -> Vec<Place> {
        let stop = |work: u64, chosen| Stop { work: work << 20, arriving_bytes: 1 << 20, chosen };
        let stops = [stop(100, None), stop(0, None), stop(100, None), stop(0, last), stop(0, Some(Cpu))];
        let cores = Speeds { nanos_per_work: 1000, ..Speeds::default() };
        quickest(&stops, &[(Cpu, cores), (Gpu, Speeds { latency_nanos, nanos_per_mebibyte, nanos_per_work: 100 })])
    }

    #[test]
    fn a_quick_link_takes_the_heavy_layers_and_what_lies_between() {
        assert_eq!(places(100, 10_000, None), [Gpu, Gpu, Gpu, Cpu, Cpu]);
    }

    #[test]
    fn a_slow_link_outweighs_a_quick_engine() {
        assert_eq!(places(100, 100_000, None), [Cpu; 5]);
        assert_eq!(places(100_000, 0, None), [Cpu; 5]);
    }

    #[test]
    fn a_trip_that_the_user_asked_for_is_paid_anyway() {
        assert_eq!(places(100, 100_000, Some(Gpu)), [Gpu, Gpu, Gpu, Gpu, Cpu]);
    }
}
