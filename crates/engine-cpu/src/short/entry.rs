//! A guard as machine code, in front of its kernel. It does what `Guard::admit` and `Guard::bind` do, for the guards
//! that it can take.

use super::ladder::VECTORS;
use crate::function::{Function, Ty, Value};
use outboard_contract::short::{Frame, LEAST_WORK, MOST_WORK};
use outboard_contract::vars::INPUTS;
use outboard_contract::{Binding, Cell, Guard, Source, registers};
use outboard_ir::{Access, Atom, Cond, Index, Statement, Storage, Type};
use std::mem::offset_of;

/// The entry refuses an input that has moved further, and then no index overflows.
const MAX_MOVEMENT: i128 = 1 << 48;

const PAGE: i64 = 4096;
/// No load is further ahead of a store than this, in bytes: one step of the ladder, with AVX2.
const MAX_LEAD: i64 = VECTORS as i64 * 32;

/// Bytes that the original loop touches, from one address up to another.
struct Touched {
    start: Index,
    end: Index,
    is_written: bool,
    is_in_frame: bool,
}

pub struct Entry<'g> {
    guard: &'g Guard,
    /// The variables that hold the number of iterations, the stack pointer, and the fewest iterations for the kernel.
    count: usize,
    stack: usize,
    least: usize,
    /// How many elements the original takes at a time, at least.
    lanes: u64,
    /// Each must be zero, in wrapping arithmetic.
    equalities: Vec<Index>,
    conditions: Cond,
    apart: Cond,
}

fn magnitude(index: &Index, vars: &[i128]) -> i128 {
    let most = |list: &[Index]| list.iter().map(|index| magnitude(index, vars)).max().unwrap_or(0);
    index.terms().iter().fold(i128::from(index.constant()).abs(), |sum, (atom, factor)| {
        let term = match atom {
            Atom::Var(var) => vars[*var],
            Atom::Floor(inner, _) => magnitude(inner, vars),
            Atom::Min(list) | Atom::Max(list) => most(list),
            Atom::If(cond, yes, no) => widest(cond, vars).max(magnitude(yes, vars)).max(magnitude(no, vars)),
        };
        sum.saturating_add(term.saturating_mul(i128::from(*factor).abs()))
    })
}

fn widest(cond: &Cond, vars: &[i128]) -> i128 {
    match cond {
        Cond::NonNegative(index) | Cond::Zero(index) => magnitude(index, vars),
        Cond::All(parts) | Cond::Any(parts) => parts.iter().map(|part| widest(part, vars)).max().unwrap_or(0),
    }
}

fn wrapping(f: &mut Function, index: &Index) -> String {
    index.terms().iter().fold(index.constant().to_string(), |sum, (atom, factor)| {
        let atom = f.index(&atom.clone().into());
        let term = f.pure(format!("mul i64 {atom}, {factor}"));
        f.pure(format!("add i64 {sum}, {term}"))
    })
}

impl<'g> Entry<'g> {
    /// `None` if the guard needs more than registers, the frame and the module's own variables.
    pub fn new(guard: &'g Guard, statement: &Statement, lanes: u64) -> Option<Entry<'g>> {
        let is_plain = guard.checks.is_empty()
            && guard.tables.is_empty()
            && guard.speculative.is_empty()
            && guard.functions.is_empty()
            && guard.modules.is_empty()
            && guard.period == 1
            && guard.scalars.iter().all(Index::is_affine);
        let is_kept = |cell: &Cell| !matches!(cell, Cell::Register(offset) if Frame::place_of(*offset).is_none());
        let is_global = |address: &Index| match address.terms() {
            [(Atom::Var(var), 1)] => guard.inputs[var - INPUTS].source == Source::ModuleBase,
            _ => false,
        };
        let can_read = guard.inputs.iter().all(|input| match &input.source {
            Source::Cell(cell) => is_kept(cell),
            Source::Memory(address) => is_global(address),
            Source::ModuleBase => true,
        });
        (is_plain && can_read && guard.steps.iter().all(|step| is_kept(&step.cell))).then_some(())?;
        let all = guard.conditions.iter().cloned().flat_map(Cond::conjuncts);
        let (equalities, others): (Vec<Cond>, _) =
            all.partition(|cond| matches!(cond, Cond::Zero(index) if index.is_affine()));
        let equalities =
            equalities.into_iter().filter_map(|cond| if let Cond::Zero(index) = cond { Some(index) } else { None });
        let count = INPUTS + guard.inputs.len();
        let mut entry = Entry {
            guard,
            count,
            stack: count + 1,
            least: count + 2,
            lanes,
            equalities: equalities.collect(),
            conditions: Cond::All(others),
            apart: Cond::TRUE,
        };
        entry.apart = Cond::all([entry.apart()?, entry.safe_if_mirrored(statement)?]);
        let mut limits = vec![MAX_MOVEMENT; entry.vars()];
        guard.params.iter().enumerate().for_each(|(at, param)| limits[at] = magnitude(param, &limits));
        (widest(&entry.exact(), &limits) <= i64::MAX.into()).then_some(entry)
    }

    pub fn vars(&self) -> usize {
        self.least + 1
    }

    /// Everything that is computed without wrapping.
    fn exact(&self) -> Cond {
        let indices = self.guard.params.iter().chain(&self.guard.sizes).chain([&self.guard.iterations]);
        Cond::All(indices.cloned().map(Cond::Zero).chain([self.conditions.clone(), self.apart.clone()]).collect())
    }

    fn array_spans(&self) -> Option<Vec<Touched>> {
        let size = |var: usize| self.guard.sizes.get(var).cloned().unwrap_or(Index::var(self.count));
        let mut spans = Vec::new();
        for (array, binding) in &self.guard.arrays {
            let (Binding::Address(base), Storage::View { strides }) = (binding, &array.storage) else { return None };
            let (mut start, mut end) = (base.clone(), base.clone() + array.ty.bytes() as i64);
            for (dim, stride) in array.dims.iter().zip(strides) {
                let step = stride.as_constant().filter(|stride| *stride > 0)? * array.ty.bytes() as i64;
                start = start + dim.start.substitute(&size) * step;
                end = end + (dim.end.substitute(&size) - 1) * step;
            }
            spans.push(Touched { start, end, is_written: array.writable, is_in_frame: false });
        }
        Some(spans)
    }

    /// Touches every page that the kernel will, and changes no byte.
    fn probe(&self, f: &mut Function) {
        let probing = Self::in_frame(f, offset_of!(Frame, probing));
        let count = f.vars[self.count].clone();
        f.line(format_args!("store volatile i64 {count}, ptr {probing}"));
        for Touched { start, end, is_written, .. } in self.array_spans().unwrap_or_default() {
            let (start, end, next) = (wrapping(f, &start), wrapping(f, &end), f.slot("i64"));
            f.set(&next, format_args!("i64 {start}"));
            f.repeat(|f| {
                let address = f.get(Type::I64.into(), &next).name;
                let byte = f.pure(format!("inttoptr i64 {address} to ptr"));
                f.effect(match is_written {
                    true => format!("cmpxchg volatile ptr {byte}, i8 0, i8 0 monotonic monotonic"),
                    false => format!("load volatile i8, ptr {byte}"),
                });
                let last = f.pure(format!("or i64 {address}, {}", PAGE - 1));
                let page = f.pure(format!("add i64 {last}, 1"));
                f.set(&next, format_args!("i64 {page}"));
                f.pure(format!("icmp slt i64 {page}, {end}"))
            });
        }
        f.line(format_args!("store volatile i64 0, ptr {probing}"));
        f.line(format_args!("fence syncscope(\"singlethread\") seq_cst"));
    }

    /// That nothing which is written overlaps anything else.
    fn apart(&self) -> Option<Cond> {
        let guard = self.guard;
        let in_frame = |(offset, len): &(i64, i64), is_written: bool| {
            let start = Index::var(self.stack) + *offset;
            Touched { end: start.clone() + *len, start, is_written, is_in_frame: true }
        };
        let mut spans = self.array_spans()?;
        spans.extend(guard.frame_writes.iter().map(|slot| in_frame(slot, true)));
        spans.extend(guard.frame_reads.iter().map(|slot| in_frame(slot, false)));
        for input in &guard.inputs {
            if let Source::Memory(start) = &input.source {
                let end = start.clone() + input.ty.bytes() as i64;
                spans.push(Touched { start: start.clone(), end, is_written: false, is_in_frame: false });
            }
        }
        let pairs = spans.iter().enumerate().flat_map(|(at, a)| spans[..at].iter().map(move |b| (a, b)));
        // The proof has followed the frame's cells among themselves.
        let hazards = pairs.filter(|(a, b)| (a.is_written || b.is_written) && !(a.is_in_frame && b.is_in_frame));
        Some(Cond::all(
            hazards.map(|(a, b)| {
                Cond::any([a.end.clone().at_most(b.start.clone()), b.end.clone().at_most(a.start.clone())])
            }),
        ))
    }

    /// That the result is the original's even if two pages are the same memory, which only a system call could tell. A
    /// store and a load of one byte then have the same place in their pages, so they must not be close in time.
    fn safe_if_mirrored(&self, statement: &Statement) -> Option<Cond> {
        let (guard, counter) = (self.guard, self.guard.sizes.len() + 1);
        // Where an access starts, and how many bytes it moves in an iteration.
        let path = |access: &Access| {
            let (array, Binding::Address(base)) = &guard.arrays[access.array] else { return None };
            let (Storage::View { strides }, [subscript]) = (&array.storage, &access.subscripts[..]) else {
                return None;
            };
            let offset = subscript.clone() * (strides[0].as_constant()? * array.ty.bytes() as i64);
            let size = |var: usize| guard.sizes.get(var).cloned().unwrap_or(Index::var(self.count));
            Some((base.clone() + offset.replace(counter, &0.into()).substitute(&size), offset.slope(counter)?))
        };
        let Some(target) = &statement.target else { return Some(Cond::TRUE) };
        let (written, step) = path(target)?;
        let each = statement.loads().map(|load| {
            let (read, _) = path(load).filter(|(_, own)| *own == step)?;
            let lead = (written.clone() - read) * step.signum();
            Some((lead - 1).modulo(PAGE).at_least(MAX_LEAD - 1))
        });
        each.collect::<Option<Vec<_>>>().map(Cond::all)
    }

    fn has_no_nans(&self, f: &mut Function) -> String {
        self.guard.numbers.iter().fold("true".to_owned(), |all, (scalar, ty)| {
            let bits = wrapping(f, &self.guard.scalars[*scalar]);
            let magnitude = f.pure(format!("and i64 {bits}, {}", ty.sign_bit() - 1));
            let is_number = f.pure(format!("icmp ule i64 {magnitude}, {}", ty.infinity()));
            f.pure(format!("and i1 {all}, {is_number}"))
        })
    }

    fn in_frame(f: &mut Function, offset: usize) -> String {
        f.pure(format!("getelementptr i8, ptr %arguments, i64 {offset}"))
    }

    fn pointer(f: &mut Function, address: &Index) -> String {
        let address = wrapping(f, address);
        f.pure(format!("inttoptr i64 {address} to ptr"))
    }

    fn place(&self, f: &mut Function, cell: Cell) -> String {
        match cell {
            Cell::Register(offset) => Self::in_frame(f, Frame::place_of(offset).unwrap_or_default()),
            Cell::Frame(offset) => Self::pointer(f, &(Index::var(self.stack) + offset)),
        }
    }

    fn read_inputs(&self, f: &mut Function) {
        let stack = Self::in_frame(f, registers::RSP);
        f.vars[self.stack] = f.get(Type::I64.into(), &stack).name;
        for (var, input) in (INPUTS..).zip(&self.guard.inputs) {
            let place = match &input.source {
                Source::Cell(cell) => self.place(f, *cell),
                Source::Memory(address) => Self::pointer(f, address),
                Source::ModuleBase => Self::in_frame(f, offset_of!(Frame, module_base)),
            };
            let bits = f.get(input.ty.into(), &format!("{place}, align 1"));
            let wide = if input.ty == Type::I64 { bits } else { f.cast("sext", &bits, Type::I64) };
            f.vars[var] = f.pure(format!("sub {wide}, {}", input.snapshot));
        }
    }

    /// Writes the guard, and calls `kernel` with its arguments where that admits the entry.
    pub fn write(&self, f: &mut Function, kernel: impl FnOnce(&mut Function, Vec<String>)) {
        let (guard, outcome) = (self.guard, Self::in_frame(f, offset_of!(Frame, outcome)));
        f.set(&outcome, "i64 0");
        self.read_inputs(f);
        let (exact, mut moved) = (self.exact(), "0".to_owned());
        for var in (INPUTS..self.count).filter(|var| guard.inputs[var - INPUTS].ty == Type::I64) {
            if exact.any_var(&|used| used == var) {
                let raised = wrapping(f, &(Index::var(var) + MAX_MOVEMENT as i64));
                moved = f.pure(format!("or i64 {moved}, {raised}"));
            }
        }
        let is_near = f.pure(format!("icmp ult i64 {moved}, {}", 2 * MAX_MOVEMENT));
        f.when(&is_near, |f| {
            guard.params.iter().enumerate().for_each(|(at, param)| f.vars[at] = f.index(param));
            let differs = self.equalities.iter().fold("0".to_owned(), |any, difference| {
                let difference = wrapping(f, difference);
                f.pure(format!("or i64 {any}, {difference}"))
            });
            let (is_same, has_no_nans) = (f.pure(format!("icmp eq i64 {differs}, 0")), self.has_no_nans(f));
            let is_same = f.pure(format!("and i1 {is_same}, {has_no_nans}"));
            f.when(&is_same, |f| f.when_all(&self.conditions, |f| self.launch(f, &outcome, kernel)));
        });
    }

    fn launch(&self, f: &mut Function, outcome: &str, kernel: impl FnOnce(&mut Function, Vec<String>)) {
        let (guard, count) = (self.guard, Index::var(self.count));
        f.vars[self.count] = f.index(&Index::greatest([guard.iterations.clone(), 0.into()]));
        let each = guard.work_per_iteration();
        let (least, most) = ((LEAST_WORK * self.lanes).div_ceil(each) as i64, (MOST_WORK / each) as i64);
        let wish = Self::in_frame(f, offset_of!(Frame, must_decline));
        let wish = f.get(Type::I64.into(), &wish);
        let must_decline = f.pure(format!("icmp ne {wish}, 0"));
        f.vars[self.least] = f.pure(format!("select i1 {must_decline}, i64 {}, i64 {least}", most.max(least - 1) + 1));
        let least = Index::var(self.least);
        f.when_all(&(count.clone() - least.clone()).at_most(-1), |f| {
            let left = f.index(&(-count.clone() - 1));
            f.set(outcome, format_args!("i64 {left}"));
        });
        let is_due = Cond::all([(count.clone() - least).at_least(0), count.clone().at_most(most), self.apart.clone()]);
        f.when_all(&is_due, |f| {
            let wish = Self::in_frame(f, offset_of!(Frame, must_probe));
            let wish = f.get(Type::I32.into(), &wish);
            let must_probe = f.pure(format!("icmp ne {wish}, 0"));
            f.when(&must_probe, |f| self.probe(f));
            f.set(outcome, format_args!("i64 {}", f.vars[self.count].clone()));
            let mut arguments: Vec<String> = guard.sizes.iter().chain([&count]).map(|size| f.index(size)).collect();
            let bases = guard
                .arrays
                .iter()
                .filter_map(|(_, binding)| if let Binding::Address(base) = binding { Some(base) } else { None });
            arguments.extend(guard.scalars.iter().chain(bases).map(|index| wrapping(f, index)));
            for step in &guard.steps {
                let (place, by) = (self.place(f, step.cell) + ", align 1", wrapping(f, &(count.clone() * step.stride)));
                let by = Value { ty: Type::I64.into(), name: by };
                let by = if step.ty == Type::I64 { by } else { f.cast("trunc", &by, step.ty) };
                let before = f.get(Ty::from(step.ty), &place);
                let after = f.binary("add", &before, &by);
                f.set(&place, &after);
            }
            kernel(f, arguments);
        });
    }
}
