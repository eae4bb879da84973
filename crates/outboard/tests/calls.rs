//! Library calls: the catalogue against the installed OpenCV, fusion, video, and users' own entries.

mod support;

use serde_json::Value;
use std::fs;
use support::{OPENCV, Ran, Sandbox, root, text, with_opencv};

fn regions_with<'a>(ran: &'a Ran, function: &str) -> Vec<&'a Value> {
    let has =
        |region: &&Value| region["calls"].as_array().is_some_and(|calls| calls.iter().any(|name| name == function));
    ran.regions().iter().filter(has).filter(|region| region["status"] == "accelerated").collect()
}

fn longest_chain(ran: &Ran) -> usize {
    let accelerated =
        ran.regions().iter().filter(|region| region["status"] == "accelerated" && region["method"].is_null());
    accelerated.filter_map(|region| Some(region["calls"].as_array()?.len())).max().unwrap_or(0)
}

#[test]
fn every_entry_gives_the_librarys_bits() {
    let sandbox = Sandbox::new();
    let program =
        sandbox.build(&root().join("tests/programs/catalogue.cpp"), &format!("gcc -O1 {OPENCV}"), "catalogue");
    for group in ["arithmetic", "others", "derivatives", "smoothing"] {
        let plain = sandbox.plain(&[&program, group]);
        // A wrong kernel would be dropped and leave the output right, so it is the report that tells.
        let ran = sandbox.aided(&["--verify"], &[&program, group]).like(&plain);
        let variants: usize = text(&plain.stdout).lines().last().unwrap().parse().unwrap();
        let calls = || ran.regions().iter().filter(|region| region["kind"] == "calls");
        let declined: Vec<_> = calls().filter(|region| region["status"] != "accelerated").collect();
        assert!(
            declined.is_empty() && calls().count() >= variants,
            "{group}: {} of {variants}: {declined:#?}",
            calls().count()
        );
    }
}

#[test]
fn the_chains_are_fused_however_they_were_built() {
    for build in ["gcc -O2", "gcc -O0", "clang -O2", "gcc -O2 -fno-plt -no-pie"] {
        let sandbox = Sandbox::new();
        let program =
            sandbox.build(&root().join("benches/programs/vision.cpp"), &format!("{build} {OPENCV}"), "vision");
        for (chain, calls) in [("hog", 10), ("hog-local", 10), ("harris", 3)] {
            let command = [&program, "30", "637", "359", chain];
            let ran = sandbox.aided(&[], &command).like(&sandbox.plain(&command));
            // Unoptimised code fills the divisor in a loop, which no chain crosses.
            let calls = calls - usize::from(build == "gcc -O0" && chain != "harris");
            assert!(longest_chain(&ran) == calls && !ran.says("another result"), "{build} {chain}: {:#}", ran.report);
        }
    }
}

#[test]
fn any_thread_count_and_vector_width_gives_the_same_bits() {
    let (mut sandbox, program) = with_opencv("vision");
    for (threads, vectors) in [("1", "avx512"), ("3", "avx2"), ("7", "avx2")] {
        sandbox = sandbox.with("OUTBOARD_VECTORS", vectors);
        for chain in ["hog", "harris"] {
            let command = [&program, "12", "637", "359", chain];
            let ran = sandbox.aided(&["--threads", threads, "--verify"], &command).like(&sandbox.plain(&command));
            assert!(longest_chain(&ran) > 1 && !ran.says("another result"), "{:#}", ran.report);
        }
    }
}

#[test]
fn another_dispatch_and_exclusions_go_to_the_library() {
    let (sandbox, program) = with_opencv("vision");
    let command = [&program, "20", "637", "359", "hog"];
    let ran = sandbox.aided(&["--exclude", "cv::Sobel"], &command).like(&sandbox.plain(&command));
    assert!(
        regions_with(&ran, "cv::Sobel").is_empty() && longest_chain(&ran) == 7 && ran.says("--exclude"),
        "{:#}",
        ran.report
    );
    let sandbox = sandbox.with("OPENCV_CPU_DISABLE", "AVX2,FMA3");
    let ran = sandbox.aided(&[], &command).like(&sandbox.plain(&command));
    assert!(longest_chain(&ran) == 0 && ran.says("AVX2"), "{:#}", ran.report);
}

#[test]
fn python_gets_a_kernel_for_each_call() {
    let (sandbox, script) = (Sandbox::new(), root().join("benches/programs/hog.py"));
    let command = ["/usr/bin/python3", script.to_str().unwrap(), "40", "637", "359"];
    let ran = sandbox.aided(&[], &command).like(&sandbox.plain(&command));
    assert!(
        regions_with(&ran, "cv::Sobel").len() >= 2 && !regions_with(&ran, "cv::divide").is_empty(),
        "{:#}",
        ran.report
    );
}

#[test]
fn a_moving_submatrix_needs_new_kernels_only_where_a_filter_meets_an_edge() {
    let sandbox = Sandbox::new();
    let program = sandbox.build(&root().join("tests/programs/meddling.cpp"), &format!("gcc -O2 {OPENCV}"), "meddling");
    let ran = sandbox.aided(&["--verify"], &[&program, "moving"]).like(&sandbox.plain(&[&program, "moving"]));
    let (pointwise, filters) = (regions_with(&ran, "cv::cvtColor"), regions_with(&ran, "cv::blur"));
    assert!(pointwise.len() == 1 && pointwise[0]["launches"].as_u64() > Some(200), "{:#}", ran.report);
    assert!((2..=9).contains(&filters.len()) && !ran.says("another result"), "{:#}", ran.report);
}

#[test]
fn a_program_that_meddles_gets_its_usual_results() {
    let (sandbox, video) = with_opencv("video");
    let program = sandbox.build(&root().join("tests/programs/meddling.cpp"), &format!("gcc -O2 {OPENCV}"), "meddling");
    for way in ["between", "changing", "threads"] {
        let ran = sandbox.aided(&[], &[&program, way]).like(&sandbox.plain(&[&program, way]));
        assert!(longest_chain(&ran) > 1, "{way}: {:#}", ran.report);
    }
    sandbox.plain(&[&video, "70", "321", "203", "make"]);
    let written = || (fs::read(sandbox.path("output.avi")).unwrap(), fs::remove_file(sandbox.path("output.avi"))).0;
    for way in ["plain", "draws", "seeks", "returns", "exit", "_exit", "abort", "kill", "fault", "exec", "fork"] {
        let (plain, expected) = (sandbox.plain(&[&program, way]), written());
        let ran = sandbox.aided(&["--threads", "2"], &[&program, way]).like(&plain);
        assert!(written() == expected, "{way}: the video differs");
        for function in ["cv::VideoCapture::read", "cv::medianBlur", "cv::VideoWriter::write"] {
            assert!(!regions_with(&ran, function).is_empty(), "{way}: {function}: {:#}", ran.report);
        }
    }
}

fn onlooker(sandbox: &Sandbox) -> String {
    sandbox.build(&root().join("tests/programs/onlooking.cpp"), &format!("gcc -O2 {OPENCV}"), "onlooking")
}

#[test]
fn handlers_faults_flags_and_nans_are_as_alone() {
    let sandbox = Sandbox::new();
    let program = onlooker(&sandbox);
    for (way, calls) in
        [("handlers", 3), ("faults", 3), ("mirrored", 1), ("odd", 1), ("coroutine", 2), ("cancelled", 2)]
    {
        let plain = sandbox.plain(&[&program, way]);
        assert!(plain.status.success(), "{way}: {plain:?}");
        let ran = sandbox.aided(&[], &[&program, way]).like(&plain);
        assert!(longest_chain(&ran) >= calls && !ran.says("another result"), "{way}: {:#}", ran.report);
    }
}

#[test]
fn new_arrays_have_fresh_pages_as_alone() {
    let (sandbox, script) = (Sandbox::new(), root().join("tests/programs/fresh_pages.py"));
    let command = ["/usr/bin/python3", script.to_str().unwrap()];
    let ran = sandbox.aided(&[], &command).like(&sandbox.plain(&command));
    assert!(!regions_with(&ran, "cv::add").is_empty(), "{:#}", ran.report);
}

#[test]
fn a_video_grows_and_its_decoder_complains_as_alone() {
    let sandbox = Sandbox::new();
    let program = onlooker(&sandbox);
    let ran = sandbox.aided(&["--threads", "2"], &[&program, "growing"]).like(&sandbox.plain(&[&program, "growing"]));
    assert!(!regions_with(&ran, "cv::VideoWriter::write").is_empty(), "{:#}", ran.report);
    // That video is of JPEG pictures, whose decoder has no threads and so complains at the same moment in every run.
    let whole = fs::read(sandbox.path("output.avi")).unwrap();
    let mut damaged = whole.clone();
    let pictures = whole.windows(4).enumerate().filter(|(_, bytes)| bytes.starts_with(b"\xff\xd8\xff"));
    for (start, _) in pictures.skip(42).step_by(7).take(3) {
        damaged[start + 2000..][..3000].chunks_mut(2).for_each(|pair| pair.copy_from_slice(b"\xff\0"));
    }
    fs::write(sandbox.path("damaged.avi"), damaged).unwrap();
    for way in ["damaged", "unasked", "raw", "rewritten"] {
        let fresh = || fs::write(sandbox.path("copy.avi"), &whole).unwrap();
        // The complaints name the decoder by its address.
        let command = [
            "sh",
            "-c",
            "\"$0\" \"$1\" 2>&1 >frames | sed 's/ @ 0x[0-9a-f]*//;s/^\\[ WARN[^]]*//'; cat frames",
            &program,
            way,
        ];
        fresh();
        let plain = sandbox.plain(&command);
        assert_eq!(text(&plain.stdout).contains("[mjpeg]"), way != "raw", "{plain:?}");
        fresh();
        let ran = sandbox.aided(&["--threads", "2"], &command).like(&plain);
        assert!(!regions_with(&ran, "cv::VideoCapture::read").is_empty(), "{way}: {:#}", ran.report);
    }
}

#[test]
fn a_video_passes_through_a_fused_chain_unchanged() {
    let (sandbox, program) = with_opencv("video");
    sandbox.plain(&[&program, "50", "320", "240", "make"]);
    let command = ["sh", "-c", "\"$0\" 50 320 240 hog && cksum output.avi", &program];
    let ran = sandbox.aided(&["--threads", "2"], &command).like(&sandbox.plain(&command));
    assert!(longest_chain(&ran) >= 10 && !regions_with(&ran, "cv::VideoWriter::write").is_empty(), "{:#}", ran.report);
}

#[test]
fn a_users_entry_needs_no_rebuild_and_a_wrong_one_is_caught() {
    let (sandbox, example) = (Sandbox::new(), root().join("examples/catalogue"));
    sandbox.build(&example.join("tone.c"), "gcc -O2 -shared -fPIC", "libtone.so");
    let program = sandbox.build(&example.join("player.c"), "gcc -O2 -L. -ltone -Wl,-rpath,$ORIGIN", "player");
    let (plain, entry) = (sandbox.plain(&[&program]), fs::read_to_string(example.join("tone.toml")).unwrap());
    let run = |text: &str| {
        fs::write(sandbox.path("own.toml"), text).unwrap();
        sandbox.aided(&["--catalogue", "own.toml"], &[&program]).like(&plain)
    };
    assert!(regions_with(&run(&entry), "compress")[0]["launches"].as_u64().unwrap() > 300);
    assert!(run(&entry.replace("sqrt(1f32", "sqrt(2f32")).says("another result"));
    let complaint = text(&sandbox.aided(&["--catalogue", "own.toml", "--verify"], &[&program]).output.stderr);
    assert!(complaint.contains("your kernel for") && !complaint.contains("bug"), "{complaint}");
    for (mistake, says) in [
        (entry.replace("float gain", "real gain"), "own.toml: line 6: `real` is not one of"),
        (entry.replace("scalar gain: f32", "scalar gain: f64"), "line 7: in the kernel, line 9"),
        (entry.replace("samples[at]", "samples[at + 1]"), "leaves `samples`"),
        (entry.replace("int count", "int number"), "the size `count` is no"),
        (entry.replace("version = 1", "version = 2"), "line 1: this Outboard reads version 1"),
    ] {
        fs::write(sandbox.path("own.toml"), mistake).unwrap();
        let output = sandbox.outboard(&["run", "--catalogue", "own.toml", "--", &program]);
        assert!(
            output.status.code() == Some(125) && output.stdout.is_empty() && text(&output.stderr).contains(says),
            "{output:?}"
        );
    }
}
