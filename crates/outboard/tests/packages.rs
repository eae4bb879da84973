//! Programs from Debian's packages behave as they do alone. `make bench BENCH='--section reference'` runs
//! all of LAPACK's tests.

mod support;

use std::fs;
use support::{REFERENCE_BLAS, Sandbox, root};

#[test]
fn everyday_programs_behave_the_same() {
    let sandbox =
        Sandbox::new().with("GOCACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/go")).with("OUTBOARD_PATIENT", "0");
    let prepared = sandbox.plain(&[root().join("benches/everyday.sh").to_str().unwrap()]);
    assert!(prepared.status.success(), "{prepared:?}");
    for line in fs::read_to_string(root().join("benches/everyday.txt")).unwrap().lines().skip(1) {
        let command = ["sh", "-c", &format!("exec {line}")];
        let (plain, aided) = (sandbox.plain(&command), sandbox.aided(&[], &command));
        // That is how `diff` says that its files differ.
        assert_eq!(plain.status.code(), Some(i32::from(line.starts_with("diff "))), "{line}");
        assert!(plain == aided.output && !aided.says("which is a bug"), "{line}: {:#}", aided.report);
    }
}

#[test]
fn the_reference_blas_tests_print_the_same_when_their_small_nests_are_taken() {
    let sandbox = Sandbox::new().with("LD_LIBRARY_PATH", REFERENCE_BLAS).with("OUTBOARD_LEAST_WORK", "100");
    for name in ["3d", "3s"] {
        let (level, precision) = name.split_at(1);
        let (folder, stem) = (REFERENCE_BLAS.split(':').next().unwrap(), format!("{precision}blat{level}"));
        // At the sizes in the package a run is over before it has been sampled.
        let input = format!("sed 's/^0 1 2 3 5 9 /0 1 3 9 31 63 /' {folder}/{stem}.in");
        let command = ["sh", "-c", &format!("{input} | {folder}/xblat{name} && cat {stem}.out && rm {stem}.out")];
        let plain = sandbox.plain(&command);
        assert!(support::text(&plain.stdout).contains("PASSED"), "{plain:?}");
        let runs = [(); 2].map(|()| sandbox.aided(&["--exclude", &format!("xblat{name}")], &command).like(&plain));
        let in_library =
            runs[1].regions().iter().filter(|region| region["where"].as_str().unwrap().starts_with("libblas"));
        assert!(in_library.filter_map(|region| region["launches"].as_u64()).sum::<u64>() > 0, "{:#}", runs[1].report);
    }
}
