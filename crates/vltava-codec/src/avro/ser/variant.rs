//! Which symbol or branch a variant of a Rust enum is. `de/variant.rs` has the same rules the other way.

use serde::Serializer;

use super::Encoder;
use crate::avro::output;
use crate::avro::schema::Kind;
use crate::fault::{Result, refuse};

impl Encoder<'_, '_> {
    #[inline]
    pub(super) fn unit_variant(self, index: usize, variant: &str) -> Result<()> {
        let mut branches = self.sink.model.variants(self.node, self.in_option);
        let is_choice = branches.clone().nth(1).is_some();
        let this = match branches.find(|(_, branch)| !is_choice || branch.has_symbol(variant)) {
            Some((position, branch)) => self.enter(position, branch),
            None if is_choice => return self.variant(index, variant)?.serialize_unit(),
            None => self,
        };
        match &this.node.kind {
            Kind::Enum(_, symbols) if symbols.list.get(index).is_some_and(|symbol| symbol == variant) => {
                output::size(index, this.sink.out);
                Ok(())
            }
            Kind::Enum(..) | Kind::String => output::text(this.node, variant, this.sink.out),
            _ => this.variant(index, variant)?.serialize_unit(),
        }
    }

    /// Goes on to the branch that has the variant's name, or else the one at its position.
    pub(super) fn variant(self, index: usize, variant: &str) -> Result<Self> {
        let mut branches = self.sink.model.variants(self.node, self.in_option);
        match branches.clone().find(|(_, branch)| branch.answers_to(variant)).or_else(|| branches.nth(index)) {
            Some((position, branch)) => Ok(self.enter(position, branch)),
            None if !matches!(self.node.kind, Kind::Union(_)) && (index == 0 || self.node.answers_to(variant)) => {
                Ok(self)
            }
            None => refuse!("{} has no branch for the variant `{variant}`", self.sink.model.describe(self.node)),
        }
    }
}
