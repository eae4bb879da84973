//! The hand-written kernels against plain Rust, and what the parser and verifier say of bad ones.

use outboard_ir::{Arguments, Kernel, interpret, parse};
use outboard_poly::prove_safe;

fn source(name: &str) -> String {
    std::fs::read_to_string(format!("{}/../../examples/kernels/{name}.kernel", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn example(name: &str) -> Kernel {
    let kernel = parse(&source(name)).unwrap_or_else(|error| panic!("{error}"));
    prove_safe(&kernel).unwrap();
    let printed = kernel.to_string();
    assert_eq!(parse(&printed).unwrap_or_else(|error| panic!("{error}")).to_string(), printed);
    kernel
}

/// Runs the kernel with `inputs` as its first arrays, and gives all of them.
fn run(name: &str, sizes: &[usize], scalars: &[u64], inputs: &[&[u64]]) -> Vec<Vec<u64>> {
    let (kernel, sizes) = (example(name), sizes.iter().map(|size| *size as i64).collect::<Vec<_>>());
    let blank = kernel.arrays.iter().skip(inputs.len()).map(|array| vec![0; array.cells(&sizes)]);
    let arrays = inputs.iter().map(|input| input.to_vec()).chain(blank).collect();
    let mut arguments = Arguments { sizes, scalars: scalars.to_vec(), arrays, functions: Vec::new() };
    interpret(&kernel, &mut arguments).unwrap();
    arguments.arrays
}

fn random(count: usize, below: u64) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| random.u64(..below)).collect()
}

#[test]
fn sobel_reflects_its_borders() {
    let (h, w, image) = (5i64, 7i64, random(35, 256));
    let reflect = |at: i64, len: i64| if at < len { at.abs() } else { 2 * len - 2 - at };
    let pixel = |y, x| image[(reflect(y, h) * w + reflect(x, w)) as usize] as i64;
    let slope = |at: i64| {
        [(-1, 1), (0, 2), (1, 1)]
            .iter()
            .map(|(dy, k)| k * (pixel(at / w + dy, at % w + 1) - pixel(at / w + dy, at % w - 1)))
            .sum::<i64>()
    };
    assert_eq!(
        run("sobel", &[5, 7], &[], &[&image])[2],
        (0..h * w).map(|at| slope(at) as u16 as u64).collect::<Vec<_>>()
    );
}

#[test]
fn box_filter_keeps_running_sums() {
    let image = random(9 * 4, 256);
    let sums: Vec<u64> = (0..5 * 4).map(|at| (0..5).map(|row| image[at + 4 * row]).sum()).collect();
    assert_eq!(run("box_filter", &[9, 4, 2], &[], &[&image])[2], sums);
}

#[test]
fn normalise_stretches_and_survives_a_flat_input() {
    let bits = |values: &[f32]| values.iter().map(|value| value.to_bits().into()).collect::<Vec<u64>>();
    let arrays = run("normalise", &[4], &[], &[&bits(&[1.0, -1.0, 3.0, 0.0])]);
    assert_eq!(arrays[1..], [bits(&[-1.0]), bits(&[3.0]), vec![128, 0, 255, 64]]);
    assert_eq!(run("normalise", &[2], &[], &[&bits(&[7.0, 7.0])])[3], [0, 0]);
}

#[test]
fn jacobi_alternates_between_halves() {
    let n = 6;
    let mut grid: Vec<f64> = random(2 * n * n, 1000).into_iter().map(|value| value as f64 / 7.0).collect();
    let bits = |grid: &[f64]| grid.iter().map(|value| value.to_bits()).collect::<Vec<_>>();
    let result = run("jacobi_rows", &[n, 3], &[0.25f64.to_bits()], &[&bits(&grid)]);
    for (from, to) in [(0, n * n), (n * n, 0), (0, n * n)] {
        for at in (1..n - 1).flat_map(|y| (1..n - 1).map(move |x| y * n + x)) {
            grid[to + at] =
                0.25 * (grid[from + at - n] + grid[from + at + n] + grid[from + at - 1] + grid[from + at + 1]);
        }
    }
    assert_eq!(result[0], bits(&grid));
}

#[test]
fn dense_layer_rounds_saturates_and_looks_up() {
    let (x, weights, bias, table) =
        (random(3, 1 << 16), random(3 * 40, 600), random(40, 1 << 16), random(256, 1 << 16));
    let signed = |bits: u64| i32::from(bits as i16);
    let unit = |u: usize| {
        let sum = (signed(bias[u]) << 8) + (0..3).map(|k| signed(weights[3 * u + k]) * signed(x[k])).sum::<i32>();
        table[usize::from(((sum + 128) >> 8).clamp(-32768, 32767) as u16 >> 8)]
    };
    assert_eq!(
        run("dense_fix16", &[3, 40], &[], &[&x, &weights, &bias, &table])[5],
        (0..40).map(unit).collect::<Vec<_>>()
    );
}

fn with_body(body: &str) -> String {
    format!("outboard 1\nkernel k {{\n  size n\n  in a: f64[n] out b: f64[n] in t: i8[16]\n  {body}\n}}\n")
}

#[test]
fn errors_point_at_their_cause() {
    for (body, column, message) in [
        ("for i in n { b[i] = a[i] + 1 }", 30, "a number that ends in its type"),
        ("for i in n { b[i] = a[i] + 1f32 }", 28, "`add` does not take (f64, f32)"),
        ("for i in n { b[i * i] = a[i] }", 20, "not affine"),
        ("for i in n { a[i] = b[i] }", 16, "`a` is read-only"),
        ("for i in n { b[i] = c[i] }", 23, "expected a declared name"),
        ("for i in n { b[i, i] = a[i] }", 16, "`b` takes 1 subscripts"),
        ("for n in n { }", 7, "`n` is already declared"),
        ("eval t[@t[0]]", 8, "may reach 255, outside `t`"),
        ("eval a[0] ; ", 13, "unexpected character ';'"),
    ] {
        let error = parse(&with_body(body)).unwrap_err();
        assert!(error.problem.to_string().contains(message), "{error}");
        assert_eq!((error.line, error.column), (5, column), "{error}");
    }
    assert!(parse("outboard 2 kernel k {}").unwrap_err().problem.to_string().contains("newer Outboard"));
    assert!(
        parse(&with_body(&format!("eval {}", "(".repeat(100_000))))
            .unwrap_err()
            .problem
            .to_string()
            .contains("nested more than")
    );
    assert!(
        parse(&with_body(&format!("eval a[n{}]", " % 7 * 3 % 5 * 2 % 11".repeat(10))))
            .unwrap_err()
            .problem
            .to_string()
            .contains("at most")
    );
}

#[test]
fn the_verifier_gives_a_point_that_is_out_of_bounds() {
    let error =
        prove_safe(&parse(&with_body("for i in n { b[i] = a[i + 1] when lt(a[i], 0f64) }")).unwrap()).unwrap_err();
    assert!(error.to_string().contains("`i + 1` leaves `a` when n = "), "{error}");
    prove_safe(&parse(&with_body("for i in n { if i < n - 1 { b[i] = a[i + 1] } }")).unwrap()).unwrap();
}

#[test]
fn files_from_other_editors_parse_alike() {
    let text = source("sobel");
    for variant in [
        text.replace('\n', "\r\n"),
        text.replace('\n', "\r"),
        format!("\u{feff}{text}"),
        text.replace("  ", "\t"),
        text.trim_end().into(),
    ] {
        assert_eq!(parse(&variant), parse(&text));
    }
}

#[test]
fn damaged_text_is_refused_or_prints_back() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for name in ["sobel", "box_filter", "normalise", "jacobi_rows", "dense_fix16"] {
        let text = source(name);
        for _ in 0..3000 {
            let [at, from] = [0; 2].map(|_| random.usize(..text.len() - 8));
            let damaged =
                format!("{}{}{}", &text[..at], &text[from..from + random.usize(..8)], &text[at + random.usize(..4)..]);
            if let Ok(kernel) = parse(&damaged) {
                assert_eq!(
                    parse(&kernel.to_string()).map(|again| again.to_string()),
                    Ok(kernel.to_string()),
                    "{damaged}"
                );
                accepted += 1;
            }
        }
    }
    assert!(accepted > 500);
}
