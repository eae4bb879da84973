//! Printing, parsing, and the parser's limits.

use crate::{kernel, problem, source};
use outboard_ir::{Expected, Expr, KernelBuilder, NameError, Op, ParseProblem, Type, parse, parse_all, parse_body};

const EVERY_CONSTRUCT: &str = "outboard 1
kernel k {
  size n, m
  require n >= 2
  require m >= n or m == 0
  scalar gain: f32
  in a: f32[-1..n + 1, 0..m] stride [2*m, 2]
  in r: f32[0..n, 0..m] rows
  in table: i16[0..256]
  in bytes: i8[0..n]
  out b: f32[0..n]
  out last: i64
  temp t: i16[0..n]
  extern twice(f32) -> f32
  for i in 0..n {
    for j in max(0, i - 3)..min(m, ((i)/2)) {
      if i >= j + 1 and (j == 0 or j >= 2) {
        do {
          let v0 = a[i - 1, j] - (r[i, j] - gain)
          b[i] = twice(v0) * (v0 + -0.0f32) / (sqrt(v0) when le(0.0f32, v0)) when lt(v0, 0x7f800000_f32)
        }
      }
    }
    t[i] = table[@bytes[i]]
    last = index(choose(i >= 5, i, n)) + sext.i64(t[i]) + gather.i64(last)
    eval escape(eq(last, -1i64))
  }
}
";

#[test]
fn every_construct_prints_as_it_was_written() {
    assert_eq!(parse(EVERY_CONSTRUCT).unwrap().to_string(), EVERY_CONSTRUCT);
}

#[test]
fn constants_keep_their_bits() {
    let mut random = fastrand::Rng::with_seed(1);
    for ty in Type::ALL.into_iter().filter(|ty| *ty != Type::Bool) {
        let edges = [0, 1, ty.sign_bit(), ty.mask(), ty.infinity(), ty.infinity() + 1, ty.default_nan()];
        for bits in edges.into_iter().chain((0..200).map(|_| random.u64(..))) {
            let mut b = KernelBuilder::default();
            let cell = b.temporary("t", ty, [1]).at([0]);
            b.store(&cell, Expr::constant(ty, bits & ty.mask()));
            let built = b.finish("k").unwrap();
            assert_eq!(parse(&built.to_string()).unwrap(), built);
        }
    }
}

#[test]
fn every_operation_prints_and_parses_with_every_type_that_it_takes() {
    for &op in Op::ALL {
        let mut signatures = 0;
        for (ty, result) in Type::ALL.into_iter().flat_map(|ty| Type::ALL.map(|result| (ty, result))) {
            let mut operands = vec![ty; op.arity()];
            if op == Op::Select {
                operands[0] = Type::Bool;
            }
            if !op.accepts(&operands, result) {
                continue;
            }
            let suffix = if op.is_conversion() { format!(".{}", result.name()) } else { String::new() };
            let args = Vec::from_iter(operands.iter().map(|ty| format!("1{}", ty.name()))).join(", ");
            let parsed = kernel(&format!("eval {}{suffix}({args})", op.name()));
            assert_eq!(parse(&parsed.to_string()).unwrap(), parsed);
            signatures += 1;
        }
        assert!(signatures > 0, "{op:?} takes nothing");
    }
}

#[test]
fn an_expression_deeper_than_the_nesting_limit_still_prints_back() {
    let mut b = KernelBuilder::default();
    let cell = b.temporary("t", Type::F64, [1]).at([0]);
    b.store(&cell, (0..500).fold(cell.load(), |value, _| 1f64 - value));
    let printed = b.finish("k").unwrap().to_string();
    assert_eq!(parse(&printed).unwrap().to_string(), printed);
}

#[test]
fn an_error_shows_its_line_and_a_caret() {
    let error = parse(&source("  size n, n")).unwrap_err();
    assert_eq!(error.to_string(), "line 3, column 11: `n` is already declared\n    size n, n\n            ^");
}

#[test]
fn mistakes_in_the_grammar_are_told_apart() {
    let unexpected = |expected, found: &str| ParseProblem::UnexpectedToken { expected, found: found.into() };
    for (inside, expected) in [
        ("size for", NameError::Reserved("for".into()).into()),
        ("scalar s: u8", unexpected(Expected::Type, "u8")),
        ("in a: i8[2, 2, 2]", unexpected(Expected::Strides, "}")),
        ("eval 256i8", unexpected(Expected::Literal, "256i8")),
        ("eval 1e999f64", unexpected(Expected::Literal, "1e999f64")),
        ("for i in 2 {", ParseProblem::UnexpectedEnd { expected: Expected::Item }),
        ("size n eval index(n * n)", ParseProblem::ProductNotAffine),
        ("size n eval index(n / 0)", ParseProblem::QuotientNotAffine),
        ("size n eval n", ParseProblem::IndexAsData { name: "n".into() }),
        ("eval sext(1i8)", ParseProblem::ResultSuffix),
    ] {
        assert_eq!(problem(inside), expected, "{inside}");
    }
    assert_eq!(*parse("outboard 2").unwrap_err().problem, unexpected(Expected::Version, "2"));
}

#[test]
fn hostile_text_meets_a_limit() {
    assert_eq!(problem(&" ".repeat(4 << 20)), ParseProblem::TooLong);
    for opening in ["eval (", "eval -", "eval index((", "if (", "if true {"] {
        let repeated = if opening.ends_with('{') { opening } else { &opening[opening.len() - 1..] };
        assert_eq!(problem(&format!("{opening}{}", repeated.repeat(10_000))), ParseProblem::TooDeep, "{opening}");
    }
    kernel("eval index(4503599627370496)");
    assert_eq!(problem("eval index(4503599627370497)"), ParseProblem::IndexConstantTooLarge);
    assert_eq!(problem("eval index(4294967296 * 4294967296)"), ParseProblem::IndexConstantTooLarge);
    let doubling = " % 7 * 3 % 5 * 2 % 11".repeat(10);
    assert_eq!(problem(&format!("size n eval index(n{doubling})")), ParseProblem::TooManyIndexTerms);
}

#[test]
fn the_kernels_of_one_file_share_no_names() {
    let both = parse_all("outboard 1 kernel a { size n } kernel b { size m, n eval index(n) }").unwrap();
    assert_eq!(both[1].body, kernel("size m, n eval index(n)").body);
    assert!(parse_all("outboard 1 kernel a { size n } kernel b { eval index(n) }").is_err());
}

#[test]
fn a_body_is_parsed_as_if_it_followed_its_arrays() {
    let (head, body) = ("in a: i8[4] out b: i8[4]", "temp t: i8 for i in 4 { t = a[i] b[i] = t }");
    let mut arrays = kernel(head).arrays;
    assert_eq!(parse_body("k", &arrays, body).unwrap(), kernel(&format!("{head} {body}")));
    assert!(parse_body("k", &arrays, "b[0] = a[0] } b[1] = a[1]").is_err());
    arrays[0].name = "in".into();
    assert_eq!(*parse_body("k", &arrays, "").unwrap_err().problem, NameError::Reserved("in".into()).into());
}
