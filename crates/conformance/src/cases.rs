//! The suite.

use crate::generate;
use outboard_ir::{Kernel, Op, Type, parse};

pub struct Case {
    pub name: String,
    pub text: String,
    pub typical: Vec<i64>,
    /// The sizes to run it with.
    pub sizes: Vec<Vec<i64>>,
    pub seed: u64,
}

impl Case {
    pub fn kernel(&self) -> Kernel {
        parse(&self.text).unwrap_or_else(|error| panic!("{error}\n{}", self.text))
    }

    /// Without row pointers and calls, which stay inside a program.
    #[must_use]
    pub fn portable(self) -> Case {
        let text = self.text.replace("] rows", "]").replace("extern twice(f64) -> f64", "").replace("twice(", "neg(");
        Case { text, ..self }
    }
}

/// `OUTBOARD_SEEDS` replaces the count.
pub fn random(count: u64) -> impl Iterator<Item = Case> {
    let count = std::env::var("OUTBOARD_SEEDS").map_or(count, |count| count.parse().expect("it is a number"));
    (0..count).map(|seed| Case {
        name: format!("seed {seed}"),
        text: generate::kernel(seed),
        typical: vec![[48, 480][seed as usize / 2 % 2]],
        sizes: [[1], [6], [17], [37 + seed as i64 % 5]].map(Vec::from).into(),
        seed,
    })
}

pub fn examples() -> impl Iterator<Item = Case> {
    let examples: [(&str, &[i64]); 5] = [
        ("sobel", &[40, 75]),
        ("box_filter", &[50, 70, 3]),
        ("normalise", &[999]),
        ("jacobi_rows", &[45, 5]),
        ("dense_fix16", &[33, 90]),
    ];
    examples.into_iter().map(|(name, sizes)| {
        let path = format!("{}/../../examples/kernels/{name}.kernel", env!("CARGO_MANIFEST_DIR"));
        let text = std::fs::read_to_string(path).expect("the example is there");
        Case { name: name.into(), text, typical: sizes.into(), sizes: vec![sizes.into(); 4], seed: 0 }
    })
}

/// Products, stencils and sweeps, at sizes that leave ragged tiles.
pub fn tiled() -> impl Iterator<Item = Case> {
    let bodies = [
        "for i in n { for j in n { for k in n { c[i, j] = c[i, j] + (a[i, k] + a[i, k]) * b[j, k] } } }",
        "for i in n { for j in i + 1 { for k in j..n { c[i, j] = min(c[i, j], a[k, i] + b[k, j]) } } }",
        "for t in steps { for i in 1..n - 1 { for j in 1..n - 1 { c[i, j] = (c[i - 1, j + 1] + c[i, j - 1] + c[i + 1, j]) / 3f64 } } }",
        "for t in steps { for i in 1..n - 1 { for j in 1..n - 1 { c[i, j] = d[i - 1, j] - d[i + 1, j + 1] * d[i, j - 1] } } for i in n { for j in n { d[i, j] = c[i, j] / 2f64 } } }",
        "for k in n { for i in k + 1..n { c[i, k] = c[i, k] / c[k, k] for j in k + 1..n { c[i, j] = c[i, j] - c[i, k] * c[k, j] } } }",
        "for k in n { for i in n { for j in n { c[i, j] = min(c[i, j], c[i, k] + c[k, j]) } } }",
    ];
    bodies.into_iter().map(|body| Case {
        name: body.into(),
        text: format!("outboard 1 kernel k {{ size n, steps in a: f64[n, n] in b: f64[n, n] out c: f64[n, n] out d: f64[n, n] {body} }}"),
        typical: vec![960, 21],
        sizes: vec![vec![67, 5], vec![101, 21]],
        seed: 1,
    })
}

/// The bits of a computed NaN matter here, though no NaN is stored.
pub fn nans() -> impl Iterator<Item = Case> {
    let bodies = [
        "for i in n { signs[i] = shr(bitcast.i64(a[i] * b[i] - a[i] / b[i]), 63i64) }",
        "for i in n { signs[i] = zext.i64(bitcast.i32(to_float.f32(sqrt(a[i]) + b[i]))) }",
        "for i in n { c[i] = select(lt(bitcast.i64(fma(a[i], b[i], a[i])), 0i64), 1f64, 2f64) }",
    ];
    bodies.into_iter().map(|body| Case {
        name: body.into(),
        text: format!(
            "outboard 1 kernel k {{ size n in a: f64[n] in b: f64[n] out c: f64[n] out signs: i64[n] {body} }}"
        ),
        typical: vec![500],
        sizes: vec![vec![500]; 4],
        seed: 0,
    })
}

/// Nests of known size whose points are independent, and then some that only look so.
pub fn points() -> impl Iterator<Item = Case> {
    let bodies = [
        "for i in 1..14 { for j in 2..33 { c[i, j] = a[0, j] for k in 3 { for l in 20 { c[i, j] = fma(a[i + k, l], b[l, j], c[i, j]) } } c[i, j] = max(c[i, j], b[i, j]) } }",
        "for i in 37 { for j in 23 { s[i, j] = 1i32 for l in 3 { for k in 35 { s[i, j] = s[i, j] + sext.i32(h[i, k + l]) * sext.i32(h[j, k]) } } g[j, i] = saturate.i16(s[i, j]) } }",
        "for i in 36 { for j in 37 { t[i, j] = a[j, i] / b[i, j] } } for i in 18 { for j in 4 { for k in 9 { c[i, 9 * j + k] = b[0, 0] for l in 2 { c[i, 9 * j + k] = c[i, 9 * j + k] + t[2 * i + l, 9 * j + k] } c[i, 9 * j + k] = a[i, k] } } }",
        "for i in 9 { for j in 9 { c[0, 8 * i / 3 + j] = a[i, j] } }",
        "for i in 4 { for j in 9 { c[0, 8 * i + j] = a[i, j] } }",
        "for i in 9 { for j in 1..30 { c[i, j] = c[i, j - 1] + a[i, j] } }",
        "for i in 30 { t[0, i] = 0f32 for k in 9 { t[0, i] = t[0, i] + a[k, i] } c[0, i] = t[0, i] } for i in 30 { c[1, i] = t[0, i] }",
    ];
    let arrays = "in a: f32[37, 37] in b: f32[37, 37] in h: i16[37, 37] out c: f32[37, 37] out g: i16[37, 37] \
                  temp t: f32[37, 37] temp s: i32[37, 37]";
    bodies.into_iter().map(move |body| Case {
        name: body.into(),
        text: format!("outboard 1 kernel k {{ {arrays} {body} }}"),
        typical: Vec::new(),
        sizes: vec![Vec::new(); 4],
        seed: 0,
    })
}

/// Every operation on every type that it takes. A kernel's statements share a temporary, and so one loop.
pub fn operations() -> impl Iterator<Item = Case> {
    const PER_KERNEL: usize = 16;
    const STRIDES: &str = "stride [600, 2, 1]";
    let operand = |ty: Type, at: usize| match ty {
        Type::Bool => format!("lt(of_i8[{at}, i, j], 0i8)"),
        _ => format!("of_{}[{at}, i, j]", ty.name()),
    };
    let expressions = move |result: Type| {
        let pairs = Op::ALL.iter().flat_map(|op| Type::ALL.map(|ty| (*op, ty)));
        let each = pairs.filter_map(move |(op, ty)| {
            let types: Vec<Type> =
                (0..op.arity()).map(|at| if (op, at) == (Op::Select, 0) { Type::Bool } else { ty }).collect();
            let name = if op.is_conversion() { format!("{}.{}", op.name(), result.name()) } else { op.name().into() };
            let call = format!(
                "{name}({})",
                (0..).zip(&types).map(|(at, ty)| operand(*ty, at)).collect::<Vec<_>>().join(", ")
            );
            op.accepts(&types, result).then(|| if result == Type::Bool { format!("zext.i8({call})") } else { call })
        });
        each.collect::<Vec<_>>()
            .chunks(PER_KERNEL)
            .map(|chunk| (result.max(Type::I8).name(), chunk.to_vec()))
            .collect::<Vec<_>>()
    };
    Type::ALL.into_iter().flat_map(expressions).map(|(ty, expressions)| {
        let inputs: String = Type::ALL[1..].iter().map(|ty| format!("in of_{0}: {0}[3, 300, 2] {STRIDES}\n", ty.name())).collect();
        let body: String =
            (0..).zip(&expressions).map(|(at, value)| format!("t[i] = {value} results[{at}, i, j] = t[i]\n")).collect();
        let arrays = format!("{inputs}temp t: {ty}[n] out results: {ty}[{PER_KERNEL}, 300, 2] {STRIDES}");
        let text =
            format!("outboard 1 kernel operations {{ size n require n <= 300 {arrays} for i in n {{ for j in 2 {{ {body} }} }} }}");
        Case { name: expressions.join(" "), text, typical: vec![300], sizes: vec![vec![300]; 4], seed: 0 }
    })
}
