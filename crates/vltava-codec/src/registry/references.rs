//! Schemas to and from the API's JSON, where a reference is a subject and a version and not a schema.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};
use vltava_host::BoxFuture;

use super::error::Cause;
use super::rest::{number_in, strange, version_path};
use super::{Client, Error};
use crate::{Schema, SchemaKind};

/// How many references one schema may lead to, with each counted as often as it is reached.
const MOST_REFERENCES: usize = 10_000;
const DEEPEST: usize = 32;

/// The versions that schemas have referred to, by subject and number.
#[derive(Debug, Default)]
pub(super) struct Referents(Mutex<BTreeMap<(String, u32), Schema>>);

impl Referents {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<(String, u32), Schema>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What to do about a reference that the registry does not have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Absent {
    Register,
    Fail,
}

impl Client {
    /// The schema in a response, with all that it refers to.
    pub(super) async fn schema_in(&self, answer: &Value) -> Result<Schema, Error> {
        self.resolve(answer, 0, &mut 0).await
    }

    fn resolve<'a>(
        &'a self,
        answer: &'a Value,
        depth: usize,
        count: &'a mut usize,
    ) -> BoxFuture<'a, Result<Schema, Error>> {
        Box::pin(async move {
            let kind = answer["schemaType"].as_str().map_or(Some(SchemaKind::Avro), SchemaKind::named);
            let kind = kind.ok_or_else(|| strange("a known `schemaType`"))?;
            let mut schema = Schema::new(kind, answer["schema"].as_str().ok_or_else(|| strange("`schema`"))?);
            for reference in answer["references"].as_array().into_iter().flatten() {
                let text = |field| reference[field].as_str().ok_or_else(|| strange("a reference's name or subject"));
                // The number -1 stands for the latest.
                let (name, subject, number) = (text("name")?, text("subject")?, number_in(reference, "version").ok());
                let known = number.and_then(|number| self.referents.lock().get(&(subject.into(), number)).cloned());
                *count += known.as_ref().map_or(1, size);
                if depth == DEEPEST || *count > MOST_REFERENCES {
                    let limit =
                        format!("a schema has more than {MOST_REFERENCES} references, or they go {DEEPEST} deep");
                    return Err(Error::new(Cause::Lasting, limit));
                }
                let referent = match known {
                    Some(known) => known,
                    None => self.fetch_referent(subject, number, depth + 1, count).await?,
                };
                schema = schema.with_reference(name, referent);
            }
            Ok(schema)
        })
    }

    async fn fetch_referent(
        &self,
        subject: &str,
        number: Option<u32>,
        depth: usize,
        count: &mut usize,
    ) -> Result<Schema, Error> {
        let path = version_path(subject, number) + if number.is_some() { "?deleted=true" } else { "" };
        // If this is missing, the fault is the registry's and not that of a record.
        let answer = self.get(&path).await.map_err(|error| match error.is_not_found() {
            true => Error::new(Cause::Lasting, format_args!("the reference to {subject:?} leads nowhere: {error}")),
            false => error,
        })?;
        let schema = self.resolve(&answer, depth, count).await?;
        self.referents.lock().insert((subject.into(), number_in(&answer, "version")?), schema.clone());
        Ok(schema)
    }

    /// A request's body for a schema.
    pub(super) fn describe<'a>(&'a self, schema: &'a Schema, absent: Absent) -> BoxFuture<'a, Result<Value, Error>> {
        Box::pin(async move {
            let mut references = Vec::new();
            for (name, referent) in schema.references() {
                let located = self.locate(name, referent, absent).await;
                let (subject, version) =
                    located.map_err(|error| error.context(format_args!("its reference {name:?}")))?;
                references.push(json!({ "name": name, "subject": subject, "version": version }));
            }
            Ok(json!({ "schemaType": schema.kind().name(), "schema": schema.text(), "references": references }))
        })
    }

    async fn locate(&self, name: &str, referent: &Schema, absent: Absent) -> Result<(String, u32), Error> {
        if let Some((place, _)) = self.referents.lock().iter().find(|(_, known)| *known == referent) {
            return Ok(place.clone());
        }
        let described = self.describe(referent, absent).await?;
        if absent == Absent::Register {
            self.add(name, &described).await?;
        }
        let place = (name.to_owned(), number_in(&self.find(name, &described).await?, "version")?);
        self.referents.lock().insert(place.clone(), referent.clone());
        Ok(place)
    }
}

fn size(schema: &Schema) -> usize {
    1 + schema.references().map(|(_, referent)| size(referent)).sum::<usize>()
}
