//! A team beside other work. Each test counts what ran, and none measures a time.

use outboard_team::{Team, Threads};
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

const TWO: Threads = Threads::UpTo { most: 2, nanos_alone: 8_000_000 };

/// How many threads took part, if each part ran once. Each works for a millisecond of its own time.
fn launch(team: &'static Team, threads: Threads) -> usize {
    let (parts, count) = ([0, 0].map(AtomicUsize::new), AtomicUsize::new(0));
    team.share(threads, &|thread, threads| {
        let end = outboard_os::thread_time() + 1_000_000;
        while outboard_os::thread_time() < end {}
        parts[thread].fetch_add(1, SeqCst);
        count.store(threads, SeqCst);
    });
    let count = count.into_inner();
    assert_eq!(parts.map(AtomicUsize::into_inner), [1, count - 1]);
    count
}

fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "it never happened that {what}");
    }
}

#[test]
fn a_launch_goes_on_without_a_helper_that_does_not_come() {
    static MAY_START: AtomicBool = AtomicBool::new(false);
    unsafe extern "C" fn start_when_allowed(
        _: *mut libc::pthread_t,
        _: *const libc::pthread_attr_t,
        start: extern "C" fn(*mut c_void) -> *mut c_void,
        argument: *mut c_void,
    ) -> i32 {
        let argument = argument as usize;
        std::thread::spawn(move || {
            while !MAY_START.load(SeqCst) {
                std::thread::sleep(Duration::from_millis(1));
            }
            start(argument as *mut c_void);
        });
        0
    }
    let team = Team::new(start_when_allowed);
    assert_eq!([(); 3].map(|()| launch(team, TWO)), [1; 3]);
    MAY_START.store(true, SeqCst);
    assert_eq!(launch(team, Threads::Exactly(2)), 2);
}

#[test]
fn a_helper_without_a_core_of_its_own_is_left_out_unless_the_caller_insists() {
    // SAFETY: the set is a local, and only this thread and those that it starts are concerned.
    unsafe {
        let mut cores: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu() as usize, &mut cores);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&cores), &cores), 0);
    }
    let team = Team::plain();
    eventually("the helper was left out", || {
        launch(team, Threads::Exactly(2)) == 2 && team.threads_with_cores(2, 0) == 1
    });
    let with_helper = (0..200).filter(|_| launch(team, TWO) == 2).count();
    assert!(with_helper < 50, "{with_helper}");
    assert_eq!(launch(team, Threads::Exactly(2)), 2);
}
