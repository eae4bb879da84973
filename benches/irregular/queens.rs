//! Counts the ways to place 16 queens, for each of a batch of openings in the first four rows.
//! Shows: recursion, nested counters that wrap, very uneven iterations, an integer sum.

/// The first argument is the share of the full work in percent, 100 by default.
fn scaled(full: usize) -> usize {
    let percent = std::env::args().nth(1).map_or(100, |text| text.parse().expect("a percentage"));
    (std::hint::black_box(full) * percent).div_ceil(100)
}

/// The columns of the first queens.
type Opening = [u32; 4];

/// The number of the batch's first opening. In those before it, the last two queens attack each other.
const FIRST: u32 = 512;

/// Each mask has the squares of the next row that are attacked from one direction.
#[derive(Clone, Copy, Default)]
struct Board {
    columns: u32,
    left: u32,
    right: u32,
}

impl Board {
    fn free(self, size: u32) -> u32 {
        !(self.columns | self.left | self.right) & ((1 << size) - 1)
    }

    fn with(self, queen: u32) -> Board {
        Board { columns: self.columns | queen, left: (self.left | queen) << 1, right: (self.right | queen) >> 1 }
    }

    fn solutions(self, size: u32) -> u64 {
        if self.columns == (1 << size) - 1 {
            return 1;
        }
        let (mut free, mut count) = (self.free(size), 0);
        while free != 0 {
            let queen = free & free.wrapping_neg();
            count += self.with(queen).solutions(size);
            free ^= queen;
        }
        count
    }
}

fn solutions_after(opening: Opening, size: u32) -> u64 {
    let mut board = Board::default();
    for column in opening {
        if board.free(size) & (1 << column) == 0 {
            return 0;
        }
        board = board.with(1 << column);
    }
    board.solutions(size)
}

/// Fills in the counts for the openings from number `first` on, and returns their sum.
fn count_from(first: u32, size: u32, counts: &mut [u64]) -> u64 {
    let mut opening: Opening = [0, 1, 2, 3].map(|row| first / size.pow(row) % size);
    let mut total = 0;
    for count in counts {
        *count = solutions_after(opening, size);
        total += *count;
        for column in &mut opening {
            *column += 1;
            if *column < size {
                break;
            }
            *column = 0;
        }
    }
    total
}

#[cfg(not(threads))]
fn count_all(size: u32, counts: &mut [u64]) -> u64 {
    count_from(FIRST, size, counts)
}

#[cfg(threads)]
fn count_all(size: u32, counts: &mut [u64]) -> u64 {
    const CHUNK: usize = 32;
    let chunks = std::sync::Mutex::new((FIRST..).step_by(CHUNK).zip(counts.chunks_mut(CHUNK)));
    let work = || -> u64 {
        let own = std::iter::from_fn(|| chunks.lock().unwrap().next());
        own.map(|(first, chunk)| count_from(first, size, chunk)).sum()
    };
    std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().unwrap().get();
        let threads: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    })
}

fn main() {
    let size: u32 = std::hint::black_box(16);
    let mut counts = vec![0; scaled(17_000)];
    println!("{} solutions", count_all(size, &mut counts));
    let mix = |sum: u64, &count: &u64| (sum.rotate_left(7) ^ count).wrapping_mul(0x100000001b3);
    println!("{:016x}", counts.iter().fold(0, mix));
}
