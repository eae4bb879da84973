//! The CPU engine against the interpreter: bits and exception flags, at each vector width and rounding mode, on
//! arrays that begin or end at an unmapped page. `OUTBOARD_SEEDS` sets how many kernels are tried.

use fastrand::Rng;
use outboard_conformance::{Case, Mismatch, Trial, twice};
use outboard_contract::Binary;
use outboard_engine_cpu::{Host, Vectors, compile};
use outboard_ir::{Array, Kernel, Storage, Type};
use outboard_os::{Mapping, PAGE};
use outboard_schedule::{Workload, schedule};
use outboard_team::{Faults, FloatState, Launch, Loaded, Team};
use std::ffi::CString;
use std::sync::LazyLock;

static TEAM: LazyLock<&Team> = LazyLock::new(Team::plain);

/// Elements that touch a page which cannot be accessed.
struct Fenced {
    _pages: Mapping,
    start: usize,
    rows: Vec<usize>,
}

impl Fenced {
    fn new(array: &Array, cells: &[u64], at_end: bool) -> Fenced {
        let bytes = cells.len() * array.ty.bytes();
        let pages = Mapping::private(bytes + 2 * PAGE).unwrap();
        let fences = [pages.address(), pages.address() + pages.size() - PAGE];
        let start = if at_end { fences[1] - bytes } else { fences[0] + PAGE };
        let data: Vec<u8> =
            cells.iter().flat_map(|cell| cell.to_le_bytes().into_iter().take(array.ty.bytes())).collect();
        // SAFETY: the pages are ours, and the data fits between the fences.
        unsafe {
            std::ptr::copy_nonoverlapping(data.as_ptr(), start as *mut u8, bytes);
            fences.into_iter().for_each(|fence| assert_eq!(libc::mprotect(fence as *mut _, PAGE, libc::PROT_NONE), 0));
        }
        Fenced { _pages: pages, start, rows: Vec::new() }
    }

    /// The address of subscripts zero, or of the entry for row zero.
    fn pointer(&mut self, array: &Array, sizes: &[i64]) -> u64 {
        let (size, start) = (array.ty.bytes() as i64, |dim: usize| array.dims[dim].start.eval(sizes));
        match &array.storage {
            Storage::Temp => self.start as u64,
            Storage::View { strides } => {
                (self.start as i64
                    - size * (0..strides.len()).map(|dim| start(dim) * strides[dim].eval(sizes)).sum::<i64>())
                    as u64
            }
            Storage::Rows => {
                let row = |row: i64| (self.start as i64 + size * (row * array.dims[1].len(sizes) - start(1))) as usize;
                self.rows = (0..array.dims[0].len(sizes)).map(row).collect();
                (self.rows.as_ptr() as i64 - 8 * start(0)) as u64
            }
        }
    }

    fn cell(&self, ty: Type, at: usize) -> u64 {
        // SAFETY: callers stay within the elements that were copied in.
        let bytes = unsafe { std::slice::from_raw_parts((self.start + at * ty.bytes()) as *const u8, ty.bytes()) };
        bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte))
    }
}

fn compare(kernel: &Kernel, binary: &Binary, sizes: &[i64], round: usize, random: &mut Rng) -> Result<(), Mismatch> {
    let import = |name: &str| {
        // SAFETY: the names are C strings.
        Some(unsafe {
            libc::dlsym(libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_NOW), CString::new(name).ok()?.as_ptr())
        } as usize)
    };
    let loaded = Loaded::new(binary, import).unwrap();
    let trial = Trial::new(kernel, sizes, round, true);
    let mut fenced: Vec<Fenced> = kernel
        .arrays
        .iter()
        .zip(&trial.given.arrays)
        .map(|(array, cells)| Fenced::new(array, cells, random.bool()))
        .collect();
    let pointers = fenced.iter_mut().zip(&kernel.arrays).map(|(fenced, array)| fenced.pointer(array, sizes));
    let arguments: Vec<u64> = sizes
        .iter()
        .map(|size| *size as u64)
        .chain(trial.given.scalars.clone())
        .chain(pointers)
        .chain([twice as *const () as u64])
        .collect();
    let float_state = FloatState::in_mode(trial.mode);
    // SAFETY: the kernel is verified, and its arrays are separate and as large as it declares.
    let outcome = unsafe {
        TEAM.run(&Launch {
            kernel: &loaded,
            arguments: &arguments,
            threads: outboard_team::Threads::Exactly(1 + round % 3),
            float_state,
            faults: Faults::Kill,
        })
    }
    .unwrap();
    trial.check(kernel, Some(outcome.flags), |array, at| fenced[array].cell(kernel.arrays[array].ty, at))
}

/// Gives how many of the schedules used threads, and how many used blocks.
fn check(case: &Case) -> [usize; 2] {
    let (kernel, name) = (case.kernel(), &case.name);
    outboard_poly::prove_safe(&kernel).unwrap();
    let (mut random, mut counts) = (Rng::with_seed(case.seed), [0; 2]);
    for vectors in Vectors::ALL.into_iter().filter(|vectors| *vectors <= Vectors::widest()) {
        let mut host = Host::new(vectors, 3);
        // Tiny caches make small problems span several tiles.
        host.machine.l1_bytes = 1 << 10;
        host.machine.l2_bytes = 8 << 10;
        let schedule = schedule(&kernel, Workload::Nest { typical: &case.typical }, &host.machine)
            .unwrap_or_else(|why| panic!("{name}: {why}\n{kernel}"));
        let binary = compile(&kernel, &schedule, &host).unwrap_or_else(|why| panic!("{name}: {why}\n{kernel}"));
        for (round, sizes) in case.sizes.iter().enumerate() {
            if let Err(why) = compare(&kernel, &binary, sizes, round + case.seed as usize, &mut random) {
                panic!("{name}, {vectors:?}, sizes {sizes:?}: {why}\n{kernel}{}", schedule.show(&kernel));
            }
        }
        counts = [counts[0] + usize::from(schedule.parallel), counts[1] + usize::from(schedule.blocked)];
    }
    counts
}

fn random_kernels(parity: usize) {
    let counts: Vec<_> = outboard_conformance::random(120).skip(parity).step_by(2).map(|case| check(&case)).collect();
    let sums = [0, 1].map(|at| counts.iter().map(|count| count[at]).sum::<usize>());
    assert!(sums.iter().all(|sum| *sum > counts.len() / 4), "too few schedules were parallel or blocked: {sums:?}");
}

#[test]
fn random_kernels_with_even_seeds() {
    random_kernels(0);
}

#[test]
fn random_kernels_with_odd_seeds() {
    random_kernels(1);
}

#[test]
fn the_example_kernels() {
    let blocked = outboard_conformance::examples().filter(|case| check(case)[1] > 0).count();
    assert!(blocked >= 3, "only {blocked} were vectorised");
}

#[test]
fn every_operation() {
    assert!(outboard_conformance::operations().filter(|case| check(case)[0] > 0).count() > 10);
}

#[test]
fn tiles_panels_and_pipelines_with_ragged_edges() {
    for case in outboard_conformance::tiled() {
        assert!(check(&case).iter().all(|count| *count > 0), "{}", case.name);
    }
}

#[test]
fn folds_in_registers_and_their_lookalikes() {
    let counts: Vec<_> = outboard_conformance::points().map(|case| check(&case)).collect();
    assert!(counts[1][0] > 0 && counts[..3].iter().all(|count| count[1] > 0), "{counts:?}");
    let (kernels, machine) =
        (outboard_conformance::points().map(|case| case.kernel()), Host::new(Vectors::Sse2, 1).machine);
    let has_fold = |kernel: Kernel| {
        schedule(&kernel, Workload::Nest { typical: &[] }, &machine).unwrap().show(&kernel).contains("fold over")
    };
    assert_eq!(kernels.map(has_fold).collect::<Vec<_>>(), [true, true, true, false, false, false, false]);
}

#[test]
fn the_taps_of_a_scattering_filter_are_not_skewed() {
    let text = "outboard 1 kernel k { size n in w: f64[15, 15] in a: f64[n, 100] out c: f64[n + 14, 114] \
        for i in n { for j in 15 { for k in 15 { for l in 100 { c[i + j, l + k] = c[i + j, l + k] + w[j, k] * a[i, l] } } } } }";
    let case =
        Case { name: "filter".into(), text: text.into(), typical: vec![900], sizes: vec![vec![1], vec![23]], seed: 1 };
    assert!(check(&case).iter().all(|count| *count > 0));
    let (kernel, machine) = (case.kernel(), Host::new(Vectors::Sse2, 1).machine);
    let shown = schedule(&kernel, Workload::Nest { typical: &case.typical }, &machine).unwrap().show(&kernel);
    let block = shown.lines().find(|line| line.contains("block over")).unwrap();
    assert!(!block.contains("*x"), "{shown}");
}

/// The other tests skip the widths that this processor lacks.
#[test]
fn the_widest_vectors_compile_on_any_processor() {
    let host = Host::new(Vectors::Avx512, 2);
    for case in outboard_conformance::operations().chain(outboard_conformance::tiled()) {
        let kernel = case.kernel();
        let schedule = schedule(&kernel, Workload::Nest { typical: &case.typical }, &host.machine).unwrap();
        compile(&kernel, &schedule, &host).unwrap_or_else(|why| panic!("{}: {why}", case.name));
    }
}
