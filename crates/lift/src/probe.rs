//! Evaluates straight-line code as the lifter understands it, so that tests can compare with the processor.

use crate::code::graph::{Flow, Graph, Node};
use crate::code::modules::Modules;
use crate::prove::Prover;
use crate::prove::facts::Facts;
use crate::prove::state::{State, cell_at};
use crate::prove::value::{Kind, Val};
use crate::{Hints, Module, Stop};
use iced_x86::{Decoder, DecoderOptions};
use outboard_link::vars::INPUTS;
use outboard_link::{Machine, Snapshot, registers};

/// The machine after `code` has run on `before`, or why the lifter declines it.
pub fn run(code: &[u8], before: &Snapshot, vector_bytes: usize) -> Result<Snapshot, String> {
    let (module, graph, hints) = (Module::default(), Graph::default(), Hints::default());
    let mut fetch = |_| None;
    let (modules, nest) = (Modules::of(&module), Default::default());
    let mut prover = Prover::new(&modules, &graph, &nest, &hints, Facts::new(vec![before.clone()], &mut fetch));
    prover.vector_bytes = vector_bytes;
    prover.facts.exact = true;
    let mut state = State::at_entry();
    for instruction in Decoder::new(64, code, DecoderOptions::NONE) {
        prover.advance(&state);
        let node = Node { instruction, flow: Flow::Plain, next: Vec::new(), callers: Vec::new() };
        prover.execute(&node, &mut state).map_err(|stop| match stop {
            Stop::Decline(reason) | Stop::TryTables(reason, _) => reason,
            other => format!("{other:?}"),
        })?;
    }
    let mut after = before.clone();
    for offset in (0..registers::BYTES).step_by(8) {
        let value = state.read(&mut prover.values, offset as i64, 8);
        after.registers[offset..][..8].copy_from_slice(&evaluate(&prover, before, value).to_le_bytes());
    }
    for store in &prover.trace.stores {
        let bytes = evaluate(&prover, before, store.value).to_le_bytes();
        for (address, byte) in (store.address.constant() as u64..).zip(&bytes[..prover.values[store.value].size]) {
            let (start, memory) = after.memory.first_mut().ok_or("there is no memory to store to")?;
            *memory.get_mut(address.wrapping_sub(*start) as usize).ok_or("a store is outside the memory")? = *byte;
        }
    }
    Ok(after)
}

fn evaluate(prover: &Prover, machine: &Snapshot, value: Val) -> u64 {
    let node = &prover.values[value];
    let unmoved = vec![0; INPUTS + prover.facts.inputs.len()];
    let bits = match &node.kind {
        Kind::Constant(bits) => *bits,
        Kind::Int(index) => index.eval(&unmoved) as u64,
        Kind::Entry(offset) => machine.cell(cell_at(*offset), node.size).unwrap_or(0),
        Kind::Load(address) => machine.load(address.constant() as u64, node.size).unwrap_or(0),
        Kind::Op { op, ty, result, args, .. } => {
            op.eval(*ty, *result, &args.iter().map(|arg| evaluate(prover, machine, *arg)).collect::<Vec<_>>())
        }
        Kind::Concat(parts) => parts
            .iter()
            .rev()
            .fold(0, |high, part| high << (8 * prover.values[*part].size) | evaluate(prover, machine, *part)),
        Kind::Part(whole, offset) => evaluate(prover, machine, *whole) >> (8 * offset),
        other => unreachable!("straight-line code does not make {other:?}"),
    };
    bits & crate::prove::value::integer_type(node.size).mask()
}
