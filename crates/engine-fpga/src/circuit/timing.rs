//! Gives each node the step at which it takes its operands for the point of time zero.
//!
//! A recurrence too short for its pipelines is made *tight*: its nodes take no step at all. Their own registers then run
//! on every clock cycle, and the whole design steps once they have settled.

use super::graph::{Kind, Node, Tap};
use super::operations::ADDER;
use std::collections::{BTreeMap, BTreeSet};

/// The steps that the signals of windows need after a start.
const LEAD: i64 = 2;

pub struct Timing {
    pub starts: Vec<i64>,
    pub is_tight: Vec<bool>,
    /// Clock cycles for each step.
    pub interval: i64,
}

/// The values of this array would be needed before they are made.
pub struct TooEarly {
    pub array: usize,
}

/// The node `from` starts at least so many steps before the node `to`.
#[derive(Clone, Copy)]
struct Constraint {
    from: usize,
    to: usize,
    steps: i64,
}

/// Raises the times until they meet the constraints. The error is a cycle of nodes that never would.
fn relax(times: &mut [Option<i64>], constraints: &[Constraint]) -> Result<(), Vec<usize>> {
    let mut causes: Vec<Option<usize>> = vec![None; times.len()];
    loop {
        let mut has_changed = false;
        for &Constraint { from, to, steps } in constraints {
            let wanted = times[from].map(|time| time + steps);
            if wanted > times[to] {
                times[to] = wanted;
                causes[to] = Some(from);
                has_changed = true;
            }
        }
        if !has_changed {
            return Ok(());
        }
        let chain = |start: usize| std::iter::successors(Some(start), |node| causes[*node]);
        let mut reached_from = vec![None; times.len()];
        for start in 0..times.len() {
            let known =
                chain(start).find(|node| reached_from[*node].is_some() || reached_from[*node].replace(start).is_some());
            if let Some(known) = known.filter(|known| reached_from[*known] == Some(start)) {
                return Err(chain(known).skip(1).take_while(|node| *node != known).chain([known]).collect());
            }
        }
    }
}

impl Timing {
    pub fn latency(&self, nodes: &[Node], node: usize) -> i64 {
        if self.is_tight[node] { 0 } else { nodes[node].kind.latency() }
    }

    /// The registers between an operand's node and its reader.
    pub fn delay(&self, nodes: &[Node], reader: usize, tap: Tap) -> i64 {
        let source = &nodes[tap.node];
        if source.kind.is_timeless() || source.is_steady {
            return 0;
        }
        self.starts[reader] + tap.back - self.starts[tap.node] - self.latency(nodes, tap.node)
    }

    /// For each node, the delays at which it is tapped, in order and without zero.
    pub fn tap_delays(&self, nodes: &[Node]) -> Vec<Vec<i64>> {
        let mut delays = vec![BTreeSet::new(); nodes.len()];
        for (reader, node) in nodes.iter().enumerate() {
            for tap in &node.operands {
                delays[tap.node].insert(self.delay(nodes, reader, *tap));
            }
        }
        delays.into_iter().map(|own| own.into_iter().filter(|delay| *delay != 0).collect()).collect()
    }

    /// The clock cycles that a tight node takes.
    fn settling(kind: &Kind) -> i64 {
        match kind {
            Kind::Unit(unit) if unit.module == ADDER => 2,
            Kind::Unit(unit) => unit.latency,
            Kind::Read(_) => kind.latency(),
            _ => 0,
        }
    }

    pub fn is_short_adder(&self, nodes: &[Node], node: usize) -> bool {
        self.is_tight[node] && matches!(&nodes[node].kind, Kind::Unit(unit) if unit.module == ADDER)
    }

    fn constraints(&self, nodes: &[Node]) -> Vec<Constraint> {
        let mut all = Vec::new();
        for (reader, node) in nodes.iter().enumerate() {
            for tap in node.operands.iter().filter(|tap| !nodes[tap.node].kind.is_timeless()) {
                let leaves_recurrence = self.is_tight[tap.node] && !self.is_tight[reader];
                let steps = self.latency(nodes, tap.node) + i64::from(leaves_recurrence) - tap.back;
                all.push(Constraint { from: tap.node, to: reader, steps });
                // A lane is only a part of its beat, so it keeps step with that.
                if matches!(node.kind, Kind::Lane(_)) {
                    all.push(Constraint { from: reader, to: tap.node, steps: -steps });
                }
            }
        }
        all
    }

    pub fn new(nodes: &[Node]) -> Result<Timing, TooEarly> {
        let mut timing = Timing { starts: Vec::new(), is_tight: vec![false; nodes.len()], interval: 1 };
        while let Err(cycle) = relax(&mut vec![Some(0); nodes.len()], &timing.constraints(nodes)) {
            let stalls = |node: &usize| matches!(&nodes[*node].kind, Kind::Unit(unit) if unit.may_stall);
            if cycle.iter().all(|node| timing.is_tight[*node]) || cycle.iter().any(stalls) {
                return Err(TooEarly { array: nodes[cycle[0]].label });
            }
            cycle.into_iter().for_each(|node| timing.is_tight[node] = true);
        }
        timing.place(nodes);
        let mut waits = Vec::new();
        for (reader, node) in nodes.iter().enumerate().filter(|(at, _)| timing.is_tight[*at]) {
            let direct =
                node.operands.iter().filter(|tap| timing.is_tight[tap.node] && timing.delay(nodes, reader, **tap) == 0);
            // The small part makes a cycle without any register endless, too.
            let steps = (Timing::settling(&node.kind) << 32) + 1;
            waits.extend(direct.map(|tap| Constraint { from: tap.node, to: reader, steps }));
        }
        let own = |(node, is_tight): (&Node, &bool)| is_tight.then(|| Timing::settling(&node.kind) << 32);
        let mut settled: Vec<Option<i64>> = nodes.iter().zip(&timing.is_tight).map(own).collect();
        relax(&mut settled, &waits).map_err(|cycle| TooEarly { array: nodes[cycle[0]].label })?;
        timing.interval += settled.into_iter().flatten().max().unwrap_or(0) >> 32;
        Ok(timing)
    }

    /// Outputs come as early as they can, inputs then as late as they can, and the rest as early as those allow.
    fn place(&mut self, nodes: &[Node]) {
        let forwards = self.constraints(nodes);
        let backwards: Vec<Constraint> =
            forwards.iter().rev().map(|own| Constraint { from: own.to, to: own.from, ..*own }).collect();
        let spread = |constraints: &[Constraint], seed: &dyn Fn(usize, &Node) -> Option<i64>| {
            let mut times: Vec<Option<i64>> = nodes.iter().enumerate().map(|(at, node)| seed(at, node)).collect();
            relax(&mut times, constraints).expect("the cycles are tight enough");
            times
        };
        let early =
            spread(&forwards, &|_, node| matches!(node.kind, Kind::Input(_) | Kind::Output(_)).then_some(-node.first));
        let late = spread(&backwards, &|at, node| {
            early[at].filter(|_| matches!(node.kind, Kind::Output(_))).map(|time| -time)
        });
        let is_fed = spread(&forwards, &|_, node| matches!(node.kind, Kind::Input(_)).then_some(0));
        let fixed =
            |at: usize, node: &Node| late[at].filter(|_| is_fed[at].is_none() || matches!(node.kind, Kind::Input(_)));
        let times = spread(&forwards, &|at, node| fixed(at, node).map(|time| -time));
        self.starts = times.iter().map(|time| time.unwrap_or(0)).collect();
        self.postpone(nodes);
        let is_timed = |node: &Node| !node.kind.is_timeless() && !matches!(node.kind, Kind::Lane(_) | Kind::Forward);
        let firsts =
            self.starts.iter().zip(nodes).filter(|(_, node)| is_timed(node)).map(|(start, node)| start + node.first);
        let earliest = firsts.min().unwrap_or(0);
        self.starts.iter_mut().for_each(|start| *start += LEAD - earliest);
    }

    /// A node whose result waits runs later, where its operands can wait in fewer bits or in delay lines that are there.
    fn postpone(&mut self, nodes: &[Node]) {
        let mut readers: Vec<Vec<(usize, Tap)>> = vec![Vec::new(); nodes.len()];
        for (reader, node) in nodes.iter().enumerate() {
            node.operands.iter().for_each(|tap| readers[tap.node].push((reader, *tap)));
        }
        for (number, node) in nodes.iter().enumerate().rev() {
            let delays = |of: usize| readers[of].iter().map(|(reader, tap)| self.delay(nodes, *reader, *tap));
            let is_pinned =
                self.is_tight[number] || matches!(node.kind, Kind::Input(_) | Kind::Lane(_) | Kind::Forward);
            let slack = delays(number).min().filter(|_| !is_pinned).unwrap_or(0);
            let mut costs = BTreeMap::new();
            for tap in node.operands.iter().filter(|tap| slack > 0 && !nodes[tap.node].kind.is_timeless()) {
                let more = self.delay(nodes, number, *tap) + slack - delays(tap.node).max().unwrap_or(0);
                let cost = costs.entry(tap.node).or_insert(0);
                *cost = (more * i64::from(nodes[tap.node].range.bits())).max(*cost);
            }
            if costs.values().sum::<i64>() <= slack * i64::from(node.range.bits()) {
                self.starts[number] += slack;
            }
        }
    }
}
