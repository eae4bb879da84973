//! Tracing library calls, and editing, following and drawing the flow.

mod support;

use outboard_flow::{Call, Flow};
use outboard_planner::Placement;
use std::fs;
use support::{OPENCV, Sandbox, root, text, with_opencv};

fn trace(sandbox: &Sandbox, options: &[&str], command: &[&str]) -> (String, Flow) {
    let traced = sandbox.outboard(&[&["trace", "-o", "app.flow"], options, &["--"], command].concat());
    assert_eq!(traced.stdout, sandbox.plain(command).stdout);
    let source = fs::read_to_string(sandbox.path("app.flow")).unwrap();
    (source.clone(), Flow::parse(&source).unwrap())
}

fn named<'a>(flow: &'a Flow, function: &str) -> Vec<&'a Call> {
    flow.calls.iter().filter(|call| call.function == function).collect()
}

fn first(list: &[String]) -> &str {
    Call::buffers(list).next().unwrap()
}

#[test]
fn the_frame_loop_is_folded_and_outputs_feed_inputs() {
    let (sandbox, program) = with_opencv("vision");
    let script = root().join("benches/programs/hog.py");
    for command in [
        &[&program, "900", "64", "48", "hog-local"][..],
        &["/usr/bin/python3", script.to_str().unwrap(), "900", "64", "48"],
    ] {
        let (source, flow) = trace(&sandbox, &[], command);
        let (grey, sobels, polar) =
            (named(&flow, "cv::cvtColor")[0], named(&flow, "cv::Sobel"), named(&flow, "cv::cartToPolar")[0]);
        assert!(flow.calls.iter().filter(|call| call.count > 800).count() == 10 && sobels.len() == 2, "{source}");
        assert!(
            sobels.iter().all(|sobel| first(&sobel.reads) == first(&grey.writes))
                && sobels[1].arguments.contains("dx=0 dy=1")
        );
        assert!(Call::buffers(&polar.reads).eq(sobels.iter().map(|sobel| first(&sobel.writes))), "{source}");
        let frame = flow.buffers.iter().find(|buffer| buffer.name == first(&grey.reads)).unwrap();
        assert_eq!((frame.width, frame.height, frame.depth.as_str(), frame.channels), (64, 48, "8U", 3));
    }
}

#[test]
fn changed_pixels_in_place_calls_and_submatrices_are_told_apart() {
    let sandbox = Sandbox::new();
    let program = sandbox.build(&root().join("tests/programs/meddling.cpp"), &format!("gcc -O2 {OPENCV}"), "meddling");
    let (source, flow) = trace(&sandbox, &["--data"], &[&program, "between"]);
    let from = |name: &str| flow.buffers.iter().find(|buffer| buffer.name == name).unwrap().from.as_deref();
    let (grey, absdiff, adds) =
        (named(&flow, "cv::cvtColor")[0], named(&flow, "cv::absdiff")[0], named(&flow, "cv::add"));
    assert_eq!(from(first(&named(&flow, "cv::Sobel")[1].reads)), Some(first(&grey.writes)), "{source}");
    assert_eq!(first(&absdiff.reads), first(&adds[0].writes));
    assert_eq!(from(first(&adds[1].reads)), Some(first(&absdiff.writes)));
    let samples: Vec<&str> = Call::buffers(&adds[1].samples).collect();
    let check = "import numpy, sys; a, b, c = map(numpy.load, sys.argv[1:]); print(c.shape, (a + b == c).all())";
    assert_eq!(
        text(&sandbox.plain(&[&["/usr/bin/python3", "-c", check], &samples[..]].concat()).stdout),
        "(100, 200, 1) True\n"
    );
}

#[test]
fn a_flow_is_obeyed_however_it_was_saved() {
    let (sandbox, program) = with_opencv("vision");
    let command = [&program, "20", "320", "200", "hog"];
    let (plain, (source, mut flow)) = (sandbox.plain(&command), trace(&sandbox, &[], &command));
    let position = flow.calls.iter().position(|call| call.function == "cv::cartToPolar").unwrap();
    flow.calls[position].run = Placement::Original;
    let edited = flow.to_toml();
    let wide: Vec<u8> = "\u{feff}".encode_utf16().chain(edited.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    for variant in [
        edited.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{}", edited.replace(" = ", "\t=\t")).into_bytes(),
        wide,
    ] {
        fs::write(sandbox.path("edited.flow"), variant).unwrap();
        let ran = sandbox.aided(&["--flow", "edited.flow"], &command).like(&plain);
        let accelerated = ran.regions().iter().filter(|region| region["status"] == "accelerated");
        let mut lengths: Vec<usize> =
            accelerated.filter_map(|region| Some(region["calls"].as_array()?.len())).collect();
        lengths.sort_unstable();
        assert!(lengths.ends_with(&[3, 6]) && ran.says("the flow file keeps the original"), "{:#}", ran.report);
    }
    let kernel = "outboard 1 kernel sevens { size height, width out dst: i8[height, width] for y in height { for x in width { dst[y, x] = 7i8 } } }";
    fs::write(sandbox.path("sevens.kernel"), kernel).unwrap();
    let mut flow = Flow::parse(&source).unwrap();
    flow.calls.iter_mut().find(|call| call.function == "cv::divide").unwrap().kernel = Some("sevens.kernel".into());
    fs::write(sandbox.path("own.flow"), flow.to_toml()).unwrap();
    let ran = sandbox.aided(&["--flow", "own.flow"], &command);
    let sum: i64 = text(&ran.output.stdout).lines().last().unwrap().parse().unwrap();
    assert!(ran.launches() > 0 && sum >= 7 * 16 && ran.output.stdout != plain.stdout, "{:#}", ran.report);
    let verified = sandbox.aided(&["--flow", "own.flow", "--verify"], &command);
    let complaint = text(&verified.output.stderr);
    assert_eq!(verified.output.stdout, plain.stdout);
    assert!(complaint.contains("from your own flow") && !complaint.contains("bug"), "{complaint}");
}

#[test]
fn stages_can_be_moved() {
    let (sandbox, program) = with_opencv("video");
    sandbox.plain(&[&program, "40", "640", "360", "make"]);
    let command = [&program, "40", "640", "360", "serial"];
    let (plain, (source, mut flow)) = (sandbox.plain(&command), trace(&sandbox, &[], &command));
    assert_eq!(named(&flow, "cv::medianBlur")[0].stage, Some(1), "{source}");
    for (stages, ahead) in [([Some(1), Some(1), Some(1)], 3), ([Some(1), Some(2), None], 2), ([None; 3], 0)] {
        flow.calls
            .iter_mut()
            .filter(|call| !call.function.contains("Video"))
            .zip(stages)
            .for_each(|(call, stage)| call.stage = stage);
        fs::write(sandbox.path("moved.flow"), flow.to_toml()).unwrap();
        let ran = sandbox.aided(&["--threads", "2", "--flow", "moved.flow"], &command).like(&plain);
        let pipeline = ran.regions().iter().find(|region| region["method"] == "run ahead");
        assert_eq!(pipeline.map_or(0, |region| region["calls"].as_array().unwrap().len()), ahead, "{:#}", ran.report);
    }
}

#[test]
fn a_flow_with_a_mistake_is_refused_before_the_start_with_its_line() {
    let (sandbox, program) = with_opencv("vision");
    let command = [&program, "5", "64", "48", "hog"];
    let source = trace(&sandbox, &[], &command).0;
    let refusal = |flow: &str, command: &[&str]| {
        fs::write(sandbox.path("bad.flow"), flow).unwrap();
        let output = sandbox.outboard(&[&["run", "--flow", "bad.flow", "--"], command].concat());
        assert!(output.status.code() == Some(125) && output.stdout.is_empty(), "{output:?}");
        text(&output.stderr)
    };
    for (old, new, says) in [
        ("\nrun = \"auto\"", "\nrun = \"gpu2\"", "`gpu2` is not one of auto, cpu, gpu, remote, fpga, original"),
        ("\nrun = \"auto\"", "\nrnu = \"cpu\"", "unknown field `rnu`"),
        ("\nrun = \"auto\"", "\nrun = \"cpu\"", "`cv::extractChannel` has no kernel"),
        ("\nrun = \"auto\"", "\nkernel = \"gone.kernel\"", "gone.kernel: it cannot be read"),
        ("\nrun = \"auto\"", "\nstage = 0", "stages count up from 1"),
        ("\nfunction = \"cv::Sobel\"", "\nfunction = \"cv::Sobol\"", "no function `cv::Sobol`"),
        ("\nreads = [\"src=b1\"]", "\nreads = [\"src=b99\"]", "no buffer `b99`"),
        ("\nat = \"vision+", "\nat = \"other+", "`other` is not one of the modules"),
        ("\nversion = 1", "\nversion = 7", "reads version 1"),
        ("\ncount = ", "\ncount ", ""),
    ] {
        let line = source[..source.find(old).unwrap_or_else(|| panic!("{old}: {source}"))].lines().count() + 1;
        let line = line + usize::from(source[..source.find(old).unwrap()].ends_with('\n'));
        let message = refusal(&source.replacen(old, new, 1), &command);
        assert!(message.contains(&format!("bad.flow: line {line}: ")) && message.contains(says), "{line}: {message}");
    }
    assert!(refusal(&source, &["echo", "ran"]).contains("made for another binary"));
    assert!(refusal("", &command).contains("line 1: `version = 1` is missing"));
}

#[test]
fn show_draws_the_flow_and_names_stay_text() {
    let sandbox = Sandbox::new();
    let program =
        sandbox.build(&root().join("benches/programs/vision.cpp"), &format!("gcc -O2 {OPENCV}"), "<b>\"&amp\\");
    trace(&sandbox, &[], &[&program, "5", "64", "48", "hog"]);
    assert!(text(&sandbox.outboard(&["show"]).stdout).contains("cpu, fused"));
    for picture in ["own.svg", "graph.dot"] {
        assert!(sandbox.outboard(&["show", "app.flow", "-o", picture]).status.success());
    }
    assert!(sandbox.plain(&["dot", "-Tsvg", "-o", "graph.svg", "graph.dot"]).status.success());
    for picture in ["own.svg", "graph.svg"] {
        let read = "import sys, xml.etree.ElementTree as tree; print(*tree.parse(sys.argv[1]).getroot().itertext())";
        let words = text(&sandbox.plain(&["python3", "-c", read, picture]).stdout);
        assert!(
            ["<b>\"&amp\\", "cv::cartToPolar", "cpu, fused", "64×48 32FC1"].iter().all(|word| words.contains(word)),
            "{words}"
        );
    }
    assert!(text(&sandbox.outboard(&["show", "-o", "picture.png"]).stderr).contains(".html, .svg or .dot"));
}

#[test]
fn opengl_calls_are_traced_and_found_not_worth_it() {
    let sandbox = Sandbox::new();
    let program = sandbox.build(&root().join("tests/programs/rotating.c"), "gcc -O2 -lOSMesa -lGLU", "rotating");
    let (source, flow) = trace(&sandbox, &[], &[&program]);
    // Two libraries define three of them, so those are hooked once their first call has bound them.
    for function in ["glLoadIdentity", "gluLookAt", "glLightfv", "glRotatef"] {
        let [call] = named(&flow, function)[..] else { panic!("{source}") };
        assert!(call.count >= 199 && call.note.as_ref().unwrap().contains("less time than off-loading"), "{source}");
    }
    assert!(named(&flow, "gluLookAt")[0].arguments.ends_with("up_z=0.25") && flow.calls.len() == 4);
}
