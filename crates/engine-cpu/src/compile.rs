//! From a schedule to machine code: LLVM's text, an object file, and a flat image.

use crate::error::CompileError;
use crate::host::{Host, Vectors};
use crate::{image, llvm, loops, short};
use outboard_contract::{Binary, Guard};
use outboard_ir::{Item, Kernel, Value};
use outboard_schedule::{Schedule, has_dependences};

/// The schedule as LLVM's text.
pub fn translate(kernel: &Kernel, schedule: &Schedule, host: &Host) -> String {
    loops::translate(kernel, schedule, host).text
}

pub fn compile(kernel: &Kernel, schedule: &Schedule, host: &Host) -> Result<Binary, CompileError> {
    let loops::Translated { text, scratch_bytes } = loops::translate(kernel, schedule, host);
    let linked = image::link(&llvm::compile_kernel(&text, host)?)?;
    Ok(Binary {
        scratch_bytes,
        granule: schedule.granule,
        outer_block: schedule.outer_block(),
        parallel: schedule.parallel,
        ..linked
    })
}

/// The entry for short calls, if the kernel is one statement in one loop, and wider vectors suit it.
pub fn compile_short(kernel: &Kernel, guard: &Guard, host: &Host) -> Result<Option<Binary>, CompileError> {
    let [Item::For(nest)] = &kernel.body[..] else { return Ok(None) };
    let [Item::Do(statement)] = &nest.body[..] else { return Ok(None) };
    let counter = kernel.sizes.len();
    let is_dense = |access: &outboard_ir::Access| matches!(&access.subscripts[..], [only] if only.slope(counter).is_some_and(|slope| slope.abs() <= 1));
    let suits = host.vectors >= Vectors::Avx2
        && statement.loads().chain(&statement.target).all(is_dense)
        && !kernel.has(&Value::Gather)
        && !kernel.has(&Value::Escape);
    let widest = statement.nodes.iter().map(|node| node.ty.bytes()).max().unwrap_or(8);
    let lanes = nest.range.end.factor(counter - 1).clamp(1, 16 / widest as i64) as u64;
    let Some(entry) = short::Entry::new(guard, statement, lanes).filter(|_| suits) else { return Ok(None) };
    if has_dependences(kernel)? {
        return Ok(None);
    }
    // The agent saves no register that only AVX-512 has.
    let host = Host::new(Vectors::Avx2, 1);
    let schedule = short::ladder(kernel, &nest.range, statement, &host.machine);
    let text = loops::translate_short(kernel, &schedule, &host, &entry);
    image::link(&llvm::compile_kernel(&text, &host)?).map(Some)
}
