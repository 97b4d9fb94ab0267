//! What every connector gets from being a task.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};

use vltava::{DropReason, State};

use crate::rig::*;

/// The numbers below a limit, shared between two parts. It has an outage at every seventh flush.
#[derive(Clone, Default)]
struct Numbers {
    limit: Arc<AtomicI64>,
    read: Arc<AtomicI64>,
    bad: Option<i64>,
}

impl Numbers {
    fn below(limit: i64) -> Self {
        Self { limit: Arc::new(limit.into()), ..Self::default() }
    }
}

impl SourceConnector for Numbers {
    type Key = i64;
    type Value = i64;
    type Position = i64;

    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn parts(&self) -> u32 {
        2
    }

    async fn read(&self, outlet: &mut Outlet<Self>) -> Result<()> {
        let mut next = outlet.position("next")?.unwrap_or(outlet.part().number.into());
        for _ in 0..6 {
            while next >= self.limit.load(SeqCst) {
                if outlet.part().is_draining {
                    return Ok(());
                }
                tokio::time::sleep(std::time::Duration::from_millis(5)).await;
            }
            for number in (next..self.limit.load(SeqCst)).step_by(2).take(20) {
                match Some(number) == self.bad {
                    true => outlet.reject(number.to_string(), format!("number {number} is unlucky")),
                    false => outlet.push(Record::new(number % 5, number, now())),
                }
                next = number + 2;
                self.read.fetch_add(1, SeqCst);
            }
            outlet.note("next", &next)?;
            outlet.flush().await?;
        }
        outlet.push(Record::new(0, -1, now()));
        Err(Failure::retriable("an outage, with a record that was never flushed"))
    }
}

/// A file for each task, which is only appended to. It refuses -13.
#[derive(Clone)]
struct Ledger {
    dir: PathBuf,
    is_down: Arc<AtomicBool>,
}

impl Ledger {
    fn new(dir: &std::path::Path) -> Self {
        std::fs::create_dir_all(dir.join("ledger")).unwrap();
        Self { dir: dir.join("ledger"), is_down: Arc::default() }
    }

    /// A line is where its batch began, where it ended, and its values. One counts only if it goes on from the one before.
    fn load(file: &std::path::Path) -> (Option<i64>, Vec<i64>) {
        let (text, mut end, mut values) = (std::fs::read_to_string(file).unwrap_or_default(), None, Vec::new());
        for (before, after, batch) in text.lines().flat_map(serde_json::from_str::<(Option<i64>, i64, Vec<i64>)>) {
            if before == end {
                end = Some(after);
                values.extend(batch);
            }
        }
        (end, values)
    }

    fn values(&self) -> Vec<i64> {
        let files = std::fs::read_dir(&self.dir).unwrap();
        let mut values = Vec::from_iter(files.flat_map(|file| Self::load(&file.unwrap().path()).1));
        values.sort_unstable();
        values
    }
}

impl<K: 'static> SinkConnector<K, i64> for Ledger {
    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    async fn write(&self, inlet: &mut Inlet<K, i64>) -> Result<()> {
        let path = self.dir.join(inlet.key());
        let (mut end, mut file) =
            (Self::load(&path).0, std::fs::File::options().append(true).create(true).open(&path)?);
        inlet.resume(end).await?;
        loop {
            let (mut batch, mut values) = (inlet.next().await?, Vec::new());
            if self.is_down.load(SeqCst) {
                return Err(Failure::retriable("the ledger is down"));
            }
            for (offset, record) in &mut batch.records {
                match record.value {
                    -13 => inlet.reject(*offset, record, "the ledger has no room for it").await?,
                    value => values.push(value),
                }
            }
            file.write_all(format!("\n{}\n", serde_json::to_string(&(end, batch.end, values))?).as_bytes())?;
            end = Some(batch.end);
            if Self::load(&path).0 != end {
                return Err(Failure::retriable("another owner has written"));
            }
            inlet.done(batch.end).await?;
        }
    }
}

#[test]
fn a_drained_run_takes_a_source_through_state_to_a_sink_and_the_next_goes_on_from_there() {
    for guarantee in ["at_least_once", "exactly_once_v2"] {
        let (rig, numbers) = (Rig::new(), Numbers::default());
        let (ledger, sums) = (Ledger::new(rig.dir.path()), rig.topic::<i64, i64>("sums", 1));
        for (limit, instance) in [(500, "one"), (500, "one"), (700, "two")] {
            numbers.limit.store(limit, SeqCst);
            let app = app(rig.config(instance).set("processing.guarantee", guarantee), |builder| {
                let numbers = builder.read_from("numbers", numbers.clone());
                numbers.clone().group_by_key().reduce("sums", |sum, number| *sum += number).to(&sums);
                numbers.write_to("ledger", ledger.clone());
            });
            app.run_until_drained().unwrap();
            assert_eq!(ledger.values(), Vec::from_iter(0..limit));
            let latest = || BTreeMap::from_iter(rig.read(&sums).into_iter().map(|it| (it.key, it.value)));
            eventually(|| latest().len() == 5 && latest().values().sum::<i64>() == (0..limit).sum::<i64>());
        }
    }
}

#[test]
fn killed_again_and_again_it_delivers_each_record_once() {
    const IS_CHILD: &str = "TEST_IS_CHILD";
    const COUNT: i64 = 6000;
    let run = |config: Config| {
        let ledger = Ledger::new(std::path::Path::new(config.get("state.dir").unwrap()).parent().unwrap());
        app(config, |builder| builder.read_from("numbers", Numbers::below(COUNT)).write_to("ledger", ledger))
            .run_until_drained()
    };
    if std::env::var_os(IS_CHILD).is_some() {
        return run(Config::default().with_env().unwrap()).unwrap();
    }
    let (rig, seed) =
        (Rig::new(), std::env::var("TEST_SEED").map_or_else(|_| fastrand::u64(..), |it| it.parse().unwrap()));
    let (ledger, mut rng) = (Ledger::new(rig.dir.path()), fastrand::Rng::with_seed(seed));
    println!("TEST_SEED={seed}");
    for _ in 0..8 {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([std::thread::current().name().unwrap(), "--exact"]).env(IS_CHILD, "yes").stdout(Stdio::null());
        for (key, value) in rig.settings("one") {
            command.env(format!("VLTAVA_{}", key.to_uppercase().replace('.', "_")), value);
        }
        let (goal, mut child) =
            ((ledger.values().len() + rng.usize(1..400)).min(COUNT as usize), command.spawn().unwrap());
        eventually(|| ledger.values().len() >= goal);
        child.kill().and_then(|()| child.wait()).unwrap();
    }
    run(rig.config("one")).unwrap();
    assert_eq!(ledger.values(), Vec::from_iter(0..COUNT));
}

#[test]
fn parts_move_between_instances_and_an_outage_of_the_destination_loses_nothing() {
    let (rig, numbers) = (Rig::new(), Numbers::below(100));
    let ledger = Ledger::new(rig.dir.path());
    let start = |instance| {
        let describe =
            |builder: &Builder| builder.read_from("numbers", numbers.clone()).write_to("ledger", ledger.clone());
        app(rig.config(instance), describe).start().unwrap()
    };
    let raise = |limit| {
        numbers.limit.store(limit, SeqCst);
        eventually(|| ledger.values().len() >= limit as usize);
    };
    let (one, two) = (start("one"), start("two"));
    raise(200);
    eventually(|| [&one, &two].iter().all(|it| it.state() == State::Running && it.tasks().len() == 2));
    raise(300);
    one.close().unwrap();

    ledger.is_down.store(true, SeqCst);
    numbers.limit.store(400, SeqCst);
    let metric = |name, labels: &[_]| two.metrics().wait().sum(name, labels).unwrap_or(0.0);
    eventually(|| metric("vltava_connector_failures_total", &[("connector", "ledger")]) > 1.0);
    eventually(|| metric("vltava_lag_records", &[]) >= 100.0);
    assert_eq!(ledger.values().len(), 300);
    ledger.is_down.store(false, SeqCst);
    raise(400);
    assert_eq!(ledger.values(), Vec::from_iter(0..400));
    eventually(|| metric("vltava_lag_records", &[]) == 0.0);
    assert!(metric("vltava_operator_records_total", &[("operator", "numbers")]) >= 100.0);
}

#[test]
fn a_task_that_is_paused_holds_its_source_back() {
    let (rig, numbers) = (Rig::new(), Numbers::default());
    let out = rig.topic::<i64, i64>("out", 1);
    let running =
        app(rig.config("one"), |builder| builder.read_from("numbers", numbers.clone()).to(&out)).start().unwrap();
    running.ready().wait().unwrap();
    running.pause();
    eventually(|| running.state() == State::Paused);

    // Each part fills its line with two flushes, and waits with the third.
    numbers.limit.store(1000, SeqCst);
    eventually(|| numbers.read.load(SeqCst) == 2 * 3 * 20);
    assert_eq!((rig.values(&out).len(), numbers.read.load(SeqCst)), (0, 2 * 3 * 20));
    running.resume();
    eventually(|| rig.values(&out).len() == 1000);
}

#[test]
fn what_a_source_cannot_read_follows_the_policy() {
    let (rig, numbers) = (Rig::new(), Numbers { bad: Some(13), ..Numbers::below(20) });
    let (out, letters) = (rig.topic::<i64, i64>("out", 1), rig.topic::<(), Text>("letters", 1));
    let run =
        |config| app(config, |builder| builder.read_from("numbers", numbers.clone()).to(&out)).run_until_drained();
    let error = run(rig.config("one")).unwrap_err();
    assert_eq!((error.kind(), error.to_string()), (ErrorKind::BadRecord, "in `numbers`: number 13 is unlucky".into()));

    let lenient = rig.config("one").set("deserialization.exception.handler", "dead_letter");
    run(lenient.set("errors.dead.letter.queue.topic.name", letters.name())).unwrap();
    eventually(|| rig.values(&out).len() == 19 && rig.values(&letters) == ["13"]);
}

#[test]
fn what_will_not_decode_or_the_destination_refuses_follows_the_policy() {
    let rig = Rig::new();
    let (input, letters) = (rig.topic::<(), i64>("in", 1), rig.topic::<(), Bytes>("letters", 1));
    let ledger = Ledger::new(rig.dir.path());
    rig.cluster.send(&input, [((), 1), ((), -13), ((), 2)]).unwrap();
    let export = |config| app(config, |builder| builder.export("ledger", &input, ledger.clone()));
    let error = export(rig.config("one")).run_until_drained().unwrap_err().to_string();
    assert!(error.ends_with("partition 0 offset 1: in `ledger`: the ledger has no room for it"), "{error}");

    rig.cluster.send(&Topic::<(), Text>::new(input.name()), [((), "three".into())]).unwrap();
    let lenient = rig
        .config("one")
        .set("deserialization.exception.handler", "skip")
        .set("production.exception.handler", "dead_letter");
    let app = export(lenient.set("errors.dead.letter.queue.topic.name", letters.name()));
    let monitor = app.monitor();
    app.run_until_drained().unwrap();
    assert_eq!((ledger.values(), monitor.dropped(DropReason::Skipped)), (vec![1, 2], 1));
    eventually(|| rig.values(&letters) == [&(-13_i64).to_be_bytes()[..]]);
}

#[test]
fn a_connector_that_panics_or_fails_for_good_stops_the_application_and_is_named() {
    struct Broken(Arc<Mutex<bool>>);
    impl SourceConnector for Broken {
        type Key = ();
        type Value = ();
        type Position = ();

        fn guarantee(&self) -> Guarantee {
            Guarantee::AtLeastOnce
        }

        async fn read(&self, _: &mut Outlet<Self>) -> Result<()> {
            assert!(!std::mem::replace(&mut *self.0.lock().unwrap(), true), "on purpose");
            Err(std::io::Error::other("wrong password").into())
        }
    }
    let (rig, has_run) = (Rig::new(), Arc::<Mutex<bool>>::default());
    for expected in ["in `broken`: wrong password", "in `broken`: the connector panicked"] {
        let app =
            app(rig.config("one"), |builder| builder.read_from("broken", Broken(has_run.clone())).for_each(|_, _| {}));
        assert_eq!(app.run_until_drained().unwrap_err().to_string(), expected);
    }
}

#[test]
fn under_the_test_driver_no_connector_runs_and_their_topics_stand_in_for_them() {
    let (builder, dir) = (Builder::new(), tempfile::tempdir().unwrap());
    let (numbers, ledger) = (Numbers::below(9), Ledger::new(dir.path()));
    builder.read_from("numbers", numbers.clone()).map_values(|number| 2 * number).write_to("ledger", ledger);
    let mut driver = vltava::testing::TestDriver::new(builder.build().unwrap()).unwrap();
    driver.pipe(&Topic::<i64, i64>::new("test-numbers-source-topic"), 1, 21).unwrap();
    assert_eq!(driver.read_values(&Topic::<i64, i64>::new("test-ledger-sink-topic")).unwrap(), [42]);
    assert_eq!(numbers.read.load(SeqCst), 0);
}

#[test]
fn an_outage_repeats_no_dead_letter() {
    /// It refuses every record, and then has an outage, three times over.
    struct Fickle(AtomicI64);

    impl SinkConnector<(), i64> for Fickle {
        fn guarantee(&self) -> Guarantee {
            Guarantee::AtLeastOnce
        }

        async fn write(&self, inlet: &mut Inlet<(), i64>) -> Result<()> {
            loop {
                let mut batch = inlet.next().await?;
                for (offset, record) in &mut batch.records {
                    inlet.reject(*offset, record, "no").await?;
                }
                if self.0.fetch_add(1, SeqCst) < 3 {
                    return Err(Failure::retriable("an outage"));
                }
                inlet.done(batch.end).await?;
            }
        }
    }

    let rig = Rig::new();
    let (input, letters) = (rig.topic::<(), Text>("in", 1), rig.topic::<(), Text>("letters", 1));
    rig.cluster.send(&input, ["8 bytes.", "no number"].map(|text| ((), text.into()))).unwrap();
    let config = rig.config("one").set("errors.dead.letter.queue.topic.name", letters.name());
    let config = config
        .set("deserialization.exception.handler", "dead_letter")
        .set("production.exception.handler", "dead_letter");
    app(config, |builder| builder.export("fickle", &Topic::new(input.name()), Fickle(0.into())))
        .run_until_drained()
        .unwrap();
    eventually(|| rig.values(&letters).len() >= 2);
    assert_eq!(rig.values(&letters), ["no number", "8 bytes."]);
}

#[test]
fn a_join_waits_until_the_source_of_its_table_has_caught_up() {
    struct Prices;

    impl SourceConnector for Prices {
        type Key = i64;
        type Value = i64;
        type Position = ();

        fn guarantee(&self) -> Guarantee {
            Guarantee::AtLeastOnce
        }

        fn has_history(&self) -> bool {
            true
        }

        async fn read(&self, outlet: &mut Outlet<Self>) -> Result<()> {
            // Many commits go by with nothing in the table.
            for _ in 0..30 {
                outlet.flush().await?.await?;
            }
            outlet.push(Record::new(1, 100, now()));
            outlet.caught_up();
            outlet.flush().await?;
            std::future::pending().await
        }
    }

    let rig = Rig::new();
    let (orders, out) = (rig.topic::<i64, i64>("orders", 2), rig.topic::<i64, i64>("out", 1));
    rig.cluster.send(&orders, [(1, 3)]).unwrap();
    let describe = |builder: &Builder| {
        let prices = builder.read_from("price-list", Prices).to_table("prices");
        builder
            .stream(&orders)
            .left_join("priced", prices.when_loaded(), |count, price| count * price.unwrap_or(&0))
            .to(&out);
    };
    let _running = app(rig.config("one"), describe).start().unwrap();
    eventually(|| !rig.values(&out).is_empty());
    assert_eq!(rig.values(&out), [300]);
}

#[test]
fn positions_of_a_later_version_are_refused_and_left_alone() {
    /// It gives its position, and adds one to it.
    struct Counter<const VERSION: u32>;

    impl<const VERSION: u32> SourceConnector for Counter<VERSION> {
        type Key = ();
        type Value = i64;
        type Position = i64;
        const POSITION_VERSION: u32 = VERSION;

        fn guarantee(&self) -> Guarantee {
            Guarantee::ExactlyOnce
        }

        async fn read(&self, outlet: &mut Outlet<Self>) -> Result<()> {
            let count = outlet.position("count")?.unwrap_or(0);
            outlet.push(Record::new((), count, now()));
            outlet.note("count", &(count + 1))
        }
    }

    fn run<const VERSION: u32>(rig: &Rig, out: &Topic<(), i64>) -> vltava::Result<()> {
        app(rig.config("one"), |builder| builder.read_from("counter", Counter::<VERSION>).to(out)).run_until_drained()
    }

    let rig = Rig::new();
    let out = rig.topic("out", 1);
    run::<1>(&rig, &out).and_then(|()| run::<2>(&rig, &out)).unwrap();
    let error = run::<1>(&rig, &out).unwrap_err().to_string();
    assert!(error.ends_with("\"count\" has format 2, and this source knows only 1; use a newer release"), "{error}");
    run::<2>(&rig, &out).unwrap();
    eventually(|| rig.values(&out) == [0, 1, 2]);
}
