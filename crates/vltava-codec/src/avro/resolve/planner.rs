//! The rules of resolution.

use std::collections::{BTreeMap, VecDeque};

use super::{Move, Plan, Step, StepId, unknown_symbol};
use crate::avro::limits::{DEPTH, Effort};
use crate::avro::logical::Logical;
use crate::avro::schema::{Id, Kind, Model, Node, Record, Symbols};
use crate::fault::{Fault, Result};

/// More would not help anyone.
const MAX_OBSTACLES: usize = 100;

impl Plan {
    /// There is no plan if the bytes need no change.
    pub(in crate::avro) fn between(written: &Model, reader: &Model) -> Result<Option<Self>> {
        if written.layout() == reader.layout() {
            return Ok(None);
        }
        let mut planner = Planner {
            written,
            reader,
            plan: Plan { steps: Vec::new(), obstacles: Vec::new() },
            origins: Vec::new(),
            known: BTreeMap::new(),
            waiting: VecDeque::new(),
            effort: Effort::default(),
        };
        planner.pair(written.root, reader.root, Origin::Root);
        // A queue, since named types can form chains of any length.
        while let Some((at, from, to)) = planner.waiting.pop_front() {
            let step = planner.resolve(at, from, to).map_err(|fault| planner.locate(at, fault))?;
            planner.settle(at, step);
        }
        Ok(Some(planner.plan))
    }
}

/// The step that first needed another, and what for.
#[derive(Clone, Copy)]
enum Origin<'m> {
    Root,
    Field(StepId, &'m str),
    Item(StepId),
    Branch(StepId),
}

struct Planner<'m> {
    written: &'m Model,
    reader: &'m Model,
    plan: Plan,
    origins: Vec<Origin<'m>>,
    known: BTreeMap<(Id, Id), StepId>,
    waiting: VecDeque<(StepId, Id, Id)>,
    effort: Effort,
}

impl<'m> Planner<'m> {
    /// The step from one type to another, which may be worked out later.
    fn pair(&mut self, from: Id, to: Id, origin: Origin<'m>) -> StepId {
        if let Some(&known) = self.known.get(&(from, to)) {
            return known;
        }
        let at = self.add(Step::Drop(from), origin);
        self.known.insert((from, to), at);
        self.waiting.push_back((at, from, to));
        at
    }

    fn add(&mut self, step: Step, origin: Origin<'m>) -> StepId {
        let at = self.origins.len();
        self.origins.push(origin);
        self.plan.steps.push(Step::Default(Vec::new()));
        self.settle(at, step);
        at
    }

    fn settle(&mut self, at: StepId, step: Step) {
        let room = MAX_OBSTACLES - self.plan.obstacles.len();
        let faults: Vec<Fault> = match &step {
            Step::Fail(fault) if room > 0 => vec![fault.clone()],
            Step::Symbols(positions) => positions
                .iter()
                .filter_map(|to| to.as_ref().err())
                .take(room)
                .map(|name| unknown_symbol(name))
                .collect(),
            _ => Vec::new(),
        };
        for fault in faults {
            self.plan.obstacles.push(self.locate(at, fault));
        }
        self.plan.steps[at] = step;
    }

    fn locate(&self, mut at: StepId, mut fault: Fault) -> Fault {
        for _ in 0..3 * DEPTH {
            (at, fault) = match self.origins[at] {
                Origin::Root => break,
                Origin::Field(outer, name) => (outer, fault.in_field(name)),
                Origin::Item(outer) => (outer, fault.in_item("")),
                Origin::Branch(outer) => (outer, fault),
            };
        }
        fault
    }

    fn resolve(&mut self, at: StepId, from: Id, to: Id) -> Result<Step> {
        let (written, reader) = (&self.written[from], &self.reader[to]);
        // A step may hold a message.
        self.effort.spend(16)?;
        let step = match (&written.kind, &reader.kind) {
            (Kind::Union(branches), _) => {
                self.effort.spend(branches.len())?;
                Some(Step::FromUnion(branches.iter().map(|&from| self.pair(from, to, Origin::Branch(at))).collect()))
            }
            (_, Kind::Union(branches)) => {
                self.effort.spend(branches.len())?;
                best_branch(from, written, self.reader.branches(reader))
                    .map(|position| Step::IntoUnion(position, self.pair(from, branches[position], Origin::Branch(at))))
            }
            _ if written.name().is_some() && !is_same_type(written, reader) => None,
            (Kind::Record(_, from), Kind::Record(_, to)) => Some(self.record(at, from, to)?),
            (Kind::Enum(_, from), Kind::Enum(_, to)) => Some(self.symbols(from, to)?),
            (Kind::Array(from), Kind::Array(to)) => Some(Step::Array(self.pair(*from, *to, Origin::Item(at)))),
            (Kind::Map(from), Kind::Map(to)) => Some(Step::Map(self.pair(*from, *to, Origin::Item(at)))),
            _ => scalar(from, written, reader),
        };
        Ok(step.unwrap_or_else(|| {
            Step::Fail(Fault::new(format_args!("`{written}` cannot be read as {}", self.reader.describe(reader))))
        }))
    }

    fn symbols(&mut self, written: &Symbols, reader: &Symbols) -> Result<Step> {
        written.list.iter().try_for_each(|symbol| self.effort.spend_on_bytes(symbol.len()))?;
        let position = |symbol: &String| reader.positions.get(symbol).copied().or(reader.default).ok_or(symbol.clone());
        Ok(Step::Symbols(written.list.iter().map(position).collect()))
    }

    fn record(&mut self, at: StepId, written: &'m Record, reader: &'m Record) -> Result<Step> {
        for field in written.fields.iter().chain(&reader.fields) {
            let default = field.default.as_ref().map_or(0, Vec::len);
            self.effort.spend(8 + field.aliases.len() + (field.name.len() + default) / 8)?;
        }
        // Names come before aliases, so an alias never takes a field from the one that still has its name.
        let mut targets: Vec<_> =
            written.fields.iter().map(|field| reader.positions.get(&field.name).copied()).collect();
        let mut absent = VecDeque::new();
        for (position, field) in reader.fields.iter().enumerate() {
            if !written.positions.contains_key(&field.name) {
                let mut sources = field.aliases.iter().filter_map(|alias| written.positions.get(alias));
                match sources.find(|&&source| targets[source].is_none()) {
                    Some(&source) => targets[source] = Some(position),
                    None => absent.push_back(position),
                }
            }
        }

        let mut moves = Vec::new();
        for (field, to) in written.fields.iter().zip(targets) {
            // Defaults go in where they belong, so that adding a field does not put the others out of order.
            while let Some(position) = absent.pop_front_if(|position| Some(*position) < to) {
                moves.push(self.default(at, reader, position));
            }
            let (name, step) = match to.map(|position| &reader.fields[position]) {
                Some(target) => (&target.name, self.pair(field.node, target.node, Origin::Field(at, &target.name))),
                None => (&field.name, self.add(Step::Drop(field.node), Origin::Field(at, &field.name))),
            };
            moves.push(Move { name: name.clone(), step, to });
        }
        moves.extend(absent.into_iter().map(|position| self.default(at, reader, position)));
        Ok(Step::Record(moves, reader.fields.len()))
    }

    fn default(&mut self, at: StepId, reader: &'m Record, position: usize) -> Move {
        let field = &reader.fields[position];
        let step = match &field.default {
            Some(bytes) => Step::Default(bytes.clone()),
            None => Step::Fail(Fault::new("the writer's schema lacks it, and the reader's gives it no default")),
        };
        Move { name: field.name.clone(), step: self.add(step, Origin::Field(at, &field.name)), to: Some(position) }
    }
}

/// The branch of the same full name, or else of the same type, or else the first that a promotion reaches.
fn best_branch<'m>(from: Id, written: &Node, mut branches: impl Iterator<Item = &'m Node> + Clone) -> Option<usize> {
    let same = |branch: &Node| is_same_type(written, branch);
    (branches.clone().position(|branch| same(branch) && branch.label() == written.label()))
        .or_else(|| branches.clone().position(same))
        .or_else(|| branches.position(|branch| written.name().is_none() && scalar(from, written, branch).is_some()))
}

fn is_same_type(written: &Node, reader: &Node) -> bool {
    written.kind.word() == reader.kind.word()
        && written.name().zip(reader.name()).is_none_or(|(written, reader)| reader.accepts(written))
}

/// The step between two types that have no parts, if there is one.
fn scalar(from: Id, written: &Node, reader: &Node) -> Option<Step> {
    let step = match (&written.kind, &reader.kind) {
        (Kind::Null, Kind::Null)
        | (Kind::Boolean, Kind::Boolean)
        | (Kind::Int, Kind::Int | Kind::Long)
        | (Kind::Long, Kind::Long)
        | (Kind::Float, Kind::Float)
        | (Kind::Double, Kind::Double)
        | (Kind::Bytes, Kind::Bytes)
        | (Kind::String, Kind::String | Kind::Bytes) => Step::Copy(from),
        (Kind::Fixed(_, written), Kind::Fixed(_, reader)) if written == reader => Step::Copy(from),
        (Kind::Bytes, Kind::String) => Step::BytesToString,
        (Kind::Int | Kind::Long, Kind::Float) => Step::IntegerToFloat(from),
        (Kind::Int | Kind::Long, Kind::Double) => Step::IntegerToDouble(from),
        (Kind::Float, Kind::Double) => Step::FloatToDouble,
        _ => return None,
    };
    match (written.logical, reader.logical) {
        (Some(Logical::Time(written)), Some(Logical::Time(reader))) if written != reader => {
            written.factor_to(reader).map(|factor| Step::Multiply(from, factor))
        }
        (Some(Logical::Decimal(written)), Some(Logical::Decimal(reader))) => reader.holds(written).then_some(step),
        // A decimal's bytes are not its text.
        (Some(Logical::Decimal(_)), _) | (_, Some(Logical::Decimal(_)))
            if written.kind.word() != reader.kind.word() =>
        {
            None
        }
        (Some(written), Some(reader)) if written != reader => None,
        _ => Some(step),
    }
}
