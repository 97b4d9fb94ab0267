//! How many partitions a producer's topics have.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::watch;
use vltava_client::{Client, Error, Result};
use vltava_host::Task;

type Count = Option<Result<NonZeroU32>>;

/// Each topic is looked up in the background, so that no send but the first waits for it.
pub(super) struct Topics {
    client: Client,
    max_age: Duration,
    followed: Mutex<BTreeMap<Arc<str>, Followed>>,
}

struct Followed {
    count: watch::Receiver<Count>,
    _task: Task<()>,
}

impl Topics {
    pub(super) fn new(client: &Client, max_age: Duration) -> Self {
        Self { client: client.clone(), max_age, followed: Mutex::default() }
    }

    pub(super) async fn partitions(&self, topic: &Arc<str>) -> Result<NonZeroU32> {
        let mut count = self.follow(topic);
        let known = count.wait_for(Option::is_some).await.ok().and_then(|known| known.clone());
        known.unwrap_or(Err(Error::Closed))
    }

    fn follow(&self, topic: &Arc<str>) -> watch::Receiver<Count> {
        let mut followed = self.followed.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(Followed { count, .. }) = followed.get(topic)
            && !matches!(*count.borrow(), Some(Err(_)))
        {
            return count.clone();
        }
        let (news, count) = watch::channel(None);
        let task = self.client.host().spawn(look_up(self.client.clone(), topic.clone(), self.max_age, news));
        followed.insert(topic.clone(), Followed { count: count.clone(), _task: task });
        count
    }
}

/// Only the first lookup can fail. After it, the last count stands until there is a better one.
async fn look_up(client: Client, topic: Arc<str>, max_age: Duration, news: watch::Sender<Count>) {
    let first = client.topic(&topic).await.map(|info| info.partitions);
    let exists = first.is_ok();
    news.send_replace(Some(first));
    if !exists {
        return;
    }
    loop {
        client.host().sleep(max_age).await;
        if let Ok(info) = client.topic(&topic).await {
            news.send_replace(Some(Ok(info.partitions)));
        }
    }
}
