//! Schemas from files.

use std::fs;
use std::path::{Path, PathBuf};

use vltava::codec::{Schema, SchemaKind};

use crate::arguments::unreadable;
use crate::failure::{Exit, Failure, Result};

#[derive(clap::Args)]
pub(crate) struct SchemaOptions {
    /// The language of the schema's file [default: by its extension, .avsc, .proto or .json]
    #[arg(long = "type", value_name = "TYPE", ignore_case = true)]
    language: Option<Language>,

    /// A schema that it refers to, by its full name, import path or $ref. Repeat it, each after those it needs
    #[arg(long = "reference", value_name = "NAME=FILE", value_parser = crate::arguments::pair)]
    references: Vec<(String, String)>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    Avro,
    Protobuf,
    Json,
}

impl SchemaOptions {
    /// The schema in `path` with its references, checked.
    pub(crate) fn load(&self, path: &Path) -> Result<Schema> {
        let (kind, mut known) = (self.kind_of(path)?, Vec::new());
        for (name, file) in &self.references {
            let schema = read(kind, &PathBuf::from(file), &known);
            known.push((name.as_str(), schema));
        }
        read(kind, path, &known)
    }

    fn kind_of(&self, path: &Path) -> Result<SchemaKind> {
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match (self.language, extension.to_str()) {
            (Some(Language::Avro), _) | (None, Some("avsc")) => Ok(SchemaKind::Avro),
            (Some(Language::Protobuf), _) | (None, Some("proto")) => Ok(SchemaKind::Protobuf),
            (Some(Language::Json), _) | (None, Some("json")) => Ok(SchemaKind::Json),
            _ => Err(Exit::Usage.because("its extension names no language; give --type").at(path.display())),
        }
    }
}

/// A reference that it does not mention may be another schema's, in another language, so its failure is no matter.
fn read(kind: SchemaKind, path: &Path, known: &[(&str, Result<Schema>)]) -> Result<Schema> {
    let text = fs::read_to_string(path).map_err(|error| unreadable(path, &error))?;
    // Within a namespace, Avro may leave it out of a name.
    let is_mentioned = |name: &str| match name.rsplit_once('.') {
        Some((_, short)) if kind == SchemaKind::Avro => text.contains(short),
        _ => text.contains(name),
    };
    let mut schema = Schema::new(kind, &text);
    for (name, reference) in known.iter().filter(|(name, _)| is_mentioned(name)) {
        schema = schema.with_reference(name, reference.clone()?);
    }
    match schema.normalized() {
        Ok(_) => Ok(schema),
        Err(error) => Err(Failure::from(error).at(format_args!("{} is not valid as {kind}", path.display()))),
    }
}
