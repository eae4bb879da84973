//! Writes the lines as a kernel: arrays with dimensions, and loops with bounds.

use super::dataflow::Flow;
use super::regions::Regions;
use super::subscripts::{Use, delinearise};
use crate::proof::Proof;
use crate::stop::{Lifting, Stop};
use crate::symbolic::state::cell_at;
use crate::symbolic::value::integer_type;
use crate::symbolic::vars::{COUNT, COUNTERS, DIMS};
use outboard_contract::Binding;
use outboard_ir::{
    Access, Array, Cond, Index, Item, Kernel, Loop, Node, Op, Range, Scalar, Statement, Storage, Type, Value,
};
use outboard_isl::Set;
use outboard_poly::{Bounds, hull_of};
use outboard_reason::LiftReason;

/// The most statements in a kernel. A judgement: scheduling compares them in pairs.
const MAX_PIECES: usize = 400;
/// A temporary gets a cell for each iteration only while one outer iteration needs no more than this. A
/// judgement: that is 2 MiB of doubles, and more would no longer stay in a cache.
const MAX_TEMP_CELLS: i64 = 1 << 18;
const COUNTER_NAMES: [&str; 7] = ["i", "j", "k", "l", "m", "n", "o"];

/// A kernel that still numbers its variables as the proof does.
pub struct Draft {
    pub kernel: Kernel,
    pub bindings: Vec<Binding>,
    pub speculative: Vec<usize>,
    pub scalars: Vec<Index>,
    pub functions: Vec<Index>,
}

/// A statement on a convex domain.
struct Piece {
    path: Vec<usize>,
    domain: Set,
    bounds: Vec<Bounds>,
    statement: Statement,
}

struct Emitter<'r, 'a> {
    proof: &'r mut Proof<'a>,
    /// The parameters and counts that the guard admits.
    context: Set,
    /// Typical values of those.
    typical: Vec<i64>,
    iterations: &'r Index,
    pieces: Vec<Piece>,
}

/// The outer loop runs `lanes` times for each of the original's iterations.
pub fn emit(proof: &mut Proof, regions: &Regions, flow: &Flow, iterations: &Index, lanes: i64) -> Lifting<Draft> {
    let mut domains = Vec::new();
    for line in &flow.lines {
        domains.push(tidy(proof, &line.domain)?);
    }
    let count = Index::var(COUNT);
    let context = proof
        .facts
        .assumed
        .context
        .and(&Cond::all([count.clone().at_least(1), count.clone().at_most(iterations.clone())]));
    let mut typical = proof.facts.point(0);
    typical.resize(DIMS, 0);
    typical[COUNT] = (iterations.eval(&typical) / 2).max(1);
    let mut emitter = Emitter { proof, context, typical, iterations, pieces: Vec::new() };
    for (line, domain) in flow.lines.iter().zip(domains) {
        let launched = domain.and(&Index::var(COUNTERS).at_most(count.clone() * lanes - 1));
        for domain in launched
            .pieces()
            .into_iter()
            .filter(|piece| !piece.intersect(&emitter.context).is_empty())
            .collect::<Vec<_>>()
        {
            emitter.add_piece(&line.path, domain, &line.statement)?;
        }
    }
    if emitter.pieces.is_empty() {
        return Err(Stop::TooLate);
    }
    let (mut arrays, mut bindings, mut speculative) = (Vec::new(), Vec::new(), Vec::new());
    let mut numbers = vec![usize::MAX; regions.list.len() + flow.temps.len()];
    for (array, number) in numbers.iter_mut().enumerate() {
        if emitter.accesses(array).next().is_none() {
            continue;
        }
        *number = arrays.len();
        let (shape, binding) = match regions.list.get(array) {
            Some(region) => {
                speculative.extend(region.speculative.then_some(arrays.len()));
                (emitter.view(array, region.element, region.written)?, Binding::Address(region.base.clone()))
            }
            None => {
                let temp = &flow.temps[array - regions.list.len()];
                let mut shape = emitter.temp(array, temp.size, temp.private_depth)?;
                if temp.cell.is_some() {
                    shape.storage = Storage::View { strides: Vec::new() };
                }
                (shape, temp.cell.map_or(Binding::Temp, |offset| Binding::Cell(cell_at(offset))))
            }
        };
        let letter = if matches!(binding, Binding::Address(_)) { "a" } else { "t" };
        arrays.push(Array { name: format!("{letter}{}", arrays.len()), ..shape });
        bindings.push(binding);
    }
    for piece in &mut emitter.pieces {
        piece.statement.accesses_mut().for_each(|access| access.array = numbers[access.array]);
        piece.statement = retyped(&piece.statement, &arrays);
    }
    let scalar = |(n, (ty, _)): (usize, &(Type, Index))| Scalar { name: format!("s{n}"), ty: *ty };
    let kernel = Kernel {
        name: "nest".into(),
        sizes: Vec::new(),
        requires: emitter.context.to_cond(),
        scalars: flow.leaves.scalars.iter().enumerate().map(scalar).collect(),
        arrays,
        functions: flow.leaves.functions.iter().map(|(function, _)| function.clone()).collect(),
        body: items(&emitter.pieces, 0, &emitter.context, lanes),
    };
    let scalars = flow.leaves.scalars.iter().map(|(_, value)| value.clone()).collect();
    Ok(Draft {
        kernel,
        bindings,
        speculative,
        scalars,
        functions: flow.leaves.functions.iter().map(|(_, address)| address.clone()).collect(),
    })
}

/// The lanes and tails of a rolled loop add up to a plain polyhedron, which the solver does not see by itself.
fn tidy(proof: &mut Proof, domain: &Set) -> Lifting<Set> {
    let inside = domain.intersect(&proof.facts.assumed.context);
    let rough = inside.without_divs().coalesce();
    let hull = rough.hull();
    if proof.facts.rule_out(&hull.subtract(&inside))? {
        return Ok(hull);
    }
    // Dropping divisibility loosens a bound by up to a vector's width.
    let tightened = |constraint: Cond| match &constraint {
        Cond::NonNegative(index) => index.clone().at_least(inside.min(index).unwrap_or(0)),
        _ => constraint,
    };
    let tight = Set::new(DIMS, &Cond::all(hull.to_cond().conjuncts().into_iter().map(tightened)));
    for candidate in [tight, rough] {
        if proof.facts.rule_out(&candidate.subtract(&inside))? {
            return Ok(candidate);
        }
    }
    Ok(inside.coalesce())
}

/// Gives loads and stores their array's type. A plain copy between floats needs no cast at all.
fn retyped(statement: &Statement, arrays: &[Array]) -> Statement {
    let mut nodes: Vec<Node> = Vec::new();
    let cast = |nodes: &mut Vec<Node>, id: usize, ty: Type| match &nodes[id] {
        node if node.ty == ty => id,
        Node { value: Value::Op(Op::Bitcast), args, when: None, .. } => args[0],
        node => {
            let constant = matches!(node.value, Value::Constant(_)).then(|| Node::leaf(ty, node.value.clone()));
            nodes.push(constant.unwrap_or(Node { ty, value: Value::Op(Op::Bitcast), args: vec![id], when: None }));
            nodes.len() - 1
        }
    };
    let mut ids = Vec::new();
    for node in &statement.nodes {
        let ty = if let Value::Load(access) = &node.value { arrays[access.array].ty } else { node.ty };
        nodes.push(Node {
            ty,
            value: node.value.clone(),
            args: node.args.iter().map(|arg| ids[*arg]).collect(),
            when: node.when.map(|when| ids[when]),
        });
        let last = nodes.len() - 1;
        ids.push(cast(&mut nodes, last, node.ty));
    }
    let value = statement
        .target
        .as_ref()
        .map_or(ids[statement.value], |target| cast(&mut nodes, ids[statement.value], arrays[target.array].ty));
    Statement { nodes, value, target: statement.target.clone(), when: statement.when.map(|when| ids[when]) }.pruned(&[])
}

fn items(pieces: &[Piece], depth: usize, known: &Set, lanes: i64) -> Vec<Item> {
    let item = |group: &[Piece]| {
        if group[0].path.len() == depth {
            let statement = Item::Do(group[0].statement.clone());
            return match group[0].domain.gist(known).to_cond() {
                cond if cond == Cond::TRUE => statement,
                cond => Item::If(cond, vec![statement]),
            };
        }
        let mut bounds = hull_of(&group.iter().map(|piece| piece.bounds[depth].clone()).collect::<Vec<_>>());
        if depth == 0 {
            bounds = Bounds { lower: vec![0.into()], upper: vec![Index::var(COUNT) * lanes - 1] };
        }
        let plain = bounds.constraints(COUNTERS + depth).conjuncts().into_iter().filter(Cond::is_affine_constraint);
        let body = items(group, depth + 1, &known.and(&Cond::all(plain)), lanes);
        Item::For(Loop {
            name: COUNTER_NAMES[depth].into(),
            range: Range { start: bounds.first(), end: bounds.last() + 1 },
            body,
        })
    };
    pieces.chunk_by(|a, b| a.path.len() > depth && a.path.get(depth) == b.path.get(depth)).map(item).collect()
}

impl Emitter<'_, '_> {
    fn add_piece(&mut self, path: &[usize], domain: Set, statement: &Statement) -> Lifting<()> {
        let hull = self.context.hull();
        let limits = |level: usize| {
            let shadow = domain.shadow(COUNTERS + level + 1..DIMS).without_divs().hull().gist(&hull);
            Some(Bounds::solve(shadow.to_cond().conjuncts(), COUNTERS + level).0).filter(Bounds::is_finite)
        };
        let bounds =
            (0..path.len()).map(limits).collect::<Option<Vec<_>>>().ok_or(LiftReason::LoopBoundsTooInvolved)?;
        if self.pieces.len() == MAX_PIECES {
            return Err(LiftReason::LiftedKernelTooLong.into());
        }
        self.pieces.push(Piece { path: path.to_vec(), domain, bounds, statement: statement.clone() });
        Ok(())
    }

    fn accesses(&self, array: usize) -> impl Iterator<Item = (&Piece, &Access)> {
        let all = self.pieces.iter().flat_map(|piece| {
            piece.statement.loads().chain(&piece.statement.target).map(move |access| (piece, access))
        });
        all.filter(move |(_, access)| access.array == array)
    }

    fn element_type(&self, array: usize, size: usize) -> Type {
        let is_float = |statement: &Statement| {
            let stored = statement
                .target
                .as_ref()
                .filter(|target| target.array == array)
                .map(|_| &statement.nodes[statement.value]);
            let loaded = statement
                .nodes
                .iter()
                .filter(|node| matches!(&node.value, Value::Load(access) if access.array == array));
            loaded.chain(stored).any(|node| node.ty.is_float())
        };
        Type::float(size)
            .filter(|_| self.pieces.iter().any(|piece| is_float(&piece.statement)))
            .unwrap_or(integer_type(size))
    }

    fn view(&mut self, array: usize, element: usize, writable: bool) -> Lifting<Array> {
        let uses: Vec<Use> = self
            .accesses(array)
            .map(|(piece, access)| (access.subscripts[0].clone().floor_div(element as i64), &piece.domain))
            .collect();
        let launched: Vec<Set> = uses.iter().map(|(_, domain)| domain.replace(COUNT, self.iterations)).collect();
        let uses: Vec<Use> = uses.into_iter().zip(&launched).map(|((offset, _), domain)| (offset, domain)).collect();
        let (strides, subscripts) = delinearise(&self.proof.facts, &uses);
        self.set_subscripts(array, subscripts);
        let dims = self.dims(array)?;
        // Subscripts name different cells only while no row runs into the next.
        for outer in 0..dims.len() - 1 {
            let span = |(dim, stride): (&Range, &i64)| (dim.end.clone() - dim.start.clone() - 1) * *stride;
            let width =
                dims.iter().zip(&strides).skip(outer + 1).map(span).fold(Index::default(), |sum, span| sum + span);
            self.proof.facts.assume(width.replace(COUNT, self.iterations).at_most(strides[outer] - 1));
        }
        let storage = Storage::View { strides: strides.into_iter().map(Index::from).collect() };
        Ok(Array { name: String::new(), ty: self.element_type(array, element), dims, storage, writable })
    }

    fn set_subscripts(&mut self, array: usize, subscripts: Vec<Vec<Index>>) {
        let all = self.pieces.iter_mut().flat_map(|piece| piece.statement.accesses_mut());
        all.filter(|access| access.array == array)
            .zip(subscripts)
            .for_each(|(access, subscripts)| access.subscripts = subscripts);
    }

    /// A cell for each iteration of the loops around its uses lets those loops be reordered.
    fn temp(&mut self, array: usize, size: usize, private_depth: usize) -> Lifting<Array> {
        let paths: Vec<&[usize]> = self.accesses(array).map(|(piece, _)| &piece.path[..]).collect();
        let shared = (0..paths[0].len())
            .take_while(|level| paths.iter().all(|path| path.get(*level) == paths[0].get(*level)))
            .count();
        let (uses, depth) = (paths.len(), shared.min(private_depth));
        let counters =
            |from: usize| vec![(from..depth).map(|level| Index::var(COUNTERS + level)).collect::<Vec<_>>(); uses];
        self.set_subscripts(array, counters(0));
        let mut dims = self.dims(array)?;
        let cells = |dims: &[Range]| dims.iter().fold(1i64, |cells, dim| cells.saturating_mul(dim.len(&self.typical)));
        let from = (0..depth).find(|from| cells(&dims[from + 1..]) <= MAX_TEMP_CELLS).unwrap_or(0);
        self.set_subscripts(array, counters(from));
        Ok(Array {
            name: String::new(),
            ty: self.element_type(array, size),
            dims: dims.split_off(from),
            storage: Storage::Temp,
            writable: true,
        })
    }

    fn dims(&self, array: usize) -> Lifting<Vec<Range>> {
        let rank = self.accesses(array).next().map_or(0, |(_, access)| access.subscripts.len());
        let greatest = |dim: usize, sign: i64| {
            let each = self
                .accesses(array)
                .map(|(piece, access)| self.upper_bound(piece, access.subscripts[dim].clone() * sign));
            let mut bounds: Vec<Index> = each.collect::<Option<_>>()?;
            bounds.sort_by_key(|bound| std::cmp::Reverse(bound.eval(&self.typical)));
            let mut kept: Vec<Index> = Vec::new();
            for bound in bounds {
                if !kept.iter().any(|other| {
                    other.terms() == bound.terms() || self.context.implies(&bound.clone().at_most(other.clone()))
                }) {
                    kept.push(bound);
                }
            }
            Some(if sign > 0 { Index::greatest(kept) } else { Index::least(kept.into_iter().map(|bound| -bound)) })
        };
        let dims = (0..rank).map(|dim| Some(Range { start: greatest(dim, -1)?, end: greatest(dim, 1)? + 1 }));
        dims.collect::<Option<_>>().ok_or(LiftReason::ArrayExtentUnknown.into())
    }

    /// A bound without counters, found by replacing each with a bound of its own, from the inside out.
    fn upper_bound(&self, piece: &Piece, index: Index) -> Option<Index> {
        let mut choices = vec![index.clone()];
        for (level, bounds) in piece.bounds.iter().enumerate().rev() {
            let var = COUNTERS + level;
            let replaced = |index: &Index| match index.slope(var) {
                None => Vec::new(),
                Some(0) => vec![index.clone()],
                Some(slope) => if slope > 0 { &bounds.upper } else { &bounds.lower }
                    .iter()
                    .map(|bound| index.replace(var, bound))
                    .collect(),
            };
            choices = choices.iter().flat_map(replaced).take(64).collect();
        }
        choices.into_iter().filter(Index::is_affine).min_by_key(|choice| choice.eval(&self.typical)).or_else(|| {
            let domain = piece.domain.intersect(&self.context);
            // A bound over all parameters cannot be wrong where the piece happens to be empty.
            let rough = || {
                domain
                    .without_divs()
                    .least(COUNTERS, &-index.clone())
                    .into_iter()
                    .map(|(_, least)| -least)
                    .collect::<Vec<_>>()
            };
            let constant = domain.max(&index).filter(|most| most.unsigned_abs() < 1 << 24).map(Index::from);
            constant.or_else(|| Some(rough()).filter(|parts| !parts.is_empty()).map(Index::greatest))
        })
    }
}
