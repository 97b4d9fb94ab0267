//! Our partitioners against librdkafka's own.

use std::num::NonZeroU32;

use crate::support::*;
use crate::{kcat, run};

#[test]
#[ignore = "needs kcat"]
fn kcat_puts_each_key_where_our_partitioners_do() {
    let (rig, count) = (Rig::embedded(), NonZeroU32::new(7).unwrap());
    let lines: String = (0..500).map(|n| format!("{}řeka-{n}:\n", "x".repeat(n % 40))).collect();
    for (name, partitioner) in [
        ("default", Partitioner::Librdkafka),
        ("consistent", Partitioner::Librdkafka),
        ("murmur2", Partitioner::Java),
        ("fnv1a", Partitioner::Sarama),
    ] {
        let (topic, setting) = (rig.topic::<(), ()>(name, count.get()), format!("partitioner={name}"));
        let choice = if name == "default" { &[][..] } else { &["-X", &setting] };
        run(kcat(&rig).args(["-P", "-t", topic.name()]).args(choice), &lines);
        let placed = run(kcat(&rig).args(["-C", "-e", "-t", topic.name(), "-f", "%p %k\n"]), "");
        assert_eq!(placed.lines().count(), 500);
        for (partition, key) in placed.lines().filter_map(|line| line.split_once(' ')) {
            assert_eq!(partitioner.partition(key.as_bytes(), count).to_string(), partition, "{name}: {key}");
        }
    }
}
