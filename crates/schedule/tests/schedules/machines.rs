//! Schedules follow the machine that they are made for.

use crate::kernels::*;
use outboard_schedule::{Costs, Machine, Node, Workload, schedule};

const LARGE: [i64; 2] = [1920, 1920];

#[test]
fn blocks_of_sums_fill_the_registers_and_never_overflow_them() {
    let neon = Machine { vector_bytes: 16, ..AVX512 };
    for machine in [Machine { vector_bytes: 16, ..AVX2 }, AVX2, AVX512, neon] {
        let product = tuned(&square(PRODUCT), &LARGE, &machine);
        for (schedule, element_bytes) in [(product, 8), (tuned(&layer(240, 64), &[], &machine), 4)] {
            let (rows, lanes) = sums(&schedule);
            let used = (rows.count + 1) * lanes.count + 1;
            assert_eq!(lanes.width * element_bytes, machine.vector_bytes);
            assert!(used <= machine.vector_registers && 2 * used > machine.vector_registers, "{used} on {machine:?}");
        }
    }
}

#[test]
fn a_strip_of_a_panel_fits_the_first_cache() {
    for l1_bytes in [16 << 10, 32 << 10, 64 << 10] {
        let product = tuned(&square(PRODUCT), &LARGE, &Machine { l1_bytes, ..AVX512 });
        let strip_bytes = 8 * product.panels[0].dims[1..].iter().map(|dim| dim.len(&[]) as usize).product::<usize>();
        assert!((l1_bytes / 2..l1_bytes).contains(&strip_bytes), "{strip_bytes} of {l1_bytes}");
    }
}

#[test]
fn a_stencils_tiles_grow_with_the_caches() {
    let cells = |l1_bytes: usize| {
        let machine = Machine { l1_bytes, l2_bytes: 4 * l1_bytes, ..AVX2 };
        let cells: i64 = tile(&tuned(&square(JACOBI), &LARGE, &machine), 3)[1..].iter().product();
        assert!(2 * 8 * cells as usize <= machine.l2_bytes, "a step of {cells} cells is in neither cache");
        cells
    };
    assert!(cells(8 << 10) < cells(128 << 10));
}

#[test]
fn slower_memory_makes_a_stencils_tiles_longer_in_time() {
    let steps = |factor: f64| {
        let usual = Costs::X86_64;
        let costs = Costs { memory_line: factor * usual.memory_line, ..usual };
        tile(&tuned(&square(JACOBI), &LARGE, &Machine { costs, ..AVX2 }), 1)[0]
    };
    assert!(steps(0.01) < steps(10.0));
}

#[test]
fn every_thread_gets_several_tasks() {
    for threads in [2, 16, 64] {
        let product = tuned(&square(PRODUCT), &LARGE, &Machine { threads, ..AVX2 });
        let tasks: i64 = tile(&product, 2).iter().map(|size| (LARGE[0] + size - 1) / size).product();
        assert!(tasks >= 4 * threads as i64, "{tasks} tasks for {threads} threads");
    }
}

/// A slab waits for the tile beside it in the slab before, so with one tile in each only one thread would work.
#[test]
fn each_step_of_a_wavefront_has_at_least_two_tiles() {
    let width_of_tiles_that_wait = |node: &Node| match node {
        Node::Loop { step, body, .. } if matches!(body[0], Node::Wait(Some(_))) => Some(*step),
        _ => None,
    };
    for (body, n) in [JACOBI, LU, GRAM_SCHMIDT].into_iter().flat_map(|body| [(body, 500), (body, 900)]) {
        let wavefront = tuned(&square(body), &[n, n], &AVX512);
        let width = nodes(&wavefront).into_iter().find_map(width_of_tiles_that_wait).expect("it is a pipeline");
        assert!(width < n - 1, "tiles of {width} for {n} in {body}");
    }
}

#[test]
fn one_thread_shares_nothing() {
    let alone = Machine { threads: 1, ..AVX512 };
    assert!([PRODUCT, JACOBI, WINDOW].iter().all(|body| !tuned(&square(body), &LARGE, &alone).parallel));
    assert!(!tuned(&layer(2400, 64), &[], &alone).parallel);
}

#[test]
fn work_is_shared_only_where_it_outweighs_a_barrier() {
    let are_shared = |barrier: f64| {
        let machine = Machine { costs: Costs { barrier, ..Costs::X86_64 }, ..AVX512 };
        [tuned(&square(COPY), &[128, 1], &machine), tuned(&layer(64, 64), &[], &machine)].map(|own| own.parallel)
    };
    assert_eq!([are_shared(10.0), are_shared(1e5)], [[true; 2], [false; 2]]);
}

#[test]
fn a_chains_blocks_of_rows_fit_the_second_cache() {
    for l2_bytes in [256 << 10, 1 << 20] {
        let fused = schedule(&chain(1080, 1920), Workload::Chain, &Machine { l2_bytes, ..AVX512 }).unwrap();
        let Node::Loop { step, .. } = fused.body[0] else { panic!("the blocks are outermost") };
        assert!((l2_bytes / 2..=l2_bytes).contains(&(step as usize * 4 * 1920 * 4)), "{step} rows");
    }
}
