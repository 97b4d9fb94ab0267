//! A database beside a broker, and records that are JSON as it stands.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use vltava::prelude::Json;
pub(crate) use vltava_connect::postgres::Postgres;

pub(crate) use crate::rig::*;
pub(crate) use crate::server::Server;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Raw(Box<RawValue>);

impl Codable for Raw {
    type Codec = Json;
}

impl Raw {
    pub(crate) fn of(json: &str) -> Self {
        Self(RawValue::from_string(json.into()).unwrap())
    }

    pub(crate) fn text(&self) -> &str {
        self.0.get()
    }
}

pub(crate) struct Shop {
    pub(crate) rig: Rig,
    pub(crate) server: Server,
    pub(crate) changes: Topic<Raw, Option<Raw>>,
}

impl Shop {
    pub(crate) fn with(definitions: &str) -> Self {
        let (rig, server) = (Rig::new(), Server::start());
        server.define(definitions);
        Self { changes: rig.topic("changes", 1), rig, server }
    }

    pub(crate) fn table(&self, name: &str) -> Postgres {
        Postgres::at(&self.server.address()).unwrap().table(name)
    }

    /// An application that writes the changes of `items` to a topic, through the slot `shop`.
    pub(crate) fn capture(&self) -> App {
        app(self.rig.config("one"), |it| it.read_from("items", self.table("items").changes("shop")).to(&self.changes))
    }

    /// Runs statements and then drains the capture. Gives the records that it added, each as its key and its value.
    #[track_caller]
    pub(crate) fn changes_after(&self, statements: &str) -> Vec<String> {
        let before = self.captured().len();
        self.server.sql(statements);
        self.capture().run_until_drained().unwrap();
        self.captured().split_off(before)
    }

    /// The error with which the capture stops after the statements.
    #[track_caller]
    pub(crate) fn refusal_after(&self, statements: &str) -> String {
        self.server.sql(statements);
        self.capture().run_until_drained().unwrap_err().to_string()
    }

    pub(crate) fn captured(&self) -> Vec<String> {
        let print = |key: &Raw, value: Option<&Raw>| format!("{} {}", key.text(), value.map_or("deleted", Raw::text));
        self.rig.read(&self.changes).iter().map(|record| print(&record.key, record.value.as_ref())).collect()
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{text:?} does not have {part:?}");
}
