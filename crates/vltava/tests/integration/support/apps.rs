//! The applications that many tests run.

use super::*;

/// A commit interval that leaves only the commit at the end of a run.
pub(crate) const NEVER: i64 = i64::MAX;

pub(crate) fn app(config: Config, describe: impl FnOnce(&Builder)) -> App {
    let builder = Builder::new();
    describe(&builder);
    App::new(builder.build().unwrap(), config).unwrap()
}

/// Runs a topology until its input is drained.
#[track_caller]
pub(crate) fn drain(config: Config, describe: impl FnOnce(&Builder)) {
    app(config, describe).run_until_drained().unwrap();
}

/// How often each word occurs.
pub(crate) fn tally(text: &str) -> BTreeMap<Text, i64> {
    let mut counts = BTreeMap::new();
    text.split_whitespace().for_each(|word| *counts.entry(word.into()).or_default() += 1);
    counts
}

/// Lines of five words each, out of two hundred.
pub(crate) fn prose(seed: u64, lines: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    (1..=5 * lines).map(|n| format!("w{}{}", rng.u8(..200), if n % 5 == 0 { '\n' } else { ' ' })).collect()
}

/// Counts each key's records in a store called `counts`, with no repartition.
pub(crate) struct KeyCount {
    pub(crate) input: Topic<Text, Text>,
    pub(crate) output: Topic<Text, Option<i64>>,
    pub(crate) changelog: Topic<Text, Option<i64>>,
    pub(crate) store: Store<Text, i64>,
}

impl KeyCount {
    pub(crate) fn new(rig: &Rig, partitions: u32) -> Self {
        rig.topic::<(), ()>("in", partitions);
        rig.topic::<(), ()>("out", partitions);
        Self::of(&rig.config())
    }

    /// For topics that exist already.
    pub(crate) fn of(config: &Config) -> Self {
        let name = |suffix| format!("{}-{suffix}", config.get("application.id").unwrap());
        Self {
            input: Topic::new(name("in")),
            output: Topic::new(name("out")),
            changelog: Topic::new(name("counts-changelog")),
            store: Store::new("counts"),
        }
    }

    /// Sends one record for each word, with that word as its key.
    pub(crate) fn send(&self, rig: &Rig, keys: &str) {
        rig.send(&self.input, keys.split_whitespace().map(|key| (key, "", 0)));
    }

    pub(crate) fn describe(&self, builder: &Builder) {
        builder.stream(&self.input).group_by_key().count(&self.store).to_stream().to(&self.output);
    }

    pub(crate) fn app(&self, config: Config) -> App {
        app(config, |builder| self.describe(builder))
    }

    /// Sends the keys, and runs until they are counted.
    #[track_caller]
    pub(crate) fn count(&self, rig: &Rig, keys: &str) {
        self.send(rig, keys);
        self.app(rig.config()).run_until_drained().unwrap();
    }
}

/// Counts the words of lines, through a repartition.
pub(crate) struct WordCount {
    pub(crate) lines: Topic<Text, Text>,
    pub(crate) counts: Topic<Text, Option<i64>>,
}

impl WordCount {
    pub(crate) fn new(rig: &Rig, partitions: u32) -> Self {
        Self { lines: rig.topic("in", partitions), counts: rig.topic("out", partitions) }
    }

    /// For topics that exist already.
    pub(crate) fn of(config: &Config) -> Self {
        let KeyCount { input, output, .. } = KeyCount::of(config);
        Self { lines: input, counts: output }
    }

    pub(crate) fn send(&self, rig: &Rig, text: &str) {
        rig.send(&self.lines, text.lines().map(|line| (line, line, 0)));
    }

    pub(crate) fn app(&self, config: Config) -> App {
        self.app_calling(config, || {})
    }

    /// The application, which also calls `on_line` for each line.
    pub(crate) fn app_calling(&self, config: Config, on_line: impl Fn() + Send + Sync + 'static) -> App {
        app(config, |builder| {
            let words = builder.stream(&self.lines).flat_map_values(move |line| {
                on_line();
                line.split(' ')
            });
            words.group_by(|_, word| word.clone()).count("counts").to_stream().to(&self.counts);
        })
    }
}
