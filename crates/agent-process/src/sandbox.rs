//! Keeps the agent from making a system call that a seccomp filter would punish.
//!
//! A filter that passes through a wrapper is evaluated first, and the agent leaves if it would not be spared. Of
//! inherited filters it trusts as many as the session's address says: the launcher has tried its own, and each agent
//! adds those that it has evaluated. Any other filter silences it as soon as it is noticed.

use crate::system::{self, keeping_errno};
use crate::thread::census;
use crate::{memory, presence, session, stack};
use outboard_seccomp as seccomp;
use outboard_shared_memory::session::FILTER_DIGITS;
use std::ffi::CStr;
use std::sync::atomic::{AtomicU32, Ordering::*};

/// The kernel's `BPF_MAXINSNS`.
const MAX_RULES: usize = 4096;

/// No thread is under more filters than this, as far as the agent knows.
static KNOWN_FILTERS: AtomicU32 = AtomicU32::new(0);

/// Whether the filters that the process has at its start are among the `trusted` ones.
pub fn allows_start(trusted: u32) -> bool {
    let filters = seccomp::own_filters().filter(|filters| *filters <= trusted);
    KNOWN_FILTERS.store(filters.unwrap_or(0), SeqCst);
    filters.is_some()
}

/// The first system call of a tick or a visit. It notices a first filter that no wrapper has seen.
pub fn is_mode_known() -> bool {
    // SAFETY: only asks.
    let is_filtered = || unsafe { system::call(libc::SYS_prctl, [libc::PR_GET_SECCOMP as usize]) } != 0;
    let is_known = KNOWN_FILTERS.load(SeqCst) > 0 || !is_filtered() || KNOWN_FILTERS.load(SeqCst) > 0;
    is_known || give_up()
}

/// Notices a further one. That takes longer, so it is asked only before the agent does something new.
pub fn is_count_known() -> bool {
    let count = || census::with_own_descriptors(seccomp::own_filters);
    KNOWN_FILTERS.load(SeqCst) == 0 || count().is_some_and(|count| count <= KNOWN_FILTERS.load(SeqCst)) || give_up()
}

/// Lets the report say that the agent has stood aside.
pub fn note_sandboxed() {
    session::settings().iter().for_each(|settings| settings.sandboxed.store(true, Relaxed));
}

fn give_up() -> bool {
    note_sandboxed();
    presence::fall_silent();
    false
}

/// Does what `seccomp` or `prctl` is asked to. `filter` is `None` for the strict mode.
///
/// If the filter would not spare the agent, `leave` is called first, with signals blocked.
pub fn enter(filter: Option<usize>, leave: impl FnOnce(), install: impl FnOnce() -> i64) -> i64 {
    if !presence::is_active_here() {
        return install();
    }
    let mut is_harmless = false;
    keeping_errno(|| {
        system::without_signals(|| {
            stack::run_on_spare(|| {
                // The kernel refuses one that cannot be read, and libseccomp relies on that to see what it supports.
                is_harmless = filter.is_some_and(|at| rules_at(at).is_none_or(|rules| seccomp::spares_agent(&rules)));
            });
            if !is_harmless {
                note_sandboxed();
                leave();
            }
        });
        None
    });
    if !is_harmless {
        return install();
    }
    KNOWN_FILTERS.fetch_add(1, SeqCst);
    let result = install();
    if result < 0 {
        KNOWN_FILTERS.fetch_sub(1, SeqCst);
    } else {
        tell_later_programs(KNOWN_FILTERS.load(SeqCst));
    }
    result
}

fn rules_at(program: usize) -> Option<Vec<libc::sock_filter>> {
    let is_readable = |address, len| memory::readable(address, len) == len;
    // SAFETY: each part is read only once it has been found readable.
    unsafe {
        let libc::sock_fprog { len, filter } = is_readable(program, size_of::<libc::sock_fprog>())
            .then(|| (program as *const libc::sock_fprog).read_unaligned())?;
        let len = Some(usize::from(len)).filter(|len| (1..=MAX_RULES).contains(len))?;
        is_readable(filter as usize, len * size_of::<libc::sock_filter>())
            .then(|| (0..len).map(|at| filter.add(at).read_unaligned()).collect())
    }
}

/// Changes the number in the session's address where it lies, since `setenv` would use the program's allocator.
fn tell_later_programs(filters: u32) {
    // SAFETY: the variable's value is a C string, which the kernel or `setenv` has put in writable memory.
    unsafe {
        let value = libc::getenv(session::VARIABLE.as_ptr());
        let len = if value.is_null() { 0 } else { CStr::from_ptr(value).count_bytes() };
        if len > FILTER_DIGITS && filters < 10u32.pow(FILTER_DIGITS as u32) {
            for place in 0..FILTER_DIGITS {
                *value.add(len - 1 - place) = b'0' as i8 + (filters / 10u32.pow(place as u32) % 10) as i8;
            }
        }
    }
}

/// Whether the executable has a `syscall` instruction of its own that may set a filter, which no wrapper would see.
/// Only so many bytes of its code are looked at.
pub fn may_set_filter_itself(most_bytes: usize) -> bool {
    // SAFETY: the kernel gives the executable's program headers, and their number.
    let headers = unsafe {
        let (start, count) = (libc::getauxval(libc::AT_PHDR), libc::getauxval(libc::AT_PHNUM));
        std::slice::from_raw_parts(start as *const libc::Elf64_Phdr, count as usize)
    };
    let Some(own) = headers.iter().find(|header| header.p_type == libc::PT_PHDR) else { return false };
    let base = (headers.as_ptr() as u64).wrapping_sub(own.p_vaddr);
    let is_code =
        |header: &&libc::Elf64_Phdr| header.p_type == libc::PT_LOAD && header.p_flags == libc::PF_R | libc::PF_X;
    headers.iter().filter(is_code).filter(|header| header.p_filesz as usize <= most_bytes).any(|header| {
        let start = base.wrapping_add(header.p_vaddr) as *const u8;
        // SAFETY: the segment is mapped and readable.
        has_seccomp_call(unsafe { std::slice::from_raw_parts(start, header.p_filesz as usize) })
    })
}

fn has_seccomp_call(code: &[u8]) -> bool {
    const SETUP_BYTES: usize = 128;
    let sets_filter = |before: &[u8]| {
        // `mov` of a constant to a register.
        let loads =
            |value: i64| before.windows(5).any(|own| own[0] & 0xf8 == 0xb8 && own[1..] == (value as u32).to_le_bytes());
        loads(libc::SYS_seccomp) || loads(libc::SYS_prctl) && loads(libc::PR_SET_SECCOMP.into())
    };
    memchr::memmem::find_iter(code, &[0x0f, 0x05]).any(|at| sets_filter(&code[at.saturating_sub(SETUP_BYTES)..at]))
}
