//! Has the lifter read a case once, and compares its reading with the processor on many machines.

use crate::instances::Case;
use crate::machines::{self, integer, offset_of};
use crate::processor::{End, Processor, Ran, encode};
use fastrand::Rng;
use iced_x86::{ConditionCode, Decoder, DecoderOptions, InstructionInfoFactory, Register};
use outboard_contract::{Machine, Snapshot};
use outboard_lift::probe::{self, Body, Outcome, Reading, Role};
use outboard_team::FloatState;
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

const ITERATIONS: i64 = 4;
const MACHINES: usize = 512;
/// Masks all exceptions. The others round in each direction, and flush denormals.
const MODES: [u32; 8] = [0x1f80, 0x1f80, 0x1f80, 0x1f80, 0x3f80, 0x5f80, 0x7f80, 0x9fc0];

/// What the prover is told of the registers that a case uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Knowledge {
    /// All are data, and so is memory.
    Nothing,
    /// Most are inputs or counters, which it reasons about as integers.
    Integers,
}

pub struct Bench {
    pub processor: Processor,
    pub random: Rng,
    machines: Vec<Snapshot>,
}

fn holds(code: ConditionCode, flags: u64) -> bool {
    use ConditionCode::*;
    let [carry, parity, zero, sign, overflow] = [0, 2, 6, 7, 11].map(|bit| flags >> bit & 1 == 1);
    let less = sign != overflow;
    let tests =
        [(o, no, overflow), (b, ae, carry), (e, ne, zero), (be, a, carry || zero), (s, ns, sign), (p, np, parity)];
    let mut all = tests.into_iter().chain([(l, ge, less), (le, g, less || zero)]);
    all.find_map(|(plain, opposite, holds)| [plain, opposite].contains(&code).then_some(holds == (code == plain)))
        .unwrap()
}

/// The first word that differs.
fn difference(lifted: &[u8], real: &[u8], before: &[u8]) -> Option<String> {
    let at = (lifted != real).then(|| (0..).step_by(8).find(|at| lifted[*at..][..8] != real[*at..][..8]))??;
    let [lifted, real, before] =
        [lifted, real, before].map(|bytes| u64::from_le_bytes(bytes[at..][..8].try_into().unwrap()));
    Some(format!("at {at}: lifted {lifted:#x}, really {real:#x}, from {before:#x}"))
}

impl Bench {
    pub fn new() -> Bench {
        let (processor, mut random) = (Processor::new(), Rng::with_seed(1));
        let machines = (0..MACHINES).map(|_| machines::machine(&mut random, processor.memory())).collect();
        Bench { processor, random, machines }
    }

    /// On how many of `tries` machines the two agreed. The lifter declined the case, or its guard refused the rest.
    pub fn compare(&mut self, case: &Case, knowledge: Knowledge, tries: usize) -> Result<usize, String> {
        let Some(code) = encode(&case.instructions, self.processor.body()) else { return Ok(0) };
        let used = self.used_registers(&code);
        let roles: Vec<_> = used.iter().filter_map(|used| Some((*used, self.role(case, *used, knowledge)?))).collect();
        let describe = |problem: String, machine: &Snapshot| {
            let codes: Vec<_> = case.instructions.iter().map(|instruction| instruction.code()).collect();
            let values: Vec<_> = used.iter().map(|used| (used, machine.register(offset_of(*used), 8))).collect();
            format!("{codes:?} {code:02x?}: {problem}\n    {values:x?} {roles:?}")
        };
        let mut snapshots = vec![self.machine(case)];
        // What differs between two snapshots becomes a parameter.
        if knowledge == Knowledge::Integers && self.random.bool() {
            snapshots.push(self.moved(case, &snapshots[0], &used, false));
        }
        let mut conditions: Vec<_> = ConditionCode::values().skip(1).collect();
        // Each test of integers narrows the guard, and so could hide that another needed to.
        if knowledge == Knowledge::Integers {
            conditions = self.random.choice(conditions).into_iter().collect();
        }
        let (address, vector_bytes) = (self.processor.body(), self.processor.vector_bytes);
        let body =
            Body { code: &code, address, roles: &roles, iterations: ITERATIONS, conditions: &conditions, vector_bytes };
        let reading = match catch_unwind(AssertUnwindSafe(|| probe::read(&body, &snapshots))) {
            Ok(Some(reading)) => reading,
            Err(panic) if !panic.is::<outboard_isl::Failure>() => {
                return Err(describe("the lifter panicked".into(), &snapshots[0]));
            }
            _ => return Ok(0),
        };
        self.processor.install(&code);
        let mut agreed = 0;
        for number in 0..tries {
            let entry = match snapshots.get(number) {
                Some(snapshot) => snapshot.clone(),
                None if knowledge == Knowledge::Nothing && number % 4 > 0 => self.machine(case),
                None => self.moved(case, &snapshots[0], &used, true),
            };
            let iteration = self.random.i64(0..ITERATIONS);
            let now = advanced(&entry, &roles, iteration);
            let compared = catch_unwind(AssertUnwindSafe(|| self.run_both(&reading, &entry, &now, iteration)));
            let compared = compared.unwrap_or_else(|_| Err("the reading could not be evaluated".into()));
            agreed += usize::from(
                compared.map_err(|problem| describe(format!("in iteration {iteration}, {problem}"), &now))?,
            );
        }
        Ok(agreed)
    }

    /// `Ok(false)` if the guard refuses the machine.
    fn run_both(
        &mut self,
        reading: &Reading,
        entry: &Snapshot,
        now: &Snapshot,
        iteration: i64,
    ) -> Result<bool, String> {
        let mode = FloatState { mxcsr: self.random.choice(MODES).unwrap(), ..FloatState::current() };
        let (mut lifted, mut real): (Option<Outcome>, Option<Ran>) = (None, None);
        let lifted_flags = mode.run(|| lifted = reading.run(entry, now, iteration)).mxcsr & FloatState::VISIBLE_FLAGS;
        let Some(lifted) = lifted else { return Ok(false) };
        let real_flags = mode.run(|| real = Some(self.processor.run(now))).mxcsr & FloatState::VISIBLE_FLAGS;
        let real = real.unwrap();
        let end = if lifted.next == self.processor.jump_target() { End::Jumped } else { End::FellThrough };
        let wrong_test = lifted.conditions.iter().find(|(code, lifted)| *lifted != holds(*code, real.status_flags));
        let problem = if end != real.end {
            format!("lifted {end:?}, really {:?}", real.end)
        } else if let Some(word) = difference(&lifted.machine.registers, &real.machine.registers, &now.registers) {
            format!("registers {word}")
        } else if let Some(word) = difference(&lifted.machine.memory[0].1, &real.machine.memory[0].1, &now.memory[0].1)
        {
            format!("memory {word}")
        } else if let Some((code, lifted)) = wrong_test {
            format!("the condition `{code:?}` is not {lifted}")
        } else if lifted_flags != real_flags {
            format!("exception flags: lifted {lifted_flags:#x}, really {real_flags:#x}")
        } else {
            return Ok(true);
        };
        Err(format!("mode {:#x}, {problem}", mode.mxcsr))
    }

    fn used_registers(&self, code: &[u8]) -> BTreeSet<Register> {
        let (mut factory, mut used) = (InstructionInfoFactory::new(), BTreeSet::new());
        for instruction in Decoder::new(64, code, DecoderOptions::NONE) {
            used.extend(factory.info(&instruction).used_registers().iter().map(|used| used.register().full_register()));
        }
        used.retain(|register| register.is_zmm() || register.is_gpr() && *register != Register::RSP);
        used
    }

    /// `None` for an input.
    fn role(&mut self, case: &Case, register: Register, knowledge: Knowledge) -> Option<Role> {
        let is_among = |list: &[(Register, u64)]| list.iter().any(|(own, _)| *own == register);
        let choice = self.random.u8(..8);
        if is_among(&case.fixed) {
            None
        } else if is_among(&case.pointers) {
            // What a moving pointer loads is data.
            let moves = case.stored.is_none() && (knowledge == Knowledge::Nothing || choice < 2);
            moves.then_some(Role::Counter { size: 8, stride: 64 })
        } else if knowledge == Knowledge::Nothing || choice == 0 {
            Some(Role::Data)
        } else {
            let size = if self.random.bool() { 8 } else { 4 };
            let stride = self.random.choice([1, 1, -1, 2, 3, -8, 100, 1 << 30]).unwrap();
            (choice < 5).then_some(Role::Counter { size, stride })
        }
    }

    fn machine(&mut self, case: &Case) -> Snapshot {
        let mut machine = self.machines[self.random.usize(..MACHINES)].clone();
        case.pointers
            .iter()
            .chain(&case.fixed)
            .for_each(|(register, bits)| machines::set(&mut machine, *register, *bits));
        if let Some((address, bits)) = case.stored {
            machine.memory[0].1[(address - self.processor.memory()) as usize..][..8]
                .copy_from_slice(&bits.to_le_bytes());
        }
        machine
    }

    /// A machine that is like `from`, so that a guard which is too lax admits it.
    fn moved(&mut self, case: &Case, from: &Snapshot, used: &BTreeSet<Register>, may_leap: bool) -> Snapshot {
        let mut machine = from.clone();
        for register in used.iter().filter(|used| !case.fixed.iter().any(|(fixed, _)| fixed == *used)) {
            let step = match self.random.u8(..5) {
                0 | 1 => 0,
                _ if case.pointers.iter().any(|(pointer, _)| pointer == register) => {
                    if case.stored.is_some() {
                        0
                    } else {
                        self.random.choice([1, 8, 16, 32, 64]).unwrap()
                    }
                }
                2 if may_leap => integer(&mut self.random) as i64,
                _ => self.random.i64(-5..6),
            };
            machines::add(&mut machine, offset_of(*register), 8, step);
        }
        machine
    }
}

/// The machine at the top of an iteration.
fn advanced(entry: &Snapshot, roles: &[(Register, Role)], iteration: i64) -> Snapshot {
    let mut now = entry.clone();
    for &(register, role) in roles {
        let Role::Counter { size, stride } = role else { continue };
        for offset in (offset_of(register)..).step_by(size).take(register.size() / size) {
            machines::add(&mut now, offset, size, stride * iteration);
        }
    }
    now
}
