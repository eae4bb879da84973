//! Runs the proved kernels of inner loops for a chunk, on its thread and in its view of memory.

use crate::kernel::LoopKernel;
use crate::launch::cells::{self, Carried, Change};
use outboard_agent_process::signals::faults;
use outboard_agent_speculation::{Host, InnerKernels, Run, Span, VECTORS_START};
use outboard_chooser::slices::Slice;
use outboard_contract::{Binding, Bound, Cell, Footprint, Machine, registers};
use outboard_team::FloatState;
use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Judgements, in operations: less is not worth the guard's time, and nothing interrupts a launch.
const LEAST_WORK: u64 = 1 << 14;
const MOST_WORK: u64 = 1 << 24;

pub struct InnerKernel {
    pub site: u64,
    pub module_base: u64,
    pub kernel: &'static LoopKernel,
}

pub struct Kernels {
    all: Vec<InnerKernel>,
    /// The address of the program's own.
    errno: u64,
    pub launches: AtomicU64,
}

/// A chunk, for a guard to read.
struct View<'a, 'h> {
    host: RefCell<&'a mut Host<'h>>,
    module_base: u64,
    errno: u64,
    /// Set once it has been asked for a register whose value the chunk may not have.
    is_spoilt: std::cell::Cell<bool>,
}

fn span_of(offset: usize, len: usize) -> Span {
    let start = offset.checked_sub(registers::VECTORS).map_or(offset as u32, |within| VECTORS_START + within as u32);
    Span { start, len: len as u32 }
}

fn run_of(footprint: &Footprint) -> Run {
    let (start, end) = (footprint.start as u64, footprint.end as u64);
    footprint.rows.map_or(Run::of(start..end), |(pitch, width)| {
        Run::between(start, end - width as u64, width as u64, pitch as u64)
    })
}

impl Machine for View<'_, '_> {
    fn register(&self, offset: usize, len: usize) -> u64 {
        let value = match offset {
            registers::THREAD => Some(self.host.borrow().thread_pointer()),
            registers::ERRNO => Some(self.errno),
            _ => self.host.borrow_mut().register(span_of(offset, len)),
        };
        self.is_spoilt.set(self.is_spoilt.get() || value.is_none());
        value.unwrap_or(0)
    }

    fn load(&self, address: u64, len: usize) -> Option<u64> {
        self.host.borrow_mut().load(&(address..address.checked_add(len as u64)?))
    }

    fn module_base(&self) -> u64 {
        self.module_base
    }
}

impl View<'_, '_> {
    fn frame_bytes(&self, offset: i64, len: usize) -> Range<u64> {
        let start = self.stack_pointer().wrapping_add_signed(offset);
        start..start.saturating_add(len as u64)
    }

    fn may_make(&self, change: &Change) -> bool {
        match change.cell {
            Cell::Register(offset) => self.host.borrow().may_set_register(span_of(offset, change.len)),
            Cell::Frame(offset) => {
                let bytes = self.frame_bytes(offset, change.len);
                self.host.borrow().may_store(&bytes)
            }
        }
    }

    fn make(&self, change: &Change) -> Option<()> {
        match change.cell {
            Cell::Register(offset) => self.host.borrow_mut().set_register(span_of(offset, change.len), change.bits),
            Cell::Frame(offset) => {
                let bytes = self.frame_bytes(offset, change.len);
                self.host.borrow_mut().store(&bytes, change.bits)?;
            }
        }
        Some(())
    }
}

/// A launch that has passed all its checks.
struct Ready {
    bound: Bound,
    carried: Carried,
    stepped: Vec<Change>,
    stores: Vec<Range<u64>>,
    scratch: u64,
    has_more: bool,
}

impl InnerKernel {
    pub fn is_usable(&self) -> bool {
        let LoopKernel { guard, compiled, .. } = self.kernel;
        self.kernel.is_trusted()
            && compiled.is_plain()
            && !(guard.gathers || guard.checks_ahead || guard.skips_accesses && faults::program_catches())
            && guard.functions.is_empty()
            && guard.modules.is_empty()
    }

    fn prepare(&self, view: &View) -> Option<Ready> {
        let (kernel, guard) = (self.kernel, &self.kernel.guard);
        let admitted = guard.admit(view).ok().filter(|admitted| admitted.iterations > 0)?;
        let Slice { iterations, work } =
            kernel.slice(&admitted, admitted.iterations, MOST_WORK, kernel.compiled.granule());
        (work >= LEAST_WORK).then_some(())?;
        let mut bound = guard.bind(view, &admitted, iterations).ok()?;
        let touched = kernel.compiled.touched(guard, &bound)?;
        let carried = Carried::bind(guard, view, &mut bound)?;
        let stepped: Vec<Change> = cells::stepped(guard, view, iterations).collect();
        let may_change =
            stepped.iter().copied().chain(cells::carried(guard, &carried.before)).all(|change| view.may_make(&change));
        (may_change && !view.is_spoilt.get()).then_some(())?;

        let mut host = view.host.borrow_mut();
        let arrays = || {
            guard
                .arrays
                .iter()
                .zip(&bound.footprints)
                .enumerate()
                .filter_map(|(at, ((array, _), own))| Some((at, run_of(own.as_ref()?), array.writable)))
        };
        arrays().try_for_each(|(_, run, is_written)| host.place(run, is_written).map(drop))?;
        for (at, run, is_written) in arrays() {
            let pointer = &mut bound.arguments[bound.first_array + at];
            *pointer = pointer.wrapping_add_signed(host.place(run, is_written)?);
            run.pieces()
                .filter(|_| is_written && !kernel.write_only.contains(&at))
                .for_each(|piece| host.mark(&piece, false));
        }
        // What may be left as it is counts as read, and as written with that value.
        touched.doubtful.ranges().iter().for_each(|bytes| host.mark(bytes, false));
        let stores = touched.writes.with(&touched.doubtful).ranges().into();

        let Range { start: mut free, end } = host.workspace();
        for (at, (array, _)) in
            guard.arrays.iter().enumerate().filter(|(_, (_, binding))| matches!(binding, Binding::Temp))
        {
            bound.arguments[bound.first_array + at] = free;
            free = free
                .checked_add(array.cells(&bound.sizes).checked_mul(array.ty.bytes())? as u64)?
                .checked_next_multiple_of(64)?;
        }
        let scratch = free.checked_next_multiple_of(outboard_os::PAGE as u64)?;
        let has_more = iterations < admitted.iterations;
        (kernel.compiled.scratch_bytes() as u64 <= end.checked_sub(scratch)?).then_some(Ready {
            bound,
            carried,
            stepped,
            stores,
            scratch,
            has_more,
        })
    }

    /// As [`InnerKernels::run`]. The exception flags that it raises are added to `state`.
    fn run(&self, view: &View, state: &mut FloatState) -> Option<bool> {
        let mut has_run = false;
        while let Some(Ready { bound, carried, stepped, stores, scratch, has_more }) = self.prepare(view) {
            // SAFETY: the guard has bound the launch, the host has placed each array, and the rest is in the workspace.
            let Some(flags) = (unsafe { self.kernel.compiled.run_here(&bound.arguments, scratch as usize, *state) })
            else {
                break;
            };
            (state.mxcsr, has_run) = (state.mxcsr | flags, true);
            stores.iter().for_each(|bytes| view.host.borrow_mut().mark(bytes, true));
            stepped
                .into_iter()
                .chain(cells::carried(&self.kernel.guard, &carried.after))
                .try_for_each(|change| view.make(&change))?;
            if !has_more || view.host.borrow().is_given_up() {
                break;
            }
        }
        Some(has_run)
    }
}

impl Kernels {
    /// On the program's thread.
    pub fn new(mut all: Vec<InnerKernel>) -> Kernels {
        all.retain(InnerKernel::is_usable);
        // SAFETY: only asks where the thread's own variable is.
        Kernels { all, errno: unsafe { libc::__errno_location() } as u64, launches: 0.into() }
    }

    pub fn sites(&self) -> Vec<u64> {
        self.all.iter().map(|own| own.site).collect()
    }
}

impl InnerKernels for Kernels {
    fn run(&self, site: u64, host: &mut Host) -> Option<bool> {
        let (mut state, mut outcome) = (FloatState::current(), Some(false));
        // The guard computes with floats too.
        FloatState::DEFAULT.run(|| {
            for own in self.all.iter().filter(|own| own.site == site && !state.traps()).collect::<Vec<_>>() {
                let view = View {
                    host: RefCell::new(&mut *host),
                    module_base: own.module_base,
                    errno: self.errno,
                    is_spoilt: false.into(),
                };
                outcome = own.run(&view, &mut state);
                if outcome != Some(false) {
                    self.launches.fetch_add(1, Relaxed);
                    break;
                }
            }
        });
        FloatState::raise(state.mxcsr);
        outcome
    }
}
