//! Each kind of kernel gets the optimisation that makes it fast.

use crate::kernels::*;
use outboard_ir::parse;
use outboard_reason::ScheduleReason;
use outboard_schedule::grid::{Step, schedule_grid};
use outboard_schedule::{Node, Schedule, Workload, has_dependences, schedule};

fn large(body: &str) -> Schedule {
    tuned(&square(body), &[1920, 1920], &AVX512)
}

fn is_pipeline(schedule: &Schedule) -> bool {
    has(schedule, |node| matches!(node, Node::Wait(Some(_))))
}

#[test]
fn a_product_has_packed_blocks_in_independent_tasks() {
    let product = large(PRODUCT);
    let (rows, lanes) = sums(&product);
    assert_eq!((rows.count, lanes.count, lanes.width), (6, 4, 8));
    assert_eq!(product.panels.len(), 1, "only `b` is not read along its rows");
    assert!(has(&product, |node| matches!(node, Node::Task(_))) && !is_pipeline(&product));
}

#[test]
fn a_stencil_is_tiled_in_time_and_sweeps_several_rows_at_once() {
    let stencil = large(JACOBI);
    assert!(is_pipeline(&stencil));
    assert!(tile(&stencil, 1)[0] >= 4 && stencil.granule == 2 * tile(&stencil, 1)[0] as u64);
    assert!(has(&stencil, |node| matches!(node, Node::Sweep { rows: Some(_), width: 8, .. })));
}

#[test]
fn a_sweep_in_place_runs_as_a_wavefront() {
    let sweep = large(GAUSS_SEIDEL);
    assert!(is_pipeline(&sweep) && sweep.blocked);
}

#[test]
fn threads_keep_their_rows_from_one_pivot_to_the_next() {
    assert!(has(&large(SHORTEST_PATHS), |node| matches!(node, Node::Share { .. })));
}

#[test]
fn a_triangular_solve_gets_vectors() {
    assert!(large(TRIANGULAR_SOLVE).blocked);
}

#[test]
fn windows_and_statements_that_feed_each_other_run_in_lockstep() {
    let in_lockstep = |body| has(&large(body), |node| matches!(node, Node::Lockstep { lanes: Some(_), .. }));
    assert_eq!([WINDOW, RUNNING_MEANS, PRODUCT].map(in_lockstep), [true, true, false]);
}

#[test]
fn a_layer_keeps_its_sums_in_registers_across_all_their_loops() {
    let layer = tuned(&layer(240, 64), &[], &AVX512);
    assert!(has(&layer, |node| matches!(node, Node::Fold { terms, .. } if terms.len() == 2)));
    assert_eq!(sums(&layer).1.var, 1, "the lanes are the channels, which are contiguous");
    assert!(!has(&layer, |node| matches!(node, Node::Sweep { .. })), "blocks cover the axes exactly");
}

#[test]
fn a_chain_keeps_only_the_rows_that_are_alive() {
    let fused = schedule(&chain(1080, 1920), Workload::Chain, &AVX512).unwrap();
    let rows: Vec<i64> = fused.arrays.iter().map(|array| array.dims[0].len(&[])).collect();
    assert!(rows[0] == 1080 && rows[1] < 200 && rows[2] < 200 && rows[3] == 1080, "{rows:?}");
    assert!(is_pipeline(&fused));
}

#[test]
fn one_float_sum_stays_as_it_is() {
    let sum = large(ONE_SUM);
    assert!(!sum.parallel && !sum.blocked);
    assert_eq!([ONE_SUM, COPY].map(|body| has_dependences(&square(body))), [Ok(true), Ok(false)]);
}

#[test]
fn a_grid_covers_the_independent_loops_and_leaves_time_to_the_host() {
    let steps = |body| schedule_grid(&square(body), &[1920, 1920]).unwrap();
    assert!(matches!(&steps(PRODUCT)[..], [Step::Stage(stage)] if stage.axes.len() == 2));
    assert!(matches!(&steps(JACOBI)[..], [Step::Repeat { body, .. }] if body.len() == 2));
}

#[test]
fn a_kernel_of_very_many_statements_is_declined() {
    let body: String = (0..201).map(|column| format!("c[i, {column}] = 0f64 ")).collect();
    let kernel =
        parse(&format!("outboard 1 kernel k {{ size n out c: f64[n, 201] for i in n {{ {body} }} }}")).unwrap();
    let reason = schedule(&kernel, Workload::Nest { typical: &[100] }, &AVX512).err();
    assert_eq!(reason, Some(ScheduleReason::TooManyStatements { limit: 200 }));
}
