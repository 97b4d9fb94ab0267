//! The topic that records go to, and the form that they take there.

use std::path::PathBuf;

use vltava::client::Admin;
use vltava::codec::registry::Client;
use vltava::codec::{DynamicType, Schema};

use super::entry::Recipe;
use crate::commands::topics;
use crate::connection::required;
use crate::failure::Result;
use crate::schema_file::SchemaOptions;

#[derive(clap::Args)]
#[command(next_help_heading = "Into a topic")]
pub(super) struct Target {
    /// Take each record's key from this field or column, as text
    #[arg(short, long, value_name = "FIELD", alias = "key-field")]
    key: Option<String>,

    /// How many partitions the topic gets, if it has to be created [default: 1]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    partitions: Option<u32>,

    /// Register the schema in this file, and encode values by it [default: the latest of TOPIC-value, if there is one]
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,

    #[command(flatten)]
    options: SchemaOptions,

    /// Which message of a Protobuf schema the values are [default: its first]
    #[arg(long, value_name = "NAME")]
    message: Option<String>,
}

impl Target {
    pub(super) async fn create(&self, admin: &Admin, topic: &str) -> Result {
        topics::create_if_missing(admin, topic, self.partitions.unwrap_or(1)).await
    }

    pub(super) async fn recipe(&self, topic: &str, registry: Option<&Client>) -> Result<Recipe> {
        Ok(Recipe { key: self.key.clone(), schema: self.schema(topic, registry).await? })
    }

    async fn schema(&self, topic: &str, registry: Option<&Client>) -> Result<Option<DynamicType>> {
        let select = |schema: Schema| match &self.message {
            Some(name) => schema.with_message(name),
            None => schema,
        };
        if let Some(file) = &self.schema {
            // It is registered with the first record, under the subject that the settings choose.
            required(registry)?;
            return Ok(Some(DynamicType::new(&select(self.options.load(file)?))?));
        }
        let Some(registry) = registry else { return Ok(None) };
        match registry.version(&format!("{topic}-value"), None).await {
            Ok(mut latest) => {
                latest.schema = select(latest.schema);
                Ok(Some(latest.dynamic_type()?))
            }
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}
