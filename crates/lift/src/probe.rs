//! Evaluates a few instructions as the prover understands them, so that tests can compare with the processor.

use crate::hints::Hints;
use crate::proof::{Code as NestCode, Proof, Store};
use crate::prove::{Executor, Memory, execute};
use crate::stop::{Lifting, Stop};
use crate::symbolic::facts::Facts;
use crate::symbolic::state::{Bytes, State, cell_at};
use crate::symbolic::value::{Kind, Val, Values, integer_type};
use crate::symbolic::vars::COUNTERS;
use crate::x86::{AbstractMachine, Cpu, Meaning, condition, meaning_of_code, offset_of};
use iced_x86::{Code, ConditionCode, Decoder, DecoderOptions, OpKind, Register};
use outboard_contract::vars::INPUTS;
use outboard_contract::{Cell, Input, Machine, Snapshot};
use outboard_control_flow::{Flow, Graph, Module, Modules, Node};
use outboard_ir::{Cond, Index};

/// Whether some instruction with this encoding may be lifted.
pub fn accepts(code: Code) -> bool {
    meaning_of_code(code).is_some()
}

/// What the prover knows of a register. The others are inputs, which no iteration changes.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    Data,
    /// Each iteration adds this to each of its parts of `size` bytes.
    Counter {
        size: usize,
        stride: i64,
    },
}

/// Code to be taken for the body of a loop. It ends at its first branch, or where control leaves it.
pub struct Body<'b> {
    pub code: &'b [u8],
    pub address: u64,
    pub roles: &'b [(Register, Role)],
    pub iterations: i64,
    /// To be tested afterwards.
    pub conditions: &'b [ConditionCode],
    pub vector_bytes: usize,
}

/// What the prover made of a body, and assumed for it.
pub struct Reading {
    values: Values,
    inputs: Vec<Input>,
    params: Vec<Index>,
    assumptions: Vec<Cond>,
    effects: Vec<Val>,
    cells: Vec<(Cell, Val)>,
    stores: Vec<RepeatedStore>,
    conditions: Vec<(ConditionCode, Val)>,
    exit: Exit,
}

struct RepeatedStore {
    store: Store,
    /// The last iteration of its string instruction, if it has one.
    last: Option<Index>,
}

struct Exit {
    next: u64,
    /// When control goes elsewhere, and where.
    branch: Option<(Val, u64)>,
}

pub struct Outcome {
    pub machine: Snapshot,
    pub next: u64,
    /// Those that the prover claims to know.
    pub conditions: Vec<(ConditionCode, bool)>,
}

/// Reads the body for the first of `snapshots`, unless the lifter declines it.
pub fn read(body: &Body, snapshots: &[Snapshot]) -> Option<Reading> {
    let (module, graph, hints) = (Module::default(), Graph::default(), Hints::default());
    let mut fetch = |_| None;
    let (modules, nest) = (Modules::of(&module), Default::default());
    let code = NestCode { vector_bytes: body.vector_bytes, ..NestCode::new(&modules, &graph, &nest) };
    read_with(Proof::new(code, &hints, Facts::new(snapshots.to_vec(), &mut fetch)), body).ok()
}

fn read_with(mut proof: Proof, body: &Body) -> Lifting<Reading> {
    proof.facts.exact = true;
    let mut state = State::at_entry();
    let mut machine = Executor { proof: &mut proof, memory: &mut Memory::default(), state: &mut state };
    enter_loop(&mut machine, body)?;
    let top = machine.state.clone();
    let exit = run_body(&mut machine, body)?;
    let known = |code: &ConditionCode| Some((*code, condition(&mut machine, *code, false).ok()?));
    let conditions = body.conditions.iter().filter_map(known).collect();
    let changed = |Bytes { offset, size }| (cell_at(offset), state.read(&mut proof.values, offset, size));
    let cells = state.changes(&top).into_iter().map(changed).collect();
    let repeated = |store: &Store| {
        let scope = &proof.loops.scopes[proof.loops.places[store.place].scope];
        RepeatedStore { store: store.clone(), last: (scope.depth > 1).then(|| scope.last.clone()) }
    };
    let stores = proof.trace.memory.stores.iter().map(repeated).collect();
    let assumed = proof.facts.assumed;
    Ok(Reading {
        values: proof.values,
        inputs: proof.facts.inputs,
        params: assumed.params,
        assumptions: [vec![assumed.context.to_cond()], assumed.conditions].concat(),
        effects: proof.trace.effects,
        cells,
        stores,
        conditions,
        exit,
    })
}

fn enter_loop(machine: &mut Executor, body: &Body) -> Lifting<()> {
    let counter = Index::var(COUNTERS);
    machine.proof.loops.enter(0, machine.state);
    let bounds = Cond::all([counter.clone().at_least(0), counter.clone().at_most(body.iterations - 1)]);
    machine.state.domain = machine.state.domain.and(&bounds);
    machine.proof.advance(machine.state);
    for &(register, role) in body.roles {
        let size = if let Role::Counter { size, .. } = role { size } else { 8 };
        for offset in (offset_of(register)..).step_by(size).take(register.size() / size) {
            let value = match role {
                Role::Data => machine.values_mut().make(size, Kind::Phi { scope: 1, offset }),
                Role::Counter { stride, .. } => {
                    let start = machine.read(offset, size);
                    let start = machine.pointer(start)?;
                    machine.values_mut().int(size, start + counter.clone() * stride)
                }
            };
            machine.write(offset, value);
        }
    }
    Ok(())
}

fn run_body(machine: &mut Executor, body: &Body) -> Lifting<Exit> {
    let (mut next, mut callers) = (body.address, Vec::new());
    while let Some(code @ [_, ..]) = body.code.get(next.wrapping_sub(body.address) as usize..) {
        let instruction = Decoder::with_ip(64, code, next, DecoderOptions::NONE).decode();
        let (meaning, target) = (meaning_of_code(instruction.code()), instruction.near_branch_target());
        machine.proof.advance(machine.state);
        next = instruction.next_ip();
        let flow = match meaning {
            Some(Meaning::Branch) => {
                return Ok(Exit { next, branch: Some((Cpu::new(machine, &instruction)?.is_taken(true)?, target)) });
            }
            Some(Meaning::Call | Meaning::Jump) if instruction.op0_kind() != OpKind::NearBranch64 => Flow::Indirect,
            Some(Meaning::Call) => Flow::Enter,
            Some(Meaning::Return) => Flow::Return,
            _ => Flow::Plain,
        };
        let mut node = Node { instruction, flow, next: Vec::new(), callers: callers.clone() };
        match (execute(machine, &node), meaning) {
            (Err(Stop::Follow(target, _)), _) => {
                node.flow = Flow::Through { slot: None, target };
                execute(machine, &node)?;
                next = target;
            }
            (Err(stop), _) => return Err(stop),
            (_, Some(Meaning::Call)) => callers.push(std::mem::replace(&mut next, target)),
            (_, Some(Meaning::Jump)) => next = target,
            (_, Some(Meaning::Return)) => next = callers.pop().unwrap_or(next),
            _ => {}
        }
    }
    Ok(Exit { next, branch: None })
}

impl Reading {
    /// Runs one iteration of a loop that was entered as `entry`, and has now reached `now`. `None` if the guard would
    /// refuse that entry. Floating-point flags are raised on the calling thread.
    pub fn run(&self, entry: &Snapshot, now: &Snapshot, iteration: i64) -> Option<Outcome> {
        let mut vars = vec![0; INPUTS];
        for input in &self.inputs {
            vars.push(input.read(entry, &vars)?.wrapping_sub(input.snapshot));
        }
        for (number, param) in self.params.iter().enumerate() {
            vars[number] = param.eval(&vars);
        }
        self.assumptions.iter().all(|cond| cond.eval(&vars)).then_some(())?;
        vars[COUNTERS] = iteration;
        let mut evaluator = Evaluator { values: &self.values, vars, machine: now.clone() };
        self.effects.iter().for_each(|effect| _ = evaluator.bits(*effect));
        let conditions = self.conditions.iter().map(|(code, truth)| (*code, evaluator.bits(*truth) != 0)).collect();
        let taken = self.exit.branch.filter(|(truth, _)| evaluator.bits(*truth) != 0);
        let cells: Vec<_> = self.cells.iter().map(|(cell, value)| (*cell, evaluator.bytes(*value))).collect();
        // Only a string instruction loads what the body has stored.
        let mut stored = Vec::new();
        for RepeatedStore { store, last } in &self.stores {
            for element in 0..=last.as_ref().map_or(0, |last| last.eval(&evaluator.vars)) {
                evaluator.vars[COUNTERS + 1] = element;
                let (address, bytes) = (store.address.eval(&evaluator.vars) as u64, evaluator.bytes(store.value));
                if last.is_some() {
                    write(&mut evaluator.machine, address, &bytes)
                } else {
                    stored.push((address, bytes))
                }
            }
        }
        let mut machine = evaluator.machine;
        for (cell, bytes) in cells {
            match cell {
                Cell::Register(offset) => machine.registers[offset..][..bytes.len()].copy_from_slice(&bytes),
                Cell::Frame(offset) => stored.push((entry.stack_pointer().wrapping_add_signed(offset), bytes)),
            }
        }
        stored.iter().for_each(|(address, bytes)| write(&mut machine, *address, bytes));
        Some(Outcome { machine, next: taken.map_or(self.exit.next, |(_, target)| target), conditions })
    }
}

fn write(machine: &mut Snapshot, address: u64, bytes: &[u8]) {
    let (start, memory) = &mut machine.memory[0];
    let cells = memory.get_mut(address.wrapping_sub(*start) as usize..).and_then(|rest| rest.get_mut(..bytes.len()));
    cells.expect("a store is outside the memory").copy_from_slice(bytes);
}

struct Evaluator<'r> {
    values: &'r Values,
    vars: Vec<i64>,
    machine: Snapshot,
}

impl Evaluator<'_> {
    fn bytes(&self, value: Val) -> Vec<u8> {
        self.bits(value).to_le_bytes()[..self.values[value].size].to_vec()
    }

    fn bits(&self, value: Val) -> u64 {
        let node = &self.values[value];
        let bits = match &node.kind {
            Kind::Constant(bits) => *bits,
            Kind::Int(index) => index.eval(&self.vars) as u64,
            Kind::Test(cond) => cond.eval(&self.vars).into(),
            Kind::Choice(cond, yes, no) => self.bits(if cond.eval(&self.vars) { *yes } else { *no }),
            Kind::Entry(offset) | Kind::Phi { offset, .. } => {
                self.machine.cell(cell_at(*offset), node.size).expect("a slot is outside the memory")
            }
            Kind::Load(address) => {
                self.machine.load(address.eval(&self.vars) as u64, node.size).expect("a load is outside the memory")
            }
            Kind::Op { op, ty, result, args, .. } => {
                op.eval(*ty, *result, &args.iter().map(|arg| self.bits(*arg)).collect::<Vec<_>>())
            }
            Kind::Concat(parts) => {
                parts.iter().rev().fold(0, |high, part| high << (8 * self.values[*part].size) | self.bits(*part))
            }
            Kind::Part(whole, offset) => self.bits(*whole) >> (8 * offset),
            other => unreachable!("straight-line code does not make {other:?}"),
        };
        bits & integer_type(node.size).mask()
    }
}
