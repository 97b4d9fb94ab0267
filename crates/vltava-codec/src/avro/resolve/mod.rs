//! Schema resolution, as a translation of one schema's bytes into another's.
//!
//! The rest of the module then deals with one schema at a time, and the same plan serves to read an old record, to
//! write in a newer schema, and to say why two schemas are incompatible.

mod planner;

use vltava_wire::varint;

use super::cursor::Cursor;
use super::limits::GROWTH_BYTES;
use super::output::{self, Order};
use super::schema::{Id, Model};
use crate::fault::{Fault, Result, refuse};

/// The steps from a writer's schema to a reader's. The first is for the whole value.
///
/// What cannot be translated fails only the values that have it, as the specification asks.
pub(super) struct Plan {
    steps: Vec<Step>,
    obstacles: Vec<Fault>,
}

/// A step's place in its [`Plan`].
type StepId = usize;

/// What to do with the next value. An [`Id`] is of the writer's schema.
#[repr(u8)]
enum Step {
    Copy(Id),
    BytesToString,
    IntegerToFloat(Id),
    IntegerToDouble(Id),
    FloatToDouble,
    /// To a finer unit of time.
    Multiply(Id, i64),
    /// The reader's position for each of the writer's symbols, or the symbol if it has none.
    Symbols(Vec<Result<usize, String>>),
    Array(StepId),
    Map(StepId),
    /// A step for each branch of the writer's union.
    FromUnion(Vec<StepId>),
    /// Into the branch at this position in the reader's union.
    IntoUnion(usize, StepId),
    /// In the writer's order. The number is how many fields the reader has.
    Record(Vec<Move>, usize),
    Drop(Id),
    Default(Vec<u8>),
    Fail(Fault),
}

struct Move {
    name: String,
    step: StepId,
    /// Its position among the reader's fields.
    to: Option<usize>,
}

impl Plan {
    /// Why some values would fail.
    pub(super) fn obstacles(&self) -> &[Fault] {
        &self.obstacles
    }

    /// Appends the reader's bytes for `bytes`, which are in `written`, the schema that the plan was made from.
    pub(super) fn translate(&self, written: &Model, bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
        Cursor::read(written, bytes, |cursor| Translation { steps: &self.steps, out, added: 0 }.run(0, cursor))
    }
}

struct Translation<'a> {
    steps: &'a [Step],
    out: &'a mut Vec<u8>,
    /// The bytes of defaults so far.
    added: usize,
}

impl Translation<'_> {
    fn run(&mut self, step: StepId, cursor: &mut Cursor<'_>) -> Result<()> {
        let model = cursor.model;
        match &self.steps[step] {
            Step::Copy(node) => {
                let from = cursor.rest();
                cursor.skip(&model[*node])?;
                self.out.extend_from_slice(&from[..from.len() - cursor.rest().len()]);
            }
            Step::BytesToString => output::with_length(cursor.text()?.as_bytes(), self.out),
            Step::IntegerToFloat(node) => self.out.extend((cursor.integer(&model[*node])? as f32).to_le_bytes()),
            Step::IntegerToDouble(node) => self.out.extend((cursor.integer(&model[*node])? as f64).to_le_bytes()),
            Step::FloatToDouble => self.out.extend(f64::from(cursor.float()?).to_le_bytes()),
            Step::Multiply(node, factor) => {
                let number = cursor.integer(&model[*node])?;
                let Some(finer) = number.checked_mul(*factor) else {
                    refuse!("{number} is out of range in a unit that is {factor} times finer");
                };
                varint::write(self.out, finer);
            }
            Step::Symbols(positions) => match cursor.choice(positions, "symbol")? {
                Ok(position) => output::size(*position, self.out),
                Err(symbol) => return Err(unknown_symbol(symbol)),
            },
            Step::Array(item) => self
                .blocks(cursor, |this, cursor, index| this.run(*item, cursor).map_err(|fault| fault.in_item(index)))?,
            Step::Map(value) => self.blocks(cursor, |this, cursor, _| {
                let key = cursor.text()?;
                output::with_length(key.as_bytes(), this.out);
                this.run(*value, cursor).map_err(|fault| fault.in_entry(key))
            })?,
            Step::FromUnion(branches) => self.run(*cursor.choice(branches, "branch")?, cursor)?,
            Step::IntoUnion(position, branch) => {
                output::size(*position, self.out);
                self.run(*branch, cursor)?;
            }
            Step::Record(moves, fields) => cursor.nested(moves.len(), |cursor| self.record(moves, *fields, cursor))?,
            Step::Drop(node) => cursor.skip(&model[*node])?,
            Step::Default(bytes) => {
                self.added += bytes.len();
                if self.added > GROWTH_BYTES {
                    refuse!("defaults would add more than the limit of {GROWTH_BYTES} bytes");
                }
                self.out.extend_from_slice(bytes);
            }
            Step::Fail(fault) => return Err(fault.clone()),
        }
        Ok(())
    }

    fn record(&mut self, moves: &[Move], fields: usize, cursor: &mut Cursor<'_>) -> Result<()> {
        let mut order = Order::default();
        for Move { name, step, to } in moves {
            let start = self.out.len();
            self.run(*step, cursor).map_err(|fault| fault.in_field(name))?;
            if let Some(position) = *to {
                order.note(position, start..self.out.len());
            }
        }
        // There is a move for every field, so none is absent.
        order.finish(fields, self.out, |_, _| Ok(()))
    }

    fn blocks<'c>(
        &mut self,
        cursor: &mut Cursor<'c>,
        item: impl Fn(&mut Self, &mut Cursor<'c>, usize) -> Result<()>,
    ) -> Result<()> {
        cursor.nested(0, |cursor| {
            let mut done = 0;
            while let count @ 1.. = cursor.block()? {
                output::size(count, self.out);
                (done..done + count).try_for_each(|index| item(self, cursor, index))?;
                done += count;
            }
            self.out.push(0);
            Ok(())
        })
    }
}

fn unknown_symbol(symbol: &str) -> Fault {
    Fault::new(format_args!("the reader's enum has no symbol `{symbol}`, and no default"))
}
