//! A fault on one thread of a team ends the launch on all.

use outboard_contract::Binary;
use outboard_team::{Faults, FloatState, Launch, Loaded, Team, landing};

extern "C" fn on_fault(_: i32, _: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    assert!(landing::abandon_kernel(&mut context.uc_mcontext));
}

#[test]
fn the_others_leave_their_barrier_and_the_team_works_again() {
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
            let outcome =
                team.run(&Launch { kernel: &kernel, arguments, threads: 3, float_state, faults: Faults::Abandon });
            assert_eq!(outcome.unwrap().has_escaped(), faulting < 3);
        }
    }
    assert!(!landing::is_catching_faults());
}
