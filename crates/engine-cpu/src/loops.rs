//! A schedule's loops, blocks, sweeps and threads as one LLVM function.

use crate::function::{Function, Ty, Value};
use crate::host::{Host, Vectors};
use crate::memory::{Group, Layout};
use crate::short::Entry;
use crate::statement::{Globals, Instance};
use outboard_contract::Slot;
use outboard_ir::{Index, Kernel, Type};
use outboard_schedule::{Lanes, Node, Rows, Schedule, Span, Work};

/// A sweep of fewer vectors than this is not worth aligning, which costs up to two partial vectors. A judgement.
const LEAST_ALIGNED: usize = 6;

/// The panels of a lockstep are at most eight vectors of 64 bytes, and must be on the stack to become registers.
const MAX_STACK_PANEL_BYTES: usize = 512;

struct Translator<'a> {
    globals: Globals<'a>,
    /// Slots for how many tasks this thread has met since the last barrier, and for the one that it has claimed.
    met: String,
    claimed: String,
    has_masks: bool,
    /// Whether an iteration may run twice, where it does not read the array that it writes.
    may_repeat: bool,
}

pub struct Translated {
    pub text: String,
    /// What each thread needs for its panels.
    pub scratch_bytes: usize,
}

pub fn translate(kernel: &Kernel, schedule: &Schedule, host: &Host) -> Translated {
    let mut f = Function::new(schedule.vars, host.vectors);
    let scratch_bytes = write(&mut f, kernel, schedule, host, "%arguments", true);
    Translated { text: f.finish(), scratch_bytes }
}

/// The same behind a guard.
pub fn translate_short(kernel: &Kernel, schedule: &Schedule, host: &Host, entry: &Entry) -> String {
    let mut f = Function::new(schedule.vars.max(entry.vars()), host.vectors);
    entry.write(&mut f, |f, values| {
        let arguments = f.slot(format_args!("[{} x i64]", values.len()));
        for (at, value) in values.iter().enumerate() {
            let place = f.pure(format!("getelementptr i64, ptr {arguments}, i64 {at}"));
            f.set(&place, format_args!("i64 {value}"));
        }
        // The entry cannot tell whether an array that it reads is a second address of the one that it writes.
        write(f, kernel, schedule, host, &arguments, false);
    });
    f.finish()
}

fn write(
    f: &mut Function,
    kernel: &Kernel,
    schedule: &Schedule,
    host: &Host,
    arguments: &str,
    may_repeat: bool,
) -> usize {
    let mut next = 0..;
    let mut argument = |f: &mut Function, ty: &str| {
        let address = f.pure(format!("getelementptr i64, ptr {arguments}, i64 {}", next.next().unwrap_or(0)));
        f.pure(format!("load {ty}, ptr {address}"))
    };
    (0..kernel.sizes.len()).for_each(|size| f.vars[size] = argument(f, "i64"));
    let scalars = kernel
        .scalars
        .iter()
        .map(|scalar| Value { ty: scalar.ty.into(), name: argument(f, &Ty::from(scalar.ty).to_string()) })
        .collect();
    let mut bases: Vec<String> = kernel.arrays.iter().map(|_| argument(f, "ptr")).collect();
    let functions = kernel.functions.iter().map(|_| argument(f, "ptr")).collect();
    let (scratch, mut scratch_bytes) = (f.member(Slot::Scratch, "ptr"), 0);
    for panel in &schedule.panels {
        // LLVM turns these into registers where their subscripts are constant.
        if panel.cells(&[]) * panel.ty.bytes() <= MAX_STACK_PANEL_BYTES {
            bases.push(f.slot(format_args!("[{} x {}], align 64", panel.cells(&[]), Ty::from(panel.ty))));
            continue;
        }
        bases.push(f.pure(format!("getelementptr i8, ptr {scratch}, i64 {scratch_bytes}")));
        scratch_bytes += (panel.cells(&[]) * panel.ty.bytes()).next_multiple_of(64);
    }
    let arrays = schedule.arrays.iter().chain(&schedule.panels);
    let layouts = arrays.zip(bases).map(|(array, base)| Layout::new(f, array, base)).collect();
    let translator = Translator {
        globals: Globals { kernel, scalars, layouts, functions },
        met: f.slot("i64"),
        claimed: f.slot("i64"),
        has_masks: host.vectors == Vectors::Avx512,
        may_repeat,
    };
    translator.forget_tasks(f);
    translator.nodes(f, &schedule.body);
    scratch_bytes
}

impl Translator<'_> {
    fn nodes(&self, f: &mut Function, nodes: &[Node]) {
        nodes.iter().for_each(|node| self.node(f, node));
    }

    fn node(&self, f: &mut Function, node: &Node) {
        match node {
            Node::Loop { span, step, body } => {
                let (first, last) = (f.index(&span.first), f.index(&span.last));
                self.counted(f, span.var, [&first, &last], *step, body);
            }
            Node::Share { span, step, body } => self.share(f, span, *step, body),
            Node::Let { var, value } => f.vars[*var] = f.index(value),
            Node::If { cond, body } => {
                let truth = f.cond(cond);
                f.when(&truth, |f| self.nodes(f, body));
            }
            Node::Block { work, rows, lanes, inner } => {
                f.scoped(|f| self.block(f, work, *rows, *lanes, inner.as_ref()))
            }
            Node::Fold { stages, rows, lanes, terms } => f.scoped(|f| self.fold(f, stages, *rows, *lanes, terms)),
            Node::Lockstep { works, lanes } => f.scoped(|f| {
                let group = lanes.map(|lanes| Group { var: lanes.var, width: lanes.width, last: None });
                let count = lanes.map_or(1, |lanes| lanes.count);
                let all: Vec<_> = works.iter().map(|work| self.instances(work, None, group.clone(), count)).collect();
                (0..count).for_each(|vector| all.iter().for_each(|own| Instance::run(&own[vector..=vector], f)));
            }),
            Node::Sweep { work, rows, span, width } => {
                let (first, last) = (f.index(&span.first), f.index(&span.last));
                f.if_in_order(&first, &last, |f| {
                    self.sweep(f, work, *rows, Group { var: span.var, width: *width, last: None }, [&first, &last])
                });
            }
            Node::Alone(body) => {
                let thread = f.member(Slot::Thread, "i64");
                f.if_in_order(&thread, "0", |f| self.nodes(f, body));
            }
            Node::Task(body) => self.task(f, body),
            Node::Wait(step) => self.progress(f, Slot::Wait, -1, step.as_ref()),
            Node::Post(step) => self.progress(f, Slot::Post, 0, step.as_ref()),
            Node::Barrier => {
                let barrier = f.member(Slot::Barrier, "ptr");
                f.line(format_args!("call void {barrier}(ptr %member) strictfp"));
                self.forget_tasks(f);
            }
        }
    }

    fn counted(&self, f: &mut Function, var: usize, [first, last]: [&str; 2], step: i64, body: &[Node]) {
        f.if_in_order(first, last, |f| {
            f.count(first, last, step, |f, counter| {
                f.vars[var] = counter.into();
                self.nodes(f, body);
            });
        });
    }

    fn share(&self, f: &mut Function, span: &Span, step: i64, body: &[Node]) {
        let trip_count =
            f.index(&Index::greatest([(span.last.clone() - span.first.clone()).floor_div(step) + 1, 0.into()]));
        let (first, thread, threads) =
            (f.index(&span.first), f.member(Slot::Thread, "i64"), f.member(Slot::Threads, "i64"));
        let [start, end] = [0, 1].map(|ahead| {
            let part = f.pure(format!("add i64 {thread}, {ahead}"));
            let scaled = f.pure(format!("mul i64 {part}, {trip_count}"));
            let before = f.pure(format!("udiv i64 {scaled}, {threads}"));
            let offset = f.pure(format!("mul i64 {before}, {step}"));
            f.pure(format!("add i64 {first}, {offset}"))
        });
        let last = f.pure(format!("sub i64 {end}, 1"));
        self.counted(f, span.var, [&start, &last], step, body);
    }

    fn forget_tasks(&self, f: &mut Function) {
        f.set(&self.met, "i64 0");
        f.set(&self.claimed, "i64 -1");
    }

    fn task(&self, f: &mut Function, body: &[Node]) {
        let [met, claimed] = [&self.met, &self.claimed].map(|slot| f.get(Type::I64.into(), slot));
        let idle = f.binary("icmp slt", &claimed, &met);
        f.when(&idle.name, |f| {
            let claim = f.member(Slot::Claim, "ptr");
            let next = f.effect(format!("call i64 {claim}(ptr %member) strictfp"));
            f.set(&self.claimed, format_args!("i64 {next}"));
        });
        let claimed = f.get(Type::I64.into(), &self.claimed);
        let mine = f.binary("icmp eq", &claimed, &met);
        f.when(&mine.name, |f| self.nodes(f, body));
        let next = f.pure(format!("add {met}, 1"));
        f.set(&self.met, format_args!("i64 {next}"));
    }

    fn progress(&self, f: &mut Function, function: Slot, relative: i64, step: Option<&Index>) {
        let met = f.get(Type::I64.into(), &self.met);
        let (task, step) =
            (f.pure(format!("add {met}, {relative}")), step.map_or(i64::MAX.to_string(), |step| f.index(step)));
        let function = f.member(function, "ptr");
        f.line(format_args!("call void {function}(ptr %member, i64 {task}, i64 {step}) strictfp"));
    }

    fn instances<'a>(
        &'a self,
        work: &'a Work,
        rows: Option<Rows>,
        group: Option<Group>,
        vectors: usize,
    ) -> Vec<Instance<'a>> {
        let each = (0..rows.map_or(1, |rows| rows.count)).flat_map(|row| (0..vectors).map(move |vector| (row, vector)));
        let one = |(row, vector): (usize, usize)| {
            let shifts = [
                rows.map(|rows| (rows.var, row as i64)),
                group.as_ref().map(|group| (group.var, (vector * group.width) as i64)),
            ];
            Instance::new(&self.globals, work, &shifts.into_iter().flatten().collect::<Vec<_>>(), group.clone())
        };
        each.map(one).collect()
    }

    fn block(&self, f: &mut Function, work: &Work, rows: Option<Rows>, lanes: Option<Lanes>, inner: Option<&Span>) {
        let group = lanes.map(|lanes| Group { var: lanes.var, width: lanes.width, last: None });
        let mut instances = self.instances(work, rows, group, lanes.map_or(1, |lanes| lanes.count));
        let vectors = lanes.map_or(1, |lanes| lanes.count);
        let Some(inner) = inner else { return instances.chunks(vectors).for_each(|row| Instance::run(row, f)) };
        let (first, last) = (f.index(&inner.first), f.index(&inner.last));
        f.if_in_order(&first, &last, |f| {
            f.vars[inner.var] = first.clone();
            let initial: Vec<Option<Value>> = instances.iter_mut().map(|instance| instance.start_carry(f)).collect();
            instances.iter().for_each(|instance| instance.hoist(f, inner.var));
            f.count(&first, &last, 1, |f, counter| {
                f.vars[inner.var] = counter.into();
                instances.chunks(vectors).for_each(|row| Instance::run(row, f));
            });
            for (instance, initial) in instances.iter().zip(&initial) {
                initial.iter().for_each(|initial| instance.finish_carry(f, initial));
            }
        });
    }

    fn fold(&self, f: &mut Function, stages: &[Work; 3], rows: Option<Rows>, lanes: Option<Lanes>, terms: &[Span]) {
        fn each_term(f: &mut Function, terms: &[Span], step: &[Instance]) {
            let [term, inner @ ..] = terms else { return step.chunks(1).for_each(|one| Instance::run(one, f)) };
            let (first, last) = (f.index(&term.first), f.index(&term.last));
            if first == last {
                f.vars[term.var] = first;
                return each_term(f, inner, step);
            }
            f.count(&first, &last, 1, |f, counter| {
                f.vars[term.var] = counter.into();
                each_term(f, inner, step);
            });
        }
        let group = lanes.map(|lanes| Group { var: lanes.var, width: lanes.width, last: None });
        let vectors = lanes.map_or(1, |lanes| lanes.count);
        let [mut start, mut step, mut finish] =
            stages.each_ref().map(|work| self.instances(work, rows, group.clone(), vectors));
        for ((start, step), finish) in start.iter_mut().zip(&mut step).zip(&mut finish) {
            Instance::share_carry([start, step, finish], f);
        }
        each_term(f, &[], &start);
        each_term(f, terms, &step);
        each_term(f, &[], &finish);
    }

    /// A part up to where stores are aligned, then whole vectors, then what is left.
    fn sweep(&self, f: &mut Function, work: &Work, rows: Option<Rows>, group: Group, [first, last]: [&str; 2]) {
        let (var, width) = (group.var, group.width);
        let whole = self.instances(work, rows, Some(group.clone()), 1);
        whole.iter().for_each(|instance| instance.hoist(f, var));
        f.vars[var] = first.into();
        let end = f.pure(format!("add nsw i64 {last}, 1"));
        let (head, to) = (self.head(f, work, &group, &end), f.pure(format!("sub nsw i64 {end}, {width}")));
        let vector_at = |f: &mut Function, start: &str| {
            f.vars[var] = start.into();
            whole.chunks(1).for_each(|row| Instance::run(row, f));
        };
        let target = work.statement.target.as_ref().map(|target| target.array);
        if work.statement.loads().all(|load| Some(load.array) != target) && !self.has_masks && self.may_repeat {
            // Running an iteration twice changes nothing here, so the first and last vectors may overlap their neighbours.
            f.if_in_order(first, &to, |f| {
                let is_aligned = f.pure(format!("icmp eq i64 {head}, 0"));
                let step = f.pure(format!("select i1 {is_aligned}, i64 {width}, i64 {head}"));
                let second = f.pure(format!("add nsw i64 {first}, {step}"));
                let (position, before_last) = (f.slot("i64"), f.pure(format!("add nsw i64 {to}, -1")));
                f.set(&position, format_args!("i64 {first}"));
                f.repeat(|f| {
                    let start = f.get(Type::I64.into(), &position).name;
                    vector_at(f, &start);
                    let more = f.pure(format!("icmp ne i64 {start}, {to}"));
                    f.when(&more, |f| {
                        f.if_in_order(&second, &before_last, |f| {
                            f.count(&second, &before_last, width as i64, vector_at)
                        })
                    });
                    f.set(&position, format_args!("i64 {to}"));
                    more
                });
            });
            let (is_short, count) =
                (f.pure(format!("icmp sgt i64 {first}, {to}")), f.pure(format!("sub nsw i64 {end}, {first}")));
            return f.when(&is_short, |f| self.part(f, work, rows, &group, first, &count));
        }
        let (position, partial) = (f.slot("i64"), f.slot("i64"));
        f.set(&position, format_args!("i64 {first}"));
        f.set(&partial, format_args!("i64 {head}"));
        f.repeat(|f| {
            let [start, count] = [&position, &partial].map(|slot| f.get(Type::I64.into(), slot).name);
            f.if_in_order("1", &count, |f| self.part(f, work, rows, &group, &start, &count));
            let from = f.pure(format!("add nsw i64 {start}, {count}"));
            f.if_in_order(&from, &to, |f| f.count(&from, &to, width as i64, vector_at));
            let left = f.pure(format!("sub nsw i64 {end}, {from}"));
            let tail = f.pure(format!("and i64 {left}, {}", width - 1));
            let next = f.pure(format!("sub nsw i64 {end}, {tail}"));
            f.set(&position, format_args!("i64 {next}"));
            f.set(&partial, format_args!("i64 {tail}"));
            f.pure(format!("icmp ne i64 {tail}, 0"))
        });
    }

    /// Fewer iterations than a vector has, and at least one. Without mask registers, scalars are quicker.
    fn part(&self, f: &mut Function, work: &Work, rows: Option<Rows>, group: &Group, start: &str, count: &str) {
        let last = f.pure(format!("add nsw i64 {count}, -1"));
        let run = |f: &mut Function, start: &str, lanes: Option<Group>| {
            f.vars[group.var] = start.into();
            self.instances(work, rows, lanes, 1).chunks(1).for_each(|row| Instance::run(row, f));
        };
        if self.has_masks {
            return run(f, start, Some(Group { last: Some(last), ..*group }));
        }
        let last = f.pure(format!("add nsw i64 {start}, {last}"));
        f.count(start, &last, 1, |f, counter| run(f, counter, None));
    }

    /// How many lanes come before the first aligned store. The group's variable is at its first value.
    fn head(&self, f: &mut Function, work: &Work, group: &Group, end: &str) -> String {
        let target = work.statement.target.as_ref().map(|target| (target, &self.globals.layouts[target.array]));
        let Some((target, layout)) = target.filter(|(target, layout)| layout.step(target, group.var) == Some(1)) else {
            return "0".into();
        };
        let address = layout.address(f, target);
        let address = f.pure(format!("ptrtoint ptr {address} to i64"));
        let element = f.pure(format!("lshr i64 {address}, {}", layout.element.bytes().ilog2()));
        let ahead = f.pure(format!("sub i64 0, {element}"));
        let head = f.pure(format!("and i64 {ahead}, {}", group.width - 1));
        let len = f.pure(format!("sub nsw i64 {end}, {}", f.vars[group.var]));
        let long = f.pure(format!("icmp sge i64 {len}, {}", LEAST_ALIGNED * group.width));
        f.pure(format!("select i1 {long}, i64 {head}, i64 0"))
    }
}
