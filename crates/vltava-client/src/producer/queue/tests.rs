use tokio::sync::oneshot;
use vltava_host::Backoff;
use vltava_wire::Uuid;
use vltava_wire::records::{BatchBuilder, Compression, RawRecord};

use super::*;

const SECOND: Duration = Duration::from_secs(1);

struct Rig {
    queue: Queue,
    now: Instant,
}

impl Rig {
    fn new(epoch: i16, sequence: i32) -> Self {
        let patience = Patience::new(Backoff::new(SECOND / 10, SECOND), 60 * SECOND);
        let mut rig = Self { queue: Queue::new(TopicPartition::new("t", 0), patience, u32::MAX), now: Instant::now() };
        rig.prepare(ProducerStamp { id: 1, epoch, sequence });
        rig
    }

    fn prepare(&mut self, identity: ProducerStamp) {
        let route = Route { address: "leader".into(), leader_epoch: 0, topic_id: Uuid(1) };
        self.queue.prepare(route, self.now + 300 * SECOND, Some(identity));
    }

    fn push(&mut self, records: usize) -> oneshot::Receiver<Result<Delivered>> {
        let mut builder = BatchBuilder::default();
        (0..records).for_each(|_| builder.push(&RawRecord { value: Some(&[0; 100]), ..RawRecord::default() }));
        let (receipt, outcome) = oneshot::channel();
        self.queue.push(builder.seal(Compression::None, &BufferPool::new(0)).unwrap(), Receipt::Sent(Some(receipt)));
        outcome
    }

    /// The epoch, sequence and count of every batch that may go now.
    fn send(&mut self) -> Vec<(i16, i32, i32)> {
        std::iter::from_fn(|| self.queue.next_batch(self.now, usize::MAX, &BufferPool::new(0)))
            .map(|batch| (batch.header.producer.epoch, batch.header.producer.sequence, batch.header.count))
            .collect()
    }

    fn accept(&mut self, base_offset: i64) {
        self.queue.settle(Ok(base_offset), self.now, 0);
    }

    /// Refuses the oldest batch in flight, lets the pause pass, and finds the leader again.
    fn refuse(&mut self, code: ErrorCode) {
        self.queue.settle(Err(Error::refused("t", code)), self.now, 0);
        self.now += SECOND;
        self.prepare(ProducerStamp { id: 1, epoch: 0, sequence: 0 });
    }
}

#[test]
fn the_sequence_wraps_from_the_maximum_to_zero() {
    let mut rig = Rig::new(0, i32::MAX - 1);
    let _outcomes = [rig.push(1), rig.push(1), rig.push(1)];
    assert_eq!(rig.send(), [(0, i32::MAX - 1, 1)]);
    rig.accept(0);
    assert_eq!(rig.send(), [(0, i32::MAX, 1), (0, 0, 1)]);
}

#[test]
fn a_spent_epoch_takes_a_new_producer_id() {
    let mut rig = Rig::new(i16::MAX, 7);
    let _outcome = rig.push(1);
    rig.send();
    rig.refuse(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
    assert!(rig.queue.needs_preparing(rig.now) && rig.send().is_empty());
    rig.prepare(ProducerStamp { id: 2, epoch: 0, sequence: 0 });
    assert_eq!(rig.send(), [(0, 0, 1)]);
}

#[test]
fn the_first_batch_goes_alone_until_it_is_acknowledged() {
    let mut rig = Rig::new(0, 0);
    let _outcomes = [rig.push(2), rig.push(3), rig.push(1)];
    assert_eq!(rig.send(), [(0, 0, 2)]);
    rig.refuse(ErrorCode::NOT_LEADER_OR_FOLLOWER);
    assert_eq!(rig.send(), [(0, 0, 2)]);
    rig.accept(0);
    assert_eq!(rig.send(), [(0, 2, 3), (0, 5, 1)]);
}

#[test]
fn after_a_failure_everything_in_flight_is_repeated_with_the_same_numbers() {
    let mut rig = Rig::new(0, 0);
    let [_, mut second, mut third] = [rig.push(1), rig.push(1), rig.push(1)];
    rig.send();
    rig.accept(10);
    assert_eq!(rig.send().len(), 2);
    rig.refuse(ErrorCode::NOT_ENOUGH_REPLICAS);
    assert_eq!(rig.send(), []);
    rig.refuse(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
    assert_eq!(rig.send(), [(0, 1, 1)]);
    rig.accept(11);
    assert_eq!(rig.send(), [(0, 2, 1)]);
    assert_eq!(second.try_recv().unwrap().unwrap().next_offset, Some(12));
    assert!(third.try_recv().is_err());
}

#[test]
fn a_split_batch_is_acknowledged_with_its_last_piece() {
    let mut rig = Rig::new(0, 0);
    let mut outcome = rig.push(5);
    rig.send();
    rig.refuse(ErrorCode::MESSAGE_TOO_LARGE);
    assert_eq!(rig.send(), [(0, 0, 2)]);
    rig.accept(0);
    assert!(outcome.try_recv().is_err());
    assert_eq!(rig.send(), [(0, 2, 3)]);
    rig.accept(2);
    assert_eq!(outcome.try_recv().unwrap().unwrap().next_offset, Some(5));
}

#[test]
fn one_record_that_is_too_large_fails_with_all_behind_it() {
    let mut rig = Rig::new(0, 0);
    let outcomes = [rig.push(1), rig.push(1)];
    rig.send();
    rig.refuse(ErrorCode::MESSAGE_TOO_LARGE);
    for mut outcome in outcomes {
        assert_eq!(outcome.try_recv().unwrap().unwrap_err().code(), Some(ErrorCode::MESSAGE_TOO_LARGE));
    }
    let _later = rig.push(1);
    assert_eq!(rig.send(), [(1, 0, 1)]);
}
