//! Values that lie end to end with no framing, as in a container file.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::cursor::Cursor;
use super::framed::read_body;
use super::resolve::Plan;
use super::schema::{Model, Rigor, with_references_inlined};
use super::{append, de, json, own, ser};
use crate::{CodecError, Dynamic, HasSchema, Schema};

/// What `vltava-connect` needs to read and write the blocks of a container file in one schema.
#[doc(hidden)]
pub struct AvroBlocks {
    model: Model,
    /// The way to the schema of the type that is read.
    plan: Option<Plan>,
}

impl AvroBlocks {
    pub fn new(schema: &Schema) -> Result<Self, CodecError> {
        Ok(Self { model: Model::parse(schema, Rigor::Lenient)?, plan: None })
    }

    /// For [`Self::read`] of a `T`.
    pub fn resolved_to<T: HasSchema + 'static>(self) -> Result<Self, CodecError> {
        Ok(Self { plan: Plan::between(&self.model, own::model::<T>()?)?, ..self })
    }

    /// A schema as a file's header has it, which can refer to no other.
    pub fn header_text(schema: &Schema) -> Result<String, CodecError> {
        let text = match schema.references().next() {
            Some(_) => with_references_inlined(schema)?,
            None => schema.text().into(),
        };
        Model::parse(&Schema::new(schema.kind(), &text), Rigor::Lenient)?;
        Ok(text)
    }

    /// Takes the first value's bytes from a block.
    pub fn take<'a>(&self, block: &mut &'a [u8]) -> Result<&'a [u8], CodecError> {
        let value;
        (value, *block) = block.split_at(Cursor::measure(&self.model, block)?);
        Ok(value)
    }

    pub fn read<T: HasSchema + DeserializeOwned + 'static>(&self, value: &[u8]) -> Result<T, CodecError> {
        let Some(plan) = &self.plan else { return Ok(de::read(own::model::<T>()?, value)?) };
        let mut translated = Vec::with_capacity(value.len() + 64);
        plan.translate(&self.model, value, &mut translated)?;
        Ok(de::read(own::model::<T>()?, &translated)?)
    }

    pub fn read_json(&self, value: &[u8], out: &mut Vec<u8>) -> Result<(), CodecError> {
        append(out, |out| json::print(&self.model, value, out))
    }

    pub fn write(&self, value: &impl Serialize, out: &mut Vec<u8>) -> Result<(), CodecError> {
        append(out, |out| ser::write(&self.model, value, out))
    }

    pub fn write_json(&self, text: &[u8], out: &mut Vec<u8>) -> Result<(), CodecError> {
        let value = serde_json::from_slice(text)?;
        append(out, |out| json::write(&self.model, &value, out))
    }

    /// The value must be of this schema.
    pub fn write_dynamic(&self, value: &Dynamic, out: &mut Vec<u8>) {
        out.extend_from_slice(&read_body(&self.model, &value.body));
    }
}
