//! A schedule whose loops are chosen, and do not have their bounds yet.

use crate::analysis::Piece;
use crate::cost::Block;

pub enum Plan {
    Loop { var: usize, body: Vec<Plan> },
    Tiles { tiles: Vec<Tile>, sharing: Sharing, body: Vec<Plan> },
    Leaf(Box<Leaf>),
}

/// One statement. All of its dimensions are loop variables, and the innermost of them are the shape's.
#[derive(Clone)]
pub struct Leaf {
    pub piece: Piece,
    pub shape: Shape,
    /// The estimate for one instance.
    pub instance_cycles: f64,
    /// The estimate for all instances in one iteration of the loops around its band.
    pub cycles: f64,
}

/// How a statement's innermost loops use the registers.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    pub block: Block,
    /// The loop that runs inside the block. Without one, the block sweeps along its lanes.
    pub inner: Option<usize>,
    /// Whether the inner loop walks down the rows of a matrix that is used only once.
    pub streams: bool,
}

impl Shape {
    pub fn vars(&self) -> Vec<usize> {
        let Block { rows, lanes, .. } = self.block;
        [rows.map(|rows| rows.var), lanes.map(|lanes| lanes.var), self.inner].into_iter().flatten().collect()
    }
}

pub struct Tile {
    pub var: usize,
    pub size: i64,
    /// Which of the pieces' rows it cuts.
    pub row: usize,
    /// Whether it cuts the kernel's outermost loop.
    pub outermost: bool,
}

/// How threads divide a band's tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    Alone,
    /// The first so many dimensions are independent, and their tiles are claimed as tasks.
    Tasks(usize),
    /// Each thread keeps its part of the first dimension, and so its cache, from one round to the next.
    Static,
    /// Each slab of the first dimension follows the one before it along the second.
    Pipeline,
}

pub fn leaves(plans: &mut [Plan]) -> Vec<&mut Leaf> {
    let each = plans.iter_mut().flat_map(|plan| match plan {
        Plan::Loop { body, .. } | Plan::Tiles { body, .. } => leaves(body),
        Plan::Leaf(leaf) => vec![&mut **leaf],
    });
    each.collect()
}
