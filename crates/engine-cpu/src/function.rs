//! Writes one LLVM function as text: values, control flow, and indices.

use crate::host::Vectors;
use outboard_ir::{Atom, Cond, Index, Type};
use std::collections::HashMap;
use std::fmt::{self, Write};

/// A scalar if it has one lane, and else a vector.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Ty {
    pub element: Type,
    pub lanes: usize,
}

#[derive(Clone)]
pub struct Value {
    pub ty: Ty,
    pub name: String,
}

impl Ty {
    pub fn of(self, element: Type) -> Ty {
        Ty { element, ..self }
    }

    /// As it appears in an intrinsic's name.
    pub fn suffix(self) -> String {
        let element = if self.element == Type::Bool { "i1" } else { self.element.name() };
        if self.lanes == 1 { element.into() } else { format!("v{}{element}", self.lanes) }
    }
}

impl From<Type> for Ty {
    fn from(element: Type) -> Ty {
        Ty { element, lanes: 1 }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let element = ["i1", "i8", "i16", "i32", "i64", "float", "double"][self.element as usize];
        if self.lanes == 1 { f.write_str(element) } else { write!(f, "<{} x {element}>", self.lanes) }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}

pub struct Function {
    pub vectors: Vectors,
    allocas: String,
    body: String,
    names: usize,
    /// Instructions whose results can be used again, in scopes that follow dominance.
    known: Vec<HashMap<String, String>>,
    /// The current value of each variable of the schedule.
    pub vars: Vec<String>,
    /// For each width, a slot whose lanes are not zero once an escape has held there.
    escapes: Vec<(Ty, String)>,
}

impl Function {
    pub fn new(vars: usize, vectors: Vectors) -> Function {
        Function {
            vectors,
            allocas: String::new(),
            body: String::new(),
            names: 0,
            known: vec![HashMap::new()],
            vars: vec!["poison".into(); vars],
            escapes: Vec::new(),
        }
    }

    pub fn finish(mut self) -> String {
        for (ty, slot) in self.escapes.clone() {
            let (seen, zero) = (self.get(ty, &slot), self.constant(ty, 0));
            let truths = self.binary("icmp ne", &seen, &zero);
            let any = if ty.lanes == 1 { truths.name } else { self.any(&truths) };
            let flag =
                self.pure(format!("getelementptr i64, ptr %member, i64 {}", outboard_contract::Slot::Escaped as usize));
            self.when(&any, |f| f.set(&flag, "i64 1"));
        }
        let attributes = r#"strictfp nounwind "no-builtins" "min-legal-vector-width"="512" "prefer-vector-width"="512" "tune-cpu"="generic" "no-jump-tables"="true""#;
        format!(
            "define void @kernel(ptr %arguments, ptr %member) {attributes} {{\n{}{}  ret void\n}}\n",
            self.allocas, self.body
        )
    }

    fn fresh(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    pub fn line(&mut self, text: fmt::Arguments) {
        let _ = writeln!(self.body, "  {text}");
    }

    /// An instruction that runs here even if it has run before.
    pub fn effect(&mut self, text: String) -> String {
        let name = self.fresh("%v");
        self.line(format_args!("{name} = {text}"));
        name
    }

    pub fn pure(&mut self, text: String) -> String {
        if let Some(name) = self.known.iter().rev().find_map(|scope| scope.get(&text)) {
            return name.clone();
        }
        let name = self.effect(text.clone());
        self.known.last_mut().map(|scope| scope.insert(text, name.clone()));
        name
    }

    pub fn value(&mut self, ty: Ty, text: String) -> Value {
        Value { ty, name: self.pure(text) }
    }

    pub fn slot(&mut self, ty: impl fmt::Display) -> String {
        let name = self.fresh("%s");
        let _ = writeln!(self.allocas, "  {name} = alloca {ty}");
        name
    }

    pub fn get(&mut self, ty: Ty, slot: &str) -> Value {
        Value { ty, name: self.effect(format!("load {ty}, ptr {slot}")) }
    }

    pub fn set(&mut self, slot: &str, value: impl fmt::Display) {
        self.line(format_args!("store {value}, ptr {slot}"));
    }

    pub fn constant(&mut self, ty: Ty, bits: u64) -> Value {
        let element = ty.element;
        let name = match element {
            Type::F64 => format!("0x{bits:016X}"),
            Type::F32 => self.pure(format!("bitcast i32 {} to float", bits as i32)),
            Type::Bool => bits.to_string(),
            _ => element.signed(bits).to_string(),
        };
        self.splat(&Value { ty: element.into(), name }, ty.lanes)
    }

    pub fn splat(&mut self, value: &Value, lanes: usize) -> Value {
        if value.ty.lanes == lanes {
            return value.clone();
        }
        let ty = Ty { lanes, ..value.ty };
        let first = self.pure(format!("insertelement {ty} poison, {value}, i64 0"));
        self.value(ty, format!("shufflevector {ty} {first}, {ty} poison, <{lanes} x i32> zeroinitializer"))
    }

    pub fn lane(&mut self, value: &Value, lane: impl fmt::Display) -> Value {
        if value.ty.lanes == 1 {
            value.clone()
        } else {
            self.value(value.ty.element.into(), format!("extractelement {value}, i64 {lane}"))
        }
    }

    pub fn gather(&mut self, lanes: &[Value]) -> Value {
        let ty = Ty { lanes: lanes.len(), ..lanes[0].ty };
        let insert = |vector: String, (at, lane): (usize, &Value)| {
            self.pure(format!("insertelement {ty} {vector}, {lane}, i64 {at}"))
        };
        Value { ty, name: lanes.iter().enumerate().fold("poison".into(), insert) }
    }

    pub fn shuffle(&mut self, value: &Value, order: impl Iterator<Item = usize>) -> Value {
        self.pick(value, &Value { ty: value.ty, name: "poison".into() }, order)
    }

    /// Lanes of two vectors, which are numbered one after the other.
    pub fn pick(&mut self, first: &Value, second: &Value, order: impl Iterator<Item = usize>) -> Value {
        let order: Vec<String> = order.map(|lane| format!("i32 {lane}")).collect();
        let text = format!("shufflevector {first}, {second}, <{} x i32> <{}>", order.len(), order.join(", "));
        self.value(Ty { lanes: order.len(), ..first.ty }, text)
    }

    pub fn select(&mut self, truth: &Value, yes: &Value, no: &Value) -> Value {
        self.value(yes.ty, format!("select {truth}, {yes}, {no}"))
    }

    pub fn any(&mut self, truths: &Value) -> String {
        self.pure(format!("call i1 @llvm.vector.reduce.or.{}({truths})", truths.ty.suffix()))
    }

    /// Escapes are gathered in a register, and looked at once, at the end.
    pub fn escape_if(&mut self, truths: &Value) -> Value {
        let bytes = (32 / truths.ty.lanes).clamp(1, 8);
        let marks = self.cast("sext", truths, Type::integer(bytes).unwrap_or(Type::I64));
        let slot = self.escapes.iter().find(|(ty, _)| *ty == marks.ty).map(|(_, slot)| slot.clone());
        let slot = slot.unwrap_or_else(|| {
            let slot = self.slot(marks.ty);
            let _ = writeln!(self.allocas, "  store {} zeroinitializer, ptr {slot}", marks.ty);
            self.escapes.push((marks.ty, slot.clone()));
            slot
        });
        let before = self.get(marks.ty, &slot);
        let after = self.binary("or", &before, &marks);
        self.set(&slot, &after);
        truths.clone()
    }

    /// Reads each lane from its own address. A lane that is not wanted reads the kernel's arguments instead.
    pub fn load_lanes(&mut self, element: Type, addresses: &Value, when: Option<&Value>) -> Value {
        let harmless = self.value(Type::I64.into(), "ptrtoint ptr %arguments to i64".into());
        let harmless = self.splat(&harmless, addresses.ty.lanes);
        let addresses = when.map_or(addresses.clone(), |when| self.select(when, addresses, &harmless));
        let one = |lane: usize| {
            let address = self.lane(&addresses, lane);
            let pointer = self.pure(format!("inttoptr {address} to ptr"));
            self.value(element.into(), format!("load {}, ptr {pointer}, align 1", Ty::from(element)))
        };
        let lanes: Vec<Value> = (0..addresses.ty.lanes).map(one).collect();
        let loaded = if let [only] = &lanes[..] { only.clone() } else { self.gather(&lanes) };
        let zero = self.constant(loaded.ty, 0);
        when.map_or(loaded.clone(), |when| self.select(when, &loaded, &zero))
    }

    pub fn index(&mut self, index: &Index) -> String {
        let mut sum: Option<String> = None;
        for (atom, factor) in index.terms() {
            let atom = self.atom(atom);
            let term = if *factor == 1 { atom } else { self.pure(format!("mul nsw i64 {atom}, {factor}")) };
            sum = Some(sum.map_or(term.clone(), |sum| self.pure(format!("add nsw i64 {sum}, {term}"))));
        }
        match (sum, index.constant()) {
            (None, constant) => constant.to_string(),
            (Some(sum), 0) => sum,
            (Some(sum), constant) => self.pure(format!("add nsw i64 {sum}, {constant}")),
        }
    }

    fn atom(&mut self, atom: &Atom) -> String {
        match atom {
            Atom::Var(var) => self.vars[*var].clone(),
            Atom::Floor(index, divisor) => {
                let value = self.index(index);
                if divisor.count_ones() == 1 {
                    return self.pure(format!("ashr i64 {value}, {}", divisor.ilog2()));
                }
                let sign = self.pure(format!("ashr i64 {value}, 63"));
                let magnitude = self.pure(format!("xor i64 {value}, {sign}"));
                let quotient = self.pure(format!("udiv i64 {magnitude}, {divisor}"));
                self.pure(format!("xor i64 {quotient}, {sign}"))
            }
            Atom::Min(list) | Atom::Max(list) => {
                let pick = if matches!(atom, Atom::Min(_)) { "smin" } else { "smax" };
                let list: Vec<String> = list.iter().map(|index| self.index(index)).collect();
                list.into_iter()
                    .reduce(|a, b| self.pure(format!("call i64 @llvm.{pick}.i64(i64 {a}, i64 {b})")))
                    .unwrap_or_default()
            }
            Atom::If(cond, yes, no) => {
                let (cond, yes, no) = (self.cond(cond), self.index(yes), self.index(no));
                self.pure(format!("select i1 {cond}, i64 {yes}, i64 {no}"))
            }
        }
    }

    pub fn cond(&mut self, cond: &Cond) -> String {
        let (parts, join, neutral) = match cond {
            Cond::NonNegative(index) | Cond::Zero(index) => {
                let (test, value) = (if matches!(cond, Cond::Zero(_)) { "eq" } else { "sge" }, self.index(index));
                return self.pure(format!("icmp {test} i64 {value}, 0"));
            }
            Cond::All(parts) => (parts, "and", "true"),
            Cond::Any(parts) => (parts, "or", "false"),
        };
        let parts: Vec<String> = parts.iter().map(|part| self.cond(part)).collect();
        parts.into_iter().reduce(|a, b| self.pure(format!("{join} i1 {a}, {b}"))).unwrap_or(neutral.into())
    }

    /// Whatever `body` computes or binds is forgotten after it.
    pub fn scoped(&mut self, body: impl FnOnce(&mut Function)) {
        let vars = self.vars.clone();
        self.known.push(HashMap::new());
        body(self);
        self.known.pop();
        self.vars = vars;
    }

    pub fn when(&mut self, truth: &str, body: impl FnOnce(&mut Function)) {
        let (then, done) = (self.fresh("then"), self.fresh("done"));
        self.line(format_args!("br i1 {truth}, label %{then}, label %{done}\n{then}:"));
        self.scoped(body);
        self.line(format_args!("br label %{done}\n{done}:"));
    }

    /// A branch for each part of the condition is quicker than combining them, as they always go the same way.
    pub fn when_all(&mut self, cond: &Cond, body: impl FnOnce(&mut Function)) {
        let done = self.fresh("done");
        self.scoped(|f| {
            for part in cond.clone().conjuncts() {
                let (truth, then) = (f.cond(&part), f.fresh("then"));
                f.line(format_args!("br i1 {truth}, label %{then}, label %{done}, !prof !{{!\"branch_weights\", i32 1000, i32 1}}\n{then}:"));
            }
            body(f);
        });
        self.line(format_args!("br label %{done}\n{done}:"));
    }

    /// Runs `body` once, and again while it gives true.
    pub fn repeat(&mut self, body: impl FnOnce(&mut Function) -> String) {
        let (again, done) = (self.fresh("again"), self.fresh("done"));
        self.line(format_args!("br label %{again}\n{again}:"));
        self.scoped(|f| {
            let more = body(f);
            f.line(format_args!("br i1 {more}, label %{again}, label %{done}\n{done}:"));
        });
    }

    /// Counts from `first` while at most `last`. The first iteration must be known to run.
    pub fn count(&mut self, first: &str, last: &str, step: i64, body: impl FnOnce(&mut Function, &str)) {
        let slot = self.slot("i64");
        self.set(&slot, format_args!("i64 {first}"));
        self.repeat(|f| {
            let counter = f.get(Type::I64.into(), &slot).name;
            body(f, &counter);
            let next = f.pure(format!("add nsw i64 {counter}, {step}"));
            f.set(&slot, format_args!("i64 {next}"));
            f.pure(format!("icmp sle i64 {next}, {last}"))
        });
    }

    pub fn if_in_order(&mut self, first: &str, last: &str, body: impl FnOnce(&mut Function)) {
        let any = self.pure(format!("icmp sle i64 {first}, {last}"));
        self.when(&any, body);
    }

    pub fn member(&mut self, slot: outboard_contract::Slot, ty: &str) -> String {
        let address = self.pure(format!("getelementptr i64, ptr %member, i64 {}", slot as usize));
        self.pure(format!("load {ty}, ptr {address}, !invariant.load !{{}}"))
    }
}
