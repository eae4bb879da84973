//! Runs a node of the graph, and checks that a call, a return or a jump goes where the graph says.

use super::addresses::{fixed_target, keep_target};
use super::executor::Executor;
use super::library;
use crate::stop::{Lifting, Stop};
use crate::x86::{AbstractMachine, Cpu, Meaning, meaning_of};
use outboard_control_flow::{Barrier, Flow, Node};
use outboard_ir::Index;
use outboard_reason::LiftReason;

/// Runs any instruction but a conditional branch.
pub fn execute(machine: &mut Executor, node: &Node) -> Lifting<()> {
    let instruction = &node.instruction;
    match &node.flow {
        Flow::Opaque(barrier) => Err(reason_for(*barrier).into()),
        Flow::Plain | Flow::Branch => Cpu::new(machine, instruction)?.run(),
        Flow::Enter => Cpu::new(machine, instruction)?.push_return_address(),
        Flow::Return => return_from(machine, node),
        Flow::Import { name, tail, .. } if library::is_known(name) => {
            meaning_of(instruction)?;
            library::call(machine, instruction, name)?;
            if *tail { return_from(machine, node) } else { Ok(()) }
        }
        Flow::Import { name, slot, .. } => {
            let address = target(machine, node, Some(*slot))?.constant() as u64;
            Err(Stop::Follow(address, LiftReason::UnknownCall { function: name.clone() }))
        }
        Flow::Indirect => {
            let address = target(machine, node, None)?.constant() as u64;
            Err(Stop::Follow(address, LiftReason::PointerToUnknownCode))
        }
        Flow::Through { slot, target: expected } => {
            let address = target(machine, node, *slot)?;
            keep_target(machine.proof, address, *expected)?;
            let is_call = meaning_of(instruction)? == Meaning::Call;
            if is_call { Cpu::new(machine, instruction)?.push_return_address() } else { Ok(()) }
        }
    }
}

/// Where a call or jump goes, through this slot or else through its operand.
fn target(machine: &mut Executor, node: &Node, slot: Option<u64>) -> Lifting<Index> {
    let mut cpu = Cpu::new(machine, &node.instruction)?;
    let pointer = match slot {
        Some(slot) => {
            let slot = machine.module_address(slot);
            machine.load(slot.into(), 0, 8)?
        }
        None => cpu.operand(0, 8)?,
    };
    fixed_target(machine.proof, pointer, &machine.state.domain)?.ok_or(LiftReason::TargetMayVary.into())
}

fn return_from(machine: &mut Executor, node: &Node) -> Lifting<()> {
    let address = Cpu::new(machine, &node.instruction)?.pop()?;
    let address = machine.proof.affine().index_of(address, &machine.state.domain)?;
    match node.callers.last() {
        Some(expected) if address == Some(machine.module_address(*expected)) => Ok(()),
        _ => Err(LiftReason::ReturnNotFollowed.into()),
    }
}

fn reason_for(barrier: Barrier) -> LiftReason {
    match barrier {
        Barrier::NotExplored | Barrier::CalleeTooLarge => LiftReason::CalleesTooLong,
        Barrier::Recursion => LiftReason::RecursiveCall,
        Barrier::CallsTooDeep => LiftReason::CallsTooDeep,
        Barrier::CalleeWithoutBounds => LiftReason::CalleeWithoutUnwindTables,
        Barrier::SystemCall => LiftReason::SystemCall,
        Barrier::Undecodable | Barrier::JumpToOtherFunction | Barrier::Trap => LiftReason::JumpNotFollowed,
    }
}
