//! How a line makes a record.

use vltava::client::Outgoing;
use vltava::{Headers, Record};

use super::target::Target;
use crate::failure::{Exit, Result};
use crate::records::Format;
use crate::records::encode::{Datum, Encoder};
use crate::records::envelope::Envelope;
use crate::records::json::{self, Members};

#[derive(clap::Args)]
pub(super) struct Layout {
    /// What a line is: a value, or a record as `consume --json` prints it [default: a record if it has all six fields]
    #[arg(long, value_name = "KIND")]
    input: Option<Kind>,

    /// Take the key from the start of each line, up to this text
    #[arg(short = 'K', long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    #[arg(conflicts_with_all = ["key_field", "input"])]
    key_separator: Option<String>,

    /// Take the key from this field of each value
    #[arg(long, value_name = "NAME", alias = "key")]
    key_field: Option<String>,

    /// Add a header to each record. It may be repeated
    #[arg(short = 'H', long = "header", value_name = "NAME=VALUE", value_parser = crate::arguments::pair)]
    headers: Vec<(String, String)>,

    /// Write to this partition [default: the one that Java would choose for the key]
    #[arg(short, long, value_name = "N")]
    partition: Option<i32>,

    /// Write each record to the partition that its line names
    #[arg(long, conflicts_with = "partition")]
    keep_partitions: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    Values,
    Records,
}

impl Layout {
    pub(super) fn wants_json(&self, values: &Encoder) -> bool {
        let has_fields = self.key_field.is_some() || matches!(self.input, Some(Kind::Records));
        has_fields || self.key_separator.is_none() && values.wants_json()
    }

    pub(super) fn record(
        &self,
        line: &str,
        (keys, values): &(Encoder, Encoder),
        target: &Target,
    ) -> Result<Outgoing<Option<Datum>, Option<Datum>>> {
        let envelope = match self.input {
            Some(Kind::Records) => Some(Envelope::parse(line)?),
            None if self.key_separator.is_none() => Envelope::recognize(line),
            _ => None,
        };
        let (key, value) = match (&envelope, &self.key_separator, &self.key_field) {
            (Some(it), _, None) => (keys.json(it.json("key")), values.json(it.json("value"))),
            (Some(it), _, Some(name)) => (keys.json(field(it.json("value"), name)?), values.json(it.json("value"))),
            (None, Some(separator), _) => {
                let missing = || Exit::BadData.because(format_args!("it lacks the key's separator, `{separator}`"));
                let (key, value) = line.split_once(separator).ok_or_else(missing)?;
                (keys.text(key), values.text(value))
            }
            (None, None, Some(name)) => (keys.json(field(line, name)?), values.text(line)),
            (None, None, None) if matches!((values, line.trim()), (Encoder::Plain(Format::Auto), "{" | "[")) => {
                let failure = Exit::BadData.because("it seems to begin JSON that is spread over lines");
                return Err(failure.and("give --value-format json to write that whole, or text to write each line"));
            }
            (None, None, None) => (Ok(None), values.text(line)),
        };
        let (key, value) = (key.map_err(|it| it.at("in the key"))?, value.map_err(|it| it.at("in the value"))?);

        let (timestamp, partition, headers) = match &envelope {
            Some(it) => (it.get::<i64>("timestamp")?, it.get::<i32>("partition")?, it.headers()?),
            None => Default::default(),
        };
        let own = headers.iter().map(|(name, value)| (name.as_str(), value.as_deref()));
        let added = self.headers.iter().map(|(name, value)| (name.as_str(), Some(value.as_bytes())));
        // Kafka shows a record without a timestamp as having -1.
        let record = match timestamp.filter(|&timestamp| timestamp != -1).inspect(|&it| target.note_timestamp(it)) {
            Some(timestamp) => Record::new(key, value, timestamp).into(),
            None => Outgoing::new(key, value),
        };
        let record = record.headers(Headers::from_iter(own.chain(added)));
        match (self.keep_partitions, partition, self.partition) {
            (true, Some(partition), _) | (false, _, Some(partition)) => {
                Ok(record.partition(target.check_partition(partition)?))
            }
            (true, None, _) => Err(Exit::BadData.because("it names no partition to keep")),
            (false, _, None) => Ok(record),
        }
    }
}

fn field<'a>(object: &'a str, name: &str) -> Result<&'a str> {
    let found = json::parse::<Members<'_>>(object)?.remove(name).map(|json| json.get());
    found.ok_or_else(|| Exit::BadData.because(format_args!("it lacks the key's field, `{name}`")))
}
