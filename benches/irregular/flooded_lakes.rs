//! Floods a terrain to many levels, and measures the lakes at each.
//! Shows: Vecs that are made and grown in each iteration, loops that end on data, structs that are filled in.

/// The first argument is the share of the full work in percent, 100 by default.
fn scaled(full: usize) -> usize {
    let percent = std::env::args().nth(1).map_or(100, |text| text.parse().expect("a percentage"));
    (std::hint::black_box(full) * percent).div_ceil(100)
}

#[derive(Default)]
struct Flood {
    level: f32,
    lakes: u64,
    largest: u64,
}

fn random_terrain(cells: usize) -> Vec<f32> {
    let mut state = 1u64;
    let mut next = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 40) as f32 / (1 << 24) as f32
    };
    (0..cells).map(|_| next()).collect()
}

fn measure(terrain: &[f32], side: usize, flood: &mut Flood) {
    let mut unvisited: Vec<bool> = terrain.iter().map(|&height| height < flood.level).collect();
    let mut pending = Vec::new();
    for source in 0..terrain.len() {
        if !std::mem::take(&mut unvisited[source]) {
            continue;
        }
        let mut area = 0;
        pending.push((source % side, source / side));
        while let Some((x, y)) = pending.pop() {
            area += 1;
            for (x, y) in [(x + 1, y), (x.wrapping_sub(1), y), (x, y + 1), (x, y.wrapping_sub(1))] {
                if x < side && y < side && std::mem::take(&mut unvisited[y * side + x]) {
                    pending.push((x, y));
                }
            }
        }
        flood.lakes += 1;
        flood.largest = flood.largest.max(area);
    }
}

#[cfg(not(threads))]
fn measure_all(terrain: &[f32], side: usize, floods: &mut [Flood]) {
    for flood in floods {
        measure(terrain, side, flood);
    }
}

#[cfg(threads)]
fn measure_all(terrain: &[f32], side: usize, floods: &mut [Flood]) {
    let chunks = std::sync::Mutex::new(floods.chunks_mut(8));
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                for flood in std::iter::from_fn(|| chunks.lock().unwrap().next()).flatten() {
                    measure(terrain, side, flood);
                }
            });
        }
    });
}

fn main() {
    let (levels, side) = (scaled(14_000), std::hint::black_box(200));
    let terrain = random_terrain(side * side);
    let mut floods: Vec<_> =
        (0..levels).map(|step| Flood { level: step as f32 / levels as f32, ..Flood::default() }).collect();
    measure_all(&terrain, side, &mut floods);
    let mix = |sum: u64, word: u64| (sum.rotate_left(7) ^ word).wrapping_mul(0x100000001b3);
    println!("{:016x}", floods.iter().flat_map(|flood| [flood.lakes, flood.largest]).fold(0, mix));
}
