//! The topics that a manifest names, for tools that look at an application from outside.

use std::collections::BTreeMap;

use super::{Manifest, Status};
use crate::topology::TopicName;

impl Manifest {
    /// The names and the patterns of the user's topics that its tasks read.
    #[doc(hidden)]
    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        self.inputs.iter().map(String::as_str)
    }

    /// The names that its changelogs, repartitions and foreign-key topics have under this `application.id`. In a recorded
    /// manifest, each has the [id](crate::client::Admin::topic_id) of the topic that is meant.
    #[doc(hidden)]
    pub fn internal_topics(&self, application_id: &str) -> BTreeMap<String, Option<u128>> {
        let internal = self.entries.iter().filter(|(topic, _)| topic.is_internal());
        internal.map(|(topic, entry)| (topic.resolve(application_id).to_string(), entry.topic_id)).collect()
    }

    /// Whether this is one of its [internal topics](Manifest::internal_topics) that only waits to be deleted.
    #[doc(hidden)]
    pub fn has_dropped(&self, application_id: &str, topic: &str) -> bool {
        let is_it = |name: &TopicName| *name.resolve(application_id) == *topic;
        self.entries.iter().any(|(name, entry)| entry.status == Status::Dropped && is_it(name))
    }
}
