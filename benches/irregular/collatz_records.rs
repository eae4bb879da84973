//! Finds the start with the longest Collatz sequence, and counts the sequences of each length.
//! Shows: light iterations that end on data, a maximum with its position, a histogram, an integer sum.

/// The first argument is the share of the full work in percent, 100 by default.
fn scaled(full: usize) -> usize {
    let percent = std::env::args().nth(1).map_or(100, |text| text.parse().expect("a percentage"));
    (std::hint::black_box(full) * percent).div_ceil(100)
}

struct Survey {
    /// The most steps, and the start that took them.
    record: (usize, usize),
    total: usize,
    by_length: Vec<u64>,
}

impl Survey {
    fn new() -> Survey {
        Survey { record: (0, 1), total: 0, by_length: vec![0; 1000] }
    }

    fn add(&mut self, starts: std::ops::Range<usize>) {
        for start in starts {
            let (mut value, mut steps) = (start, 0);
            while value != 1 {
                value = if value % 2 == 0 { value / 2 } else { 3 * value + 1 };
                steps += 1;
            }
            if steps > self.record.0 {
                self.record = (steps, start);
            }
            self.total += steps;
            self.by_length[steps] += 1;
        }
    }
}

#[cfg(not(threads))]
fn survey(limit: usize) -> Survey {
    let mut survey = Survey::new();
    survey.add(1..limit);
    survey
}

#[cfg(threads)]
fn survey(limit: usize) -> Survey {
    use std::sync::atomic::{AtomicUsize, Ordering};
    const CHUNK: usize = 10_000;
    let (next, whole) = (AtomicUsize::new(1), std::sync::Mutex::new(Survey::new()));
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                let mut part = Survey::new();
                let firsts = std::iter::repeat_with(|| next.fetch_add(CHUNK, Ordering::Relaxed));
                for first in firsts.take_while(|&first| first < limit) {
                    part.add(first..limit.min(first + CHUNK));
                }
                let mut whole = whole.lock().unwrap();
                whole.record = whole.record.max(part.record);
                whole.total += part.total;
                whole.by_length.iter_mut().zip(part.by_length).for_each(|(sum, count)| *sum += count);
            });
        }
    });
    whole.into_inner().unwrap()
}

fn main() {
    let survey = survey(scaled(16_000_000));
    println!("{} steps from {}, and {} in all", survey.record.0, survey.record.1, survey.total);
    let mix = |sum: u64, &count: &u64| (sum.rotate_left(7) ^ count).wrapping_mul(0x100000001b3);
    println!("{:016x}", survey.by_length.iter().fold(0, mix));
}
