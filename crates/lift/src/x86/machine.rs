//! The interface between instructions and the prover.

use crate::stop::Lifting;
use crate::symbolic::flags::{Flags, Relation};
use crate::symbolic::value::{Val, Values};
use outboard_ir::{Index, Op};

/// The address of a memory operand.
pub struct Address {
    /// The values of its registers, each with its factor.
    pub terms: Vec<(Val, i64)>,
    pub displacement: Index,
    /// The access faults unless the address is a multiple of this.
    pub alignment: i64,
}

impl From<Index> for Address {
    fn from(displacement: Index) -> Address {
        Address { terms: Vec::new(), displacement, alignment: 1 }
    }
}

/// What a block of memory is filled with.
pub enum Filling {
    Pattern(Val),
    /// The elements from this address upwards.
    Copy(Index),
}

/// A processor's state, in all the iterations that reach one instruction by some paths.
///
/// An instruction says what it computes, and the machine decides what that is: a function of the loop counters or data,
/// a stack slot or an array's cell. A method that can fail may have the guard check something, or stop the proof.
pub trait AbstractMachine {
    fn values(&self) -> &Values;
    /// To make values that need no reasoning about counters, such as constants, lanes and bitwise operations.
    fn values_mut(&mut self) -> &mut Values;

    /// The bytes at an offset in the register file.
    fn read(&mut self, offset: i64, size: usize) -> Val;
    fn write(&mut self, offset: i64, value: Val);
    fn flags(&mut self) -> &mut Flags;
    /// No code can see the bytes of a vector register from this one on.
    fn vector_bytes(&self) -> usize;

    /// Any integer operation but a comparison or a division.
    fn arithmetic(&mut self, op: Op, a: Val, b: Val) -> Lifting<Val>;
    /// The quotient and remainder of a signed division. `None` if it might trap.
    fn divide(&mut self, a: Val, b: Val) -> Lifting<Option<(Val, Val)>>;
    /// `ends_loop` says that the outcome sets a trip count.
    fn compare(&mut self, relation: Relation, a: Val, b: Val, ends_loop: bool) -> Lifting<Val>;
    fn choose(&mut self, truth: Val, yes: Val, no: Val) -> Lifting<Val>;
    /// Whether a value is plainly no function of the counters.
    fn is_data(&mut self, value: Val) -> bool;
    /// The bits of a value that is the same throughout the nest.
    fn fixed_bits(&mut self, value: Val) -> Option<u64>;

    /// The condition on data under which the instruction runs, if there is one.
    fn predicate(&mut self) -> Option<Val>;
    /// Has an operation run even if its result is unused, because it may raise an exception flag.
    fn add_effect(&mut self, operation: Val);

    /// The address of an offset in the program's modules.
    fn module_address(&mut self, offset: u64) -> Index;
    /// A pointer as a function of the counters.
    fn pointer(&mut self, value: Val) -> Lifting<Index>;
    /// A length as a function of the counters, which is not negative.
    fn length(&mut self, value: Val) -> Lifting<Index>;
    /// Reads `size` bytes of a memory operand, from `offset` on.
    fn load(&mut self, address: Address, offset: i64, size: usize) -> Lifting<Val>;
    /// Writes the parts side by side, at one instant.
    fn store(&mut self, address: Address, parts: &[Val]) -> Lifting<()>;
    /// Stores `count` elements of `size` bytes, upwards from `to`.
    fn fill(&mut self, to: &Index, count: Index, size: usize, filling: Filling) -> Lifting<()>;
}
