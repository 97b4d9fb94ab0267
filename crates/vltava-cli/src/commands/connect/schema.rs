//! Which schema the values have.

use std::path::PathBuf;

use vltava::codec::registry::Client;
use vltava::codec::{DynamicType, Schema};

use crate::connection::required;
use crate::failure::Result;
use crate::schema_file::SchemaOptions;

pub(super) const HEADING: &str = "Into a topic, or writing CSV, Avro or Parquet";

#[derive(clap::Args)]
#[command(next_help_heading = HEADING)]
pub(super) struct SchemaChoice {
    /// The schema that values are encoded by, or that gives the files' columns [default: the registry's, if it has one]
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,

    #[command(flatten)]
    options: SchemaOptions,

    /// Which message of a Protobuf schema the values are [default: its first]
    #[arg(long, value_name = "NAME")]
    message: Option<String>,
}

impl SchemaChoice {
    pub(super) fn in_file(&self) -> Result<Option<Schema>> {
        self.schema.as_ref().map(|file| Ok(self.select(self.options.load(file)?))).transpose()
    }

    pub(super) async fn for_topic(&self, topic: &str, registry: Option<&Client>) -> Result<Option<DynamicType>> {
        if let Some(schema) = self.in_file()? {
            // It is registered with the first record, under the subject that the settings choose.
            required(registry)?;
            return Ok(Some(DynamicType::new(&schema)?));
        }
        let Some(registry) = registry else { return Ok(None) };
        match registry.version(&format!("{topic}-value"), None).await {
            Ok(mut latest) => {
                latest.schema = self.select(latest.schema);
                Ok(Some(latest.dynamic_type()?))
            }
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    fn select(&self, schema: Schema) -> Schema {
        match &self.message {
            Some(name) => schema.with_message(name),
            None => schema,
        }
    }
}
