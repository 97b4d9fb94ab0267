//! Records that fail to decode, to be processed or to be written.

use std::collections::BTreeMap;

use fastrand::Rng;
use vltava::prelude::*;
use vltava::testing::TestDriver;
use vltava::{ErrorKind, Result, VersionedStore, WindowStore, kind};

use crate::support::*;

const HANDLERS: [&str; 3] =
    ["deserialization.exception.handler", "processing.exception.handler", "production.exception.handler"];

fn letters() -> Topic<Option<Bytes>, Option<Bytes>> {
    Topic::new("letters")
}

fn driver(policies: [&str; 3], define: impl FnOnce(&Builder)) -> TestDriver {
    let config =
        Config::new("test").set("errors.dead.letter.queue.topic.name", "letters").set("max.request.size", 2000);
    let config = HANDLERS.iter().zip(policies).fold(config, |config, (key, policy)| config.set(key, policy));
    let builder = Builder::new();
    define(&builder);
    TestDriver::with_config(builder.build().unwrap(), &config).unwrap()
}

fn header(letter: &Record<Option<Bytes>, Option<Bytes>>, name: &str) -> String {
    String::from_utf8_lossy(letter.headers.get(&format!("__streams.errors.{name}")).unwrap_or_default()).into()
}

/// Writes as many dots as each value says.
fn dots(builder: &Builder) {
    let counts = builder.stream(&topic("in")).try_map_values(|text| text.parse::<usize>());
    counts.peek(|_, count| assert!(*count != 13, "unlucky")).map_values(|count| ".".repeat(count)).to(&topic("out"));
}

#[test]
fn each_stage_stops_the_work_unless_its_own_policy_says_otherwise() -> Result<()> {
    let failures: [(usize, &[u8], _); 4] = [
        (0, b"\xff", ErrorKind::BadRecord),
        (1, b"many", ErrorKind::Processor),
        (1, b"13", ErrorKind::Panic),
        (2, b"5000", ErrorKind::Kafka),
    ];
    for (stage, value, kind) in failures {
        let mut record = Record::new("k".to_owned(), value.to_vec(), 7);
        record.headers.push("trace", "t1");
        let policies = |own, others| std::array::from_fn(|index| if index == stage { own } else { others });
        let send = |driver: &mut TestDriver| driver.pipe_record(&Topic::new("in"), record.clone()).map(drop);
        assert_eq!(send(&mut driver(policies("fail", "skip"), dots)).unwrap_err().kind(), kind);

        for (policy, reason) in [("skip", DropReason::Skipped), ("dead_letter", DropReason::DeadLettered)] {
            let mut driver = driver(policies(policy, "fail"), dots);
            send(driver.pipe(&topic("in"), "a", "1")?)?;
            assert_eq!(driver.pipe(&topic("in"), "b", "2")?.read_values(&topic("out"))?, [".", ".."]);
            let letters = driver.read(&letters())?;
            assert_eq!((driver.dropped(reason), letters.len()), (1, usize::from(policy != "skip")));
            for letter in letters {
                assert_eq!((letter.key.as_deref(), letter.value.as_deref()), (Some(&b"k"[..]), Some(value)));
                assert_eq!((letter.timestamp, letter.headers.get("trace")), (7, Some(&b"t1"[..])));
                let about = ["exception", "topic", "partition", "offset"].map(|name| header(&letter, name));
                assert_eq!(about, [&format!("{kind:?}"), "in", "0", "1"]);
                assert!(header(&letter, "stacktrace").starts_with(&header(&letter, "message")));
            }
        }
    }
    Ok(())
}

#[test]
fn javas_handlers_are_understood_and_a_dead_letter_needs_its_topic() {
    let class = "org.apache.kafka.streams.errors.LogAndContinueExceptionHandler";
    let mut driver = driver([class, "fail", "fail"], dots);
    assert_eq!(
        driver.pipe(&Topic::<Text, Vec<u8>>::new("in"), "k", [0xff]).unwrap().read(&letters()).unwrap().len(),
        1
    );

    for (policy, complaint) in [("dead_letter", "needs `errors.dead"), ("com.shop.Handler", "fail, skip, dead_letter")]
    {
        let builder = Builder::new();
        dots(&builder);
        let refusal = TestDriver::with_config(builder.build().unwrap(), &Config::new("test").set(HANDLERS[1], policy));
        assert!(refusal.err().unwrap().to_string().contains(complaint));
    }
}

type Handles =
    (KeyValueStore<String, i64>, KeyValueStore<String, i64>, WindowStore<String, i64>, VersionedStore<String, i64>);

/// Writes to every kind of store, and passes on what they then hold.
struct Scribe(Handles);

impl Processor<String, String> for Scribe {
    type Key = String;
    type Value = String;

    fn process(&mut self, record: Record<String, String>, context: &mut Context<String, String>) -> Result<()> {
        let ((cached, uncached, windows, versions), Record { key, timestamp, .. }) = (&mut self.0, &record);
        for store in [&mut *cached, &mut *uncached] {
            store.update(key, |count| *count = Some(count.unwrap_or(0) + 1).filter(|count| *count < 4))?;
        }
        windows.put(key, timestamp / 10 * 10, *timestamp)?;
        versions.put(key, *timestamp, *timestamp)?;
        let rows = [cached.all(), uncached.all()].map(|scan| scan.collect::<Result<Vec<_>>>().unwrap());
        let seen = (rows, windows.range(.., ..)?.collect::<Result<Vec<_>>>()?, versions.get_as_of(key, timestamp - 1)?);
        context.forward(record.map_value(|_| format!("{seen:?}")))
    }
}

/// Every record passes through all kinds of state, and only then can it fail.
fn everything(builder: &Builder) {
    let (input, window) = (builder.stream(&topic("in")), JoinWindow::of(ms(20)));
    let out = |name: &str| topic(&format!("out-{name}"));
    let windows: Store<_, _, kind::Windows> = Store::new("windows").windows(ms(10), ms(50));
    let stores = (
        &Store::new("cached"),
        &Store::new("uncached").uncached(),
        &windows,
        &Store::new("versions").versioned(ms(50)),
    );
    input.clone().process(stores, Scribe).to(&out("scribe"));

    let grouped = || input.clone().group_by_key();
    let shown = |table: Table<Windowed<String>, i64>| {
        table.to_stream().map(|key, count| (key.to_string(), format!("{count:?}")))
    };
    shown(grouped().windowed_by(Sessions::with_gap(ms(8))).count("sessions")).to(&out("sessions"));
    shown(grouped().windowed_by(Hopping::of(ms(30), ms(10))).emit_on_close().count("closing")).to(&out("closing"));
    let held = grouped().windowed_by(Tumbling::of(ms(30))).count(Store::new("held").uncached());
    shown(held.suppress("final", Suppress::until_window_closes())).to(&out("held"));
    let side = |wanted: bool| input.clone().filter(move |_, value| (value == "left") == wanted);
    side(true).outer_join("pairs", side(false).within(window), pair).to(&out("pairs"));
    input.clone().to(Sink::by_record(|record: &Record<String, String>| format!("out-{}", record.key)));

    input.try_for_each(|_, value| if value == "bad" { Err("it is bad") } else { Ok(()) });
}

fn outputs(records: &[Record<String, String>], seed: u64, keeps_bad: bool) -> Result<BTreeMap<String, Vec<String>>> {
    let (mut driver, rng) = (driver(["fail", "skip", "fail"], everything), &mut Rng::with_seed(seed));
    driver.commit_by_hand();
    for record in records {
        if keeps_bad || record.value != "bad" {
            driver.pipe_record(&topic("in"), record.clone())?;
        }
        disturb(&mut driver, rng)?;
    }
    driver.commit()?;
    let names = ["scribe", "sessions", "closing", "held", "pairs", "0", "1", "2"];
    Ok(names.map(|name| (name.into(), shown(&mut driver, &topic(&format!("out-{name}"))))).into())
}

#[test]
fn a_record_that_fails_at_the_very_end_leaves_no_trace_in_any_store_clock_or_topic() {
    with_seeds(|rng| {
        let make = |step: i64| {
            let value = ["left", "right", "bad"][rng.usize(..3)];
            let leap = if value == "bad" && rng.u8(..4) == 0 { 1000 } else { 0 };
            record(&rng.u8(..3).to_string(), value, 3 * step + rng.i64(1..12) + leap)
        };
        let (records, seed) = (Vec::from_iter((0..300).map(make)), rng.u64(..));
        let without = outputs(&records, seed, false)?;
        assert!(without.values().all(|records| records.len() > 5), "{without:?}");
        for (name, found) in outputs(&records, seed, true)? {
            found.iter().zip(&without[&name]).for_each(|(found, expected)| assert_eq!(found, expected, "in {name}"));
            assert_eq!(found.len(), without[&name].len(), "in {name}");
        }
        Ok(())
    });
}

#[test]
fn a_row_that_fails_on_leaving_a_cache_or_a_window_is_the_dead_letter_and_holds_up_no_other() -> Result<()> {
    let check = |count: Option<i64>| if count == Some(2) { Err("two is wrong") } else { Ok(count.unwrap_or(0)) };
    for way in ["cache", "closing", "suppress"] {
        let mut driver = driver(["fail", "dead_letter", "fail"], |builder| {
            let windowed = builder.stream(&topic("in")).group_by_key().windowed_by(Tumbling::of(ms(10)));
            let counts = match way {
                "cache" => windowed.count("counts"),
                "closing" => windowed.emit_on_close().count("counts"),
                _ => windowed.count("counts").suppress("final", Suppress::until_window_closes()),
            };
            counts.to_stream().try_map_values(check).to(&Topic::new("out"));
        });
        driver.commit_by_hand();
        for (key, time) in [("a", 1), ("b", 1), ("b", 2), ("c", 3), ("d", 15), ("e", 25)] {
            driver.pipe_at(&topic("in"), key, "", time)?;
        }
        let counts = driver.commit()?.read_pairs(&Topic::<Windowed<String>, i64>::new("out"))?;
        let keys = String::from_iter(counts.into_iter().map(|(key, _)| key.key));
        assert_eq!(keys, if way == "cache" { "acde" } else { "acd" }, "{way}");
        let [letter] = &driver.read(&letters())?[..] else { panic!("not one letter from {way}") };
        assert!(
            letter.key.as_ref().unwrap().starts_with(b"b") && letter.value.as_deref() == Some(&2_i64.to_be_bytes())
        );
    }
    Ok(())
}

#[test]
fn an_aggregator_that_fails_halfway_leaves_the_total_as_it_was() -> Result<()> {
    let mut driver = driver(["fail", "skip", "fail"], |builder| {
        let add = |total: &mut String, value: String| {
            *total += &value;
            value.parse::<u8>().map(drop)
        };
        builder.stream(&topic("in")).group_by_key().try_aggregate("digits", String::new, add).to(&topic("out"));
    });
    driver.commit_by_hand();
    for (key, value) in [("a", "1"), ("a", "x"), ("b", "y"), ("a", "2")] {
        driver.pipe(&topic("in"), key, value)?;
    }
    assert_eq!(shown(driver.commit()?, &topic("out")), ["a=12 at 0"]);
    Ok(())
}

#[test]
fn an_update_that_fails_in_a_regrouping_is_never_taken_back_there() -> Result<()> {
    let mut driver = driver(["fail", "skip", "fail"], |builder| {
        let amounts = builder.table(&topic("in"), "rows").group_by(|_, text| ((), text.parse::<i64>().unwrap()));
        amounts.reduce("sum", |sum, more| *sum += more, |sum, less| *sum -= less).to(&Topic::new("out"));
    });
    ["1", "bad", "30", "400"].iter().try_for_each(|value| driver.pipe(&topic("in"), "k", *value).map(drop))?;
    let sums = driver.read_values(&Topic::<(), i64>::new("out"))?;
    assert_eq!((sums.last(), driver.dropped(DropReason::Skipped)), (Some(&400), 1));
    Ok(())
}

struct Ticker(KeyValueStore<(), i64>);

impl Processor<String, String> for Ticker {
    type Key = ();
    type Value = i64;

    fn init(&mut self, context: &mut Context<(), i64>) -> Result<()> {
        context.schedule(SECOND, Clock::Wall);
        Ok(())
    }

    fn process(&mut self, _: Record<String, String>, _: &mut Context<(), i64>) -> Result<()> {
        Ok(())
    }

    fn punctuate(&mut self, _: &Schedule, now: i64, context: &mut Context<(), i64>) -> Result<()> {
        let ticks = self.0.update(&(), |ticks| *ticks.insert(ticks.unwrap_or(0) + 1))?;
        context.forward(Record::new((), ticks, now))?;
        if now == 2000 { Err(vltava::Error::custom("not now")) } else { Ok(()) }
    }
}

#[test]
fn a_punctuation_that_fails_is_undone_and_leaves_a_letter_with_no_record() -> Result<()> {
    let mut driver = driver(["fail", "dead_letter", "fail"], |builder| {
        builder.stream(&topic("in")).process(Store::new("ticks"), Ticker).named("ticker").to(&Topic::new("out"));
    });
    (0..3).try_for_each(|_| driver.advance_wall_clock(SECOND).map(drop))?;
    assert_eq!(driver.read_values(&Topic::<(), i64>::new("out"))?, [1, 2]);
    let [letter] = &driver.read(&letters())?[..] else { panic!("not one letter") };
    assert_eq!((letter.value.clone(), header(letter, "message")), (None, "in `ticker`: not now".into()));
    Ok(())
}

#[test]
fn a_dead_letter_says_why_and_whence() -> Result<()> {
    let (input, letters) = (Topic::<Text, Text>::new("in"), Topic::<Text, Text>::new("letters"));
    let config = Config::new("test")
        .set("processing.exception.handler", "dead_letter")
        .set("errors.dead.letter.queue.topic.name", "letters");
    let topology = vltava::Topology::of(|builder| {
        builder.stream(&input).try_map_values(|text| text.parse::<i64>()).to(&Topic::new("out"));
    })?;
    let mut driver = TestDriver::with_config(topology, &config)?;
    let mut headers = driver.pipe(&input, "a", "1")?.pipe(&input, "b", "many")?.read(&letters)?.remove(0).headers;

    let letter = vltava::DeadLetter::of(&headers).unwrap();
    assert_eq!(letter.kind, "Processor");
    assert!(letter.message.contains("invalid digit") && letter.trace.starts_with(&letter.message), "{letter:?}");
    let origin = letter.origin.unwrap();
    assert_eq!((origin.topic(), origin.partition(), origin.offset()), ("in", 0, 1));

    headers.push("__streams.errors.offset", "soon");
    assert_eq!(vltava::DeadLetter::of(&headers).unwrap().origin, None);
    assert_eq!(vltava::DeadLetter::of(&vltava::Headers::default()), None);
    Ok(())
}
