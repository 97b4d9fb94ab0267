//! Values, and quick ways to write and read them.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use vltava::codec::{HasSchema, Json, Schema};
pub(crate) use vltava_connect::files::{Files, Selection};
pub(crate) use vltava_connect::folder::{Columns, CsvStyle, Folder, Parquet};

pub(crate) use crate::rig::*;

/// JSON, as it was written.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Raw(Box<RawValue>);

impl Codable for Raw {
    type Codec = Json;
}

pub(crate) fn raw(texts: &[&str]) -> Vec<Raw> {
    texts.iter().map(|text| serde_json::from_str(text).unwrap()).collect()
}

pub(crate) fn texts(values: Vec<Raw>) -> Vec<String> {
    values.iter().map(|value| value.0.get().into()).collect()
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Payment {
    pub(crate) id: i64,
    pub(crate) note: Text,
}

impl Codable for Payment {
    type Codec = Json;
}

impl HasSchema for Payment {
    fn schema() -> Schema {
        Schema::avro(
            r#"{"type": "record", "name": "Payment", "fields": [{"name": "id", "type": "long"}, {"name": "note", "type": "string"}]}"#,
        )
    }
}

/// Their notes will not compress much.
pub(crate) fn payments(count: i64, note_length: usize) -> Vec<Payment> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut note = || String::from_iter((0..note_length).map(|_| random.alphanumeric())).into();
    (0..count).map(|id| Payment { id, note: note() }).collect()
}

/// What a reader sees below a folder.
pub(crate) fn visible(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().map(|entry| entry.unwrap().path());
    let entries = entries.filter(|path| !path.ends_with("_vltava"));
    let mut files = Vec::from_iter(entries.flat_map(|path| if path.is_dir() { visible(&path) } else { vec![path] }));
    files.sort();
    files
}

impl Rig {
    pub(crate) fn lake(&self) -> PathBuf {
        self.dir.path().join("lake")
    }

    pub(crate) fn filled<V: Codable + Send>(&self, partitions: u32, values: Vec<V>) -> Topic<(), V> {
        let topic = self.topic(&format!("in-{}", fastrand::u32(..)), partitions);
        self.cluster.send_records(&topic, values.into_iter().map(|value| Record::new((), value, now()))).unwrap();
        topic
    }

    /// Gives the errors of what the sink has refused.
    pub(crate) fn export<V: Codable + Send>(&self, values: Vec<V>, sink: impl SinkConnector<(), V>) -> Vec<String> {
        let topic = self.filled(1, values);
        self.drain(|builder| builder.export("lake", &topic, sink)).unwrap()
    }

    pub(crate) fn import<S: SourceConnector<Key = ()>>(
        &self,
        source: S,
    ) -> Result<(Vec<S::Value>, Vec<String>), String> {
        let found = Arc::new(Mutex::new(Vec::new()));
        let keep = found.clone();
        let describe = |builder: &Builder| {
            builder.read_from("files", source).for_each(move |_, value| keep.lock().unwrap().push(value));
        };
        let errors = self.drain(describe)?;
        Ok((std::mem::take(&mut found.lock().unwrap()), errors))
    }

    /// Runs an application of its own. Gives its dead letters' errors, or the one that stopped it.
    pub(crate) fn drain(&self, describe: impl FnOnce(&Builder)) -> Result<Vec<String>, String> {
        let name = format!("run-{}", fastrand::u32(..));
        let letters = self.topic::<(), Option<Bytes>>(&name, 1);
        let config = self
            .config(&name)
            .set("application.id", letters.name())
            .set("errors.dead.letter.queue.topic.name", letters.name())
            .set("deserialization.exception.handler", "dead_letter")
            .set("production.exception.handler", "dead_letter");
        let short = |text: &str| text.replace(&format!("{}/", self.dir.path().display()), "");
        app(config, describe).run_until_drained().map_err(|error| short(&error.to_string()))?;
        let error = |letter: &Record<_, _>| {
            short(str::from_utf8(letter.headers.get("__streams.errors.message").unwrap()).unwrap())
        };
        Ok(self.read(&letters).iter().map(error).collect())
    }

    /// The rows of each Parquet file in the lake, as JSON.
    pub(crate) fn parquet_files(&self) -> Vec<Vec<String>> {
        let rows = |path| texts(self.import(Files::at(path).parquet(Selection::default())).unwrap().0);
        visible(&self.lake()).into_iter().map(rows).collect()
    }

    pub(crate) fn text_files(&self) -> Vec<String> {
        visible(&self.lake()).into_iter().map(|path| fs::read_to_string(path).unwrap()).collect()
    }
}

#[track_caller]
pub(crate) fn assert_ends(errors: &[String], endings: &[&str]) {
    assert_eq!(errors.len(), endings.len(), "{errors:#?}");
    for (error, ending) in errors.iter().zip(endings) {
        assert!(error.ends_with(ending), "{error:?} does not end with {ending:?}");
    }
}
