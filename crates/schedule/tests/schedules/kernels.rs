//! The kernels and machines that the tests share, and ways to look at a schedule.

use outboard_ir::{Kernel, parse};
use outboard_schedule::{Costs, Lanes, Machine, Node, Rows, Schedule, Workload, schedule};

pub const AVX512: Machine = Machine {
    vector_bytes: 64,
    vector_registers: 32,
    l1_bytes: 48 << 10,
    l2_bytes: 1 << 20,
    threads: 2,
    costs: Costs::X86_64,
};
pub const AVX2: Machine =
    Machine { vector_bytes: 32, vector_registers: 16, l1_bytes: 32 << 10, l2_bytes: 512 << 10, ..AVX512 };
/// Its caches are so small that small problems span several tiles.
pub const TINY: Machine = Machine { vector_bytes: 16, l1_bytes: 1 << 10, l2_bytes: 8 << 10, threads: 3, ..AVX2 };

pub const PRODUCT: &str = "for i in n { for j in n { for k in n { c[i, j] = c[i, j] + a[i, k] * b[k, j] } } }";
pub const JACOBI: &str = "for step in steps {
    for i in 1..n - 1 { for j in 1..n - 1 { d[i, j] = c[i - 1, j] + c[i, j - 1] - c[i, j + 1] - c[i + 1, j] } }
    for i in 1..n - 1 { for j in 1..n - 1 { c[i, j] = d[i - 1, j] + d[i, j - 1] - d[i, j + 1] - d[i + 1, j] } } }";
pub const GAUSS_SEIDEL: &str = "for step in steps {
    for i in 1..n - 1 { for j in 1..n - 1 { c[i, j] = (c[i - 1, j + 1] + c[i, j - 1] + c[i + 1, j]) / 3f64 } } }";
pub const LU: &str = "for k in n { for i in k + 1..n {
    c[i, k] = c[i, k] / c[k, k] for j in k + 1..n { c[i, j] = c[i, j] - c[i, k] * c[k, j] } } }";
pub const GRAM_SCHMIDT: &str = "for k in n { u[0, k] = 0f64 for i in n { u[0, k] = u[0, k] + c[i, k] * c[i, k] }
    d[k, k] = sqrt(u[0, k]) for i in n { c[i, k] = c[i, k] / d[k, k] }
    for j in k + 1..n { t[k, j] = 0f64 for i in n { t[k, j] = t[k, j] + c[i, k] * c[i, j] }
        d[k, j] = t[k, j] for i in n { c[i, j] = c[i, j] - c[i, k] * d[k, j] } } }";
pub const SHORTEST_PATHS: &str =
    "for k in n { for i in n { for j in n { c[i, j] = min(c[i, j], c[i, k] + c[k, j]) } } }";
pub const TRIANGULAR_SOLVE: &str =
    "for i in n { for j in i { c[0, i] = c[0, i] - a[j, i] * c[0, j] } c[0, i] = c[0, i] / a[i, i] }";
pub const WINDOW: &str = "for i in n - 2 { for j in n - 2 { t[i, j] = 0f64
    for k in 3 { for l in 3 { t[i, j] = t[i, j] + a[i + k, j + l] * b[k, l] } } c[i, j] = t[i, j] } }";
pub const RUNNING_MEANS: &str = "for i in n { for j in n { t[i, j] = 0f64 u[i, j] = 1f64
    for k in n { t[i, j] = t[i, j] + u[i, j] * a[k, j] u[i, j] = u[i, j] - t[i, j] * b[k, i] } c[i, j] = u[i, j] } }";
pub const ONE_SUM: &str = "for i in n { c[0, 0] = c[0, 0] + a[0, i] }";
pub const COPY: &str = "for i in n { for j in n { c[i, j] = a[i, j] } }";

/// A kernel of two sizes, `n` and `steps`, over square matrices.
pub fn square(body: &str) -> Kernel {
    let arrays =
        "in a: f64[n, n] in b: f64[n, n] out c: f64[n, n] out d: f64[n, n] temp t: f64[n, n] temp u: f64[n, n]";
    parse(&format!("outboard 1 kernel k {{ size n, steps {arrays} {body} }}")).unwrap()
}

/// A layer of a network: `outputs` channels from a window over three.
pub fn layer(width: usize, outputs: usize) -> Kernel {
    let text = format!(
        "outboard 1 kernel k {{ in x: f32[{width} + 4, 3] in w: f32[15, {outputs}] out y: f32[{width}, {outputs}]
        for i in {width} {{ for o in {outputs} {{ y[i, o] = 0f32
            for k in 5 {{ for c in 3 {{ y[i, o] = fma(x[i + k, c], w[3 * k + c, o], y[i, o]) }} }}
            y[i, o] = max(y[i, o], 0f32) }} }} }}"
    );
    parse(&text).unwrap()
}

/// Three calls on an image: a scaling, a vertical filter, and a running sum down the columns.
pub fn chain(rows: usize, columns: usize) -> Kernel {
    let image = format!("f32[{rows}, {columns}]");
    let text = format!(
        "outboard 1 kernel k {{ in x: {image} temp scaled: {image} temp filtered: {image} out sums: {image}
        for i in {rows} {{ for j in {columns} {{ scaled[i, j] = x[i, j] * 3f32 }} }}
        for i in 1..{rows} - 1 {{ for j in {columns} {{ filtered[i, j] = scaled[i - 1, j] - scaled[i + 1, j] }} }}
        for i in 1..{rows} - 1 {{ for j in {columns} {{ sums[i, j] = sums[i - 1, j] + filtered[i, j] }} }} }}"
    );
    parse(&text).unwrap()
}

pub fn tuned(kernel: &Kernel, typical: &[i64], machine: &Machine) -> Schedule {
    schedule(kernel, Workload::Nest { typical }, machine).unwrap_or_else(|why| panic!("{why}\n{kernel}"))
}

/// Every node of the schedule, each before those inside it.
pub fn nodes(schedule: &Schedule) -> Vec<&Node> {
    fn walk<'a>(nodes: &'a [Node], all: &mut Vec<&'a Node>) {
        for node in nodes {
            all.push(node);
            if let Node::Loop { body, .. }
            | Node::If { body, .. }
            | Node::Share { body, .. }
            | Node::Alone(body)
            | Node::Task(body) = node
            {
                walk(body, all);
            }
        }
    }
    let mut all = Vec::new();
    walk(&schedule.body, &mut all);
    all
}

pub fn has(schedule: &Schedule, test: impl Fn(&Node) -> bool) -> bool {
    nodes(schedule).into_iter().any(test)
}

/// The steps of the first `count` loops, which for a tiled band are the sizes of its tiles.
pub fn tile(schedule: &Schedule, count: usize) -> Vec<i64> {
    let step = |node: &Node| if let Node::Loop { step, .. } = node { Some(*step) } else { None };
    nodes(schedule).into_iter().filter_map(step).take(count).collect()
}

/// The first block of sums that has both rows and lanes.
pub fn sums(schedule: &Schedule) -> (Rows, Lanes) {
    let block = |node: &Node| match node {
        Node::Block { work, rows, lanes, inner: Some(_) } if work.accumulates => rows.zip(*lanes),
        Node::Fold { rows, lanes, .. } => rows.zip(*lanes),
        _ => None,
    };
    nodes(schedule).into_iter().find_map(block).expect("the sums are in a block")
}
