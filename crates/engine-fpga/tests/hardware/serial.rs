//! The serial link: the host's own code, against the Verilated board behind a pseudo-terminal.

use crate::support::{STORE, conforms, dense, designs, kernel, launch, lint, on};
use outboard_conformance::board::Board;
use outboard_conformance::{Trial, examples};
use outboard_engine_fpga::serial::{Line, Serial, top};
use outboard_engine_fpga::{Fpga, Source, tools, with_library};

const CLOCK: u64 = 100_000_000;

fn sobel() -> String {
    examples().next().unwrap().text
}

/// A board with a dense layer and a Sobel filter on it.
fn board(line: Line, clock_error: f64, rarity: u32) -> (Board, Fpga) {
    let designs = [designs(&dense(&[64, 10]), &[]), designs(&sobel(), &[20, 70])].map(|own| own.unwrap().remove(0));
    let sources = top(&designs.each_ref(), CLOCK, line).unwrap();
    lint(&sources);
    let board = Board::new(&sources, CLOCK as f64 * (1.0 + clock_error), line, rarity, &mut { STORE });
    let fpga = on(Serial::open(board.port.as_ref(), line).unwrap());
    (board, fpga)
}

#[test]
fn a_clock_may_be_two_percent_off() {
    for (line, error) in [("3000000", 0.02), ("3000000", -0.02), ("2000000,8E2", -0.02)] {
        let (_board, mut fpga) = board(line.parse().unwrap(), error, 0);
        conforms(&mut fpga, &dense(&[64, 10]), &[]);
    }
}

#[test]
fn damaged_frames_are_sent_again() {
    let (mut board, mut fpga) = board(Line::at(3_000_000), 0.0, 1000);
    conforms(&mut fpga, &sobel(), &[20, 70]);
    conforms(&mut fpga, &dense(&[64, 10]), &[]);
    assert!(board.counters().faults >= 10);
}

#[test]
fn weights_are_sent_once_and_frames_add_little() {
    let (line, text) = (Line::at(3_000_000), dense(&[64, 10]));
    let ((mut board, mut fpga), given) = (board(line, 0.0, 0), Trial::new(&kernel(&text), &[], 1, false).given);
    let mut bytes_after_a_run = || (launch(&mut fpga, &text, &given).unwrap(), board.counters().bytes).1;
    let (first, second) = (bytes_after_a_run(), bytes_after_a_run());
    assert!(first > 4 * 640 && (148..=177).contains(&(second - first)), "{first} {second}");
}

#[test]
fn a_dead_link_and_another_design_are_named() {
    let (board, mut fpga) = board(Line::at(3_000_000), 0.0, 0);
    let (port, attempt) = (board.port.clone(), |fpga: &mut Fpga, text: String| {
        launch(fpga, &text, &Trial::new(&kernel(&text), &[], 0, false).given)
    });
    assert!(
        attempt(&mut fpga, dense(&[32, 10])).unwrap_err().to_string().contains(&format!("{port} holds another design"))
    );
    drop(board);
    assert!(
        attempt(&mut fpga, dense(&[64, 10])).unwrap_err().to_string().contains(&format!("the port {port} has failed"))
    );
    assert!(
        Serial::open("/dev/null".as_ref(), Line::at(9600))
            .err()
            .unwrap()
            .to_string()
            .contains("/dev/null cannot be opened: it is no serial port")
    );
}

#[test]
fn a_silent_board_is_given_up() {
    let (line, designs) = (
        Line::at(3_000_000),
        [designs(&dense(&[64, 10]), &[]), designs(&sobel(), &[20, 70])].map(|own| own.unwrap().remove(0)),
    );
    let board = Board::new(&top(&designs.each_ref(), CLOCK, line).unwrap(), CLOCK as f64, line, 1, &mut { STORE });
    assert!(
        Serial::open(board.port.as_ref(), line)
            .err()
            .unwrap()
            .to_string()
            .contains(&format!("nothing answers on the port {}", board.port))
    );
}

#[test]
fn the_uart_takes_every_framing_of_character() {
    let sources = with_library(vec![Source::new("uart_test", include_str!("../../../../tests/hardware/uart_test.v"))]);
    let scratch = tools::Scratch::new(&sources).unwrap();
    tools::run("iverilog", &[vec!["-g2012"], scratch.files()].concat(), scratch.path()).unwrap();
    assert!(tools::run("vvp", &["a.out"], scratch.path()).unwrap().contains("PASS"));
}
