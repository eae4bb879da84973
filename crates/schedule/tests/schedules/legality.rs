//! Schedules give the interpreter's bits. `OUTBOARD_SEEDS` sets how many random kernels are tried.

use crate::executor::{self, Cells};
use crate::kernels::*;
use fastrand::Rng;
use outboard_ir::{Arguments, Array, Kernel, Storage, interpret, parse};
use outboard_schedule::grid::schedule_grid;
use outboard_schedule::{Machine, Node, Schedule, Workload, schedule};

const CLASSICS: [&str; 10] =
    [PRODUCT, JACOBI, GAUSS_SEIDEL, LU, SHORTEST_PATHS, TRIANGULAR_SOLVE, WINDOW, RUNNING_MEANS, ONE_SUM, COPY];

/// Whether `run` leaves what the interpreter does. It gets the same inputs, in arrays of the sizes in `stored`.
fn agrees(kernel: &Kernel, stored: &[Array], sizes: &[i64], run: impl FnOnce(Cells, &mut Rng) -> Cells) -> bool {
    let mut random = Rng::with_seed(1);
    let mut value = |array: &Array| match array.ty.is_float() {
        true => array.ty.encode(random.f64() - 0.5),
        false => random.u64(..) & array.ty.mask(),
    };
    let arrays: Cells =
        kernel.arrays.iter().map(|array| (0..array.cells(sizes)).map(|_| value(array)).collect()).collect();
    let given = arrays.iter().zip(stored).map(|(cells, array)| cells[..array.cells(sizes)].to_vec()).collect();
    let mut expected = Arguments { sizes: sizes.into(), arrays, ..Arguments::default() };
    interpret(kernel, &mut expected).unwrap();
    let found = run(given, &mut random);
    let mut results = (0..stored.len()).filter(|array| stored[*array].storage != Storage::Temp);
    results.all(|array| found[array] == expected.arrays[array])
}

fn is_right(kernel: &Kernel, schedule: &Schedule, sizes: &[i64], threads: usize) -> bool {
    agrees(kernel, &schedule.arrays, sizes, |cells, random| executor::run(schedule, sizes, cells, threads, random))
}

fn check(kernel: &Kernel, schedule: &Schedule, sizes: &[i64], threads: usize) {
    let shown = schedule.show(kernel);
    assert!(is_right(kernel, schedule, sizes, threads), "sizes {sizes:?}, {threads} threads\n{kernel}{shown}");
}

fn check_grid(kernel: &Kernel, sizes: &[i64]) {
    let steps = schedule_grid(kernel, sizes).unwrap_or_else(|why| panic!("{why}\n{kernel}"));
    let run = |cells, random: &mut Rng| executor::run_grid(kernel, &steps, sizes, cells, random);
    assert!(agrees(kernel, &kernel.arrays, sizes, run), "{kernel}");
}

#[test]
fn classic_nests_at_sizes_that_they_were_not_tuned_for() {
    for kernel in CLASSICS.map(square) {
        for machine in [TINY, AVX512] {
            let schedule = tuned(&kernel, &[960, 21], &machine);
            check(&kernel, &schedule, &[1, 1], 1);
            check(&kernel, &schedule, &[41, 19], machine.threads);
        }
    }
}

#[test]
fn classic_nests_on_a_grid() {
    CLASSICS.map(square).iter().for_each(|kernel| check_grid(kernel, &[13, 3]));
}

#[test]
fn layers_whose_axes_do_not_fill_their_blocks() {
    for (width, outputs) in [(1, 1), (7, 16), (29, 47), (230, 33)] {
        let kernel = layer(width, outputs);
        for machine in [TINY, AVX2, AVX512] {
            check(&kernel, &tuned(&kernel, &[], &machine), &[], machine.threads);
        }
    }
}

#[test]
fn chains_whose_temporaries_are_rings() {
    for threads in [1, 2, 5] {
        let kernel = chain(150, 21);
        let schedule = schedule(&kernel, Workload::Chain, &Machine { threads, ..TINY }).unwrap();
        check(&kernel, &schedule, &[], threads);
        check(&kernel, &schedule, &[], 1);
    }
}

/// Without this the other tests might pass for an executor that keeps the kernel's order by itself.
#[test]
fn a_pipeline_without_its_waits_is_found_wrong() {
    fn drop_waits(nodes: &mut Vec<Node>) {
        nodes.retain(|node| !matches!(node, Node::Wait(_)));
        for node in nodes {
            if let Node::Loop { body, .. } | Node::Task(body) = node {
                drop_waits(body);
            }
        }
    }
    let kernel = square(JACOBI);
    let mut schedule = tuned(&kernel, &[960, 21], &TINY);
    drop_waits(&mut schedule.body);
    assert!(!is_right(&kernel, &schedule, &[41, 19], 3));
}

/// Loops over integers, whose arithmetic forgets no operand as floats do when they overflow.
fn random_nest(random: &mut Rng, depth: usize) -> String {
    const COUNTERS: [&str; 3] = ["i", "j", "k"];
    let outer = COUNTERS[random.usize(..depth.max(1))];
    let range = match random.u8(..if depth == 0 { 1 } else { 6 }) {
        4 => format!("{outer} + 1"),
        5 => format!("{outer}..n"),
        _ => "n".into(),
    };
    let access = |random: &mut Rng, arrays: usize| {
        let mut counters = COUNTERS[..=depth].to_vec();
        random.shuffle(&mut counters);
        let [row, column] = [counters[0], counters[depth]]
            .map(|counter| format!("{counter}{}", ["", "", "", " - 1", " + 1"][random.usize(..5)]));
        format!("a{}[{row}, {column}]", random.usize(..arrays))
    };
    let mut body = String::new();
    for _ in 0..1 + random.usize(..4) / 3 {
        if depth < 2 && random.usize(..4) > depth {
            body += &random_nest(random, depth + 1);
            continue;
        }
        let target = access(random, 2);
        let first = if random.bool() { target.clone() } else { access(random, 4) };
        let scale = if random.bool() { " * 3i64" } else { "" };
        let when = if random.u8(..6) == 0 { format!(" when lt({}, 0i64)", access(random, 4)) } else { String::new() };
        body += &format!("{target} = {first}{scale} + {} * {}{when}\n", access(random, 4), access(random, 4));
    }
    format!("for {} in {range} {{\n{body}}}\n", COUNTERS[depth])
}

#[test]
fn random_nests() {
    let seeds = std::env::var("OUTBOARD_SEEDS").map_or(40, |count| count.parse().expect("it is a number"));
    let mut parallel = 0;
    for seed in 0..seeds {
        let arrays: String = (0..4).map(|array| format!("out a{array}: i64[-1..n + 1, -1..n + 1]\n")).collect();
        let nest = random_nest(&mut Rng::with_seed(seed), 0);
        let kernel = parse(&format!("outboard 1 kernel k {{ size n {arrays} {nest} }}")).unwrap();
        let schedule = tuned(&kernel, &[480], &TINY);
        check(&kernel, &schedule, &[35], 3);
        check_grid(&kernel, &[7]);
        parallel += u64::from(schedule.parallel);
    }
    assert!(parallel >= seeds / 5, "only {parallel} schedules were parallel");
}
