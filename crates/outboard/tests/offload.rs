//! Programs whose kernels run on a GPU or a server, over each link, and the choice between engines.

mod support;

use outboard_planner::{Engine, Placement};
use serde_json::Value;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use support::server::{SHM, TCP};
use support::{OUTBOARD, Ran, Sandbox, is_root, root, text, with_opencv};

fn offloaded() -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    let program = sandbox.build(&root().join("tests/programs/offloaded.c"), "gcc -O2 -pthread", "offloaded");
    (sandbox, program)
}

fn on<'a>(ran: &'a Ran, engine: &str) -> Vec<&'a Value> {
    ran.regions().iter().filter(|region| region["engine"] == engine).collect()
}

fn share<'a>(region: &'a Value, engine: &str) -> &'a Value {
    let shares = region["choice"]["engines"].as_array().unwrap_or_else(|| panic!("{region:#}"));
    shares.iter().find(|share| share["engine"] == engine).unwrap()
}

fn gives_reason(ran: &Ran, engine: &str, reason: &str) -> bool {
    share(&ran.regions()[0], engine)["reason"].as_str().is_some_and(|found| found.contains(reason))
}

#[test]
fn each_link_gives_the_same_bits_and_flags_and_keeps_the_data_there() {
    let (sandbox, program) = offloaded();
    for link in [TCP, SHM] {
        let server = sandbox.serve(link, &[]);
        let remote = ["--engine", "remote", "--server", &server.address];
        std::thread::scope(|scope| {
            for way in ["both", "upward"] {
                let (sandbox, command) = (&sandbox, [&program, way]);
                scope.spawn(move || {
                    let ran = sandbox.aided(&remote, &command).like(&sandbox.plain(&command));
                    // One row's loop may get an entry for short calls, which are never sent away.
                    let is_row =
                        |region: &&Value| region["choice"]["score"] == 0 && region["share"].as_f64() < Some(0.01);
                    assert!(on(&ran, "remote").len() >= 2 && on(&ran, "cpu").iter().all(is_row), "{:#}", ran.report);
                });
            }
        });
        let ran = sandbox.aided(&remote, &[&program, "long"]).like(&sandbox.plain(&[&program, "long"]));
        let (region, plate) = (on(&ran, "remote")[0], 203 * 203 * 8);
        assert!(region["launches"].as_u64().unwrap() > 1 && region["transfer_seconds"].as_f64().unwrap() > 0.0);
        // One plate goes out, without the inside of the other, and both come back.
        assert!((2 * plate..3 * plate).contains(&region["bytes_moved"].as_u64().unwrap()), "{region:#}");
        for (options, way) in [(&["--verify"][..], "both"), (&[], "ticking")] {
            let ran =
                sandbox.aided(&[&remote, options].concat(), &[&program, way]).like(&sandbox.plain(&[&program, way]));
            assert!(!on(&ran, "remote").is_empty(), "{:#}", ran.report);
        }
    }
}

#[test]
fn the_gpu_takes_what_it_can_compute_exactly_and_says_why_not() {
    let (sandbox, program) = offloaded();
    let run =
        |options: &[&str], way: &str| sandbox.aided(options, &[&program, way]).like(&sandbox.plain(&[&program, way]));
    let server = sandbox.serve(SHM, &[]);
    for (options, engine) in
        [(&["--engine", "gpu"][..], "gpu"), (&["--engine", "gpu", "--server", &server.address], "remote gpu")]
    {
        let ran = run(options, "both");
        let is_labelled = |region: &&Value| {
            region["simulated"] == share(region, engine)["device"].as_str().unwrap().starts_with("pthread")
        };
        assert!(on(&ran, engine).len() >= 2 && on(&ran, engine).iter().all(is_labelled), "{:#}", ran.report);
    }
    for (way, reason) in [("upward", "default rounding"), ("exp", "it calls `exp`")] {
        let ran = run(&["--engine", "gpu"], way);
        assert!(ran.regions()[0]["engine"] == "cpu" && gives_reason(&ran, "gpu", reason), "{:#}", ran.report);
    }
}

#[test]
fn the_gpu_gives_the_flags_and_nans_of_the_original_or_leaves_the_launch_to_the_cores() {
    let sandbox = Sandbox::new();
    let program = sandbox.build(&root().join("tests/programs/exceptional.c"), "gcc -O2", "exceptional");
    let run = |way: &str, rounds: &str| {
        let command = [&program, way, rounds];
        sandbox.aided(&["--engine", "gpu"], &command).like(&sandbox.plain(&command))
    };
    let launches = |ran: &Ran, engine: &str| share(&ran.regions()[0], engine)["launches"].as_u64().unwrap();
    // Infinities, zeros, overflow and NaNs void nothing, and nor does a sum that is always exact.
    for (way, rounds) in [("loud", "600"), ("paths", "30")] {
        let ran = run(way, rounds);
        assert!(launches(&ran, "gpu") > 5 && launches(&ran, "cpu") == 0, "{:#}", ran.report);
    }
    let ran = run("quiet", "600");
    assert!(launches(&ran, "gpu") > 5 && gives_reason(&ran, "gpu", "denormal operand"), "{:#}", ran.report);
    let ran = run("tiny", "600");
    // The first launch may come late in a call, when the original has raised the flag.
    assert!(launches(&ran, "gpu") <= 1 && launches(&ran, "cpu") > 5, "{:#}", ran.report);
    assert!(gives_reason(&ran, "gpu", "floating-point flag: underflow"), "{:#}", ran.report);
}

#[test]
fn a_gpu_that_fails_silently_or_computes_loosely_costs_only_time() {
    let (sandbox, program) = offloaded();
    let (command, mut sandbox) = ([&program, "long", "3000"], sandbox.with_faulty_opencl());
    let plain = sandbox.plain(&command);
    for (fault, reason) in [("kernel:50", "failed on the GPU with CL_OUT_OF_RESOURCES"), ("hasty", "tried on f64")] {
        sandbox = sandbox.with("FAULT", fault);
        let ran = sandbox.aided(&["--engine", "gpu"], &command).like(&plain);
        assert!(ran.regions()[0]["engine"] == "cpu" && gives_reason(&ran, "gpu", reason), "{:#}", ran.report);
    }
}

#[test]
fn a_chain_of_calls_goes_where_the_flow_puts_it() {
    let (sandbox, program) = with_opencv("vision");
    let (command, server) = ([&program, "8", "160", "120", "hog"], sandbox.serve(SHM, &[]));
    let plain = sandbox.plain(&command);
    let ran = sandbox.aided(&["--engine", "gpu", "--verify"], &command).like(&plain);
    assert!(
        on(&ran, "gpu").iter().any(|region| region["calls"].as_array().is_some_and(|calls| calls.len() == 10)),
        "{:#}",
        ran.report
    );
    sandbox.outboard(&[&["trace", "-o", "app.flow", "--"], &command[..]].concat());
    let mut flow = outboard_flow::Flow::parse(&std::fs::read_to_string(sandbox.path("app.flow")).unwrap()).unwrap();
    flow.calls
        .iter_mut()
        .filter(|call| call.function == "cv::Sobel")
        .for_each(|call| call.run = Placement::On(Engine::Server));
    std::fs::write(sandbox.path("app.flow"), flow.to_toml()).unwrap();
    let ran = sandbox.aided(&["--flow", "app.flow", "--server", &server.address], &command).like(&plain);
    assert!(
        on(&ran, "remote").iter().any(|region| region["calls"] == serde_json::json!(["cv::Sobel", "cv::Sobel"])),
        "{:#}",
        ran.report
    );
    assert!(
        text(&sandbox.outboard(&["run", "--flow", "app.flow", "--", &program]).stderr)
            .contains("name it with --server")
    );
}

#[test]
fn bytes_that_a_kernel_leaves_alone_stay_another_threads() {
    let (sandbox, program) = offloaded();
    let (server, command) = (sandbox.serve(SHM, &[]), [&program, "neighbours"]);
    let ran =
        sandbox.aided(&["--engine", "remote", "--server", &server.address], &command).like(&sandbox.plain(&command));
    assert!(
        on(&ran, "remote").iter().filter(|region| region["launches"].as_u64().unwrap() >= 10).count() >= 2,
        "{:#}",
        ran.report
    );
}

#[test]
fn the_threshold_and_the_weights_decide_and_auto_never_picks_a_pretender() {
    let (sandbox, program) = offloaded();
    let (server, command) = (sandbox.serve(SHM, &[]), [&program, "long"]);
    let plain = sandbox.plain(&command);
    let run =
        |options: &[&str]| sandbox.aided(&[&["--server", &server.address], options].concat(), &command).like(&plain);
    let sent = run(&["--threshold", "10"]);
    let choice = &sent.regions()[0]["choice"];
    let ratio = choice["score"].as_f64().unwrap() / choice["bytes"].as_f64().unwrap();
    assert!(sent.regions()[0]["engine"] == "remote" && choice["by"] == "auto" && ratio > 100.0, "{:#}", sent.report);
    let above = (3.0 * ratio).to_string();
    assert_eq!(run(&["--threshold", &above]).regions()[0]["engine"], "cpu");
    assert_eq!(run(&["--threshold", &above, "--weights", "add=100,load=2"]).regions()[0]["engine"], "remote");
    let estimated = sandbox.aided(&["--server", &server.address], &[&program, "long", "20000"]);
    let has_estimate = |engine: &str| share(&estimated.regions()[0], engine)["estimated_seconds"].as_f64().is_some();
    assert!(has_estimate("cpu") && has_estimate("remote"), "{:#}", estimated.report);
    let ran = sandbox.with_oclgrind().aided(&["--threshold", "0"], &command).like(&plain);
    assert!(on(&ran, "gpu").is_empty() && gives_reason(&ran, "gpu", "never picks"), "{:#}", ran.report);
}

#[test]
fn a_named_engine_that_is_missing_stops_the_run_and_a_spare_one_does_not() {
    let (sandbox, program) = offloaded();
    let (server, small) = (sandbox.serve(TCP, &[]), sandbox.serve(SHM, &["--max-memory", "1"]));
    drop(sandbox.serve(TCP, &["--credential", "other"]));
    let refusal = |sandbox: &Sandbox, options: &[&str]| {
        let output = sandbox.outboard(&[&["run"], options, &["--", "echo", "ran"]].concat());
        assert!(output.status.code() == Some(125) && output.stdout.is_empty(), "{output:?}");
        text(&output.stderr)
    };
    let other = std::fs::read_to_string(sandbox.path("other")).unwrap();
    for (name, contents) in [("cut", &other[..300]), ("later", &other.replacen(" 1", " 2", 1))] {
        std::fs::write(sandbox.path(name), contents).unwrap();
    }
    for (options, says) in [
        (&["--server", "shm:nobody"][..], "start `outboard serve`"),
        (&["--server", "host:port"], "write HOST, HOST:PORT"),
        (&["--server", "mpi"], "started by one `mpirun`"),
        (&["--server", &server.address, "--credential", "other"], "credentials of client and server differ"),
        (&["--server", &server.address, "--credential", "none"], "there is no credential"),
        (&["--server", &server.address, "--credential", "cut"], "it is damaged"),
        (&["--server", &server.address, "--credential", "later"], "reads version 1"),
        (&["--server", &server.address, "--weights", "plus=2"], "the operations are add"),
        (&[], "--server"),
    ] {
        let message = refusal(&sandbox, &[&["--engine", "remote"], options].concat());
        assert!(message.contains(says), "{message}");
    }
    let own = std::fs::read_to_string(sandbox.path("config/outboard/credential")).unwrap();
    std::fs::write(sandbox.path("pasted"), format!("\u{feff}\n  {}", own.replace('\n', " \r\n  "))).unwrap();
    assert!(
        sandbox
            .outboard(&["run", "--engine", "remote", "--server", &server.address, "--credential", "pasted", "true"])
            .status
            .success()
    );
    let (command, plain) = ([&program, "both"], sandbox.plain(&[&program, "both"]));
    let ran = sandbox.aided(&["--server", "shm:nobody", "--threshold", "0"], &command).like(&plain);
    assert!(ran.launches() > 0 && ran.says("could not be used"), "{:#}", ran.report);
    assert!(sandbox.aided(&["--engine", "remote", "--server", &small.address], &command).like(&plain).launches() > 0);
    let empty = sandbox.path("config");
    assert!(
        refusal(&sandbox.with("OCL_ICD_VENDORS", &empty), &["--engine", "gpu"]).contains("there is no OpenCL device")
    );
}

/// Passes one connection on, and calls `fault` once `after` bytes have gone either way. Gives the bytes in all.
fn relay(listener: &TcpListener, to: &str, after: usize, fault: &(dyn Fn([&TcpStream; 2]) + Sync)) -> usize {
    let (client, server, passed) = (listener.accept().unwrap().0, TcpStream::connect(to).unwrap(), AtomicUsize::new(0));
    let pass = |mut from: &TcpStream, mut to: &TcpStream| {
        let mut buffer = [0; 16 << 10];
        to.set_nodelay(true).unwrap();
        while let Ok(len @ 1..) = from.read(&mut buffer) {
            let before = passed.fetch_add(len, Relaxed);
            (before..before + len).contains(&after).then(|| fault([&client, &server]));
            if to.write_all(&buffer[..len]).is_err() {
                break;
            }
        }
        [from, to].iter().for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
    };
    std::thread::scope(|scope| (scope.spawn(|| pass(&server, &client)), pass(&client, &server)).1);
    passed.into_inner()
}

#[test]
fn a_server_that_fails_at_any_moment_costs_only_time() {
    let (sandbox, program) = offloaded();
    let (command, mut random) = ([&program, "both"], fastrand::Rng::with_seed(6));
    let (plain, sandbox) = (sandbox.plain(&command), sandbox.with("OUTBOARD_LINK_TIMEOUT", "0.4"));
    let run = |after: usize, way: usize| {
        let (server, listener) = (sandbox.serve(TCP, &[]), TcpListener::bind(TCP).unwrap());
        let fault = |sockets: [&TcpStream; 2]| match way {
            0 => server.signal("KILL"),
            1 => server.signal("STOP"),
            _ => sockets.iter().for_each(|socket| drop(socket.shutdown(Shutdown::Both))),
        };
        std::thread::scope(|scope| {
            let (address, relayed) = (
                listener.local_addr().unwrap().to_string(),
                scope.spawn(|| relay(&listener, &server.address, after, &fault)),
            );
            let ran = sandbox.aided(&["--server", &address, "--threshold", "0"], &command).like(&plain);
            server.signal("KILL");
            (ran, relayed.join().unwrap())
        })
    };
    let (_, whole) = (run(usize::MAX, 0), run(usize::MAX, 0).1);
    let moments: Vec<(usize, usize)> = (0..100).map(|round| (random.usize(..whole * 9 / 10), round % 3)).collect();
    let lose =
        |moments: &[(usize, usize)]| moments.iter().filter(|(after, way)| run(*after, *way).0.says("was lost")).count();
    let lost: usize = std::thread::scope(|scope| {
        let parts: Vec<_> = moments.chunks(34).map(|moments| scope.spawn(|| lose(moments))).collect();
        parts.into_iter().map(|part| part.join().unwrap()).sum()
    });
    assert!(lost >= 75, "only {lost} of the faults struck while the server was in use");
}

/// `mpirun` listens on every interface, so it gets a network of its own.
fn under_mpi(sandbox: &Sandbox, engine: &str, servers: &str, command: &[&str]) -> Ran {
    let start = "ip link set lo up && exec timeout 200 mpirun --allow-run-as-root --oversubscribe --bind-to none --mca btl self,vader \"$@\"";
    let client = [
        if is_root() { "-n" } else { "-rn" },
        "sh",
        "-c",
        start,
        "sh",
        "-n",
        "1",
        OUTBOARD,
        "run",
        "--engine",
        engine,
        "--server",
        "mpi",
    ];
    let server = [":", "-n", servers, OUTBOARD, "serve", "--listen", "mpi", "--threads", "1"];
    let output =
        sandbox.plain(&[&["unshare"], &client[..], &["--report", "mpi.json", "--"], command, &server].concat());
    let report = serde_json::from_slice(&std::fs::read(sandbox.path("mpi.json")).unwrap_or_default());
    Ran { report: report.unwrap_or_else(|_| panic!("no report: {output:?}")), output }
}

#[test]
fn one_mpirun_line_starts_a_client_and_servers_that_share_the_work() {
    let (sandbox, program) = offloaded();
    let command = [&program, "upward"];
    for (servers, device) in [("1", "with 1 thread"), ("3", "3 servers")] {
        let ran = under_mpi(&sandbox, "remote", servers, &command).like(&sandbox.plain(&command));
        let is_there = |region: &&Value| share(region, "remote")["device"].as_str().unwrap().contains(device);
        assert!(on(&ran, "remote").len() >= 2 && on(&ran, "remote").iter().all(is_there), "{:#}", ran.report);
    }
    for engine in ["remote", "auto"] {
        let output = under_mpi(&sandbox, engine, "2", &["true"]).output;
        assert!(output.status.success() && !text(&output.stderr).contains("outboard:"), "{output:?}");
    }
}
