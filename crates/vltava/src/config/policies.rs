//! The settings for records that fail. Java's own handlers are understood by their class names.

use vltava_wire::check_topic_name;

use super::values::Values;
use crate::policy::Policies;
use crate::{Error, ErrorKind, OnError, Result};

const TOPIC: &str = "errors.dead.letter.queue.topic.name";

/// For each stage, its key and the older name of that.
const HANDLERS: [&[&str]; 3] = [
    &["deserialization.exception.handler", "default.deserialization.exception.handler"],
    &["processing.exception.handler"],
    &["production.exception.handler", "default.production.exception.handler"],
];

pub(super) fn policies(values: &Values<'_>) -> Result<Policies> {
    let name =
        |topic: &str| check_topic_name(topic).map(|()| topic.into()).map_err(|why| format!("a topic, but {why}"));
    let mut policies = Policies { dead_letters: values.optional(TOPIC, name)?, ..Policies::default() };
    let has_topic = policies.dead_letters.is_some();
    for (policy, keys) in policies.stages.iter_mut().zip(HANDLERS) {
        let Some(key) = keys.iter().find(|key| values.written(key).is_some()) else { continue };
        *policy = values.required(key, |text| parse(text, has_topic))?;
        if *policy == OnError::DeadLetter && !has_topic {
            return Err(Error::new(ErrorKind::Config, format!("`{key}=dead_letter` needs `{TOPIC}`")));
        }
    }
    Ok(policies)
}

fn parse(text: &str, has_topic: bool) -> Result<OnError, &'static str> {
    match (text.to_lowercase().as_str(), text.strip_prefix("org.apache.kafka.streams.errors.").unwrap_or_default()) {
        ("fail", _) | (_, "DefaultProductionExceptionHandler") => Ok(OnError::Fail),
        ("skip", _) => Ok(OnError::Skip),
        ("dead_letter", _) => Ok(OnError::DeadLetter),
        (_, class) if class.starts_with("LogAndFail") => Ok(OnError::Fail),
        (_, class) if class.starts_with("LogAndContinue") && has_topic => Ok(OnError::DeadLetter),
        (_, class) if class.starts_with("LogAndContinue") => Ok(OnError::Skip),
        _ => Err("fail, skip, dead_letter, or one of the handlers that come with Kafka Streams"),
    }
}
