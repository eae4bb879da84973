//! Generated hardware against the interpreter, under random stalls. Every design is also linted.

use crate::support::{conforms, dense, designs, kernel, lint, simulated};
use fastrand::Rng;
use outboard_conformance::{Case, examples, operations, random};
use outboard_engine_fpga::{Custom, first_passes};

/// Gives the number of passes.
fn check(text: &str, sizes: &[i64]) -> usize {
    let mut designs = designs(text, sizes).unwrap_or_else(|why| panic!("{why}\n{text}"));
    let passes = designs.len();
    designs.sort_by_key(|design| design.id);
    designs.dedup_by_key(|design| design.id);
    designs.iter().for_each(|design| lint(&design.sources));
    conforms(&mut simulated(1 + text.len() as u64), text, sizes);
    passes
}

fn of(body: &str) -> String {
    format!("outboard 1 kernel k {{ {body} }}")
}

#[test]
fn the_examples() {
    examples().map(Case::portable).for_each(|case| _ = check(&case.text, &case.typical));
    assert_eq!(check(include_str!("../../../../examples/kernels/rotate.kernel"), &[]), 1);
}

#[test]
fn every_operation() {
    operations().for_each(|case| _ = check(&case.text, &case.typical));
}

#[test]
fn dense_layers_in_a_row_are_one_module() {
    assert_eq!(check(&dense(&[70, 40, 33, 6, 5]), &[]), 1);
}

#[test]
fn a_dense_layer_takes_a_cycle_for_each_input_and_keeps_its_weights_in_block_ram() {
    let (text, inputs) = (dense(&[16, 10]), 16);
    let interface = &designs(&text, &[]).unwrap()[0].interface;
    assert_eq!((interface.inputs.len(), interface.inputs[0].bits, interface.memories.len()), (1, 16, 10));
    assert!(conforms(&mut simulated(0), &text, &[]) <= inputs + 20);
}

#[test]
fn a_convolution_and_a_pooling_stream_together() {
    let text = of("in image: i16[2, 12, 14] stride [168, 14, 1] in w: i16[2, 2, 3, 3] stride [18, 9, 3, 1] temp sum: i32[2, 10, 12]
        out pooled: i32[2, 5, 6] stride [30, 6, 1]
        for o in 2 { for y in 10 { for x in 12 { sum[o, y, x] = 0i32 for c in 2 { for p in 3 { for q in 3 {
            sum[o, y, x] = sum[o, y, x] + sext.i32(w[o, c, p, q]) * sext.i32(image[c, y + p, x + q]) } } } } } }
        for o in 2 { for y in 5 { for x in 6 { pooled[o, y, x] = 0i32 for p in 2 { for q in 2 {
            pooled[o, y, x] = max(pooled[o, y, x], sum[o, 2*y + p, 2*x + q]) } } } } }");
    assert_eq!(check(&text, &[]), 1);
}

#[test]
fn a_running_sum_of_doubles_takes_three_cycles_a_step() {
    let text = of(
        "in a: f64[9, 100] out b: f64[9, 100] for y in 9 { b[y, 0] = a[y, 0] for x in 1..100 { b[y, x] = b[y, x - 1] + a[y, x] } }",
    );
    assert_eq!((check(&text, &[]), designs(&text, &[]).unwrap()[0].interval), (1, 3));
}

#[test]
fn the_host_runs_a_loop_that_does_not_fit_the_raster() {
    let text = of(
        "size n in a: i32[n, n] in b: i32[n, n] out c: i32[n, n] for i in n { for k in n { for j in n { c[i, j] = c[i, j] + a[i, k] * b[k, j] } } }",
    );
    assert_eq!(check(&text, &[35]), 35);
}

#[test]
fn what_cannot_stream_is_refused_with_its_cause() {
    for (body, cause) in [
        ("out a: f32[99, 99] for i in 99 { for j in i { a[i, j] = -1f32 } }", "the bounds of the loop `j` change"),
        (
            "out a: f32[500] for i in 500 { a[i] = a[499 - i] }",
            "in `a[i] = a[-i + 499]`, `a` is not at a fixed distance",
        ),
        ("in a: f64[900000] out b: f64[400000] for i in 400000 { b[i] = a[i] + a[i + 500000] }", "Kibit of block RAM"),
        ("extern f(f64) -> f64 out a: f64[9] for i in 9 { a[i] = f(a[i]) }", "`a[i] = f(a[i])` calls `f`"),
    ] {
        let why = designs(&of(body), &[]).err().unwrap().to_string();
        assert!(why.contains(cause), "{why}");
    }
}

/// A board answers with the IDs that its bitstream was made with, so these are those of the first release.
#[test]
fn designs_keep_their_ids() {
    let id = |text: &str, sizes: &[i64], customs: &[Custom]| {
        first_passes(&kernel(text).specialised(sizes), customs).unwrap()[0].id as u32
    };
    let of_examples: Vec<u32> = examples().map(Case::portable).map(|case| id(&case.text, &case.typical, &[])).collect();
    assert_eq!(of_examples, [0xc0be595c, 0xbccf5212, 0x89f7e08d, 0x92f0d201, 0x7ce2e3c4]);
    assert_eq!(id(&dense(&[70, 40, 33, 6, 5]), &[], &[]), 0x737fa7d9);
    let lookup = of("in t: i64[256] in a: i8[5, 9] out b: i64[5, 9]
        for y in 5 { for x in 9 { b[y, x] = t[@a[y, x]] + index(3*y - x / 3) } }");
    assert_eq!(id(&lookup, &[], &[]), 0xb75e2cb9);
    let call = of("extern f(f64) -> f64 scalar s: f64 out a: f64[9] for i in 9 { a[i] = f(a[i]) * s }");
    let custom = Custom::new("f", "module f(input clk); \"q\" endmodule\n".into(), 3).unwrap();
    assert_eq!(id(&call, &[], &[custom]), 0x75d9095b);
}

#[test]
fn a_modules_header_says_what_it_computes() {
    let text = &designs(&dense(&[16, 10]), &[]).unwrap()[0].sources[0].text;
    let header: Vec<&str> = text.lines().take_while(|line| line.starts_with("//")).collect();
    assert!(header.contains(&"//   `s1[u] = b1[u]`") && header.iter().all(|line| line.len() <= 120), "{header:#?}");
}

/// Nests over images, each of which reads windows of what came before, with any kind of border.
fn chain(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let (rows, columns, stages) =
        (random.i64(5..9), [random.i64(5..12), random.i64(66..80)][random.usize(..2)], random.usize(2..5));
    let (ty, channels) = (["i8", "i16", "i32", "f32", "f64"][random.usize(..5)], random.i64(1..3));
    let subscript = |random: &mut Rng, counter: &str, end: i64| match (
        format!("({counter} + {})", random.i64(-2..3)),
        random.u8(..4),
    ) {
        (at, 0) => format!("max(0, min({at}, {end} - 1))"),
        (at, 1) => format!("min(max({at}, 0 - {at}), 2*{end} - 2 - {at})"),
        (_, 2) if random.u8(..6) == 0 => random.i64(0..end).to_string(),
        _ => counter.into(),
    };
    let (mut arrays, mut body) =
        (format!("scalar s: {ty} in a0: {ty}[{rows}, {}]\n", channels * columns), String::new());
    for stage in 1..=stages {
        let is_kept = stage == stages || random.bool();
        let load = |random: &mut Rng| {
            let (array, row, column) = (
                random.usize(..stage + usize::from(is_kept)),
                subscript(random, "y", rows),
                subscript(random, "x", columns),
            );
            format!("a{array}[{row}, {channels}*{column} + {}]", if random.bool() { "c" } else { "0" })
        };
        let join = |value: String, _| match (load(&mut random), random.u8(..6)) {
            (other, 0) => format!("min({value}, {other})"),
            (other, 1) => format!("({value}) * s - {other}"),
            (other, 2) => format!("select(lt({other}, 0{ty}), {value}, 3{ty})"),
            (other, _) => format!("{value} + {other}"),
        };
        let value = (0..seed as usize % 3 + stage % 2).fold(format!("a{}[y, {channels}*x + c]", stage - 1), join);
        let when =
            if is_kept && random.u8(..4) == 0 { format!(" when lt(s, {})", load(&mut random)) } else { String::new() };
        let margin = i64::from(is_kept && random.bool());
        arrays += &format!("{} a{stage}: {ty}[{rows}, {}]\n", if is_kept { "out" } else { "temp" }, channels * columns);
        body += &format!(
            "for y in {margin}..{rows} {{ for x in {columns} - {margin} {{ for c in {channels} {{ a{stage}[y, {channels}*x + c] = {value}{when} }} }} }}\n"
        );
    }
    of(&(arrays + &body))
}

#[test]
fn random_chains_of_stencils() {
    let count = std::env::var("OUTBOARD_SEEDS").map_or(8, |count| count.parse().unwrap());
    let streamed =
        (0..count).map(chain).filter(|text| designs(text, &[]).is_ok()).inspect(|text| _ = check(text, &[])).count();
    assert!(4 * streamed as u64 >= 3 * count, "only {streamed} stream");
}

#[test]
fn the_random_kernels_of_all_engines() {
    let is_one_small_design = |case: &Case| {
        designs(&case.text, &[7])
            .is_ok_and(|all| !all.is_empty() && all.iter().all(|own| own.id == all[0].id && own.estimate.luts < 8000))
    };
    let streamed =
        random(12).map(Case::portable).filter(is_one_small_design).inspect(|case| _ = check(&case.text, &[7])).count();
    assert!(streamed >= 3, "only {streamed} stream");
}
