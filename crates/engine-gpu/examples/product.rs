//! Runs a matrix product of the given order on the GPU engine, for a profiler or Oclgrind to look at.

use outboard_engine_api::{Device, SafeKernel};
use outboard_protocol::{Definition, Launch};

const PRODUCT: &str = "outboard 1 kernel product { size n in a: f64[n, n] in b: f64[n, n] out c: f64[n, n] \
                       for i in n { for k in n { for j in n { c[i, j] = c[i, j] + a[i, k] * b[k, j] } } } }";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let order: i64 = std::env::args().nth(1).and_then(|order| order.parse().ok()).ok_or("give the order")?;
    let (mut gpu, bytes) = (outboard_engine_gpu::Gpu::open(u64::MAX)?, 8 * order * order);
    let definition = Definition { key: 0, text: PRODUCT.into(), typical: vec![order], ..Definition::default() };
    gpu.compile(SafeKernel::new(&definition, &[])?, &definition)?;
    gpu.reserve(3 * bytes as u64)?;
    gpu.launch(&Launch { sizes: vec![order], bases: vec![0, bytes, 2 * bytes], ..Launch::default() })?;
    Ok(())
}
