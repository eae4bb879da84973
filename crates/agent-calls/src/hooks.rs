//! Points the words through which modules call a library at the agent's stub.

use crate::list::List;
use outboard_agent_process::memory;
use outboard_contract::hook::Hook;
use outboard_contract::{Parameter, Role};
use outboard_os::{Mapping, PAGE};
use std::sync::atomic::{AtomicU64, Ordering::*};

pub struct Hooked {
    pub function: usize,
    pub parameters: Vec<Parameter>,
    pub role: Role,
    pub original: u64,
    /// Calls since the last one that was recorded.
    pub unrecorded: AtomicU64,
    thunk: AtomicU64,
}

pub static HOOKS: List<Hooked> = List::new();

struct Slot {
    address: usize,
    hook: &'static Hooked,
    /// What it held before, once it is patched.
    before: Option<u64>,
    may_be_unbound: bool,
}

pub struct Slots(Vec<Slot>);

fn word_at(address: usize) -> Option<u64> {
    Some(u64::from_le_bytes(memory::copy(address, 8).try_into().ok()?))
}

/// The hook that a call through this word reaches.
pub fn hook_through(slot: u64) -> Option<&'static Hooked> {
    let target = word_at(slot as usize)?;
    HOOKS.iter().find(|hook| hook.thunk.load(Relaxed) == target)
}

pub fn hook_of(function: usize) -> Option<&'static Hooked> {
    HOOKS.iter().find(|hook| hook.function == function)
}

fn make_thunk(hook: &'static Hooked, stub: unsafe extern "C" fn()) -> Option<u64> {
    let (own, stub) = (std::ptr::from_ref(hook) as u64, stub as usize as u64);
    // endbr64; mov r11, hook; jmp [rip]
    let code =
        [&[0xf3, 0x0f, 0x1e, 0xfa, 0x49, 0xbb][..], &own.to_le_bytes(), &[0xff, 0x25, 0, 0, 0, 0], &stub.to_le_bytes()]
            .concat();
    let mut page = Mapping::private(PAGE)?;
    page.seal_code(&code)?;
    Some(std::mem::ManuallyDrop::new(page).address() as u64)
}

/// The linker's code for a function's first call pushes a number.
fn is_lazy_stub(address: u64) -> bool {
    matches!(memory::copy(address as usize, 5)[..], [0x68, ..] | [0xf3, 0x0f, 0x1e, 0xfa, 0x68])
}

/// One aligned store, so a thread that is calling meanwhile gets either target.
fn replace(address: usize, old: u64, new: u64) -> bool {
    let (page, was_writable) = ((address / PAGE * PAGE) as *mut _, memory::is_writable(address));
    // SAFETY: the word is a slot that the loader fills in, and was just read. Its page gets its rights back.
    unsafe {
        if !address.is_multiple_of(8)
            || !was_writable && libc::mprotect(page, PAGE, libc::PROT_READ | libc::PROT_WRITE) != 0
        {
            return false;
        }
        let replaced = AtomicU64::from_ptr(address as *mut u64).compare_exchange(old, new, SeqCst, SeqCst).is_ok();
        if !was_writable {
            libc::mprotect(page, PAGE, libc::PROT_READ);
        }
        replaced
    }
}

impl Slots {
    pub const NONE: Slots = Slots(Vec::new());

    /// Calls will reach `stub` with their hook in R11.
    pub fn add(&mut self, Hook { function, parameters, role, original, slots }: Hook, stub: unsafe extern "C" fn()) {
        let hook =
            HOOKS.iter().find(|hook| (hook.function, hook.original) == (function, original)).unwrap_or_else(|| {
                let hook =
                    HOOKS.push(Hooked { function, parameters, role, original, unrecorded: 0.into(), thunk: 0.into() });
                hook.thunk.store(make_thunk(hook, stub).unwrap_or(u64::MAX), Relaxed);
                hook
            });
        if hook.thunk.load(Relaxed) != u64::MAX {
            let start = self.0.len();
            self.0.extend(slots.into_iter().map(|(address, may_be_unbound)| Slot {
                address: address as usize,
                hook,
                before: None,
                may_be_unbound,
            }));
            self.0[start..].iter_mut().for_each(Slot::patch);
        }
    }

    /// For slots that the loader binds at their first call.
    pub fn patch_bound(&mut self) {
        self.0.iter_mut().filter(|slot| slot.before.is_none()).for_each(Slot::patch);
    }

    pub fn restore(&mut self) {
        for slot in self.0.drain(..) {
            let thunk = slot.hook.thunk.load(Relaxed);
            if let Some(before) = slot.before.filter(|_| word_at(slot.address) == Some(thunk)) {
                replace(slot.address, thunk, before);
            }
        }
    }
}

impl Slot {
    /// A slot that is bound to another definition is left alone. One that is unbound points into its own module.
    fn patch(&mut self) {
        let is_unbound = |target: u64| {
            self.may_be_unbound && (self.address as u64).wrapping_sub(target) < 1 << 28 && is_lazy_stub(target)
        };
        let found = word_at(self.address).filter(|target| *target == self.hook.original || is_unbound(*target));
        self.before = found.filter(|found| replace(self.address, *found, self.hook.thunk.load(Relaxed)));
    }
}
