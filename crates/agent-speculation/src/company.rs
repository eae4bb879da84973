//! Whether the program's other threads are sure to stay asleep during a launch.
//!
//! On x86 an acquiring load and a releasing store are plain moves, so no check of the loop's code could tell that it
//! talks to another thread. But a thread that waits on a futex with no timeout runs again only if another wakes it.

use crate::safeguard::Safeguard;
use crate::traps::lock;
use outboard_agent_process::thread::census;
use outboard_agent_process::{memory, system};
use outboard_os::{PAGE, THREAD_NAME, now};
use std::sync::Mutex;

/// After a look at `/proc` that has taken some time, the next waits for so many times that.
const PATIENCE_FACTOR: u64 = 200;
/// A timeout that is further off than this outlasts any launch.
const FAR_NANOS: u64 = 4_000_000_000;

struct Sleeper {
    thread: i32,
    futex: usize,
    /// `FUTEX_PRIVATE_FLAG`, or zero.
    scope: usize,
    /// The clock and the time of its timeout.
    timeout: Option<(i32, u64)>,
    /// Its processor time, which would have grown if it had left that wait.
    nanos: Option<u64>,
}

#[derive(Default)]
struct Company {
    sleepers: Vec<Sleeper>,
    next_look: u64,
}

static COMPANY: Mutex<Company> = Mutex::new(Company { sleepers: Vec::new(), next_look: 0 });

fn nanos_of(time: [u64; 2]) -> u64 {
    time[0].saturating_mul(1_000_000_000).saturating_add(time[1])
}

fn read_clock(clock: i32) -> Option<u64> {
    let mut time = [0; 2];
    // SAFETY: the kernel writes a `timespec` to the local.
    (unsafe { system::call(libc::SYS_clock_gettime, [clock as usize, &raw mut time as usize]) } == 0)
        .then(|| nanos_of(time))
}

fn processor_time(thread: i32) -> Option<u64> {
    read_clock(!thread << 3 | 6)
}

impl Sleeper {
    fn of(thread: i32) -> Option<Sleeper> {
        let nanos = processor_time(thread);
        let text = std::fs::read_to_string(format!("/proc/self/task/{thread}/syscall")).ok()?;
        let (number, arguments) = text.split_once(' ')?;
        let arguments: Vec<usize> = arguments
            .split_whitespace()
            .map_while(|word| usize::from_str_radix(word.strip_prefix("0x")?, 16).ok())
            .collect();
        let [futex, operation, _, timeout, ..] = arguments[..] else { return None };
        let (command, scope) = (operation as i32 & libc::FUTEX_CMD_MASK, operation & libc::FUTEX_PRIVATE_FLAG as usize);
        let is_wait = command == libc::FUTEX_WAIT_BITSET || command == libc::FUTEX_WAIT && timeout == 0;
        (number.parse() == Ok(libc::SYS_futex) && is_wait && memory::is_mapping_private((futex / PAGE * PAGE) as u64)?)
            .then_some(())?;
        let clock = if operation as i32 & libc::FUTEX_CLOCK_REALTIME != 0 {
            libc::CLOCK_REALTIME
        } else {
            libc::CLOCK_MONOTONIC
        };
        let time = |bytes: Vec<u8>| {
            Some(nanos_of(<[[u8; 8]; 2]>::try_from(bytes.as_chunks().0).ok()?.map(u64::from_le_bytes)))
        };
        let timeout = if timeout == 0 { None } else { Some((clock, time(memory::copy(timeout, 16))?)) };
        Some(Sleeper { thread, futex, scope, timeout, nanos })
    }

    /// Moving a futex's waiters to that same futex changes nothing, and counts them.
    fn waiters(&self) -> usize {
        let operation = libc::FUTEX_REQUEUE as usize | self.scope;
        // SAFETY: the kernel checks the address, and wakes nobody.
        unsafe { system::call(libc::SYS_futex, [self.futex, operation, 0, i32::MAX as usize, self.futex]) }.max(0)
            as usize
    }

    fn is_undisturbed(&self) -> bool {
        let is_far =
            |(clock, time): (i32, u64)| read_clock(clock).is_some_and(|now| time > now.saturating_add(FAR_NANOS));
        self.nanos.is_some() && processor_time(self.thread) == self.nanos && self.timeout.is_none_or(is_far)
    }
}

impl Company {
    /// A thread that has been woken and has not run yet is no longer among its futex's waiters.
    fn is_asleep(&self, others: usize) -> bool {
        let is_waiting = |alike: &[Sleeper]| alike[0].waiters() == alike.len();
        self.sleepers.len() == others
            && self.sleepers.chunk_by(|a, b| a.futex == b.futex).all(is_waiting)
            && self.sleepers.iter().all(Sleeper::is_undisturbed)
    }

    fn look(&mut self) -> Option<()> {
        let own = system::thread_id();
        let is_ours = |thread: &i32| {
            std::fs::read(format!("/proc/self/task/{thread}/comm"))
                .is_ok_and(|name| name.trim_ascii_end() == THREAD_NAME.to_bytes())
        };
        let read = || {
            let threads = std::fs::read_dir("/proc/self/task")
                .ok()?
                .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
            // This runs on a thread of its own.
            threads
                .filter(|thread| ![own, system::thread_id()].contains(thread) && !is_ours(thread))
                .map(Sleeper::of)
                .collect::<Option<Vec<_>>>()
        };
        self.sleepers = outboard_os::descriptors::apart(read)?;
        self.sleepers.sort_unstable_by_key(|sleeper| sleeper.futex);
        Some(())
    }
}

/// With `is_urgent`, it looks again however lately it has.
pub fn is_undisturbed(is_urgent: bool) -> bool {
    let Some(others) = census::others() else { return false };
    let mut company = lock(&COMPANY);
    if others == 0 || company.is_asleep(others) || !Safeguard::OtherThreads.is_on() {
        return true;
    }
    let started = now();
    if started < company.next_look && !is_urgent {
        return false;
    }
    let is_asleep = company.look().is_some() && census::others().is_some_and(|others| company.is_asleep(others));
    company.next_look = now() + (now() - started) * if is_asleep { PATIENCE_FACTOR / 20 } else { PATIENCE_FACTOR };
    is_asleep
}
