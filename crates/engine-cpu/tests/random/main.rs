//! The CPU engine against the interpreter: bits and exception flags, at each vector width and rounding mode, on
//! arrays that begin or end at an unmapped page. `OUTBOARD_SEEDS` sets how many kernels are tried.

mod generate;

use fastrand::Rng;
use outboard_engine_cpu::{Host, Vectors, compile};
use outboard_ir::{Arguments, Array, Kernel, Storage, Type, interpret, parse};
use outboard_link::Binary;
use outboard_runtime::{FloatState, Launch, Loaded, Mapping, PAGE, Team};
use outboard_schedule::schedule;
use std::ffi::CString;
use std::sync::LazyLock;

static TEAM: LazyLock<&Team> = LazyLock::new(|| Team::new(libc::pthread_create));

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

/// Small whole numbers raise no flag by themselves, so a stray one shows. The other styles raise more.
fn value(random: &mut Rng, ty: Type, style: usize) -> u64 {
    const ODD: [f64; 8] = [0.0, -0.0, f64::INFINITY, f64::NAN, 1e300, 1e-40, 1e-310, -2147483648.5];
    match (ty.is_float(), style) {
        (true, 0) => ty.encode(random.u8(1..3).into()),
        (true, 2) if random.u16(..300) == 0 => ty.encode(ODD[random.usize(..8)]),
        (true, _) => ty.encode(random.f64() * 2.0 - 1.0),
        (false, _) => (random.i64(..) >> random.u8(..64)) as u64 & ty.mask(),
    }
}

extern "C" fn twice(value: f64) -> f64 {
    std::hint::black_box(value) + value
}

fn compare(kernel: &Kernel, binary: &Binary, sizes: &[i64], round: usize, random: &mut Rng) -> Result<(), String> {
    let import = |name: &str| {
        // SAFETY: the names are C strings.
        Some(unsafe {
            libc::dlsym(libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_NOW), CString::new(name).ok()?.as_ptr())
        } as usize)
    };
    let loaded = Loaded::new(binary, import)?;
    let scalars: Vec<u64> = kernel.scalars.iter().map(|scalar| value(random, scalar.ty, round % 2)).collect();
    let fill = |array: &Array| (0..array.cells(sizes)).map(|_| value(random, array.ty, round % 3)).collect();
    let functions: Vec<fn(&[u64]) -> u64> =
        vec![|args| twice(f64::from_bits(args[0])).to_bits(); kernel.functions.len()];
    let mut expected = Arguments {
        sizes: sizes.to_vec(),
        scalars: scalars.clone(),
        arrays: kernel.arrays.iter().map(fill).collect(),
        functions,
    };
    let mut fenced: Vec<Fenced> = kernel
        .arrays
        .iter()
        .zip(&expected.arrays)
        .map(|(array, cells)| Fenced::new(array, cells, random.bool()))
        .collect();
    let pointers = fenced.iter_mut().zip(&kernel.arrays).map(|(fenced, array)| fenced.pointer(array, sizes));
    let arguments: Vec<u64> = sizes
        .iter()
        .map(|size| *size as u64)
        .chain(scalars)
        .chain(pointers)
        .chain([twice as *const () as u64])
        .collect();
    let float_state =
        FloatState { mxcsr: 0x1f80 | (round as u32 % 4) << 13, x87_control: 0x37f | (round as u16 % 4) << 10 };
    let flags = float_state.run(|| interpret(kernel, &mut expected).unwrap()).mxcsr;
    // SAFETY: the kernel is verified, and its arrays are separate and as large as it declares.
    let outcome =
        unsafe { TEAM.run(&Launch { kernel: &loaded, arguments: &arguments, threads: 1 + round % 3, float_state }) }
            .unwrap();
    for ((array, cells), fenced) in kernel.arrays.iter().zip(&expected.arrays).zip(&fenced) {
        let is_nan = |bits: u64| array.ty.is_float() && bits & !array.ty.sign_bit() > array.ty.encode(f64::INFINITY);
        let differs = |at: &usize| {
            cells[*at] != fenced.cell(array.ty, *at) && !(is_nan(cells[*at]) && is_nan(fenced.cell(array.ty, *at)))
        };
        if let Some(at) = (0..cells.len()).find(differs) {
            return Err(format!("{}[{at}] is {:#x}, not {:#x}", array.name, fenced.cell(array.ty, at), cells[at]));
        }
    }
    match (flags ^ outcome.flags) & FloatState::VISIBLE_FLAGS {
        0 => Ok(()),
        _ => Err(format!("the flags are {:#x}, not {:#x}", outcome.flags, flags & FloatState::FLAGS)),
    }
}

/// Gives how many of the schedules used threads, and how many used blocks.
fn check(text: &str, typical: &[i64], sizes: &[Vec<i64>], seed: u64) -> [usize; 2] {
    let kernel = parse(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    outboard_poly::verify(&kernel).unwrap();
    let (mut random, mut counts) = (Rng::with_seed(seed), [0; 2]);
    for vectors in Vectors::ALL.into_iter().filter(|vectors| *vectors <= Vectors::widest()) {
        let mut host = Host::new(vectors, 3);
        // Tiny caches make small problems span several tiles.
        (host.target.l1_bytes, host.target.l2_bytes) = (1 << 10, 8 << 10);
        let schedule = match schedule(&kernel, typical, &host.target) {
            Err(why) if why.contains("took over") => return counts,
            scheduled => scheduled.unwrap_or_else(|why| panic!("seed {seed}: {why}\n{kernel}")),
        };
        let binary = compile(&kernel, &schedule, &host).unwrap_or_else(|why| panic!("seed {seed}: {why}\n{kernel}"));
        for (round, sizes) in sizes.iter().enumerate() {
            if let Err(why) = compare(&kernel, &binary, sizes, round + seed as usize, &mut random) {
                panic!("seed {seed}, {vectors:?}, sizes {sizes:?}: {why}\n{kernel}{}", schedule.show(&kernel));
            }
        }
        counts = [counts[0] + usize::from(schedule.parallel), counts[1] + usize::from(schedule.blocked)];
    }
    counts
}

fn random_kernels(parity: u64) {
    let seeds = std::env::var("OUTBOARD_SEEDS").map_or(120, |count| count.parse().unwrap());
    let one = |seed: u64| {
        check(
            &generate::kernel(seed),
            &[[48, 480][seed as usize / 2 % 2]],
            &[[1], [6], [17], [37 + seed as i64 % 5]].map(Vec::from),
            seed,
        )
    };
    let counts =
        (parity..seeds).step_by(2).map(one).fold([0; 2], |sum, counts| [sum[0] + counts[0], sum[1] + counts[1]]);
    assert!(
        counts.iter().all(|count| *count as u64 > seeds / 8),
        "too few schedules were parallel or blocked: {counts:?}"
    );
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
    let examples: [(&str, &[i64]); 5] = [
        ("sobel", &[40, 75]),
        ("box_filter", &[50, 70, 3]),
        ("normalise", &[999]),
        ("jacobi_rows", &[45, 5]),
        ("dense_fix16", &[33, 90]),
    ];
    let mut blocked = 0;
    for (name, sizes) in examples {
        let text =
            std::fs::read_to_string(format!("{}/../../examples/kernels/{name}.kernel", env!("CARGO_MANIFEST_DIR")))
                .unwrap();
        blocked += check(&text, sizes, &vec![sizes.to_vec(); 4], 0)[1].min(1);
    }
    assert!(blocked >= 3, "only {blocked} were vectorised");
}

#[test]
fn tiles_panels_and_pipelines_with_ragged_edges() {
    for body in [
        "for i in n { for j in n { for k in n { c[i, j] = c[i, j] + (a[i, k] + a[i, k]) * b[j, k] } } }",
        "for i in n { for j in i + 1 { for k in j..n { c[i, j] = min(c[i, j], a[k, i] + b[k, j]) } } }",
        "for t in 21 { for i in 1..n - 1 { for j in 1..n - 1 { c[i, j] = (c[i - 1, j + 1] + c[i, j - 1] + c[i + 1, j]) / 3f64 } } }",
        "for t in 21 { for i in 1..n - 1 { for j in 1..n - 1 { c[i, j] = d[i - 1, j] - d[i + 1, j + 1] } } for i in n { for j in n { d[i, j] = c[i, j] } } }",
        "for k in n { for i in k + 1..n { c[i, k] = c[i, k] / c[k, k] for j in k + 1..n { c[i, j] = c[i, j] - c[i, k] * c[k, j] } } }",
        "for k in n { for i in n { for j in n { c[i, j] = min(c[i, j], c[i, k] + c[k, j]) } } }",
    ] {
        let text = format!(
            "outboard 1 kernel k {{ size n in a: f64[n, n] in b: f64[n, n] out c: f64[n, n] out d: f64[n, n] {body} }}"
        );
        assert!(check(&text, &[960], &[vec![67], vec![101]], 1).iter().all(|count| *count > 0), "{body}");
    }
}
