//! Creating, changing and deleting topics.

use vltava_wire::ErrorCode;
use vltava_wire::messages::*;

use crate::support::*;

/// A setting's value and source.
fn setting(client: &mut Client, key: &str) -> (String, i8) {
    let resources =
        vec![ConfigResource { resource_type: TOPIC_RESOURCE, name: "t".into(), keys: Some(vec![key.into()]) }];
    let mut described = client.call(DescribeConfigsRequest { resources, ..Default::default() }).resources.remove(0);
    assert_eq!(described.configs.len(), 1);
    let config = described.configs.remove(0);
    (config.value.unwrap(), config.config_source)
}

fn alter(client: &mut Client, name: &str, operation: i8, value: &str) -> Result<(), ErrorCode> {
    let configs = vec![AlterConfig { name: name.into(), operation, value: Some(value.into()) }];
    let resources = vec![AlterResource { resource_type: TOPIC_RESOURCE, name: "t".into(), configs }];
    client.call(AlterConfigsRequest { resources, validate_only: false }).resources[0].error_code.ok()
}

fn grow(client: &mut Client, count: i32) -> Result<(), ErrorCode> {
    let topics = vec![GrowingTopic { name: "t".into(), count, assignments: None }];
    client.call(CreatePartitionsRequest { topics, ..Default::default() }).topics[0].error_code.ok()
}

#[test]
fn an_illegal_topic_is_refused() {
    let mut rig = Rig::new();
    let mut client = rig.restart();
    client.create("a.b", 1, &[]).unwrap();
    assert_eq!(client.create("a.b", 1, &[]), Err(ErrorCode::TOPIC_ALREADY_EXISTS));
    for name in ["", "..", "../up", "a_b"] {
        assert_eq!(client.create(name, 1, &[]), Err(ErrorCode::INVALID_TOPIC_EXCEPTION), "{name}");
    }
    assert_eq!([0, -2].map(|count| client.create("t", count, &[])), [Err(ErrorCode::INVALID_PARTITIONS); 2]);
    assert_eq!([10_001, i32::MAX].map(|count| client.create("t", count, &[])), [Err(ErrorCode::POLICY_VIOLATION); 2]);
    let settings = [
        ("retention.msec", "1"),
        ("retention.ms", "soon"),
        ("segment.bytes", "1000"),
        ("cleanup.policy", "compact,shred"),
        ("min.cleanable.dirty.ratio", "NaN"),
        ("preallocate", "yes"),
    ];
    for config in settings {
        assert_eq!(client.create("t", 1, &[config]), Err(ErrorCode::INVALID_CONFIG), "{config:?}");
    }
    let replicated =
        client.create_topic(CreatableTopic { name: "t".into(), replication_factor: 3, ..Default::default() });
    assert_eq!(replicated.error_code, ErrorCode::INVALID_REPLICATION_FACTOR);
    assert_eq!(client.call(MetadataRequest::default()).topics.len(), 1);
}

#[test]
fn every_default_is_a_legal_value_and_validation_creates_nothing() {
    let rig = Rig::new();
    let mut client = rig.client();
    let topic = CreatableTopic { name: "t".into(), ..Default::default() };
    let request = CreateTopicsRequest { topics: vec![topic.clone()], validate_only: true, timeout_ms: 0 };
    let defaults = client.call(request).topics.remove(0).configs.unwrap();
    assert_eq!(defaults.len(), 37);
    let configs = defaults.into_iter().map(|config| ConfigValue { name: config.name, value: config.value }).collect();
    let created = client.create_topic(CreatableTopic { configs, ..topic });
    assert_eq!((created.error_message, created.num_partitions), (None, 1));
}

#[test]
fn changes_take_effect_and_last() {
    let (mut rig, mut client) = Rig::with_topic(&[("retention.ms", " 86400000 ")]);
    assert_eq!(setting(&mut client, "retention.ms"), ("86400000".into(), 1));
    client.produce(batch(&["keyless"])).unwrap();
    assert_eq!(alter(&mut client, "retention.ms", 1, ""), Ok(()));
    assert_eq!(alter(&mut client, "cleanup.policy", 2, "compact"), Ok(()));
    assert_eq!(client.produce(batch(&["keyless"])), Err(ErrorCode::INVALID_RECORD));
    assert_eq!(setting(&mut client, "cleanup.policy").0, "delete,compact");
    assert_eq!(alter(&mut client, "cleanup.policy", 3, "delete"), Ok(()));
    assert_eq!(alter(&mut client, "segment.ms", 0, "0"), Err(ErrorCode::INVALID_CONFIG));
    assert_eq!(alter(&mut client, "segment.ms", 2, "5"), Err(ErrorCode::INVALID_CONFIG));
    assert_eq!(grow(&mut client, 3), Ok(()));
    assert_eq!([3, 10_001].map(|count| grow(&mut client, count)), [Err(ErrorCode::INVALID_PARTITIONS); 2]);

    let mut client = rig.restart();
    assert_eq!(setting(&mut client, "retention.ms"), ("604800000".into(), 5));
    assert_eq!(setting(&mut client, "cleanup.policy"), ("compact".into(), 1));
    assert_eq!((client.metadata("t").partitions.len(), client.read_all().len()), (3, 1));
}

#[test]
fn a_topic_made_again_has_a_new_id_and_neither_records_nor_offsets() {
    let (mut rig, mut client) = Rig::with_topic(&[]);
    let old = client.metadata("t").topic_id;
    client.produce(batch(&["a"])).unwrap();
    client.commit(1, "").unwrap();
    assert_eq!([client.delete("t"), client.delete("t")], [Ok(()), Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION)]);
    let new = client.create("t", 1, &[]).unwrap();
    assert_ne!(new, old);
    for restart in [false, true] {
        let mut client = if restart { rig.restart() } else { rig.client() };
        assert_eq!((client.metadata("t").topic_id, client.read_all().len(), client.committed().offset), (new, 0, -1));
    }
    eventually(|| rig.segments().is_empty());
}

#[test]
fn asking_creates_a_topic_only_if_the_broker_allows_it() {
    assert_eq!(Rig::new().client().metadata("t").error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    assert_eq!(Rig::with(|options| options.auto_create_topics(true)).client().metadata("t").partitions.len(), 1);
}
