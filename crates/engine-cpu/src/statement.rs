//! One row and one vector of a statement.

use crate::function::{Function, Ty, Value};
use crate::memory::{Group, Layout};
use outboard_contract::Slot;
use outboard_ir::{Index, Kernel, Node, NodeId, Statement, Type};
use outboard_schedule::Work;

/// What the kernel's arguments are called.
pub struct Globals<'a> {
    pub kernel: &'a Kernel,
    pub scalars: Vec<Value>,
    pub layouts: Vec<Layout>,
    pub functions: Vec<String>,
}

pub struct Instance<'a> {
    globals: &'a Globals<'a>,
    work: &'a Work,
    statement: Statement,
    time: Vec<Index>,
    group: Option<Group>,
    /// Holds the value that the previous step stored.
    carry: Option<String>,
}

impl<'a> Instance<'a> {
    /// The statement with some variables moved on.
    pub fn new(globals: &'a Globals<'a>, work: &'a Work, shifts: &[(usize, i64)], group: Option<Group>) -> Self {
        let shifted =
            |var: usize| Index::var(var) + shifts.iter().find(|(moved, _)| *moved == var).map_or(0, |(_, by)| *by);
        let time = work.time.iter().map(|index| index.substitute(&shifted)).collect();
        Instance { globals, work, statement: work.statement.substitute(&shifted), time, group, carry: None }
    }

    fn width(&self) -> usize {
        self.group.as_ref().map_or(1, |group| group.width)
    }

    fn stored_type(&self) -> Ty {
        Ty { element: self.statement.nodes[self.statement.value].ty, lanes: self.width() }
    }

    /// Computes what is the same for every value of `var`, so that the loop over it finds that done.
    pub fn hoist(&self, f: &mut Function, var: usize) {
        let mut moves = self.statement.varies_with(var);
        for (id, node) in self.statement.nodes.iter().enumerate() {
            let is_call = matches!(node.value, outboard_ir::Value::Call(_));
            moves[id] |= is_call
                || self.work.volatile.contains(&id)
                || self.work.carried.contains(&id)
                || node.inputs().any(|input| moves[input]);
        }
        self.compute(f, &mut vec![None; moves.len()], &|id| !moves[id], None);
    }

    /// Before a block's inner loop, with its variable at the first step. Gives the value that the cell starts with.
    pub fn start_carry(&mut self, f: &mut Function) -> Option<Value> {
        let access = match (self.work.carried.first(), &self.statement.target) {
            (Some(id), _) => self.statement.nodes[*id].value.clone(),
            (None, Some(target)) if self.work.accumulates => outboard_ir::Value::Load(target.clone()),
            _ => return None,
        };
        let outboard_ir::Value::Load(access) = access else { return None };
        let initial = self.globals.layouts[access.array].load(f, &access, self.group.as_ref(), true);
        let (initial, slot) = (f.splat(&initial, self.width()), f.slot(self.stored_type()));
        f.set(&slot, &initial);
        self.carry = Some(slot);
        Some(initial)
    }

    /// Gives the stages of a fold one register.
    pub fn share_carry(stages: [&mut Instance; 3], f: &mut Function) {
        let slot = f.slot(stages[0].stored_type());
        stages.into_iter().for_each(|stage| stage.carry = Some(slot.clone()));
    }

    /// After a block's inner loop. A cell that a predicate left alone must not be written.
    pub fn finish_carry(&self, f: &mut Function, initial: &Value) {
        let (Some(slot), Some(target), true) = (&self.carry, &self.statement.target, self.work.accumulates) else {
            return;
        };
        let value = f.get(self.stored_type(), slot);
        let changed = self.statement.when.and(Type::integer(value.ty.element.bytes())).map(|bits| {
            let [old, new] = [initial, &value].map(|side| f.cast("bitcast", side, bits));
            f.binary("icmp ne", &old, &new)
        });
        self.globals.layouts[target.array].store(f, target, self.group.as_ref(), &value, changed.as_ref());
    }

    /// Runs the vectors of one row. A predicate that all its lanes share is cheaper as a branch than as masks.
    pub fn run(row: &[Instance], f: &mut Function) {
        let blank = vec![None; row[0].statement.nodes.len()];
        let Some((when, behind)) = row[0].shared_predicate() else {
            let finish =
                |f: &mut Function, holds| row.iter().for_each(|instance| instance.finish(f, blank.clone(), holds));
            let Some(mask) = row[0].shared_mask() else { return finish(f, None) };
            let (mut values, needed) = (blank.clone(), row[0].statement.cone([mask]));
            row[0].compute(f, &mut values, &|id| needed[id], None);
            let truth = values[mask].as_ref().map_or(String::new(), |truth| truth.name.clone());
            let opposite = f.pure(format!("xor i1 {truth}, true"));
            f.when(&truth, |f| finish(f, Some(mask)));
            return f.when(&opposite, |f| finish(f, None));
        };
        let mut values = vec![blank; row.len()];
        // What may raise a flag runs whatever the predicate says. Loads can wait.
        let statement = &row[0].statement;
        let early = (0..behind.len()).filter(|id| !behind[*id] && !statement.nodes[*id].args.is_empty());
        let early = statement.cone(early.chain([when]));
        row.iter().zip(&mut values).for_each(|(instance, values)| instance.compute(f, values, &|id| early[id], None));
        let truth = values[0][when].as_ref().map_or(String::new(), |truth| truth.name.clone());
        f.when(&truth, |f| {
            row.iter().zip(values).for_each(|(instance, values)| instance.finish(f, values, Some(when)))
        });
    }

    /// A predicate of vector operations that no lane changes. Where it holds, they need no masks.
    fn shared_mask(&self) -> Option<NodeId> {
        let (nodes, by_lane) = (&self.statement.nodes, self.statement.varies_with(self.group.as_ref()?.var));
        let has_calls = nodes.iter().any(|node| matches!(node.value, outboard_ir::Value::Call(_)));
        nodes
            .iter()
            .zip(&by_lane)
            .find_map(|(node, varies)| node.when.filter(|when| *varies && !by_lane[*when] && !has_calls))
    }

    /// The statement's predicate if no lane changes it, and the nodes that run only where it holds.
    fn shared_predicate(&self) -> Option<(NodeId, Vec<bool>)> {
        let statement = &self.statement;
        let shared = statement
            .when
            .filter(|when| self.group.as_ref().is_some_and(|group| !statement.varies_with(group.var)[*when]));
        let mut behind = vec![false; statement.nodes.len()];
        for (id, node) in statement.nodes.iter().enumerate() {
            behind[id] = shared.is_some() && node.when == shared || node.inputs().any(|input| behind[input]);
        }
        let all_masked = statement.nodes.iter().zip(&behind).all(|(node, behind)| !behind || node.when == shared);
        Some((shared.filter(|_| all_masked)?, behind))
    }

    fn finish(&self, f: &mut Function, mut values: Vec<Option<Value>>, holds: Option<NodeId>) {
        let statement = &self.statement;
        self.compute(f, &mut values, &|_| true, holds);
        let values: Vec<Value> = values.into_iter().flatten().collect();
        // LLVM would drop an unused minimum, and its flag with it.
        let is_unused = |id: &NodeId| {
            statement.nodes[*id].value != outboard_ir::Value::Escape
                && statement.nodes.iter().all(|node| node.inputs().all(|input| input != *id))
        };
        for id in (0..values.len())
            .filter(is_unused)
            .filter(|id| statement.target.is_none() || *id != statement.value && Some(*id) != statement.when)
        {
            let slot = f.slot(values[id].ty);
            f.line(format_args!("store volatile {}, ptr {slot}", values[id]));
        }
        let Some(target) = &statement.target else { return };
        let mut value = f.splat(&values[statement.value], self.width());
        let when = statement.when.filter(|when| Some(*when) != holds).map(|when| f.splat(&values[when], self.width()));
        // The last stage of a fold may store another type than it is given.
        let is_carried_type = self.work.carried.iter().any(|id| statement.nodes[*id].ty == value.ty.element);
        if let Some(slot) = self.carry.as_ref().filter(|_| self.work.accumulates || is_carried_type) {
            if let Some(when) = &when {
                let old = f.get(value.ty, slot);
                value = f.select(when, &value, &old);
            }
            f.set(slot, &value);
        }
        if self.carry.is_none() || !self.work.accumulates {
            self.globals.layouts[target.array].store(f, target, self.group.as_ref(), &value, when.as_ref());
        }
    }

    /// Fills in the `wanted` nodes. The predicate `holds` is known to be true.
    fn compute(
        &self,
        f: &mut Function,
        values: &mut [Option<Value>],
        wanted: &dyn Fn(NodeId) -> bool,
        holds: Option<NodeId>,
    ) {
        use outboard_ir::Value::*;
        for (id, node) in self.statement.nodes.iter().enumerate() {
            if values[id].is_some() || !wanted(id) {
                continue;
            }
            let mut args: Vec<Value> = node.args.iter().filter_map(|arg| values[*arg].clone()).collect();
            let when = node.when.filter(|when| Some(*when) != holds).and_then(|when| values[when].clone());
            let lanes = args.iter().chain(&when).map(|arg| arg.ty.lanes).max().unwrap_or(1);
            args.iter_mut().for_each(|arg| *arg = f.splat(arg, lanes));
            values[id] = Some(match (&node.value, &self.group, &self.carry) {
                (Constant(bits), ..) => f.constant(node.ty.into(), *bits),
                (Scalar(scalar), ..) => self.globals.scalars[*scalar].clone(),
                (Index(index), Some(group), _) if index.uses(group.var) => group.index(f, index),
                (Index(index), ..) => Value { ty: Type::I64.into(), name: f.index(index) },
                (Load(_), _, Some(slot)) if self.work.carried.contains(&id) => {
                    f.get(self.stored_type().of(node.ty), slot)
                }
                (Load(access), group, _) => {
                    self.globals.layouts[access.array].load(f, access, group.as_ref(), self.work.volatile.contains(&id))
                }
                (Lookup(table), ..) => self.globals.layouts[*table].look_up(f, &args[0]),
                (Gather, ..) => f.load_lanes(node.ty, &args[0], when.as_ref()),
                (Escape, ..) => f.escape_if(&args[0]),
                (Call(function), ..) => self.call(f, *function, &args, when.as_ref(), lanes),
                (Op(op), ..) => {
                    // Beside a number the order does not show, and only the second operand can be read from memory.
                    let is_number = |arg: &Node| matches!(arg.value, Constant(bits) if !arg.ty.is_nan(bits));
                    if op.commutes_but_for_nans(node.ty) && is_number(&self.statement.nodes[node.args[1]]) {
                        args.swap(0, 1);
                    }
                    masked(f, *op, node.ty, args, when.as_ref())
                }
            });
        }
    }

    fn call(&self, f: &mut Function, function: usize, args: &[Value], when: Option<&Value>, lanes: usize) -> Value {
        let ty = Ty { element: self.globals.kernel.functions[function].result, lanes };
        let (slot, zero) = (f.slot(ty), f.constant(ty, 0));
        f.set(&slot, &zero);
        let group = self.group.as_ref().filter(|_| lanes > 1);
        let one = |f: &mut Function, lane: &str| {
            let args: Vec<String> = args.iter().map(|arg| f.lane(arg, lane).to_string()).collect();
            let text = format!(
                "call {} {}({}) strictfp",
                Ty::from(ty.element),
                self.globals.functions[function],
                args.join(", ")
            );
            let mut result = Value { ty: ty.element.into(), name: f.effect(text) };
            if lanes > 1 {
                let all = f.get(ty, &slot);
                result = f.value(ty, format!("insertelement {all}, {result}, i64 {lane}"));
            }
            f.set(&slot, &result);
            // A call that all lanes share stands for the last of them.
            let last = self.group.as_ref().map(|group| group.last.clone().unwrap_or((group.width - 1).to_string()));
            self.note_errno(f, if lanes > 1 { lane } else { last.as_deref().unwrap_or("0") });
        };
        let each = |f: &mut Function| {
            let last = group.map_or("0".into(), |group| group.last.clone().unwrap_or((lanes - 1).to_string()));
            f.count("0", &last, 1, |f, lane| match when.map(|when| f.lane(when, lane)) {
                Some(when) => f.when(&when.name, |f| one(f, lane)),
                None => one(f, lane),
            });
        };
        match when.filter(|when| when.ty.lanes > 1) {
            Some(when) => {
                let any = f.any(when);
                f.when(&any, each);
            }
            None => each(f),
        }
        let result = f.get(ty, &slot);
        let Some(mask) = group.and_then(|group| group.mask(f)) else { return result };
        let first = f.lane(&result, 0);
        let filler = f.splat(&first, lanes);
        f.select(&mask, &result, &filler)
    }

    fn note_errno(&self, f: &mut Function, lane: &str) {
        let address = f.member(Slot::Errno, "ptr");
        let errno = f.get(Type::I32.into(), &address);
        let is_set = f.pure(format!("icmp ne {errno}, 0"));
        f.when(&is_set, |f| {
            if let Some(group) = &self.group {
                f.vars[group.var] = f.pure(format!("add i64 {}, {lane}", f.vars[group.var]));
            }
            let time = f.slot(format_args!("[{} x i64]", self.time.len()));
            for (at, index) in self.time.iter().enumerate() {
                let (value, address) = (f.index(index), f.pure(format!("getelementptr i64, ptr {time}, i64 {at}")));
                f.set(&address, format_args!("i64 {value}"));
            }
            let note = f.member(Slot::NoteErrno, "ptr");
            f.line(format_args!("call void {note}(ptr %member, ptr {time}, i64 {}) cold strictfp", self.time.len()));
        });
    }
}

fn masked(f: &mut Function, op: outboard_ir::Op, result: Type, args: Vec<Value>, when: Option<&Value>) -> Value {
    let Some(when) = when else { return f.operation(op, result, &args) };
    // Most processors convert 64-bit integers one at a time, and compilers keep a path for those above 2^63.
    if op != outboard_ir::Op::ToFloat || args[0].ty.element != Type::I64 || when.ty.lanes == 1 {
        return with_harmless_operands(f, op, result, args, when);
    }
    let ty = args[0].ty.of(result);
    let (slot, zero, any) = (f.slot(ty), f.constant(ty, 0), f.any(when));
    f.set(&slot, &zero);
    f.when(&any, |f| {
        let value = with_harmless_operands(f, op, result, args, when);
        f.set(&slot, &value);
    });
    f.get(ty, &slot)
}

/// Where `when` is false the operands become one, for which no operation raises anything.
fn with_harmless_operands(
    f: &mut Function,
    op: outboard_ir::Op,
    result: Type,
    mut args: Vec<Value>,
    when: &Value,
) -> Value {
    if op.may_raise(args[args.len() - 1].ty.element) {
        for arg in &mut args {
            let one = f.constant(arg.ty, if arg.ty.element.is_float() { arg.ty.element.encode(1.0) } else { 1 });
            *arg = f.select(when, arg, &one);
        }
    }
    let value = f.operation(op, result, &args);
    let zero = f.constant(value.ty, 0);
    f.select(when, &value, &zero)
}
