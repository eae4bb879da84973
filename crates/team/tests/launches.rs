//! Launches of small kernels in machine code: their threads, flags, `errno` and faults.

use outboard_contract::Binary;
use outboard_protocol::{FloatMode, flags};
use outboard_team::{Faults, FloatState, Launch, LoadError, Loaded, Team, Threads, landing};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::mpsc::channel;

extern "C" fn on_fault(_: i32, _: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    assert!(landing::abandon_kernel(&mut context.uc_mcontext));
}

#[test]
fn after_a_fault_the_others_leave_their_barrier_and_the_team_works_again() {
    let image = [
        &[0x48, 0x8b, 0x07][..],   // mov rax, [arguments]
        &[0x48, 0x3b, 0x06],       // cmp rax, [member.thread]
        &[0x75, 0x04],             // jne meet
        &[0x31, 0xc0, 0x8b, 0x00], // read address zero
        &[0x48, 0x89, 0xf7],       // meet: mov rdi, member
        &[0xff, 0x66, 0x28],       // jmp [member.barrier]
    ];
    let binary = Binary { image: image.concat(), parallel: true, ..Binary::default() };
    let (kernel, team) = (Loaded::new(&binary, |_| None).unwrap(), Team::plain());
    // SAFETY: the handler has the signature that its flag asks, and the kernel reads one argument.
    unsafe {
        let handler = on_fault as *const () as usize;
        let action = libc::sigaction { sa_sigaction: handler, sa_flags: libc::SA_SIGINFO, ..std::mem::zeroed() };
        libc::sigaction(libc::SIGSEGV, &raw const action, std::ptr::null_mut());
        for faulting in [0, 3, 2, 3, 1, 3] {
            let (arguments, float_state) = (&[faulting], FloatState::current());
            let outcome = team.run(&Launch {
                kernel: &kernel,
                arguments,
                threads: Threads::Exactly(3),
                float_state,
                faults: Faults::Abandon,
            });
            assert_eq!(outcome.unwrap().has_escaped(), faulting < 3);
        }
    }
    assert!(!landing::is_catching_faults());
}

#[test]
fn a_long_wait_at_a_barrier_sets_no_errno() {
    let image = [
        &[0x53, 0x48, 0x89, 0xf3][..],         // push rbx; mov rbx, member
        &[0x48, 0x83, 0x3e, 0x00, 0x74, 0x09], // cmp [member.thread], 0; je meet
        &[0x31, 0xf6, 0xb8, 35, 0, 0, 0],      // nanosleep(arguments, null)
        &[0x0f, 0x05],                         // syscall
        &[0x48, 0x89, 0xdf, 0xff, 0x53, 0x28], // meet: barrier(member)
        &[0x48, 0x89, 0xdf, 0x48, 0x89, 0xde], // mov rdi, member; mov rsi, member
        &[0x31, 0xd2, 0xff, 0x53, 0x40],       // note_errno(member, member, 0)
        &[0x5b, 0xc3],                         // pop rbx; ret
    ];
    let binary = Binary { image: image.concat(), parallel: true, ..Binary::default() };
    let kernel = &Loaded::new(&binary, |_| None).unwrap();
    let (arguments, float_state) = (&[0, 200_000_000], FloatState::current());
    // SAFETY: the kernel reads its two arguments as a time.
    let outcome = unsafe {
        Team::plain().run(&Launch {
            kernel,
            arguments,
            threads: Threads::Exactly(2),
            float_state,
            faults: Faults::Kill,
        })
    };
    assert_eq!(outcome.unwrap().errno, 0);
}

#[test]
fn a_helper_computes_in_the_callers_mode_and_its_flags_come_back() {
    let image = [
        &[0x48, 0x83, 0x3e, 0x01, 0x75, 0x0e][..], // cmp [member.thread], 1; jne end
        &[0xf2, 0x0f, 0x10, 0x07],                 // movsd xmm0, [arguments]
        &[0xf2, 0x0f, 0x5e, 0x47, 0x08],           // divsd xmm0, [arguments + 8]
        &[0xf2, 0x0f, 0x11, 0x47, 0x10],           // movsd [arguments + 16], xmm0
        &[0xc3],                                   // end: ret
    ];
    let kernel =
        &Loaded::new(&Binary { image: image.concat(), parallel: true, ..Binary::default() }, |_| None).unwrap();
    let (team, own) = (Team::plain(), FloatState::current());
    let third = |rounding: u8| {
        let cells = [1f64, 3.0, 0.0].map(|value| AtomicU64::new(value.to_bits()));
        let float_state = FloatState::in_mode(FloatMode { rounding, ..FloatMode::default() });
        // SAFETY: the kernel takes three words, and the last is read only once it has ended.
        let outcome = unsafe {
            let arguments = std::slice::from_raw_parts(cells.as_ptr().cast(), 2);
            team.run(&Launch { kernel, arguments, threads: Threads::Exactly(2), float_state, faults: Faults::Kill })
        };
        assert_eq!(outcome.unwrap().flags, flags::INEXACT);
        cells[2].load(SeqCst)
    };
    let (down, up) = (third(1), third(2));
    assert_eq!((down, up), (0x3fd5_5555_5555_5555, down + 1));
    assert_eq!(FloatState::current(), own);
}

#[test]
fn shared_work_reaches_each_thread_once_even_after_the_helpers_were_dismissed() {
    let team = Team::plain();
    for threads in [1, 4, 2] {
        let seen = Mutex::new(Vec::new());
        team.share(Threads::Exactly(threads), &|thread, count| seen.lock().unwrap().push((thread, count)));
        let mut seen = seen.into_inner().unwrap();
        seen.sort_unstable();
        assert_eq!(seen, (0..threads).map(|thread| (thread, threads)).collect::<Vec<_>>());
        team.dismiss();
        assert_eq!(team.without_helpers(|| Some(1)), Some(1));
    }
}

#[test]
fn a_kernel_whose_imports_cannot_be_filled_in_is_not_loaded() {
    let importing =
        |offset| Binary { image: vec![0xc3; 16], imports: vec![(offset, "exp".into())], ..Binary::default() };
    assert!(Loaded::new(&importing(8), |_| Some(1)).is_ok());
    assert_eq!(Loaded::new(&importing(8), |_| None).err(), Some(LoadError::ImportMissing));
    assert_eq!(Loaded::new(&importing(9), |_| Some(1)).err(), Some(LoadError::Damaged));
}

#[test]
fn a_helper_on_an_errand_is_left_out_until_that_is_done() {
    let (team, (release, released), (report, reported)) = (Team::plain(), channel(), channel());
    let threads_of_launch = || {
        let count = AtomicU64::new(0);
        team.share(Threads::Exactly(2), &|_, _| _ = count.fetch_add(1, SeqCst));
        count.into_inner()
    };
    team.send_on_errand(move || report.send(released.recv()).unwrap());
    assert_eq!((threads_of_launch(), team.threads_with_cores(2, 0)), (1, 1));
    let (unused, dropped) = channel::<()>();
    team.send_on_errand(move || unused.send(()).unwrap());
    assert!(dropped.recv().is_err());
    release.send(7).unwrap();
    assert_eq!(reported.recv(), Ok(Ok(7)));
    team.dismiss();
    assert_eq!(threads_of_launch(), 2);
}
