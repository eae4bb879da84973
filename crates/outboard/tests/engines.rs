//! The conformance suite on each engine that has its own memory, through a server. Only the cells that `access_sets`
//! names travel, so that is tested too.

mod support;

use outboard_conformance::{Case, Trial, examples, nans, operations, random, tiled};
use outboard_contract::AccessSets;
use outboard_ir::{Array, Kernel, Storage};
use outboard_protocol::{Call, Definition, Extents, Launch, StridedRange, flags};
use outboard_transport::{Connection, Error, Split};
use support::server::{SHM, TCP};
use support::{Sandbox, eventually};

/// The offset of an array's subscripts zero from its first cell.
fn origin(array: &Array, sizes: &[i64]) -> i64 {
    let Storage::View { strides } = &array.storage else { return 0 };
    -(array.ty.bytes() as i64)
        * array.dims.iter().zip(strides).map(|(dim, stride)| dim.start.eval(sizes) * stride.eval(sizes)).sum::<i64>()
}

/// A kernel that an engine has compiled.
struct Defined {
    key: u64,
    is_strict: bool,
    kernel: Kernel,
    access_sets: AccessSets,
}

/// Gives the launch's doubts. Without any, its results have been checked.
fn run(engine: &mut dyn Connection, defined: &Defined, trial: &Trial, raised: u32) -> Result<u32, String> {
    let Defined { key, is_strict, kernel, access_sets } = defined;
    let (sizes, mut memory, mut starts) = (&trial.given.sizes, Vec::new(), Vec::new());
    for (array, cells) in kernel.arrays.iter().zip(&trial.given.arrays) {
        memory.resize(memory.len().next_multiple_of(8) + 8, 0);
        starts.push(memory.len());
        memory.extend(cells.iter().flat_map(|cell| cell.to_le_bytes().into_iter().take(array.ty.bytes())));
    }
    let bases: Vec<i64> =
        kernel.arrays.iter().zip(&starts).map(|(array, start)| *start as i64 + origin(array, sizes)).collect();
    let (touched, len) = (access_sets.touched(&kernel.arrays, sizes, &bases).unwrap(), memory.len() as u64);
    let (sent, received) =
        (touched.reads.with(&touched.doubtful).strided(), touched.writes.with(&touched.doubtful).strided());
    let noise =
        Call { reserve: Some(len), writes: Extents::from_iter(std::iter::once(0..len)).strided(), ..Call::default() };
    engine.start(&noise, &mut &vec![0x5a; memory.len()][..]).unwrap();
    let launch = Launch {
        key: *key,
        sizes: sizes.clone(),
        scalars: trial.given.scalars.clone(),
        bases,
        mode: trial.mode,
        raised,
    };
    let rows = |runs: &[StridedRange]| runs.iter().flat_map(|run| run.rows()).flatten().collect::<Vec<usize>>();
    let (input, mut output): (Vec<u8>, _) = (rows(&sent).into_iter().map(|at| memory[at]).collect(), Vec::new());
    let call = Call { reserve: None, writes: sent, launch: Some(launch), reads: received };
    let done = engine.start(&call, &mut &input[..]).map_err(|why| why.to_string())?;
    engine.finish(&call, &mut output).unwrap();
    rows(&call.reads).into_iter().zip(output).for_each(|(at, byte)| memory[at] = byte);
    if done.doubts != 0 {
        return Ok(done.doubts);
    }
    let found = done.flags & !raised | trial.flags & raised;
    trial
        .check(kernel, is_strict.then_some(found), |array, at| {
            let bytes = kernel.arrays[array].ty.bytes();
            memory[starts[array] + at * bytes..][..bytes]
                .iter()
                .rev()
                .fold(0, |bits, byte| bits << 8 | u64::from(*byte))
        })
        .map_err(|mismatch| mismatch.to_string())?;
    Ok(0)
}

/// An engine may void a launch for a flag that is not raised yet. It must take the launch once that flag is.
fn run_until_valid(
    engine: &mut dyn Connection,
    defined: &Defined,
    trial: &Trial,
    is_clean: bool,
) -> Result<(), String> {
    let doubts = run(engine, defined, trial, 0)?;
    if is_clean && doubts & !trial.flags != 0 || doubts & flags::OTHER_BITS != 0 {
        return Err(format!("the launch is void for {doubts:#x}, though the flags are only {:#x}", trial.flags));
    }
    if doubts != 0 && run(engine, defined, trial, doubts)? != 0 {
        return Err(format!("the launch is still void after {doubts:#x}"));
    }
    Ok(())
}

fn conforms(engine: &mut dyn Connection, cases: impl Iterator<Item = Case>) {
    conforms_as(engine, true, cases);
}

fn conforms_as(engine: &mut dyn Connection, is_strict: bool, cases: impl Iterator<Item = Case>) {
    let (mut passed, mut slow) = (0, 0);
    for (key, case) in (1..).zip(cases.map(Case::portable)) {
        let kernel = case.kernel();
        let definition = Definition {
            key,
            text: case.text.clone(),
            typical: case.typical.clone(),
            is_strict,
            ..Definition::default()
        };
        match engine.define(&definition) {
            Err(Error::Refused(why)) if why.to_string().contains("took over") => slow += 1,
            outcome => {
                outcome.unwrap_or_else(|why| panic!("{}: {why}\n{kernel}", case.name));
                let defined = Defined { key, is_strict, access_sets: outboard_poly::access_sets(&kernel), kernel };
                for (round, sizes) in (case.seed as usize..).zip(&case.sizes) {
                    let trial = Trial::new(&defined.kernel, sizes, round, engine.about().has_float_modes);
                    run_until_valid(engine, &defined, &trial, round % 4 < 2)
                        .unwrap_or_else(|why| panic!("{}, {sizes:?}: {why}\n{}", case.name, defined.kernel));
                }
                passed += 1;
            }
        }
    }
    assert!(passed > 0 && slow == 0, "{slow} kernels could not be scheduled in time");
}

#[test]
fn a_servers_cores_over_tcp() {
    let sandbox = Sandbox::new();
    conforms(
        &mut sandbox.serve(TCP, &["--threads", "3"]).client("cpu"),
        examples().chain(tiled()).chain(nans()).chain(random(60)),
    );
}

#[test]
fn three_servers_as_one() {
    let sandbox = Sandbox::new();
    let server = sandbox.serve(SHM, &["--threads", "1"]);
    conforms(
        &mut Split::new([(); 3].map(|()| server.client("cpu")).into()).unwrap(),
        examples().chain(tiled()).chain(random(40)),
    );
}

#[test]
fn the_gpu_engine_on_fixed_kernels() {
    let sandbox = Sandbox::new();
    conforms(&mut sandbox.serve(SHM, &[]).client("gpu"), operations().chain(examples()).chain(tiled()).chain(nans()));
}

#[test]
fn the_gpu_engine_on_kernels_that_are_not_strict() {
    let sandbox = Sandbox::new();
    conforms_as(&mut sandbox.serve(SHM, &[]).client("gpu"), false, tiled().take(4));
}

#[test]
fn a_command_that_fails_on_the_gpu_after_it_was_queued_gives_no_result() {
    let text = "outboard 1 kernel k { out a: i64[1] for i in 1 { a[i] = a[i] + 1i64 } }";
    let cell = vec![StridedRange::contiguous(0, 8)];
    let launch = Some(Launch { bases: vec![0], ..Launch::default() });
    let call = Call { reserve: Some(8), writes: cell.clone(), launch, reads: cell };
    let mut sandbox = Sandbox::new().with_faulty_opencl();
    // Opening the engine fills three buffers.
    for fault in ["none", "fill:4", "write:1", "write:2", "kernel:1", "read:1"] {
        sandbox = sandbox.with("FAULT", fault);
        let server = sandbox.serve(SHM, &[]);
        let (mut client, mut result) = (server.client("gpu"), Vec::new());
        client.define(&Definition { text: text.into(), ..Definition::default() }).unwrap();
        let outcome =
            client.start(&call, &mut &41u64.to_le_bytes()[..]).and_then(|_| client.finish(&call, &mut result));
        match outcome {
            Ok(()) => assert_eq!((fault, result), ("none", 42u64.to_le_bytes().into())),
            Err(_) => eventually("the server says why", || server.log().contains("CL_OUT_OF_RESOURCES")),
        }
    }
}

#[test]
fn the_gpu_engine_on_random_kernels() {
    let sandbox = Sandbox::new();
    conforms(&mut sandbox.serve(SHM, &[]).client("gpu"), random(60));
}

#[test]
fn the_gpu_engine_has_no_races_or_stray_accesses_on_oclgrind() {
    let sandbox = Sandbox::new().with_oclgrind();
    let (server, dump) = (sandbox.serve(SHM, &[]), sandbox.path("oclgrind.log"));
    let mut client = server.client("gpu");
    assert!(client.about().description.contains("Oclgrind") && client.about().simulated);
    let small = |case: Case, sizes: &[i64]| Case { sizes: vec![sizes.into()], ..case };
    conforms(&mut client, tiled().map(|case| small(case, &[35, 2])).chain(random(12).map(|case| small(case, &[9]))));
    assert_eq!(std::fs::read_to_string(dump).unwrap() + &server.log().lines().skip(1).collect::<String>(), "");
}
