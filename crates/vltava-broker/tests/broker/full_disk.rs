//! A full disk refuses writes, harms nothing, and can be emptied.

use vltava_wire::ErrorCode;

use crate::support::*;

#[test]
fn a_failed_append_names_the_cause_and_leaves_no_trace() {
    for truncation_fails in [false, true] {
        let (mut rig, mut client) = Rig::with_topic(&[]);
        client.produce(stamped(1, 0, 0, &["a"])).unwrap();
        let size = |rig: &Rig| rig.segments()[0].metadata().unwrap().len();
        let before = size(&rig);
        rig.controls.disk_is_full.store(true, SeqCst);
        rig.controls.truncation_fails.store(truncation_fails, SeqCst);
        let refused = client.produce_bytes(stamped(1, 0, 1, &[&"long".repeat(100)]).to_pieces());
        assert_eq!(refused.error_code, ErrorCode::KAFKA_STORAGE_ERROR);
        assert!(refused.error_message.unwrap().ends_with(".log: no storage space"));
        assert_eq!((client.read_all(), size(&rig) > before), (vec!["0 a".into()], truncation_fails));

        rig.controls.disk_is_full.store(false, SeqCst);
        rig.controls.truncation_fails.store(false, SeqCst);
        assert_eq!(client.produce(stamped(1, 0, 1, &["b"])), Ok(1));
        assert_eq!(size(&rig), 2 * before);
        assert_eq!(rig.restart().read_all(), ["0 a", "1 b"]);
    }
}

#[test]
fn a_failed_commit_or_creation_changes_nothing() {
    let (mut rig, mut client) = Rig::with_topic(&[]);
    client.commit(1, "").unwrap();
    rig.controls.disk_is_full.store(true, SeqCst);
    assert_eq!(client.commit(2, ""), Err(ErrorCode::KAFKA_STORAGE_ERROR));
    assert_eq!(client.create("u", 1, &[]), Err(ErrorCode::KAFKA_STORAGE_ERROR));
    for restart in [false, true] {
        let mut client = if restart { rig.restart() } else { rig.client() };
        assert_eq!(client.committed().offset, 1);
        assert_eq!(client.metadata("u").error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    }
}

#[test]
fn a_broker_starts_on_a_full_disk_and_deleting_makes_room() {
    let (mut rig, mut client) = Rig::with_topic(&[("internal.segment.bytes", "100")]);
    (0..3).for_each(|_| _ = client.produce(batch(&["a"])).unwrap());
    eventually(|| rig.files("topics", ".index").len() >= 2);
    rig.controls.disk_is_full.store(true, SeqCst);
    let mut client = rig.restart();
    assert_eq!(client.delete_records(3), Ok(3));
    eventually(|| rig.segments().len() <= 1);
    assert_eq!(client.delete("t"), Ok(()));
    eventually(|| rig.files("topics", "").is_empty());
}
