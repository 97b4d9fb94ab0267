//! Which schema or format the keys and the values get.

use std::path::{Path, PathBuf};

use vltava::codec::registry::Client;
use vltava::codec::{DynamicType, Part, Schema};

use crate::connection::required;
use crate::failure::{Exit, Result};
use crate::records::encode::Encoder;
use crate::records::{Format, Formats};
use crate::schema_file::SchemaOptions;

#[derive(clap::Args)]
pub(super) struct Encoding {
    #[command(flatten)]
    formats: Formats,

    /// Register the schema in this file, and encode values by it [default: the latest of TOPIC-value]
    #[arg(long, value_name = "FILE", alias = "value-schema", conflicts_with = "value_format")]
    schema: Option<PathBuf>,

    /// The same for keys [default: the latest of TOPIC-key, if there is one]
    #[arg(long, value_name = "FILE", conflicts_with = "key_format")]
    key_schema: Option<PathBuf>,

    #[command(flatten)]
    options: SchemaOptions,

    /// Which message of a Protobuf schema the values are [default: its first]
    #[arg(long, value_name = "NAME")]
    message: Option<String>,
}

impl Encoding {
    /// For keys and for values.
    pub(super) async fn encoders(&self, topic: &str, registry: Option<&Client>) -> Result<(Encoder, Encoder)> {
        let Formats { key_format, value_format } = self.formats;
        let values = self.encoder((topic, Part::Value), value_format, self.schema.as_deref(), registry).await?;
        Ok((self.encoder((topic, Part::Key), key_format, self.key_schema.as_deref(), registry).await?, values))
    }

    async fn encoder(
        &self,
        (topic, part): (&str, Part),
        format: Format,
        file: Option<&Path>,
        registry: Option<&Client>,
    ) -> Result<Encoder> {
        let select = |schema: Schema| match &self.message {
            Some(name) if part == Part::Value => schema.with_message(name),
            _ => schema,
        };
        if let Some(file) = file {
            // The producer registers it with the first record, under the subject that the settings choose.
            required(registry)?;
            return Ok(Encoder::Schema(DynamicType::new(&select(self.options.load(file)?))?));
        }
        let registry = match (format, registry) {
            (Format::Registry, _) | (Format::Auto, Some(_)) => required(registry)?,
            _ => return Ok(Encoder::Plain(format)),
        };
        let subject = format!("{topic}-{part}");
        match registry.version(&subject, None).await {
            Ok(mut latest) => {
                latest.schema = select(latest.schema);
                Ok(Encoder::Schema(latest.dynamic_type()?))
            }
            Err(error) if !error.is_not_found() => Err(error.into()),
            Err(_) if part == Part::Key && format == Format::Auto => Ok(Encoder::Plain(format)),
            Err(_) => {
                let flag = if part == Part::Key { "--key-schema" } else { "--schema" };
                let failure =
                    Exit::NotFound.because(format_args!("the registry has no schema for subject `{subject}`"));
                Err(failure.and(format_args!("give {flag} FILE to register one, or --{part}-format text to use none")))
            }
        }
    }
}
