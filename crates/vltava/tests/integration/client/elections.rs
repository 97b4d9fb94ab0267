//! Changes of leader, staged by a proxy in front of a broker that has none.

use std::sync::{Arc, Mutex};

use vltava_wire::messages::*;

use crate::support::*;

/// For each election, how many records the winner had.
#[derive(Clone, Default)]
pub(super) struct Elections(Arc<Mutex<Vec<i64>>>);

impl Elections {
    pub(super) fn stage(proxy: &Proxy) -> Self {
        let elections = Self::default();
        let staged = elections.clone();
        proxy.intercept(move |request: MetadataRequest, forward| {
            let mut response = forward(request)?;
            let partitions = response.topics.iter_mut().flat_map(|topic| &mut topic.partitions);
            partitions.for_each(|partition| partition.leader_epoch += staged.count());
            Some(response)
        });
        let staged = elections.clone();
        proxy.intercept(move |mut request: FetchRequest, forward| {
            let asked = &mut request.topics[0].partitions[0];
            let claimed = std::mem::replace(&mut asked.current_leader_epoch, -1);
            let mut response = forward(request)?;
            if claimed < staged.count() {
                let error_code = ErrorCode::FENCED_LEADER_EPOCH;
                response.topics[0].partitions[0] = FetchedPartition { error_code, ..Default::default() };
            }
            Some(response)
        });
        let staged = elections.clone();
        proxy.intercept(move |request: EpochEndRequest, _| {
            let end = EpochEnd { end_offset: *staged.0.lock().unwrap().last()?, ..Default::default() };
            let topics = vec![EpochEndTopic { name: request.topics[0].name.clone(), partitions: vec![end] }];
            Some(EpochEndResponse { topics, ..Default::default() })
        });
        elections
    }

    pub(super) fn elect_leader_with(&self, records: i64) {
        self.0.lock().unwrap().push(records);
    }

    fn count(&self) -> i32 {
        self.0.lock().unwrap().len() as i32
    }
}
