//! Checks the memory of a chain's calls, and makes its kernel's arguments from theirs.

use super::nans::Input;
use crate::invocation::Invocation;
use crate::opencv::mat;
use outboard_contract::hook::{Chain, Storage};
use outboard_contract::{Argument, Footprint, Numbering, Parameter};
use outboard_ir::Type;

/// A chain that needs more is left to the library. A judgement of what a program can spare.
const MAX_TEMP_BYTES: usize = 1 << 30;

/// A kernel's arguments, where temporaries are offsets into scratch memory.
#[derive(Default)]
pub struct Bound {
    pub arguments: Vec<u64>,
    /// The positions of those offsets among the arguments.
    pub temps: Vec<usize>,
    pub temp_bytes: usize,
    /// The offset and the type of the function's return value.
    pub result: Option<(usize, Type)>,
    pub written: Vec<Written>,
    /// The memory that the calls both read and write.
    pub overwritten: Vec<Footprint>,
    pub float_inputs: Vec<Input>,
    /// Those of all its arrays, which is the measure of its work.
    pub bytes: u64,
}

pub struct Written {
    pub footprint: Footprint,
    /// Whether the library may read the old values.
    pub is_read_first: bool,
}

/// `None` if the kernel cannot take these calls.
pub fn bind(chain: &Chain, calls: &[Invocation], buffers: &Numbering) -> Option<Bound> {
    let (bindings, first) = (&chain.bindings, &calls[0]);
    let bits = |at: &usize| if let Argument::Bits(bits) = first.call.arguments[*at] { bits } else { 0 };
    let size = |at: &usize| {
        if first.hook.parameters[*at] == Parameter::Int { i64::from(bits(at) as i32) } else { bits(at) as i64 }
    };
    let sizes: Vec<i64> = bindings.sizes.iter().map(size).collect();
    (sizes.iter().all(|size| size.unsigned_abs() < 1 << 40) && bindings.requires.eval(&sizes)).then_some(())?;
    let arguments = sizes.iter().map(|size| *size as u64).chain(bindings.scalars.iter().map(bits)).collect();
    let mut bound = Bound { arguments, ..Bound::default() };
    let mut pointed: Vec<(Footprint, bool)> = Vec::new();
    for ((array, storage), is_input) in bindings.arrays.iter().zip(&chain.arithmetic.inputs) {
        let bytes = array.cells(&sizes).checked_mul(array.ty.bytes())?;
        bound.bytes = bound.bytes.saturating_add(bytes as u64);
        bound.arguments.push(match storage {
            Storage::Buffer(number) => buffers.address(*number)?,
            Storage::Argument(at) => {
                if let Some(footprint) = Footprint::of(array, bits(at).into(), &sizes) {
                    pointed.push((footprint, array.writable));
                    bound.overwritten.extend((*is_input && array.writable).then_some(footprint));
                    bound
                        .float_inputs
                        .extend((*is_input && array.ty.is_float()).then_some(Input { footprint, ty: array.ty }));
                }
                bits(at)
            }
            Storage::Temp | Storage::Result => {
                bound.temps.push(bound.arguments.len());
                bound.result = (*storage == Storage::Result).then_some((bound.temp_bytes, array.ty)).or(bound.result);
                let end =
                    bound.temp_bytes.checked_add(bytes).filter(|end| *end <= MAX_TEMP_BYTES)?.next_multiple_of(64);
                std::mem::replace(&mut bound.temp_bytes, end) as u64
            }
        });
    }
    let clashes = |(at, (own, writes)): (usize, &(Footprint, bool))| {
        pointed[..at].iter().any(|(other, other_writes)| (*writes || *other_writes) && own.overlaps(other))
    };
    let is_unsafe = |(footprint, writes): &(Footprint, bool)| !mat::is_safe(footprint, *writes, false);
    if pointed.iter().enumerate().any(clashes) || pointed.iter().any(is_unsafe) {
        return None;
    }
    bound.written = pointed
        .into_iter()
        .filter(|(_, writes)| *writes)
        .map(|(footprint, _)| Written { footprint, is_read_first: true })
        .collect();
    for (at, buffer) in buffers.uses().enumerate().filter(|(_, buffer)| buffer.is_output) {
        let first_use = buffers.uses().take(at).find(|earlier| earlier.is_same_view(buffer));
        if !buffers.uses().take(at).any(|earlier| earlier.is_same_view(buffer) && earlier.is_output) {
            bound.written.push(Written { footprint: buffer.footprint(), is_read_first: first_use.is_some() });
            bound.overwritten.extend(first_use.map(|_| buffer.footprint()));
        }
    }
    for (at, buffer) in buffers.uses().enumerate().filter(|(_, buffer)| !buffer.is_output) {
        let is_new = !buffers.uses().take(at).any(|earlier| earlier.is_same_view(buffer));
        let ty = Type::float(buffer.image.element_bytes()).filter(|_| is_new && buffer.image.depth().ends_with('F'));
        bound.float_inputs.extend(ty.map(|ty| Input { footprint: buffer.footprint(), ty }));
    }
    Some(bound)
}
