//! The live entries within two bounds, from both ends.

use std::ops::Bound::Excluded;
use std::ops::RangeBounds;

use bytes::Bytes;

use super::cursor::Merged;
use super::tree::Runs;
use crate::scan::End;
use crate::shape::{Span, borrow};
use crate::{Bounds, Result};

pub(super) struct Range {
    runs: Runs,
    /// What neither end has reached.
    span: Span,
    /// Each is found when it is first wanted.
    walks: [Option<Merged>; 2],
}

impl Range {
    pub(super) fn new(runs: Runs, (lower, upper): Bounds<'_>) -> Self {
        Self { runs, span: (lower.map(Vec::from), upper.map(Vec::from)), walks: [None, None] }
    }

    fn take(&mut self, from: End) -> Result<Option<(Bytes, Bytes)>> {
        let (lower, upper) = borrow(&self.span);
        let walk = match &mut self.walks[from as usize] {
            Some(walk) => walk.advance().map(|()| walk)?,
            none => none.insert(Merged::seek(&self.runs, from, if from == End::Front { lower } else { upper })?),
        };
        while let Some((key, value)) =
            walk.peek().filter(|(key, _)| RangeBounds::<[u8]>::contains(&(lower, upper), *key))
        {
            let Some(value) = value else {
                walk.advance()?;
                continue;
            };
            match if from == End::Front { &mut self.span.0 } else { &mut self.span.1 } {
                Excluded(reached) => key.clone_into(reached),
                bound => *bound = Excluded(key.into()),
            }
            // Copies, since a slice would keep a whole block alive outside any budget.
            return Ok(Some((Bytes::copy_from_slice(key), Bytes::copy_from_slice(value))));
        }
        Ok(None)
    }

    fn step(&mut self, from: End) -> Option<Result<(Bytes, Bytes)>> {
        self.take(from).inspect_err(|_| (self.runs, self.walks) = Default::default()).transpose()
    }
}

impl Iterator for Range {
    type Item = Result<(Bytes, Bytes)>;

    fn next(&mut self) -> Option<Self::Item> {
        self.step(End::Front)
    }
}

impl DoubleEndedIterator for Range {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.step(End::Back)
    }
}
