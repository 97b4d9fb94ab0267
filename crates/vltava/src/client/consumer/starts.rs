//! Finding the offsets at which reading starts.

use std::collections::BTreeMap;

use vltava_client::{Client, Group, Isolation};
use vltava_wire::TopicPartition;

use crate::client::Place;
use crate::{Error, ErrorKind, OffsetReset, Result};

/// An offset, and the leader epoch of the record before it or -1.
pub(super) type Position = (i64, i32);

/// Where each partition should start, with `None` for the group's offset.
pub(super) type Wishes = Vec<(TopicPartition, Option<Place>)>;

#[derive(Clone)]
pub(super) struct Starts {
    pub(super) client: Client,
    pub(super) group: Option<Group>,
    pub(super) isolation: Isolation,
    pub(super) reset: OffsetReset,
}

impl Starts {
    /// Where `auto.offset.reset` leads.
    pub(super) fn fallback(&self) -> Option<Place> {
        match self.reset {
            OffsetReset::Earliest => Some(Place::Start),
            OffsetReset::Latest => Some(Place::End),
            OffsetReset::Never => None,
        }
    }

    pub(super) async fn find(self, mut wishes: Wishes) -> Result<BTreeMap<TopicPartition, Position>> {
        let mut found = BTreeMap::new();
        if let Some(group) = &self.group {
            let resuming: Vec<_> =
                wishes.iter().filter(|(_, place)| place.is_none()).map(|(at, _)| at.clone()).collect();
            found.extend(
                group
                    .committed(&resuming)
                    .await?
                    .into_iter()
                    .map(|(at, committed)| (at, (committed.offset, committed.leader_epoch))),
            );
            wishes.retain(|(partition, _)| !found.contains_key(partition));
        }
        while let Some((first, wish)) = wishes.first().cloned() {
            let place = wish.or(self.fallback()).ok_or_else(|| {
                Error::new(
                    ErrorKind::DataLoss,
                    format!("there is no offset for {first}, and auto.offset.reset is `none`"),
                )
            })?;
            let alike: Vec<_> = wishes.extract_if(.., |(_, other)| *other == wish).map(|(at, _)| at).collect();
            let offsets = place.find(&self.client, &alike, self.isolation).await?;
            found.extend(offsets.into_iter().map(|(partition, offset)| (partition, (offset, -1))));
        }
        Ok(found)
    }
}
