//! Addresses, and the loads and stores of one vector.

use crate::function::{Function, Ty, Value};
use outboard_ir::{Access, Array, Index, Storage, Type};

/// Where an array is, as of the kernel's entry.
pub struct Layout {
    pub element: Type,
    base: String,
    strides: Vec<Stride>,
    /// Whether the first subscript picks a row pointer.
    has_rows: bool,
    constant: bool,
}

/// The iterations that one value stands for: `width` of them from `var` upwards, or fewer at the end of a loop.
#[derive(Clone)]
pub struct Group {
    pub var: usize,
    pub width: usize,
    /// The last active lane, if not all are.
    pub last: Option<String>,
}

/// In elements.
#[derive(Clone)]
enum Stride {
    Constant(i64),
    /// The name of an LLVM value.
    Value(String),
}

impl Stride {
    fn as_constant(&self) -> Option<i64> {
        if let Stride::Constant(stride) = self { Some(*stride) } else { None }
    }

    fn operand(&self) -> String {
        match self {
            Stride::Constant(stride) => stride.to_string(),
            Stride::Value(name) => name.clone(),
        }
    }
}

impl Layout {
    pub fn new(f: &mut Function, array: &Array, mut base: String) -> Layout {
        let mut stride =
            |index: &Index| index.as_constant().map_or_else(|| Stride::Value(f.index(index)), Stride::Constant);
        let strides = match &array.storage {
            Storage::View { strides } => strides.iter().map(&mut stride).collect(),
            Storage::Rows => vec![Stride::Constant(0), Stride::Constant(1)],
            Storage::Temp => {
                let mut strides = Vec::new();
                let mut inner = Stride::Constant(1);
                for dim in array.dims.iter().rev() {
                    let (step, len) = (inner.operand(), dim.end.clone() - dim.start.clone());
                    let (start, length) = (f.index(&-dim.start.clone()), f.index(&len));
                    if start != "0" {
                        let offset = f.pure(format!("mul i64 {start}, {step}"));
                        base = f.pure(format!("getelementptr {}, ptr {base}, i64 {offset}", Ty::from(array.ty)));
                    }
                    let outer =
                        inner.as_constant().zip(len.as_constant()).map(|(inner, len)| Stride::Constant(inner * len));
                    strides.insert(
                        0,
                        std::mem::replace(
                            &mut inner,
                            outer.unwrap_or_else(|| Stride::Value(f.pure(format!("mul i64 {length}, {step}")))),
                        ),
                    );
                }
                strides
            }
        };
        Layout { element: array.ty, base, strides, has_rows: array.storage == Storage::Rows, constant: !array.writable }
    }

    /// Elements from one lane to the next, if that is a constant.
    pub fn step(&self, access: &Access, var: usize) -> Option<i64> {
        let each = access.subscripts.iter().zip(&self.strides).enumerate().map(|(dim, (subscript, stride))| {
            match subscript.slope(var)? {
                0 => Some(0),
                _ if self.has_rows && dim == 0 => None,
                slope => stride.as_constant().map(|stride| stride * slope),
            }
        });
        each.sum()
    }

    pub fn address(&self, f: &mut Function, access: &Access) -> String {
        let (mut address, mut flat) = (self.base.clone(), Index::default());
        if self.has_rows {
            let row = f.index(&access.subscripts[0]);
            let entry = f.pure(format!("getelementptr ptr, ptr {address}, i64 {row}"));
            address = f.pure(format!("load ptr, ptr {entry}, !invariant.load !{{}}"));
        }
        for (subscript, stride) in access.subscripts.iter().zip(&self.strides) {
            match stride {
                Stride::Constant(stride) => flat = flat + subscript.clone() * *stride,
                Stride::Value(stride) => {
                    let subscript = f.index(subscript);
                    let offset = f.pure(format!("mul nsw i64 {subscript}, {stride}"));
                    address = self.offset(f, &address, &offset);
                }
            }
        }
        // Neighbouring cells then share a base and differ by a displacement.
        let moving = f.index(&(flat.clone() - flat.constant()));
        let address = self.offset(f, &address, &moving);
        self.offset(f, &address, &flat.constant().to_string())
    }

    fn offset(&self, f: &mut Function, address: &str, elements: &str) -> String {
        if elements == "0" {
            address.into()
        } else {
            f.pure(format!("getelementptr {}, ptr {address}, i64 {elements}", Ty::from(self.element)))
        }
    }

    /// `volatile` loads are never taken from an earlier one.
    fn read(&self, f: &mut Function, ty: Ty, text: String, volatile: bool) -> Value {
        Value { ty, name: if volatile { f.effect(text) } else { f.pure(text) } }
    }

    fn load_from(&self, f: &mut Function, address: &str, lanes: usize, volatile: bool) -> Value {
        let (ty, note) =
            (Ty { element: self.element, lanes }, if self.constant { ", !invariant.load !{}" } else { "" });
        self.read(f, ty, format!("load {ty}, ptr {address}, align 1{note}"), volatile)
    }

    pub fn look_up(&self, f: &mut Function, position: &Value) -> Value {
        let one = |lane: usize| {
            let position = f.lane(position, lane);
            let mut offset =
                if position.ty.element == Type::I64 { position } else { f.cast("zext", &position, Type::I64) }.name;
            offset = f.pure(format!("mul i64 {offset}, {}", self.strides[0].operand()));
            let address = self.offset(f, &self.base, &offset);
            self.load_from(f, &address, 1, false)
        };
        let lanes: Vec<Value> = (0..position.ty.lanes).map(one).collect();
        if let [only] = &lanes[..] { only.clone() } else { f.gather(&lanes) }
    }

    fn lane_addresses(&self, f: &mut Function, access: &Access, group: &Group) -> Vec<String> {
        (0..group.width)
            .map(|lane| group.at_lane(f, lane, |f, at| self.address(f, &access.replace(group.var, at))))
            .collect()
    }

    /// A scalar if the access does not move with the group.
    pub fn load(&self, f: &mut Function, access: &Access, group: Option<&Group>, volatile: bool) -> Value {
        let address = self.address(f, access);
        let Some(group) = group.filter(|group| access.uses(group.var)) else {
            return self.load_from(f, &address, 1, volatile);
        };
        match (self.step(access, group.var), group.mask(f)) {
            (Some(1), None) => self.load_from(f, &address, group.width, volatile),
            (Some(1), Some(mask)) => {
                let first = self.load_from(f, &address, 1, volatile);
                let filler = f.splat(&first, group.width);
                let text = format!(
                    "call {0} @llvm.masked.load.{1}.p0(ptr {address}, i32 1, {mask}, {filler})",
                    filler.ty,
                    filler.ty.suffix()
                );
                self.read(f, filler.ty, text, volatile)
            }
            (Some(-1), None) => {
                let lowest = self.offset(f, &address, &(1 - group.width as i64).to_string());
                let forwards = self.load_from(f, &lowest, group.width, volatile);
                f.shuffle(&forwards, (0..group.width).rev())
            }
            // Two loads cover the lanes and what lies between them, and no more.
            (Some(step @ 2..=4), None) => {
                let (step, span) = (step as usize, (group.width - 1) * step as usize + 1);
                let half = 1 << span.ilog2();
                let upper = self.offset(f, &address, &(span - half).to_string());
                let [low, high] = [&address, &upper].map(|start| self.load_from(f, start, half, volatile));
                f.pick(&low, &high, (0..span).step_by(step).map(|at| if at < half { at } else { at + 2 * half - span }))
            }
            _ => {
                let addresses = self.lane_addresses(f, access, group);
                let lanes: Vec<Value> =
                    addresses.iter().map(|address| self.load_from(f, address, 1, volatile)).collect();
                f.gather(&lanes)
            }
        }
    }

    /// `value` and `when` have as many lanes as the group.
    pub fn store(&self, f: &mut Function, access: &Access, group: Option<&Group>, value: &Value, when: Option<&Value>) {
        let put = |f: &mut Function, value: &Value, address: &str| {
            f.line(format_args!("store {value}, ptr {address}, align 1"))
        };
        let put_if = |f: &mut Function, value: &Value, address: &str, when: Option<Value>| match when {
            Some(when) => f.when(&when.name, |f| put(f, value, address)),
            None => put(f, value, address),
        };
        let address = self.address(f, access);
        let Some(group) = group else { return put_if(f, value, &address, when.cloned()) };
        let mask = [group.mask(f), when.cloned()].into_iter().flatten().reduce(|a, b| f.binary("and", &a, &b));
        match (self.step(access, group.var), mask) {
            (Some(1), None) => put(f, value, &address),
            (Some(1), Some(mask)) => {
                // A masked store is slow on some processors, even where it stores nothing.
                let any = if when.is_some() { f.any(&mask) } else { "true".into() };
                let suffix = value.ty.suffix();
                f.when(&any, |f| {
                    f.line(format_args!(
                        "call void @llvm.masked.store.{suffix}.p0({value}, ptr {address}, i32 1, {mask})"
                    ))
                });
            }
            (Some(-1), None) => {
                let (lowest, forwards) = (
                    self.offset(f, &address, &(1 - group.width as i64).to_string()),
                    f.shuffle(value, (0..group.width).rev()),
                );
                put(f, &forwards, &lowest);
            }
            // A lane past the end repeats the first, so it stores the same value in the same cell.
            _ => {
                let addresses = self.lane_addresses(f, access, group);
                for (lane, address) in addresses.iter().enumerate() {
                    let (value, when) = (f.lane(value, lane), when.map(|when| f.lane(when, lane)));
                    put_if(f, &value, address, when);
                }
            }
        }
    }
}

impl Group {
    fn lane_numbers(&self, element: Type) -> Value {
        let numbers: Vec<String> = (0..self.width).map(|lane| format!("{} {lane}", Ty::from(element))).collect();
        Value { ty: Ty { element, lanes: self.width }, name: format!("<{}>", numbers.join(", ")) }
    }

    pub fn mask(&self, f: &mut Function) -> Option<Value> {
        let last = f.cast("trunc", &Value { ty: Type::I64.into(), name: self.last.clone()? }, Type::I32);
        let last = f.splat(&last, self.width);
        Some(f.binary("icmp sle", &self.lane_numbers(Type::I32), &last))
    }

    /// Gives `compute` the variable's value in a lane. A lane past the end gets the first one's.
    fn at_lane<T>(&self, f: &mut Function, lane: usize, compute: impl FnOnce(&mut Function, &Index) -> T) -> T {
        let Some(last) = &self.last else { return compute(f, &(Index::var(self.var) + lane as i64)) };
        let active = f.pure(format!("icmp sle i64 {lane}, {last}"));
        let offset = f.pure(format!("select i1 {active}, i64 {lane}, i64 0"));
        let moved = f.pure(format!("add nsw i64 {}, {offset}", f.vars[self.var]));
        let own = std::mem::replace(&mut f.vars[self.var], moved);
        let result = compute(f, &Index::var(self.var));
        f.vars[self.var] = own;
        result
    }

    pub fn index(&self, f: &mut Function, index: &Index) -> Value {
        let scalar = |f: &mut Function, index: &Index| Value { ty: Type::I64.into(), name: f.index(index) };
        let Some(slope) = index.slope(self.var) else {
            let lanes: Vec<Value> = (0..self.width)
                .map(|lane| self.at_lane(f, lane, |f, at| scalar(f, &index.replace(self.var, at))))
                .collect();
            return f.gather(&lanes);
        };
        let (first, mut numbers) = (scalar(f, index), self.lane_numbers(Type::I64));
        let (first, slope, zero) =
            (f.splat(&first, self.width), f.constant(numbers.ty, slope as u64), f.constant(numbers.ty, 0));
        if let Some(mask) = self.mask(f) {
            numbers = f.select(&mask, &numbers, &zero);
        }
        let steps = f.binary("mul", &numbers, &slope);
        f.binary("add", &first, &steps)
    }
}
