//! Where the stack pointer and the frame pointer are at each instruction.

use super::blocks::{Block, BlockId, until_settled};
use crate::decode::{CALLEE_SAVED, Decoded, Operation, RAX, RBP};
use crate::graph::{Graph, NodeId, ROOT};
use crate::layout::{MAX_FRAME_BYTES, STACK_HEADROOM};
use crate::span::Span;
use iced_x86::{Code, Mnemonic, OpKind, Register};

const RED_ZONE: i64 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Base {
    /// The stack pointer at the site.
    Site,
    /// The frame pointer of the loop's function.
    FramePointer,
    /// The stack pointer after this instruction, or at the start of this block. The code checks that it is in range.
    After(NodeId),
    Entering(BlockId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub base: Base,
    pub offset: i64,
}

impl Place {
    fn at(base: Base) -> Place {
        Place { base, offset: 0 }
    }

    pub fn plus(self, bytes: i64) -> Place {
        Place { offset: self.offset.wrapping_add(bytes), ..self }
    }
}

/// What is known of `al`, in which a variadic function is told how many vector registers hold its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum VectorCount {
    Unknown,
    Set(u32),
    Passed(u32),
    /// The function has tested it, and has changed no vector register since.
    Heeded(u32),
}

impl VectorCount {
    fn after(self, decoded: &Decoded) -> VectorCount {
        let instruction = &decoded.instruction;
        let are_both = |register| {
            decoded.operand.is_none() && [instruction.op0_register(), instruction.op1_register()] == [register; 2]
        };
        let is_changed = |span: Span| {
            span.general_number() == Some(RAX) || span.vector_number().is_some() && !matches!(self, VectorCount::Set(_))
        };
        match (instruction.mnemonic(), self) {
            (Mnemonic::Xor, _) if are_both(Register::EAX) => VectorCount::Set(0),
            (Mnemonic::Mov, _) if [Register::EAX, Register::AL].contains(&instruction.op0_register()) => {
                instruction.try_immediate(1).map_or(VectorCount::Unknown, |count| VectorCount::Set(count as u32 & 0xff))
            }
            (Mnemonic::Test, VectorCount::Passed(count)) if are_both(Register::AL) => VectorCount::Heeded(count),
            _ if decoded.effects.outputs().any(is_changed) => VectorCount::Unknown,
            _ => self,
        }
    }
}

/// Before an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    pub stack: Place,
    pub frame_pointer: Option<Place>,
    /// A bit for each register that a callee still has from its caller, and that is no argument.
    inherited: u32,
    /// A bit for each that it must give back, and has not saved.
    unsaved: u32,
    vector_count: VectorCount,
    /// Where the function's return address is.
    return_slot: Option<Place>,
}

pub struct Frames {
    pub before: Vec<Option<Frame>>,
    /// Memory below this offset from the site's stack pointer is dead between iterations.
    pub boundary: i64,
    /// How far below a checked stack pointer an access may go.
    pub depth: i64,
}

impl Frame {
    pub fn after(mut self, node: NodeId, decoded: &Decoded) -> Frame {
        if self.is_saving(decoded) {
            self.unsaved &= !Decoded::general_bits(
                decoded.effects.reads.iter().copied().chain(decoded.effects.copies.iter().map(|(_, from)| *from)),
            );
        }
        let is_to = |register| {
            decoded.instruction.op0_kind() == OpKind::Register && decoded.instruction.op0_register() == register
        };
        let from_stack =
            decoded.offset_from(Register::RSP).filter(|_| is_to(Register::RBP)).map(|bytes| self.stack.plus(bytes));
        self.stack = match decoded.operation {
            Operation::Push => self.stack.plus(-8),
            Operation::Pop => self.stack.plus(8),
            _ if decoded.operation == Operation::Leave || decoded.writes_stack_pointer => {
                let moved =
                    self.fixed_move(decoded).map_or(Place::at(Base::After(node)), |bytes| self.stack.plus(bytes));
                moved.plus(if decoded.operation == Operation::Leave { 8 } else { 0 })
            }
            _ => self.stack,
        };
        let written = decoded.written_registers();
        if written >> RBP & 1 == 1 {
            self.frame_pointer = from_stack;
        }
        self.inherited &= !written;
        self.vector_count = self.vector_count.after(decoded);
        self
    }

    /// How far an instruction that sets the stack pointer moves it, if that is known.
    pub fn fixed_move(&self, decoded: &Decoded) -> Option<i64> {
        (decoded.writes_stack_pointer || decoded.operation == Operation::Leave).then_some(())?;
        let from_frame =
            if decoded.operation == Operation::Leave { Some(0) } else { decoded.offset_from(Register::RBP) };
        let frame = self.frame_pointer.filter(|frame| frame.base == self.stack.base);
        decoded
            .stack_adjustment()
            .or(frame.zip(from_frame).map(|(frame, bytes)| frame.offset + bytes - self.stack.offset))
    }

    /// Where the instruction's operand is, if it is at a fixed distance from either pointer.
    pub fn place_of(&self, decoded: &Decoded) -> Option<Place> {
        let operand = decoded.operand.filter(|operand| operand.index == Register::None && !operand.is_thread_local)?;
        let base = match operand.base {
            Register::RSP => self.stack,
            Register::RBP => self.frame_pointer?,
            _ => return None,
        };
        Some(base.plus(operand.displacement))
    }

    /// Whether the instruction only keeps a register for the function's caller, or stores junk: to align the
    /// stack, or among variadic arguments.
    pub fn is_saving(&self, decoded: &Decoded) -> bool {
        let saved = match decoded.instruction.code() {
            Code::Push_r64 => decoded.instruction.op0_register(),
            Code::Mov_rm64_r64 if self.place_of(decoded).is_some() => decoded.instruction.op1_register(),
            Code::Movaps_xmmm128_xmm | Code::VEX_Vmovaps_xmmm128_xmm if self.place_of(decoded).is_some() => {
                let number = decoded.instruction.op1_register().number() as u32;
                return matches!(self.vector_count, VectorCount::Heeded(count) if (count..8).contains(&number));
            }
            _ => return false,
        };
        self.inherited >> saved.number() & 1 == 1
    }

    /// Whether the instruction stores to its function's return address, or finds that at an unknown distance.
    pub fn may_divert_return(&self, decoded: &Decoded) -> bool {
        let is_slot = |place: Place| {
            self.return_slot.is_some_and(|slot| slot.base == place.base && (place.offset - slot.offset).abs() < 8)
        };
        decoded.is_return() && self.return_slot != Some(self.stack)
            || decoded.operand.is_some_and(|own| own.writes) && self.place_of(decoded).is_some_and(is_slot)
            || decoded.operation == Operation::Pop && is_slot(self.stack)
    }

    fn join(self, other: Frame, block: BlockId) -> Frame {
        Frame {
            stack: if self.stack == other.stack { self.stack } else { Place::at(Base::Entering(block)) },
            frame_pointer: self.frame_pointer.filter(|_| self.frame_pointer == other.frame_pointer),
            inherited: self.inherited & other.inherited,
            unsaved: self.unsaved | other.unsaved,
            vector_count: if self.vector_count == other.vector_count {
                self.vector_count
            } else {
                VectorCount::Unknown
            },
            return_slot: self.return_slot.filter(|_| self.return_slot == other.return_slot),
        }
    }
}

impl Frames {
    /// `has_frame_pointer` says that the loop's function keeps a pointer to its frame in RBP.
    pub fn new(graph: &Graph, blocks: &[Block], has_frame_pointer: bool) -> Frames {
        let is_changed =
            graph.nodes.iter().any(|node| node.call == ROOT && node.decoded.written_registers() >> RBP & 1 == 1);
        let frame_pointer = (has_frame_pointer && !is_changed).then_some(Place::at(Base::FramePointer));
        let mut starts = vec![None; blocks.len()];
        starts[0] = Some(Frame {
            stack: Place::at(Base::Site),
            frame_pointer,
            inherited: 0,
            unsaved: 0,
            vector_count: VectorCount::Unknown,
            return_slot: None,
        });
        let mut before = vec![None; graph.nodes.len()];
        // What each block passes on to each other. A join starts afresh from these, so that no stale base lingers.
        let mut passed: Vec<Vec<(BlockId, Frame)>> = vec![Vec::new(); blocks.len()];
        let mut is_merged = vec![false; blocks.len()];
        until_settled(0..blocks.len(), |id| {
            let joined = passed[id].iter().map(|(_, frame)| *frame).reduce(|a, b| a.join(b, id)).or(starts[id]);
            let Some(mut frame) = joined else { return false };
            is_merged[id] |= frame.stack.base == Base::Entering(id);
            if is_merged[id] {
                frame.stack = Place::at(Base::Entering(id));
            }
            if before[blocks[id].nodes[0]] == Some(frame) {
                return false;
            }
            for node in &blocks[id].nodes {
                before[*node] = Some(frame);
                frame = frame.after(*node, &graph.nodes[*node].decoded);
            }
            for (next, frame) in onward(graph, blocks, id, frame) {
                passed[next].retain(|(from, _)| *from != id);
                passed[next].push((id, frame));
            }
            true
        });
        let depth = before
            .iter()
            .flatten()
            .map(|frame: &Frame| -frame.stack.offset)
            .filter(|depth| *depth <= MAX_FRAME_BYTES)
            .max();
        Frames {
            before,
            boundary: if graph.scope.has_calls { 0 } else { -RED_ZONE },
            depth: depth.unwrap_or(0).max(0) + RED_ZONE + 16,
        }
    }

    /// Whether so many bytes there belong to a callee, or are otherwise dead between iterations.
    pub fn is_transient(&self, frame: &Frame, place: Place, len: u32) -> bool {
        let end = place.offset.saturating_add(len.into());
        place.base == frame.stack.base
            && place.offset >= frame.stack.offset - RED_ZONE
            && end <= self.boundary
            && (place.base == Base::Site || self.boundary == 0)
    }

    /// Whether the stack is used as compiled code uses it.
    pub fn is_orderly(&self, node: NodeId, decoded: &Decoded) -> bool {
        let Some(frame) = self.before[node] else { return false };
        let Place { base, offset } = frame.stack;
        let top = if base == Base::Site { self.boundary } else { i64::MAX };
        let is_in_range = |place: Place| match place.base {
            Base::Site => (-MAX_FRAME_BYTES..=0).contains(&place.offset),
            Base::Entering(_) => place.offset.abs() <= MAX_FRAME_BYTES,
            _ => (-MAX_FRAME_BYTES..=STACK_HEADROOM / 2).contains(&place.offset),
        };
        // A global variable may be kept in such a register.
        decoded.written_registers() & frame.unsaved == 0
            && is_in_range(frame.stack)
            && is_in_range(frame.after(node, decoded).stack)
            && match decoded.operation {
                Operation::Push | Operation::Call(_) | Operation::IndirectCall => offset <= top,
                Operation::Pop => offset + 8 <= top,
                Operation::Return | Operation::Routine(_) => {
                    frame.return_slot.is_none_or(|slot| slot.base != base || slot == frame.stack)
                }
                _ => true,
            }
    }
}

/// The states in which a block's successors start. A call comes back with its own, as the ABI says.
fn onward(graph: &Graph, blocks: &[Block], id: BlockId, frame: Frame) -> Vec<(BlockId, Frame)> {
    let block = &blocks[id];
    let Some(after_call) = block.after_call else {
        let is_return = graph.nodes[block.last()].decoded.is_return();
        return block.successors().filter(|_| !is_return).map(|next| (next, frame)).collect();
    };
    let entered = |entry: BlockId| {
        let is_recursive = graph.is_recursive(graph.nodes[blocks[entry].nodes[0]].call);
        let stack = if is_recursive { Place::at(Base::Entering(entry)) } else { frame.stack.plus(-8) };
        let vector_count = if let VectorCount::Set(count) = frame.vector_count {
            VectorCount::Passed(count)
        } else {
            VectorCount::Unknown
        };
        let inherited = CALLEE_SAVED.iter().fold(1 << RAX, |bits, number| bits | 1 << number);
        (
            entry,
            Frame {
                stack,
                frame_pointer: None,
                inherited,
                unsaved: inherited & !(1 << RAX),
                vector_count,
                return_slot: Some(stack),
            },
        )
    };
    let back = Frame { inherited: frame.inherited & !(1 << RAX), vector_count: VectorCount::Unknown, ..frame };
    block.successors().map(entered).chain(after_call.block().map(|next| (next, back))).collect()
}
