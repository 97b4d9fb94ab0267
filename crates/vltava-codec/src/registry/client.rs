//! The calls of the REST API.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use serde_json::{Value, json};
use vltava_client::security::Service;
use vltava_host::Host;

use super::Error;
use super::error::Cause;
use super::references::{Absent, Referents};
use super::rest::{config_path, deletion_path, escape, interpret, number_in, printable, strange, version_path};
use crate::{CodecError, DynamicType, Schema};

/// A registry's subjects and their versions. Each call tries each of the registry's URLs once. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Client {
    pub(super) host: Host,
    servers: Arc<[Service]>,
    /// The server that answered last.
    favourite: Arc<AtomicUsize>,
    timeout: Duration,
    normalizes: bool,
    pub(super) referents: Arc<Referents>,
}

/// One version of a subject.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Version {
    /// The subject.
    pub subject: String,
    /// Its number within the subject, from 1.
    pub number: u32,
    /// The id that records carry, which is the same in all subjects.
    pub id: u32,
    /// The schema, with all that it refers to.
    pub schema: Schema,
}

impl Version {
    /// The type of values in this version. Writing them under this subject needs no further call.
    pub fn dynamic_type(&self) -> Result<DynamicType, CodecError> {
        Ok(DynamicType { registered: Some((self.subject.as_str().into(), self.id)), ..DynamicType::new(&self.schema)? })
    }
}

impl Client {
    #[doc(hidden)]
    pub fn new(host: &Host, servers: Arc<[Service]>, timeout: Duration, normalizes: bool) -> Self {
        Self { host: host.clone(), servers, favourite: Arc::default(), timeout, normalizes, referents: Arc::default() }
    }

    /// The names of all subjects.
    pub async fn subjects(&self) -> Result<Vec<String>, Error> {
        serde_json::from_value(self.get("/subjects").await?).map_err(|_| strange("a list of subjects"))
    }

    /// The numbers of a subject's versions.
    pub async fn versions(&self, subject: &str) -> Result<Vec<u32>, Error> {
        let answer = self.get(&format!("/subjects/{}/versions", escape(subject))).await?;
        serde_json::from_value(answer).map_err(|_| strange("a list of versions"))
    }

    /// One version of a subject; without a number, the latest.
    pub async fn version(&self, subject: &str, number: Option<u32>) -> Result<Version, Error> {
        let answer = self.get(&version_path(subject, number)).await?;
        let (number, id) = (number_in(&answer, "version")?, number_in(&answer, "id")?);
        Ok(Version { subject: subject.into(), number, id, schema: self.schema_in(&answer).await? })
    }

    /// The schema that has this id.
    pub async fn schema(&self, id: u32) -> Result<Schema, Error> {
        self.schema_in(&self.get(&format!("/schemas/ids/{id}")).await?).await
    }

    /// Makes `schema` a version of `subject`, unless it is one already, and gives its id.
    ///
    /// Each schema that it refers to is registered first, under the name of the reference as its subject.
    pub async fn register(&self, subject: &str, schema: &Schema) -> Result<u32, Error> {
        self.add(subject, &self.describe(schema, Absent::Register).await?).await
    }

    /// The version of `subject` that has `schema`.
    pub async fn look_up(&self, subject: &str, schema: &Schema) -> Result<Version, Error> {
        let answer = self.find(subject, &self.describe(schema, Absent::Fail).await?).await?;
        let (number, id) = (number_in(&answer, "version")?, number_in(&answer, "id")?);
        Ok(Version { subject: subject.into(), number, id, schema: schema.clone() })
    }

    /// The reasons why `schema` could not become the next version of `subject`. Nothing is registered.
    pub async fn obstacles(&self, subject: &str, schema: &Schema) -> Result<Vec<String>, Error> {
        let path = format!("/compatibility/subjects/{}/versions?verbose=true", escape(subject));
        let answer = self.call("POST", &path, Some(&self.describe(schema, Absent::Fail).await?)).await?;
        let messages = answer["messages"].as_array().into_iter().flatten().filter_map(Value::as_str);
        match (answer["is_compatible"].as_bool(), Vec::from_iter(messages.map(printable))) {
            (Some(true), _) => Ok(Vec::new()),
            (Some(false), none) if none.is_empty() => Ok(vec!["the registry gives no reason".into()]),
            (Some(false), reasons) => Ok(reasons),
            (None, _) => Err(strange("a verdict")),
        }
    }

    /// Hides one version of a subject, or all. Records that have its id stay readable.
    pub async fn delete(&self, subject: &str, number: Option<u32>) -> Result<(), Error> {
        self.call("DELETE", &deletion_path(subject, number), None).await.map(drop)
    }

    /// Removes them for good, whether or not they were hidden. Records that have their ids may become unreadable.
    pub async fn delete_permanently(&self, subject: &str, number: Option<u32>) -> Result<(), Error> {
        match self.delete(subject, number).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => {
                self.call("DELETE", &format!("{}?permanent=true", deletion_path(subject, number)), None).await.map(drop)
            }
        }
    }

    /// The rule that new versions must keep, such as `BACKWARD`; without a subject, the default.
    pub async fn compatibility(&self, subject: Option<&str>) -> Result<String, Error> {
        let answer = self.get(&format!("{}?defaultToGlobal=true", config_path(subject))).await?;
        answer["compatibilityLevel"].as_str().map(printable).ok_or_else(|| strange("a level of compatibility"))
    }

    /// Sets that rule.
    pub async fn set_compatibility(&self, subject: Option<&str>, level: &str) -> Result<(), Error> {
        self.call("PUT", &config_path(subject), Some(&json!({ "compatibility": level }))).await.map(drop)
    }

    pub(super) async fn add(&self, subject: &str, described: &Value) -> Result<u32, Error> {
        let path = format!("/subjects/{}/versions?normalize={}", escape(subject), self.normalizes);
        number_in(&self.call("POST", &path, Some(described)).await?, "id")
    }

    pub(super) async fn find(&self, subject: &str, described: &Value) -> Result<Value, Error> {
        self.call("POST", &format!("/subjects/{}?normalize={}", escape(subject), self.normalizes), Some(described))
            .await
    }

    pub(super) async fn get(&self, path: &str) -> Result<Value, Error> {
        self.call("GET", path, None).await
    }

    async fn call(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Value, Error> {
        let body = body.map_or_else(Default::default, |body| body.to_string().into());
        let (first, mut failure) = (self.favourite.load(Relaxed), Error::new(Cause::Lasting, "it has no URL"));
        for (index, server) in self.servers.iter().enumerate().cycle().skip(first).take(self.servers.len()) {
            let outcome = match server.request(&self.host, self.timeout, (method, path, Clone::clone(&body))).await {
                Ok((status, body)) => interpret(status, &body),
                Err(error) => {
                    Err(Error::new(if error.is_retriable() { Cause::Passing } else { Cause::Lasting }, error))
                }
            };
            match outcome.map_err(|error| error.context(format_args!("the schema registry at {server}"))) {
                // Another server may be in better order, and one that is down is worth waiting for.
                Err(error) if !error.is_not_found() && !error.is_incompatible() => {
                    failure = if failure.is_retriable() { failure } else { error };
                }
                answer => {
                    self.favourite.store(index, Relaxed);
                    return answer;
                }
            }
        }
        Err(failure)
    }
}
