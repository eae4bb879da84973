//! `outboard show` on reports: the page as Chromium lays it out, and files that are no reports.

mod support;

use serde_json::{Value, json};
use std::fs;
use support::hardware::place_tasks;
use support::{Sandbox, is_root, root, text, with_opencv};

/// A file's name, which becomes that of the program and of its regions.
const HOSTILE: &str = "<img src=x onerror=alert(1)>\"'&amp;{{7}}";
const BREAKOUT: &str = "</pre></title></text></svg></style><script>alert(1)</script><img src=x>\" onclick=\"alert(1)";

/// Shows the page in a frame, and prints what became of it as the bytes of some JSON, which HTML leaves alone.
const PROBE: &str = r#"<!doctype html><iframe src="page.html" width="1200" height="900" onload="
    const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
    const isActive = own => own.matches('script, img, link, iframe, [src], [href]:not([href^=\'#\'])')
        || own.getAttributeNames().some(name => name.startsWith('on'));
    all('details').forEach(own => own.open = true);
    const found = {
        text: page.body.innerText,
        sections: all('section').map(own => own.id),
        active: all('*').filter(isActive).map(own => own.outerHTML),
        overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
        bars: all('#time .bar > span').map(own => own.offsetWidth / own.parentNode.offsetWidth),
        spans: all('.timeline > span').map(own => own.offsetLeft),
        lines: all('svg path').length,
    };
    document.body.textContent = '@' + new TextEncoder().encode(JSON.stringify(found)) + '@';
"></iframe>"#;

/// The page for a file, which must be inert and fit its window. A copy stays in `target/tmp/pages`, to look at.
fn page(sandbox: &Sandbox, file: &str, name: &str) -> Value {
    let shown = sandbox.outboard(&["show", file, "-o", "page.html"]);
    assert!(shown.status.success(), "{shown:?}");
    let kept = concat!(env!("CARGO_TARGET_TMPDIR"), "/pages");
    fs::create_dir_all(kept).and_then(|()| fs::copy(sandbox.path("page.html"), format!("{kept}/{name}.html"))).unwrap();
    fs::write(sandbox.path("probe.html"), PROBE).unwrap();
    let mut chromium = sandbox.command("chromium");
    chromium.args(["--headless", "--disable-gpu", "--no-first-run", "--allow-file-access-from-files", "--dump-dom"]);
    chromium.args([
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]);
    chromium.arg("--host-resolver-rules=MAP * ~NOTFOUND");
    chromium.args(is_root().then_some("--no-sandbox")).arg(format!("--user-data-dir={}", sandbox.path("browser")));
    let output = chromium.arg(format!("file://{}", sandbox.path("probe.html"))).output().expect("chromium is needed");
    let dom = text(&output.stdout);
    let bytes: Vec<u8> = dom.split('@').nth(1).unwrap_or_default().split(',').flat_map(str::parse).collect();
    let found: Value = serde_json::from_slice(&bytes).unwrap_or_else(|_| panic!("{output:?}"));
    assert!(found["active"] == json!([]) && found["overflows"] == false, "{found:#}");
    found
}

fn assert_says(found: &Value, phrases: &[&str]) {
    let text = found["text"].as_str().unwrap();
    phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "`{phrase}` is not in:\n{text}"));
}

/// Adds markup to every text but those that choose a form, and wants it back as text.
fn assert_stays_text(sandbox: &Sandbox, mut report: Value) {
    fn spoil(value: &mut Value) {
        match value {
            Value::String(text) => *text += BREAKOUT,
            Value::Array(list) => list.iter_mut().for_each(spoil),
            Value::Object(fields) => {
                let is_network = fields.contains_key("operators") || fields.contains_key("busy_seconds");
                let is_free =
                    |name: &str| !(["status", "way", "run"].contains(&name) || is_network && name == "engine");
                fields.iter_mut().filter(|field| is_free(field.0)).for_each(|field| spoil(field.1));
            }
            _ => {}
        }
    }
    spoil(&mut report);
    fs::write(sandbox.path("spoiled.json"), report.to_string()).unwrap();
    assert_says(&page(sandbox, "spoiled.json", "spoiled"), &[BREAKOUT]);
}

fn read(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_slice(&fs::read(sandbox.path(name)).unwrap()).unwrap()
}

#[test]
fn a_run_shows_kernels_schedules_gains_and_reasons_also_from_the_cache() {
    let sandbox = Sandbox::new();
    let hot = sandbox.build(&root().join("benches/programs/product_ijk.c"), "gcc -O2", HOSTILE);
    let cold = sandbox.build(&root().join("tests/cases/decline/linked_list.c"), "gcc -O2", "list");
    let command = ["sh", "-c", "\"$0\" 601 && \"$1\"", &hot, &cold];
    let (first, mut report) = (sandbox.aided(&[], &command).report, sandbox.aided(&[], &command).report);
    let has_listing =
        |report: &Value| report["regions"].as_array().unwrap().iter().any(|own| own["schedule"].is_string());
    assert!(has_listing(&first) && has_listing(&report), "{first:#}\n{report:#}");
    for (field, value) in [("caller", "outer_solver"), ("source", "solver.c:17"), ("hint", "Try an array.")] {
        report["regions"][0][field] = value.into();
    }
    fs::write(sandbox.path("report.json"), report.to_string()).unwrap();
    let found = page(&sandbox, "report.json", "run");
    assert_eq!(found["sections"], json!(["time", "regions"]));
    assert_says(&found, &[&format!("{HOSTILE}+0x"), "Gain, estimated", "kernel nest_", "lanes of", "linked list"]);
    assert_says(&found, &["outer_solver", "solver.c:17", "Try an array."]);
    let (bars, regions) = (found["bars"].as_array().unwrap(), report["regions"].as_array().unwrap());
    for (bar, region) in bars[bars.len() - regions.len()..].iter().zip(regions) {
        assert!((bar.as_f64().unwrap() - region["share"].as_f64().unwrap()).abs() < 0.01, "{found:#}");
    }
    assert!(text(&sandbox.outboard(&["show", "report.json"]).stdout).contains("accelerated: "));
    assert_stays_text(&sandbox, report);

    assert!(sandbox.outboard(&["trace", "--report", "trace.json", "-o", "hot.flow", &hot, "601"]).status.success());
    assert_says(
        &page(&sandbox, "trace.json", "trace"),
        &["Speed-up from proofs, at most", "can be accelerated", "kernel nest_"],
    );
    assert_says(&page(&sandbox, "hot.flow", "loops"), &[HOSTILE, "kernel nest_"]);
}

#[test]
fn a_video_shows_its_flow_its_pipeline_and_its_hardware() {
    let (sandbox, program) = with_opencv("video");
    let sandbox = sandbox.for_hardware();
    sandbox.plain(&[&program, "40", "320", "192", "make"]);
    let command = [&program, "40", "320", "192", "hog"];
    sandbox.trace(&command, |flow| place_tasks(flow, &[0, 2]));
    assert_says(&page(&sandbox, "app.flow", "flow"), &["cv::cartToPolar", "fpga, fused, stage 1", "outboard 1"]);
    let report = sandbox.aided(&["--flow", "app.flow", "--threads", "3"], &command).report;
    fs::write(sandbox.path("report.json"), report.to_string()).unwrap();
    let found = page(&sandbox, "report.json", "video");
    assert_eq!(found["sections"], json!(["time", "regions", "pipeline", "hardware", "flow"]));
    assert_says(&found, &["say nothing about hardware", "Stage 1, simulated FPGA", "100 MHz", "fpga, fused, stage 1"]);
    assert!(!found["text"].as_str().unwrap().contains("Speed-up"));
    let spans = found["spans"].as_array().unwrap();
    assert!(spans.len() == 16 * 5 && spans.iter().any(|left| left.as_u64() > Some(300)), "{spans:?}");
    assert!(sandbox.outboard(&["show", "report.json", "-o", "flow.svg"]).status.success());
    assert_stays_text(&sandbox, report);
}

#[test]
fn the_flow_of_a_run_has_each_call_where_it_ran() {
    let (sandbox, program) = with_opencv("vision");
    let ran = sandbox.aided(&["--exclude", "cv::cartToPolar"], &[&program, "40", "320", "200", "hog"]);
    let calls = ran.report["flow"]["calls"].as_array().unwrap();
    let on_cores = calls.iter().filter(|call| call["run"] == "cpu").count();
    let polar = calls.iter().find(|call| call["function"] == "cv::cartToPolar").unwrap();
    assert!(on_cores == 9 && polar["run"] == "original", "{:#}", ran.report["flow"]);
}

#[test]
fn a_network_shows_its_layers_and_a_synthesis_its_resources() {
    let sandbox = Sandbox::new().for_hardware();
    let [model, digits, labels] = ["lenet.onnx", "digits.idx.gz", "labels.idx.gz"]
        .map(|name| root().join("examples/lenet").join(name).to_str().unwrap().to_owned());
    let options = ["--labels", &labels, "--place=Gemm=fpga", "--precision=fix16", "--report=report.json"];
    let inferred = sandbox.outboard(&[&["infer", &model, &digits], &options[..]].concat());
    let (found, report) = (page(&sandbox, "report.json", "network"), read(&sandbox, "report.json"));
    assert_eq!(found["sections"], json!(["time", "engines", "precision", "hardware", "regions"]));
    assert_says(&found, &["lenet.onnx", "Accuracy", "Conv + Relu", "fpga, simulated", "outboard 1", "lanes of"]);
    assert_eq!(found["lines"], report["regions"].as_array().unwrap().len() - 1);
    assert!(text(&inferred.stderr).ends_with(&text(&sandbox.outboard(&["show", "report.json"]).stdout)));
    assert_stays_text(&sandbox, report);

    let summary = sandbox.synth(&model, "nexys-a7-100t", &[]);
    assert_says(&page(&sandbox, "out/resources.json", "synthesis"), &["Nexys A7", "of 63,400", "not routed"]);
    assert_stays_text(&sandbox, summary);
}

#[test]
fn what_is_no_report_is_refused_with_the_cause() {
    let sandbox = Sandbox::new();
    let empty = sandbox.aided(&[], &["true"]).report;
    let with = |field: &str, value: Value| {
        let mut report = empty.clone();
        report[field] = value;
        report.to_string()
    };
    for (contents, output, says) in [
        (String::new(), "out.html", "not valid JSON"),
        ("{\"version\": 1,".into(), "out.html", "line 1"),
        ("{\"name\": 1}".into(), "out.html", "outboard run --report"),
        (with("version", json!(2)), "out.html", "reads version 1, and not 2"),
        (with("seconds", json!("long")), "out.html", "damaged: invalid type"),
        (with("regions", json!([{}])), "out.html", "missing field"),
        (empty.to_string(), "out.svg", "no library calls to draw"),
        (empty.to_string(), "out.pdf", ".html, .svg or .dot"),
    ] {
        fs::write(sandbox.path("bad.json"), contents).unwrap();
        let refused = sandbox.outboard(&["show", "bad.json", "-o", output]);
        assert!(refused.status.code() == Some(125) && text(&refused.stderr).contains(says), "{refused:?}");
        assert!(!fs::exists(sandbox.path(output)).unwrap());
    }
    fs::write(sandbox.path("empty.json"), format!("\u{feff}{}", with("problems", json!(["\u{1b}[2J"])))).unwrap();
    assert_says(&page(&sandbox, "empty.json", "empty"), &["No code ran long enough"]);
    assert!(text(&sandbox.outboard(&["show", "empty.json"]).stdout).contains("?[2J"));
}
