//! From the arguments to a topology with one connector.

use std::fs;
use std::path::Path;

use vltava::codec::registry::Client;
use vltava::{Builder, Topology};
use vltava_connect::folder::Folder;

use super::end::{Direction, Route, System};
use super::entry::Recipe;
use super::folder::Design;
use super::format::Format;
use super::location::Location;
use super::payload::PayloadCodec;
use super::{Args, INTO_A_TOPIC, files, folder, format, http, postgres, schema, secret};
use crate::arguments::unreadable;
use crate::failure::{Exit, Result};
use crate::output;

impl Args {
    pub(super) async fn topology(&self, route: &Route, id: &str, registry: Option<&Client>) -> Result<Topology> {
        let builder = Builder::new();
        match route.direction {
            Direction::In => self.add_source(&builder, route, id, registry).await?,
            Direction::Out => self.add_sink(&builder, route, registry.is_some())?,
        }
        Ok(builder.build()?)
    }

    async fn add_source(&self, builder: &Builder, route: &Route, id: &str, registry: Option<&Client>) -> Result {
        let Route { topic, system, .. } = route;
        let allow = |own: &[&str]| self.given.confine_to(&[own, &[INTO_A_TOPIC, schema::HEADING]].concat());
        let recipe = Recipe { key: self.key.clone(), schema: self.schema.for_topic(topic, registry).await? };
        match system {
            System::Files(location) => {
                let format = self.format_to_read(location)?;
                allow(match format {
                    Format::Csv => &[format::HEADING, format::CSV, files::CSV],
                    Format::Parquet => &[format::HEADING, files::PARQUET],
                    _ => &[format::HEADING],
                })?;
                if format == Format::Text && (recipe.key.is_some() || recipe.schema.is_some()) {
                    let failure = Exit::Usage.because("lines of text have no fields for a key or the topic's schema");
                    return Err(failure.and("if they are JSON or CSV, give --format"));
                }
                recipe.adopt();
                self.files.read(builder, location, format, self.format.delimiter, topic);
            }
            System::S3(_) => return Err(Exit::Usage.because("S3 can be written to, but not read")),
            System::Postgres(address) => {
                allow(&[secret::HEADING, postgres::READING])?;
                recipe.adopt();
                self.postgres.read(builder, postgres::table(address, self.secret.read()?)?, topic, id);
            }
            System::Http(_) if self.exit => {
                return Err(Exit::Usage.because("requests have no end for --exit to stop at"));
            }
            System::Http(address) => {
                allow(&[secret::HEADING, http::LISTENING])?;
                recipe.adopt();
                self.listening.read(builder, address, self.secret.read()?, topic)?;
            }
        }
        Ok(())
    }

    /// A file that is missing may yet appear, unless the run is to stop at the present end.
    fn format_to_read(&self, location: &Location) -> Result<Format> {
        let path = location.spelled();
        if self.exit && !location.is_pattern() {
            fs::metadata(path).map_err(|error| unreadable(path, &error))?;
        }
        self.format
            .format
            .map_or_else(|| Format::found_at(path), Ok)
            .map_err(|why| Exit::Usage.because(why).at(location))
    }

    fn add_sink(&self, builder: &Builder, route: &Route, has_registry: bool) -> Result {
        let (topic, codec) = (&route.topic, PayloadCodec { has_registry, is_verbatim: false });
        match &route.system {
            System::Files(location) => {
                check_folder(location)?;
                self.add_folder(builder, topic, codec, Folder::at(location.absolute()), location.spelled())
            }
            System::S3(address) => {
                self.add_folder(builder, topic, codec, Folder::s3(address.reveal()), Path::new(address.path()))
            }
            System::Postgres(address) => {
                self.given.confine_to(&[secret::HEADING, postgres::WRITING])?;
                self.postgres.write(builder, topic, codec, postgres::table(address, self.secret.read()?)?);
                Ok(())
            }
            System::Http(address) => {
                self.given.confine_to(&[secret::HEADING, http::POSTING])?;
                self.posting.write(builder, &codec.values_of(topic), address, self.secret.read()?)
            }
        }
    }

    fn add_folder(&self, builder: &Builder, topic: &str, codec: PayloadCodec, folder: Folder, name: &Path) -> Result {
        let format = self.format.format.or_else(|| Format::by_extension(name)).unwrap_or(Format::Jsonl);
        let own: &[_] = match format {
            Format::Text | Format::Jsonl => &[],
            Format::Csv => &[schema::HEADING, format::CSV, folder::CSV],
            Format::Avro => &[schema::HEADING],
            Format::Parquet => &[schema::HEADING, folder::PARQUET],
        };
        self.given.confine_to(&[own, &[format::HEADING, folder::HEADING]].concat())?;
        let tab = name.extension().filter(|extension| extension.eq_ignore_ascii_case("tsv")).map(|_| b'\t');
        let design = Design { format, delimiter: self.format.delimiter.or(tab), schema: self.schema.in_file()? };
        let topic = PayloadCodec { is_verbatim: format == Format::Text, ..codec }.values_of(topic);
        self.folder.write(builder, &topic, folder, design);
        Ok(())
    }
}

/// One file could not grow by whole records only, so a name like a file's names a folder too.
fn check_folder(location: &Location) -> Result {
    const RULE: &str = "records are written to a folder, as files that appear only when they are whole";
    let path = location.spelled();
    if location.is_pattern() || path.exists() && !path.is_dir() {
        return Err(Exit::Usage.because(format_args!("{location} is no folder; {RULE}")));
    }
    if !path.exists() && path.extension().is_some() && !location.to_string().ends_with('/') {
        output::warn(format_args!("{location} will be a folder; {RULE}"));
    }
    Ok(())
}
