//! A launch gives only the `errno` that its kernel's calls have set.

use outboard_contract::Binary;
use outboard_team::{Faults, FloatState, Launch, Loaded, Team};

#[test]
fn a_long_wait_at_a_barrier_sets_none() {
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
    let outcome =
        unsafe { Team::plain().run(&Launch { kernel, arguments, threads: 2, float_state, faults: Faults::Kill }) };
    assert_eq!(outcome.unwrap().errno, 0);
}
