//! Prepares a kernel for engines outside the program.

use outboard_contract::{Portable, Weights, Work};
use outboard_ir::Kernel;
use outboard_protocol::Definition;
use xxhash_rust::xxh3::xxh3_64;

/// It must fit in a message to the agent, beside its machine code.
const MAX_TEXT_BYTES: usize = 256 << 10;

/// The error says why the kernel has to stay in the program.
pub fn portable(
    kernel: &Kernel,
    typical: &[i64],
    is_chain: bool,
    weights: &Weights,
    functions: &[String],
) -> Result<Portable, String> {
    outboard_engine_api::check_portable(kernel, functions)?;
    let text = kernel.to_string();
    if text.len() > MAX_TEXT_BYTES {
        return Err(format!("its kernel's text is over {} KiB", MAX_TEXT_BYTES >> 10));
    }
    Ok(Portable {
        definition: Definition {
            key: xxh3_64(text.as_bytes()),
            text,
            typical: typical.into(),
            is_chain,
            is_strict: true,
            without_modules: None,
        },
        arrays: kernel.arrays.clone(),
        access_sets: outboard_poly::access_sets(kernel),
        score: Work::weighted(kernel, weights),
    })
}
