//! The host's side of the serial link. It sends one frame at a time, again and again until that is answered.

use super::frames::{Decoder, encode};
use super::top::{MAX_TARGETS, QUEUE_BYTES};
use super::{Line, Parity};
use crate::design::Channel;
use crate::{Design, Hardware, Job};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::termios::{self, ControlModes, OptionalActions, QueueSelector};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// With one byte in a thousand damaged, three exchanges in four still get through.
const FRAME_BYTES: usize = 256;
const START: u8 = 0;
const WRITE: u8 = 0x40;
const PUSH: u8 = 0x80;
const PULL: u8 = 0xc0;
/// The wait for an answer, beyond its time on the wire. It doubles while the port is silent.
const FIRST_WAIT: Duration = Duration::from_millis(40);
const LONGEST_WAIT: Duration = Duration::from_millis(640);
const DEAD_AFTER: Duration = Duration::from_secs(5);

pub struct Serial {
    path: PathBuf,
    port: File,
    line: Line,
    /// Of the designs on the board, in order.
    ids: Vec<u32>,
    sequence: u8,
    /// The commands that are still to be sent, and how many bytes they will pull.
    commands: Vec<u8>,
    expected: usize,
    pulled: Vec<u8>,
}

fn open_port(path: &Path, line: Line) -> io::Result<File> {
    let port =
        rustix::fs::open(path, OFlags::RDWR | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?;
    let mut settings = termios::tcgetattr(&port).map_err(|_| io::Error::other("it is no serial port"))?;
    settings.make_raw();
    settings.set_speed(line.baud)?;
    let modes = &mut settings.control_modes;
    modes.insert(ControlModes::CLOCAL | ControlModes::CREAD);
    modes.remove(ControlModes::CRTSCTS);
    modes.set(ControlModes::PARENB, line.parity != Parity::None);
    modes.set(ControlModes::PARODD, line.parity == Parity::Odd);
    modes.set(ControlModes::CSTOPB, line.stop_bits == 2);
    settings.input_modes.remove(termios::InputModes::IXOFF);
    termios::tcsetattr(&port, OptionalActions::Now, &settings)?;
    termios::tcflush(&port, QueueSelector::IOFlush)?;
    Ok(port.into())
}

/// The beats of the channel that pass before a step.
fn beats_before(channel: &Channel, step: i64) -> usize {
    let (mut low, mut high) = (0, channel.walk.beats());
    while low < high {
        let middle = (low + high) / 2;
        if channel.step_of(middle) < step { low = middle + 1 } else { high = middle }
    }
    low as usize
}

impl Serial {
    pub fn open(path: &Path, line: Line) -> Result<Serial, String> {
        let port =
            open_port(path, line).map_err(|why| format!("the port {} cannot be opened: {why}", path.display()))?;
        let (ids, sequence, commands, expected, pulled) = Default::default();
        let mut serial = Serial { path: path.into(), port, line, ids, sequence, commands, expected, pulled };
        serial.ids = serial.exchange()?.as_chunks().0.iter().map(|id| u32::from_le_bytes(*id)).collect();
        Ok(serial)
    }

    fn is_ready(&self, events: PollFlags, wait: Duration) -> io::Result<bool> {
        let timeout = Timespec::try_from(wait).map_err(io::Error::other)?;
        Ok(rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&self.port, events)], Some(&timeout)))? > 0)
    }

    /// The error is for a port that has failed, and `None` for an answer that is damaged or late.
    fn attempt(&mut self, frame: &[u8], wait: Duration) -> io::Result<Option<Vec<u8>>> {
        let (mut unsent, mut decoder, mut buffer) = (frame, Decoder::default(), [0; 512]);
        while !unsent.is_empty() && self.is_ready(PollFlags::OUT, wait)? {
            unsent = &unsent[self.port.write(unsent)?..];
        }
        let deadline = Instant::now() + DEAD_AFTER + wait;
        while self.is_ready(PollFlags::IN, wait)? && Instant::now() < deadline {
            let count =
                Some(self.port.read(&mut buffer)?).filter(|count| *count > 0).ok_or(io::ErrorKind::UnexpectedEof)?;
            let frames: Vec<_> = buffer[..count].iter().filter_map(|byte| decoder.push(*byte)).collect();
            let is_damaged = frames.last() == Some(&None);
            match frames.into_iter().flatten().find(|payload| payload.first() == Some(&self.sequence)) {
                None if !is_damaged => {}
                answer => return Ok(answer.map(|payload| payload[1..].to_vec())),
            }
        }
        Ok(None)
    }

    fn exchange(&mut self) -> Result<Vec<u8>, String> {
        let frame = encode(&[&[self.sequence], &std::mem::take(&mut self.commands)[..]].concat());
        let on_wire = Duration::from_secs_f64(self.line.seconds(frame.len() as u64 + 16));
        let (deadline, mut wait) = (Instant::now() + DEAD_AFTER + 16 * on_wire, FIRST_WAIT);
        while Instant::now() < deadline {
            let answer = self
                .attempt(&frame, on_wire + wait)
                .map_err(|why| format!("the port {} has failed: {why}", self.path.display()))?;
            if let Some(answer) = answer {
                self.sequence = self.sequence % u8::MAX + 1;
                return Ok(answer);
            }
            wait = LONGEST_WAIT.min(2 * wait);
        }
        Err(format!(
            "nothing answers on the port {} at {}: check the cable, the bitstream and the rate",
            self.path.display(),
            self.line
        ))
    }

    fn flush(&mut self) -> Result<(), String> {
        let (answer, expected) = (self.exchange()?, std::mem::take(&mut self.expected));
        self.pulled.extend(&answer);
        if answer.len() == expected {
            Ok(())
        } else {
            Err(format!("the design on the port {} has hung; load its bitstream again", self.path.display()))
        }
    }

    /// Sends the frame if it has no room for so many bytes more. Gives the room that it has then.
    fn room(&mut self, least: usize) -> Result<usize, String> {
        if self.commands.len() + self.expected + least > FRAME_BYTES {
            self.flush()?;
        }
        Ok(FRAME_BYTES - self.commands.len() - self.expected)
    }

    fn write(&mut self, design: u8, mut words: &[(u32, u32)]) -> Result<(), String> {
        while let Some((first, _)) = words.first() {
            let most = (self.room(9)? - 5) / 4;
            let count = words.iter().zip(*first..).take(most).take_while(|(own, next)| own.0 == *next).count();
            self.commands.extend([WRITE | design, count as u8 - 1].iter().chain(&first.to_le_bytes()[..3]));
            self.commands.extend(words.split_off(..count).into_iter().flatten().flat_map(|word| word.1.to_le_bytes()));
        }
        Ok(())
    }

    /// Pushes the bytes, or with none pulls so many.
    fn transfer(&mut self, stream: u8, mut count: usize, mut bytes: Option<&[u8]>) -> Result<(), String> {
        while count > 0 {
            let part = count.min(self.room(3)? - 2);
            self.commands.extend([if bytes.is_some() { PUSH } else { PULL } | stream, (part - 1) as u8]);
            match &mut bytes {
                Some(bytes) => self.commands.extend(bytes.split_off(..part).unwrap_or_default()),
                None => self.expected += part,
            }
            count -= part;
        }
        Ok(())
    }

    fn position(&self, design: &Design) -> Result<usize, String> {
        let other = || {
            format!(
                "the board on the port {} holds another design: load the bitstream that `outboard synth` makes for this one",
                self.path.display()
            )
        };
        self.ids.iter().position(|id| *id == design.id as u32).ok_or_else(other)
    }
}

impl Hardware for Serial {
    fn prepare(&mut self, design: &Design) -> Result<(), String> {
        self.position(design).map(drop)
    }

    /// Goes through the run in spans of steps whose beats fit the queues: first all that goes in, then all that comes out.
    fn run(&mut self, design: &Design, job: &Job) -> Result<(Vec<Vec<u8>>, u64), String> {
        let (number, interface) = (self.position(design)?, &design.interface);
        let (first_stream, mut step, mut pulls) = (number * (MAX_TARGETS / self.ids.len()), 0, Vec::new());
        self.write(number as u8, &job.writes)?;
        self.room(1)?;
        self.commands.push(START | number as u8);
        while step < interface.steps {
            let fills = |channel: &Channel| {
                let beat = (beats_before(channel, step) + (QUEUE_BYTES / channel.beat_bytes()).max(1)) as i64;
                (beat < channel.walk.beats()).then(|| channel.step_of(beat))
            };
            let end =
                interface.inputs.iter().chain(&interface.outputs).filter_map(fills).min().unwrap_or(interface.steps);
            let span = |channel: &Channel| {
                beats_before(channel, step) * channel.beat_bytes()..beats_before(channel, end) * channel.beat_bytes()
            };
            for (at, (channel, bytes)) in interface.inputs.iter().zip(&job.inputs).enumerate() {
                self.transfer((first_stream + at) as u8, span(channel).len(), Some(&bytes[span(channel)]))?;
            }
            for (at, channel) in interface.outputs.iter().enumerate() {
                self.transfer((first_stream + at) as u8, span(channel).len(), None)?;
                pulls.push((at, span(channel).len()));
            }
            step = end;
        }
        self.flush()?;
        let (mut outputs, mut pulled) =
            (vec![Vec::new(); interface.outputs.len()], std::mem::take(&mut self.pulled).into_iter());
        pulls.into_iter().for_each(|(at, count)| outputs[at].extend(pulled.by_ref().take(count)));
        Ok((outputs, 0))
    }
}
