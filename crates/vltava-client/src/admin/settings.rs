//! Reading and changing the settings of topics and brokers.

use std::collections::BTreeMap;
use std::fmt;

use vltava_wire::ErrorCode;
use vltava_wire::messages::*;

use crate::error::check;
use crate::{Client, Error, Result};

const SET: i8 = 0;
const DELETE: i8 = 1;

/// Kafka's numbers for where a value comes from.
const FROM_TOPIC: i8 = 1;
const FROM_BROKER: i8 = 2;

/// Something that has settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resource<'a> {
    /// The topic of this name.
    Topic(&'a str),
    /// The broker with this id.
    Broker(i32),
}

/// One setting of a [`Resource`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setting {
    /// The value in force, unless there is none or it is a secret.
    pub value: Option<String>,
    /// Whether it was set on this very resource, and is not a default or from a broker's file.
    pub is_override: bool,
}

impl Resource<'_> {
    fn type_and_name(self) -> (i8, String) {
        match self {
            Self::Topic(name) => (TOPIC_RESOURCE, name.into()),
            Self::Broker(id) => (BROKER_RESOURCE, id.to_string()),
        }
    }

    fn check(self, code: ErrorCode, detail: Option<String>) -> Result<()> {
        match (self, code) {
            (Self::Topic(name), ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => {
                Err(Error::UnknownTopic { topic: name.into() })
            }
            _ => check(format_args!("the settings of {self}"), code, detail),
        }
    }
}

impl fmt::Display for Resource<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Topic(name) => write!(f, "topic `{name}`"),
            Self::Broker(id) => write!(f, "broker {id}"),
        }
    }
}

impl Client {
    /// All of a resource's settings.
    pub async fn settings(&self, resource: Resource<'_>) -> Result<BTreeMap<String, Setting>> {
        let (resource_type, name) = resource.type_and_name();
        let resources = vec![ConfigResource { resource_type, name, keys: None }];
        let request = DescribeConfigsRequest { resources, ..Default::default() };
        let own = if resource_type == TOPIC_RESOURCE { FROM_TOPIC } else { FROM_BROKER };
        self.retry(|| async {
            let response = match resource {
                Resource::Topic(_) => self.send_to_any(request.clone()).await?,
                Resource::Broker(id) => self.send_to_broker(id, request.clone()).await?,
            };
            let described = response.resources.into_iter().next().ok_or_else(|| Error::unanswered(resource))?;
            resource.check(described.error_code, described.error_message)?;
            let setting = |found: DescribedConfig| {
                (found.name, Setting { value: found.value, is_override: found.config_source == own })
            };
            Ok(described.configs.into_iter().map(setting).collect())
        })
        .await
    }

    /// Changes some settings together, and leaves the others. `None` goes back to the default.
    pub async fn change_settings(&self, resource: Resource<'_>, changes: &[(&str, Option<&str>)]) -> Result<()> {
        let (resource_type, name) = resource.type_and_name();
        let configs = changes.iter().map(|&(key, value)| AlterConfig {
            name: key.into(),
            operation: if value.is_some() { SET } else { DELETE },
            value: value.map(Into::into),
        });
        let resources = vec![AlterResource { resource_type, name, configs: configs.collect() }];
        let request = AlterConfigsRequest { resources, validate_only: false };
        self.retry(|| async {
            let response = match resource {
                Resource::Topic(_) => self.send_to_controller(request.clone()).await?,
                Resource::Broker(id) => self.send_to_broker(id, request.clone()).await?,
            };
            let altered = response.resources.into_iter().next().ok_or_else(|| Error::unanswered(resource))?;
            resource.check(altered.error_code, altered.error_message)
        })
        .await
    }

    /// The values of a topic's settings, defaults included.
    pub async fn topic_settings(&self, name: &str) -> Result<BTreeMap<String, String>> {
        let settings = self.settings(Resource::Topic(name)).await?;
        Ok(settings.into_iter().filter_map(|(key, setting)| Some((key, setting.value?))).collect())
    }

    /// Changes one of a topic's settings.
    pub async fn set_topic_setting(&self, name: &str, key: &str, value: &str) -> Result<()> {
        self.change_settings(Resource::Topic(name), &[(key, Some(value))]).await
    }

    async fn send_to_broker<R: Request>(&self, id: i32, request: R) -> Result<R::Response> {
        let metadata = self.metadata([]).await?;
        let absent = || Error::Refused {
            subject: Resource::Broker(id).to_string(),
            code: ErrorCode::INVALID_REQUEST,
            detail: Some("no live broker has this id".into()),
        };
        self.send(metadata.broker(id).ok_or_else(absent)?, request).await
    }
}
