use outboard_planner::Engine::{self, Cpu, Fpga, Gpu};
use outboard_planner::{Cost, Offer, Overlap, Problem, Rates, cheapest, plan};
use std::ops::Range;

/// Two heavy layers with a light one between them, a light one at the end, and then the results' way home.
fn layers(latency_nanos: u64, nanos_per_mebibyte: u64, last_must_be_on_gpu: bool) -> Vec<Engine> {
    let cores = Rates { nanos_per_work: 1000, ..Rates::default() };
    let gpu = Rates { latency_nanos, nanos_per_mebibyte, nanos_per_work: 100 };
    let mut offers = vec![Offer::for_step(4, Cpu, Cost::default())];
    for (step, work) in [100 << 20, 0, 100 << 20, 0].into_iter().enumerate() {
        if step != 3 || !last_must_be_on_gpu {
            offers.push(Offer::for_step(step, Cpu, cores.cost(work, 0)));
        }
        offers.push(Offer::for_step(step, Gpu, gpu.cost(work, 0)));
    }
    let problem = Problem { handover: &|_, _, _| gpu.copy_nanos(1 << 20), ..Problem::new(&offers) };
    plan(&problem).unwrap().chosen.into_iter().map(|offer| offers[offer].engine).collect()
}

#[test]
fn a_quick_link_takes_the_heavy_layers_and_what_lies_between() {
    assert_eq!(layers(100, 10_000, false), [Gpu, Gpu, Gpu, Cpu, Cpu]);
}

#[test]
fn a_slow_link_outweighs_a_quick_engine() {
    assert_eq!(layers(100, 100_000, false), [Cpu; 5]);
    assert_eq!(layers(100_000, 0, false), [Cpu; 5]);
}

#[test]
fn a_transfer_that_the_user_asked_for_is_paid_anyway() {
    assert_eq!(layers(100, 100_000, true), [Gpu, Gpu, Gpu, Gpu, Cpu]);
}

#[test]
fn time_budget_and_link_all_count_in_a_pipeline() {
    let module = |steps: Range<usize>, luts: u64| Offer {
        steps,
        engine: Fpga,
        cost: Cost::offloaded(1, 1),
        resources: [luts, 0, 0, 0],
    };
    let calls = [10, 6, 1, 8].into_iter().enumerate();
    let mut offers: Vec<Offer> = calls.map(|(step, nanos)| Offer::for_step(step, Cpu, Cost::on_cores(nanos))).collect();
    offers.extend([module(0..1, 50), module(0..2, 90), module(2..3, 5), module(3..4, 40)]);
    let modules = |offers: &[Offer], luts: u64| -> Vec<usize> {
        let overlap = Overlap::Pipeline { threads: 1 };
        let found = plan(&Problem { budget: [luts, 0, 0, 0], overlap, ..Problem::new(offers) }).unwrap();
        found.chosen.into_iter().filter_map(|offer| offer.checked_sub(4)).collect()
    };
    assert_eq!(modules(&offers, 1000), [1, 3]);
    assert_eq!(modules(&offers, 90), [0, 3]);
    assert_eq!(modules(&offers, 4), []);
    offers[7].cost.link_nanos = 20;
    assert_eq!(modules(&offers, 1000), [1, 2]);
    let in_turn = plan(&Problem { budget: [90, 0, 0, 0], ..Problem::new(&offers) }).unwrap();
    assert_eq!(in_turn.load.nanos(Overlap::None), 9 + 2);
}

#[test]
fn a_single_call_goes_to_the_quickest_engine_and_a_tie_to_the_first() {
    let chosen = |gpu_nanos: u64| {
        let offers =
            [Offer::for_step(0, Cpu, Cost::on_cores(100)), Offer::for_step(0, Gpu, Cost::offloaded(gpu_nanos, 50))];
        let planned = offers[plan(&Problem::new(&offers)).unwrap().chosen[0]].engine;
        assert_eq!(cheapest(&offers, |offer| (offer.engine, offer.cost)).unwrap().engine, planned);
        planned
    };
    assert_eq!([49, 50, u64::MAX].map(chosen), [Gpu, Cpu, Cpu]);
}

#[test]
fn a_step_without_an_offer_has_no_plan() {
    let offers = [0, 2].map(|step| Offer::for_step(step, Cpu, Cost::default()));
    assert!(plan(&Problem::new(&offers)).is_none());
}
