//! Async steps, failed records, unmatched ones, idle windows and expiring state, exactly once through a restart and
//! rebalances. In each, a record that was lost or repeated would show in the output.

use crate::support::upheavals::*;
use crate::support::*;

/// Whether a topic has each key with each of these values, once.
fn has_each(rig: &Rig, topic: &Topic<i32, i32>, values: impl IntoIterator<Item = i32>) -> bool {
    let mut found = Vec::from_iter(rig.records(topic).into_iter().map(|record| (record.value, record.key)));
    found.sort_unstable();
    found == Vec::from_iter(values.into_iter().flat_map(|value| (0..KEYS).map(move |key| (value, key))))
}

#[test]
fn each_call_gives_one_result() {
    let rig = Rig::new();
    let [input, out] = ["in", "out"].map(|name| rig.topic::<i32, i32>(name, 3));
    let describe = |builder: &Builder| {
        let answers = builder.stream(&input).map_values_async(Calls::named("ask").concurrency(2), async |_, round| {
            // Long enough that commits and rebalances find calls under way.
            tokio::time::sleep(20 * MILLISECOND).await;
            Ok(round)
        });
        answers.to(&out);
    };
    through_upheavals(&rig, describe, |round| rig.send(&input, each_key(round)), |last| has_each(&rig, &out, 1..=last));
}

#[test]
fn each_bad_record_is_one_dead_letter_and_in_no_total() {
    let rig = Rig::new();
    let [input, letters] = ["in", "letters"].map(|name| rig.topic::<i32, i32>(name, 3));
    let (raw, out) = (rig.named::<i32, Text>("in"), rig.topic::<i32, Option<i64>>("out", 1));
    let diverting = |config: Config| {
        let config = config.set("errors.dead.letter.queue.topic.name", letters.name());
        config
            .set("deserialization.exception.handler", "dead_letter")
            .set("processing.exception.handler", "dead_letter")
    };
    let describe = |builder: &Builder| {
        let values = builder.stream(&input);
        values.clone().group_by_key().count("counts").to_stream().to(&out);
        values.try_for_each(|_, value| if value < 0 { Err("it is negative") } else { Ok(()) });
    };
    let send = |round: i32| {
        rig.send(&input, each_key(round).chain(each_key(-round)));
        rig.send(&raw, (0..KEYS).map(|key| (key, format!("bad {round}"), 0)));
    };
    let check = |last: i32| {
        let letters = rig.records(&rig.named::<i32, Bytes>("letters"));
        let distinct = BTreeMap::from_iter(letters.iter().map(|letter| ((letter.key, &letter.value), ())));
        [letters.len(), distinct.len()] == [(2 * KEYS * last) as usize; 2]
            && rig.table(&out) == (0..KEYS).map(|key| (key, last.into())).collect()
    };
    through_upheavals_with(&rig, diverting, describe, send, check);
}

#[test]
fn each_record_is_joined_or_unmatched_once() {
    let rig = Rig::new();
    let [input, table, joined, strays] = ["in", "table", "joined", "strays"].map(|name| rig.topic::<i32, i32>(name, 3));
    rig.send(&table, (0..KEYS).map(|key| (key, 0, 1000)));
    let describe = |builder: &Builder| {
        let rows = builder.table(&table, "rows");
        let (found, unmatched) =
            builder.stream(&input).join_with_unmatched("join", rows.when_loaded(), |round, _| *round);
        found.to(&joined);
        unmatched.map(|key, (round, _)| (key - KEYS, round)).to(&strays);
    };
    let send = |round| rig.send(&input, (0..2 * KEYS).map(|key| (key, round, 0)));
    through_upheavals(&rig, describe, send, |last| [&joined, &strays].iter().all(|it| has_each(&rig, it, 1..=last)));
}

#[test]
fn each_record_is_in_one_final_result_or_late_or_from_the_future() {
    let rig = Rig::new();
    let [input, on_time, late, future] = ["in", "on-time", "late", "future"].map(|name| rig.topic::<i32, i32>(name, 3));
    let describe = |builder: &Builder| {
        // Kafka itself refuses a timestamp that is far ahead, so the time is in the value.
        let source =
            Source::new(&input).event_time(|it| if *it.value < 0 { i64::MAX / 2 } else { 10 * i64::from(*it.value) });
        let windows = Tumbling::of(10 * MILLISECOND).close_when_idle(50 * MILLISECOND);
        let groups = builder.stream(source.divert_future(HOUR, &future)).group_by_key().windowed_by(windows);
        let (sums, too_late) = groups.emit_on_close().with_late().reduce("sums", |sum, more| *sum += more);
        sums.to_stream().filter_map_values(|sum| sum).select_key(|window, _| window.key).to(&on_time);
        too_late.to(&late);
    };
    // A round's records can find their window closed by a silence. Those of round 0 always do.
    let send = |round: i32| {
        rig.send(&input, each_key(-round).chain(each_key(round)).chain(each_key(0).filter(|_| round == 2)))
    };
    let check = |last: i32| {
        let (on_time, late) = (rig.records(&on_time), rig.records(&late));
        let mut all = Vec::from_iter(on_time.iter().chain(&late).map(|record| (record.value, record.key)));
        all.sort_unstable();
        all == Vec::from_iter((i32::from(last < 2)..=last).flat_map(|round| (0..KEYS).map(move |key| (round, key))))
            && on_time.iter().all(|record| record.value > 0)
            && has_each(&rig, &future, -last..0)
    };
    through_upheavals(&rig, describe, send, check);
}

#[test]
fn rows_expire_duplicates_are_dropped_and_lists_are_kept() {
    /// Forwards how many values a key's list has.
    struct Lengths(ListStore<i32, i32>);
    impl Processor<i32, i32> for Lengths {
        type Key = i32;
        type Value = i32;

        fn process(&mut self, record: Record<i32, i32>, context: &mut Context<i32, i32>) -> vltava::Result<()> {
            self.0.push(&record.key, record.value)?;
            let length = self.0.iter(&record.key)?.count() as i32;
            context.forward(record.map_value(|_| length))
        }
    }
    let rig = Rig::new();
    let [input, lengths] = ["in", "lengths"].map(|name| rig.topic::<i32, i32>(name, 3));
    let recent = rig.topic::<i32, Option<i32>>("recent", 1);
    let describe = |builder: &Builder| {
        let firsts = builder.stream(&input).deduplicate_by("seen", HOUR, |_, round| *round);
        firsts.clone().process(Store::new("lists").lists(), Lengths).to(&lengths);
        let by_round = firsts.select_key(|key, round| round * KEYS + key).keeps_partition();
        by_round.to_table(Store::new("recent").ttl(100 * MILLISECOND)).to_stream().to(&recent);
    };
    // Each round repeats those before it, and outlives them.
    let send = |last: i32| {
        rig.send(&input, (1..=last).flat_map(each_key).map(|(key, round, _)| (key, round, 1000 * i64::from(last))));
    };
    let check = |last: i32| {
        has_each(&rig, &lengths, 1..=last)
            && rig.table(&recent) == (0..KEYS).map(|key| (last * KEYS + key, last)).collect()
    };
    through_upheavals(&rig, describe, send, check);
}
