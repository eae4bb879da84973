//! A helper observes a loop while the program goes on, which only default settings allow.

mod support;

use support::{Sandbox, root, text};

const MEMORY: &str = "munmap remap mprotect realloc divisor pointer truncate dlclose";
const SIGNALS: &str = "query install one-shot restore ignore recover sent sigwait pending sender";
const OTHERS: &str = "fork raw-fork vfork system thread descriptors";
const ENDINGS: &str = "end-segv end-bus end-fpe end-ill end-in-loop end-blocked end-overflow end-kill end-raise \
                       end-exec end-thread end-exit";
/// A busy machine may have no core for the helper in a whole round.
const MAX_ROUNDS: usize = 10;

#[test]
fn whatever_the_program_does_amid_an_observation_it_behaves_as_alone() {
    let (sandbox, source) = (Sandbox::new().impatient(), root().join("tests/programs/looked_at.c"));
    sandbox.build(&source, "gcc -O2 -shared -fPIC -DLIBRARY", "looked_at.so");
    let program = sandbox.build(&source, "gcc -O2", "looked_at");
    let was_observed = |mode: &&str| {
        let plain = sandbox.plain(&[&program, mode]);
        let aided = sandbox.outboard(&["run", "--no-cache", "--", &program, mode]);
        assert!(!text(&plain.stdout).contains("failed"), "{}", text(&plain.stdout));
        assert_eq!((text(&aided.stdout), aided.status), (text(&plain.stdout), plain.status));
        aided.stderr.contains(&b'.')
    };
    for modes in [MEMORY, SIGNALS, OTHERS, ENDINGS] {
        let round = || modes.split_whitespace().filter(was_observed).count();
        assert!((0..MAX_ROUNDS).any(|_| round() > 0), "no call was observed in any of {modes}");
    }
}
