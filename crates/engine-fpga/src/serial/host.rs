//! A board behind a serial line, as hardware: runs become commands, and commands are gathered into frames.

use super::line::Line;
use super::link::{Link, LinkError};
use super::top::{QUEUE_BYTES, streams_per_design};
use crate::design::Design;
use crate::hardware::{Finished, Hardware, Job, WordWrite};
use crate::interface::{Channel, Interface};
use outboard_engine_api::Error;
use std::ops::Range;
use std::path::Path;

/// Of a frame's commands and its answer together. With one byte in a thousand damaged, three exchanges in four still
/// get through.
const FRAME_BYTES: usize = 256;
// A command's first byte is one of these, plus the number of a design or a stream.
const START: u8 = 0;
const WRITE: u8 = 0x40;
const PUSH: u8 = 0x80;
const PULL: u8 = 0xc0;
/// The command and its count. A write also has the number of its first word.
const TRANSFER_HEAD_BYTES: usize = 2;
const WRITE_HEAD_BYTES: usize = 5;

pub struct Serial {
    link: Link,
    /// Of the designs on the board, in order.
    ids: Vec<u32>,
    /// The commands that are still to be sent.
    commands: Vec<u8>,
    /// How many bytes they will pull.
    expected: usize,
    pulled: Vec<u8>,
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

fn bytes_during(channel: &Channel, steps: &Range<i64>) -> Range<usize> {
    beats_before(channel, steps.start) * channel.beat_bytes()..beats_before(channel, steps.end) * channel.beat_bytes()
}

/// Cuts a run into spans of steps whose beats fit the board's queues.
fn spans(interface: &Interface) -> Vec<Range<i64>> {
    let mut spans = Vec::new();
    let mut start = 0;
    while start < interface.steps {
        let overflows_at = |channel: &Channel| {
            let beat = (beats_before(channel, start) + (QUEUE_BYTES / channel.beat_bytes()).max(1)) as i64;
            (beat < channel.walk.beats()).then(|| channel.step_of(beat))
        };
        let end = interface.channels().filter_map(overflows_at).min().unwrap_or(interface.steps);
        spans.push(start..end);
        start = end;
    }
    spans
}

impl Serial {
    pub fn open(path: &Path, line: Line) -> Result<Serial, LinkError> {
        let mut link = Link::open(path, line)?;
        let greeting = link.exchange(&[])?;
        let ids = greeting.as_chunks().0.iter().map(|id| u32::from_le_bytes(*id)).collect();
        Ok(Serial { link, ids, commands: Vec::new(), expected: 0, pulled: Vec::new() })
    }

    fn flush(&mut self) -> Result<(), LinkError> {
        let answer = self.link.exchange(&std::mem::take(&mut self.commands))?;
        self.pulled.extend(&answer);
        if answer.len() != std::mem::take(&mut self.expected) {
            return Err(LinkError::DesignHung { port: self.link.path.clone() });
        }
        Ok(())
    }

    /// Sends the frame if it has no room for so many bytes more. Gives the room that it has then.
    fn room(&mut self, least: usize) -> Result<usize, LinkError> {
        if self.commands.len() + self.expected + least > FRAME_BYTES {
            self.flush()?;
        }
        Ok(FRAME_BYTES - self.commands.len() - self.expected)
    }

    /// One command writes words that follow each other.
    fn write(&mut self, design: u8, mut writes: &[WordWrite]) -> Result<(), LinkError> {
        while let Some(first) = writes.first() {
            let most = (self.room(WRITE_HEAD_BYTES + 4)? - WRITE_HEAD_BYTES) / 4;
            let count = writes.iter().zip(first.word..).take(most).take_while(|(own, next)| own.word == *next).count();
            self.commands.extend([WRITE | design, count as u8 - 1]);
            self.commands.extend(&first.word.to_le_bytes()[..3]);
            self.commands.extend(writes[..count].iter().flat_map(|write| write.value.to_le_bytes()));
            writes = &writes[count..];
        }
        Ok(())
    }

    /// Begins a push or a pull of as many of the bytes as fit a frame, and says how many those are.
    fn begin_transfer(&mut self, command: u8, bytes: usize) -> Result<usize, LinkError> {
        let count = bytes.min(self.room(TRANSFER_HEAD_BYTES + 1)? - TRANSFER_HEAD_BYTES);
        self.commands.extend([command, (count - 1) as u8]);
        Ok(count)
    }

    fn push(&mut self, stream: u8, mut bytes: &[u8]) -> Result<(), LinkError> {
        while !bytes.is_empty() {
            let count = self.begin_transfer(PUSH | stream, bytes.len())?;
            self.commands.extend(&bytes[..count]);
            bytes = &bytes[count..];
        }
        Ok(())
    }

    fn pull(&mut self, stream: u8, mut bytes: usize) -> Result<(), LinkError> {
        while bytes > 0 {
            let count = self.begin_transfer(PULL | stream, bytes)?;
            self.expected += count;
            bytes -= count;
        }
        Ok(())
    }

    fn number_of(&self, design: &Design) -> Result<usize, LinkError> {
        let number = self.ids.iter().position(|id| *id == design.id as u32);
        number.ok_or_else(|| LinkError::OtherDesign { port: self.link.path.clone() })
    }
}

impl Hardware for Serial {
    fn prepare(&mut self, design: &Design) -> Result<(), Error> {
        self.number_of(design)?;
        Ok(())
    }

    /// In each span of steps, first all goes in, and then all comes out.
    fn run(&mut self, design: &Design, job: &Job) -> Result<Finished, Error> {
        let (number, interface) = (self.number_of(design)?, &design.interface);
        let first_stream = (number * streams_per_design(self.ids.len())) as u8;
        self.write(number as u8, &job.writes)?;
        self.room(1)?;
        self.commands.push(START | number as u8);
        let spans = spans(interface);
        for steps in &spans {
            for (stream, (channel, bytes)) in (first_stream..).zip(interface.inputs.iter().zip(&job.inputs)) {
                self.push(stream, &bytes[bytes_during(channel, steps)])?;
            }
            for (stream, channel) in (first_stream..).zip(&interface.outputs) {
                self.pull(stream, bytes_during(channel, steps).len())?;
            }
        }
        self.flush()?;

        let mut pulled = std::mem::take(&mut self.pulled).into_iter();
        let mut outputs = vec![Vec::new(); interface.outputs.len()];
        for steps in &spans {
            for (output, channel) in outputs.iter_mut().zip(&interface.outputs) {
                output.extend(pulled.by_ref().take(bytes_during(channel, steps).len()));
            }
        }
        Ok(Finished { outputs, cycles: 0 })
    }
}
