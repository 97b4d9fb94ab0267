//! The bounds on time, memory and stack. `docs/avro.md` states them.

use crate::fault::{Result, refuse};

/// Records, arrays and maps within each other, and schemas that refer to each other.
pub(super) const DEPTH: usize = 100;
/// The text of a schema and of all that it refers to.
pub(super) const SCHEMA_BYTES: usize = 4 << 20;
/// A name with its namespace.
pub(super) const NAME_BYTES: usize = 1024;
/// The precision of a decimal.
pub(super) const DIGITS: usize = 1000;
/// Steps of work on one schema's defaults, one pair of schemas, or one value's search for its branches.
pub(super) const STEPS: usize = 1 << 22;
/// What a schema's defaults or names may add to one value.
pub(super) const GROWTH_BYTES: usize = 64 << 20;

/// How many fields and items `bytes` may hold. Nulls and empty records take no bytes, so the length alone is no bound.
#[inline]
pub(super) fn values_in(bytes: usize) -> usize {
    bytes.saturating_mul(16).saturating_add(1 << 16)
}

/// How far a value is nested.
#[derive(Clone, Copy, Default)]
pub(super) struct Depth(usize);

impl Depth {
    #[inline]
    pub(super) fn enter(&mut self) -> Result<()> {
        if self.0 == DEPTH {
            refuse!("it is nested more than {DEPTH} deep");
        }
        self.0 += 1;
        Ok(())
    }

    #[inline]
    pub(super) fn leave(&mut self) {
        self.0 -= 1;
    }
}

/// Work done, out of [`STEPS`].
#[derive(Default)]
pub(super) struct Effort(usize);

impl Effort {
    pub(super) fn spend(&mut self, steps: usize) -> Result<()> {
        self.0 = self.0.saturating_add(steps);
        if self.0 > STEPS {
            refuse!("it takes more than the limit of {STEPS} steps");
        }
        Ok(())
    }

    pub(super) fn spend_on_bytes(&mut self, bytes: usize) -> Result<()> {
        self.spend(1 + bytes / 8)
    }
}
