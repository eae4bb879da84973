//! What callers rely on, against the real kernel.

use crate::{FileView, Mapping, PAGE, change_mask, descriptors, futex_wait, futex_wake, now, process, thread_time};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

#[test]
fn a_mapping_is_whole_pages_of_zeros_and_replaces_nothing() {
    let mut first = Mapping::private(PAGE + 1).unwrap();
    assert!(first.bytes_mut() == [0; 2 * PAGE]);
    first.bytes_mut()[0] = 1;
    assert_ne!(Mapping::near(first.address(), 1).unwrap().address(), first.address());
    assert_eq!(first.bytes_mut()[0], 1);
    assert!(Mapping::private(usize::MAX).is_none() && Mapping::private(1 << 60).is_none());
}

#[test]
fn sealed_code_runs_and_can_be_sealed_anew() {
    let mut page = Mapping::private(PAGE).unwrap();
    for number in [7, 9] {
        page.seal_code(&[0xb8, number, 0, 0, 0, 0xc3]).unwrap(); // mov eax, number; ret
        // SAFETY: that is a function with this signature.
        let function = unsafe { std::mem::transmute::<usize, extern "C" fn() -> u32>(page.address()) };
        assert_eq!(function(), number.into());
    }
}

#[test]
fn a_memory_file_is_reached_by_its_path_and_shared_by_its_mappings() {
    let (mut file, path) = process::memory_file(c"test").unwrap();
    file.write_all(b"abc").unwrap();
    Mapping::shared(file.as_raw_fd(), 0, 3).unwrap().bytes_mut()[1] = b'x';
    assert_eq!(FileView::open(path.as_ref()).unwrap().as_ref(), b"axc");
}

#[test]
fn a_sleeper_wakes_and_its_sleep_is_not_its_threads_time() {
    let word = AtomicU32::new(0);
    let (started, used) = (now(), thread_time());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(Duration::from_millis(50));
            word.store(1, SeqCst);
            futex_wake(&word);
        });
        while word.load(SeqCst) == 0 {
            futex_wait(&word, 0, Duration::from_secs(60));
        }
    });
    assert!((50_000_000..30_000_000_000).contains(&(now() - started)));
    assert!(thread_time() - used < 25_000_000);
}

#[test]
fn work_apart_sees_none_of_the_descriptors_and_closes_none() {
    let (file, _) = process::memory_file(c"test").unwrap();
    // SAFETY: only asks about a descriptor.
    let is_open = || unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GETFD) } >= 0;
    // SAFETY: the range is above every descriptor. The call only tells whether this system has it.
    let has_close_range = unsafe { libc::syscall(libc::SYS_close_range, u32::MAX, u32::MAX, 0) } == 0;
    let before = change_mask(libc::SIG_SETMASK, !0);
    let was_seen = descriptors::apart(is_open);
    change_mask(libc::SIG_SETMASK, before);
    assert_eq!((was_seen, is_open()), (!has_close_range, true));
}
