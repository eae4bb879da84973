//! The builder gives the kernels that the parser gives for the same program.

use crate::kernel;
use outboard_ir::{BuildError, Expr, Index, KernelBuilder, NameError, Op, Range, Type, TypeError};

fn assert_builds(builder: KernelBuilder, inside: &str) {
    assert_eq!(builder.finish("k").unwrap().to_string(), kernel(inside).to_string());
}

#[test]
fn a_matrix_product() {
    let mut b = KernelBuilder::default();
    let n = b.size("n");
    b.require(Index::from(n).at_least(1));
    let alpha = b.scalar("alpha", Type::F64);
    let x = b.input("x", Type::F64, [n, n], [Index::from(n), 1.into()]);
    let y = b.output("y", Type::F64, [n, n], [Index::from(n), 1.into()]);
    b.for_each("i", n, |b, i| {
        b.for_each("j", i + 1, |b, j| {
            let sum = y.at([i, j]);
            b.store(&sum, 0f64);
            b.for_each("l", n, |b, l| b.store(&sum, sum.load() + alpha * x.at([i, l]).load() * x.at([l, j]).load()));
        });
    });
    assert_builds(
        b,
        "size n require n >= 1 scalar alpha: f64 in x: f64[n, n] out y: f64[n, n]
         for i in n { for j in i + 1 { y[i, j] = 0f64 for l in n { y[i, j] = y[i, j] + alpha * x[i, l] * x[l, j] } } }",
    );
}

#[test]
fn one_cell_serves_loops_in_any_order_and_sizes_that_come_later() {
    let mut b = KernelBuilder::default();
    let [i, j] = ["i", "j"].map(|name| b.counter(name));
    let cell = b.temporary("t", Type::I64, [9, 9]).at([i * 2, j - i]);
    let n = b.size("n");
    let range = || Range { start: 1.into(), end: n.into() };
    for [outer, inner] in [[i, j], [j, i]] {
        b.for_range(outer, range(), |b| {
            b.for_range(inner, range(), |b| b.only_if((j - i).at_least(0), |b| b.store(&cell, Expr::index(i))));
        });
    }
    let body = "if j >= i { t[2 * i, j - i] = index(i) }";
    let nests =
        format!("for i in 1..n {{ for j in 1..n {{ {body} }} }} for j in 1..n {{ for i in 1..n {{ {body} }} }}");
    assert_builds(b, &format!("size n temp t: i64[9, 9] {nests}"));
}

#[test]
fn a_value_that_is_used_twice_is_computed_once_in_the_order_written() {
    let mut b = KernelBuilder::default();
    let x = b.scalar("x", Type::F32);
    let cell = b.temporary("t", Type::F32, [1]).at([0]);
    let first = &x + 1f32;
    let second = 2f32 / x;
    b.store(&cell, &second * &second - &first * &first);
    assert_builds(b, "scalar x: f32 temp t: f32[1] do { let a = x + 1f32 let b = 2f32 / x t[0] = b * b - a * a }");
}

#[test]
fn predicates_tables_calls_and_conversions() {
    let mut b = KernelBuilder::default();
    let x = b.scalar("x", Type::I8);
    let table = b.input("table", Type::F32, [256], [1]);
    let twice = b.function("twice", &[Type::F32], Type::F32);
    let cell = b.temporary("t", Type::F32, [0; 0]).only_cell();
    let root = twice.call([table.lookup(&x)]).sqrt().when(x.less_than(-3i8));
    b.store_when(&cell, root.max(-x.convert(Op::ToFloat, Type::F32)), x.equals(0i8) | x.equals(1i8));
    assert_builds(
        b,
        "scalar x: i8 in table: f32[256] temp t: f32 extern twice(f32) -> f32
         t = max((sqrt(twice(table[@x])) when lt(x, -3i8)), neg(to_float.f32(x))) when or(eq(x, 0i8), eq(x, 1i8))",
    );
}

#[test]
fn mistakes_are_reported_at_the_end() {
    let error = |write: fn(&mut KernelBuilder)| {
        let mut b = KernelBuilder::default();
        write(&mut b);
        b.finish("k").unwrap_err()
    };
    let declared = |name: &str| BuildError::from(NameError::AlreadyDeclared(name.into()));
    assert_eq!(error(|b| _ = b.size("for")), NameError::Reserved("for".into()).into());
    assert_eq!(error(|b| _ = b.size("a b")), NameError::NotAWord("a b".into()).into());
    assert_eq!(error(|b| _ = (b.size("n"), b.scalar("n", Type::I8))), declared("n"));
    assert_eq!(error(|b| b.for_each("i", 2, |b, _| b.for_each("i", 2, |_, _| ()))), declared("i"));
    let outside_its_loop = error(|b| {
        let i = b.counter("i");
        let cell = b.temporary("t", Type::I8, [2]).at([i]);
        b.for_each("j", 2, |b, _| b.store(&cell, 0i8));
    });
    assert_eq!(outside_its_loop, TypeError::IndexOutOfScope.into());
    let mixed = error(|b| {
        let cell = b.temporary("t", Type::F32, [1]).at([0]);
        b.store(&cell, cell.load() + 1f64);
    });
    assert!(matches!(mixed, BuildError::Type(TypeError::Operands { op: Op::Add, .. })));
}
