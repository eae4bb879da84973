//! Values that come from the inputs alone. The guard can compute them, and so keep them as they are in the snapshot.

use crate::hints::Hints;
use crate::symbolic::facts::Facts;
use crate::symbolic::state::cell_at;
use crate::symbolic::value::{Kind, Val, Values, integer_type};
use crate::symbolic::vars::COUNTERS;
use outboard_contract::Source;
use outboard_contract::vars::INPUTS;
use outboard_ir::{Index, Node, Op, Statement, Type, Value};

/// The most operations in one check. A judgement: the guard interprets them before every launch.
const MAX_CHECK_NODES: usize = 32;

pub struct Invariants<'p, 'a> {
    pub values: &'p Values,
    pub facts: &'p mut Facts<'a>,
    pub hints: &'p Hints,
}

impl Invariants<'_, '_> {
    /// The outcome of a branch on inputs alone, such as `beta == 0`. The guard keeps it so.
    pub fn specialise(&mut self, truth: Val) -> Option<bool> {
        [true, false].into_iter().find(|outcome| self.specialise_at(truth, &[], *outcome))
    }

    /// Whether a condition on data has this outcome in the iteration that `counters` give. The guard keeps it so.
    pub fn specialise_at(&mut self, truth: Val, counters: &[Index], outcome: bool) -> bool {
        let mut check = Statement { nodes: Vec::new(), value: 0, target: None, when: None };
        let Some((value, _)) =
            self.invariant(truth, Type::Bool, counters, &mut check.nodes).filter(|(_, bits)| (*bits != 0) == outcome)
        else {
            return false;
        };
        check.value = value;
        if !outcome {
            check.nodes.push(Node { ty: Type::Bool, value: Value::Op(Op::Not), args: vec![value], when: None });
            check.value += 1;
        }
        if !self.facts.assumed.checks.contains(&check) {
            self.facts.assumed.checks.push(check);
        }
        true
    }

    /// The bits of a constant or an input. The guard keeps an input so.
    pub fn pinned_bits(&mut self, value: Val) -> Option<u64> {
        let mut nodes = Vec::new();
        let (_, bits) = self.invariant(value, integer_type(self.values[value].size), &[], &mut nodes)?;
        match nodes[..] {
            [Node { value: Value::Scalar(input), .. }] => self.facts.assume(Index::var(INPUTS + input).equals(0)),
            [_] => {}
            _ => return None,
        }
        Some(bits)
    }

    /// Whether a constant or an input has these bits. The guard keeps an input so.
    pub fn pin_to(&mut self, value: Val, bits: u64) -> bool {
        let known = self.invariant(value, integer_type(self.values[value].size), &[], &mut Vec::new());
        known.is_some_and(|(_, known)| known == bits) && self.pinned_bits(value).is_some()
    }

    /// Appends the value's computation to `nodes`, and gives its bits in the snapshot.
    fn invariant(&mut self, value: Val, ty: Type, counters: &[Index], nodes: &mut Vec<Node>) -> Option<(usize, u64)> {
        let source = match self.values[value].kind.clone() {
            Kind::Constant(bits) => {
                nodes.push(Node::leaf(ty, Value::Constant(bits)));
                return Some((nodes.len() - 1, bits));
            }
            // The guard computes in the program's own rounding mode.
            Kind::Op { op, ty: operand, result, args, .. }
                if result == ty && op != Op::Select && nodes.len() < MAX_CHECK_NODES =>
            {
                let each = args.iter().map(|arg| self.invariant(*arg, operand, counters, nodes));
                let (args, bits): (Vec<usize>, Vec<u64>) = each.collect::<Option<Vec<_>>>()?.into_iter().unzip();
                nodes.push(Node { ty, value: Value::Op(op), args, when: None });
                return Some((nodes.len() - 1, op.eval(operand, result, &bits)));
            }
            Kind::Entry(offset) => Source::Cell(cell_at(offset)),
            Kind::Load(address) if self.hints.is_fixed_address(&address) => Source::Memory(address),
            Kind::Load(address) if !counters.is_empty() => {
                let address = address.substitute(&|var| {
                    var.checked_sub(COUNTERS).and_then(|level| counters.get(level)).cloned().unwrap_or(Index::var(var))
                });
                let address =
                    address.substitute(&|var| self.facts.assumed.params.get(var).cloned().unwrap_or(Index::var(var)));
                Source::Memory(Some(address).filter(|address| !address.any_var(&|var| var < INPUTS))?)
            }
            _ => return None,
        };
        let input = self.facts.input(source, integer_type(ty.bytes()))?;
        nodes.push(Node::leaf(ty, Value::Scalar(input)));
        Some((nodes.len() - 1, self.facts.inputs[input].snapshot as u64 & ty.mask()))
    }
}
