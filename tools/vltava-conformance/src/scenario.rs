//! What each of a case's operators means, on the public DSL. Stores and topics get the names that Java's get.

use std::time::Duration;

use vltava::prelude::*;
use vltava::{Error, Named, Result, TimeWindows, Topology, WindowedStream, Windows};

use crate::case::Node;
use crate::numbering::Numbering;

/// How a case is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// As Java answered it: with no caches.
    Plain,
    /// With caches, and one commit at the end.
    Cached,
    /// Plain, and losing all local state after every record.
    Restarting,
    /// Plain, and with Java's retention for windows that are emitted on closing, so that its changelogs are alike.
    Served,
}

type Texts = Stream<Text, Text>;
type Rows = Table<Text, Text>;

enum Built {
    Stream(Texts),
    Table(Rows),
    Nothing,
}

pub(crate) fn build(nodes: &[Node], mode: Mode) -> Result<Topology> {
    let mut scenario = Scenario { builder: Builder::new(), built: Vec::new(), numbering: Numbering::default(), mode };
    for node in nodes {
        let built = scenario.add(node, &format!("n{}", scenario.built.len()))?;
        scenario.numbering.pass(node, scenario.table(node.input).is_ok());
        scenario.built.push(built);
    }
    scenario.builder.build()
}

struct Scenario {
    builder: Builder,
    built: Vec<Built>,
    numbering: Numbering,
    mode: Mode,
}

impl Scenario {
    fn add(&self, node: &Node, name: &str) -> Result<Built> {
        let (modulus, is_inner) = (node.modulus.max(1), node.kind == "inner");
        let bucket = move |value: &str| Text::format(format_args!("k{}", weight(value) % modulus));
        let passes = move |_: &Text, value: &Text| !weight(value).is_multiple_of(modulus);
        let topic = Topic::<Text, Text>::new(&node.topic);
        let named = Named::new(name).java_names(&node.java_names);
        let (stream, table) = (|| self.stream(node.input), || self.table(node.input));
        Ok(match node.op.as_str() {
            "stream" => Built::Stream(self.builder.stream(&topic)),
            "filter" => Built::Stream(stream()?.filter(passes)),
            "mapValues" => Built::Stream(stream()?.map_values(|value| tail(&[&value, "m"]))),
            "flatMapValues" => Built::Stream(stream()?.flat_map_values(|value| {
                ["0", "1"].map(|digit| tail(&[&value, digit])).into_iter().take(weight(&value) as usize % 3)
            })),
            "rekey" => Built::Stream(stream()?.select_key(move |_, value| bucket(value))),
            "splitMerge" => {
                let mut split = stream()?.split();
                let x = split.branch(&format!("{name}x"), move |key, value| !passes(key, value));
                let y = split.branch(&format!("{name}y"), |_, value| weight(value).is_multiple_of(2));
                Built::Stream(
                    x.map_values(|value| tail(&[&value, "x"])).merge(y.map_values(|value| tail(&[&value, "y"]))),
                )
            }
            "merge" => Built::Stream(stream()?.merge(self.stream(node.other)?)),
            "repartition" => Built::Stream(stream()?.repartition(name)),
            "process" => {
                let every = millis(node.every);
                Built::Stream(
                    stream()?.process(Store::new(name).in_memory().uncached(), move |rows| Gather { rows, every }),
                )
            }
            "aggregate" => Built::Table(match (node.with.as_str(), stream()?.group_by_key()) {
                ("count", grouped) => grouped.count(self.store(name)).map_values(|count| count.to_string().into()),
                ("reduce", grouped) => grouped.reduce(self.store(name), |all, value| append("*")(all, &value)),
                (_, grouped) => grouped.aggregate(self.store(name), Text::new, |all, value| append("+")(all, &value)),
            }),
            "cogroup" => {
                let (first, second) = (stream()?.group_by_key(), self.stream(node.other)?.group_by_key());
                Built::Table(
                    first.cogroup(append("<")).cogroup(second, append(">")).aggregate(self.store(name), Text::new),
                )
            }
            "window" => Built::Stream(self.window(node, name)?),
            "streamJoin" => {
                let window = JoinWindow::of(millis(node.before))
                    .after(millis(node.after))
                    .grace(millis(node.grace.unwrap_or(0)));
                let other = self.stream(node.other)?.within(window);
                Built::Stream(match node.kind.as_str() {
                    "inner" => stream()?.join(named, other, inner_pair),
                    "left" => stream()?.left_join(named, other, left_pair),
                    _ => stream()?.outer_join(named, other, pair),
                })
            }
            "lookup" => Built::Stream(match (self.table(node.other)?, node.grace.map(millis), is_inner) {
                (other, None, true) => stream()?.join(name, &other, inner_pair),
                (other, None, false) => stream()?.left_join(name, &other, left_pair),
                (other, Some(grace), true) => stream()?.join(name, other.with_grace(grace), inner_pair),
                (other, Some(grace), false) => stream()?.left_join(name, other.with_grace(grace), left_pair),
            }),
            "globalLookup" => {
                let other = self.builder.global_table(&topic, name).by(move |_, value: &Text| Some(bucket(value)));
                Built::Stream(if is_inner {
                    stream()?.join(name, other, inner_pair)
                } else {
                    stream()?.left_join(name, other, left_pair)
                })
            }
            "table" => Built::Table(match node.history {
                Some(history) => self.builder.table(&topic, Store::new(name).versioned(millis(history))),
                None if node.reuses_source => self.builder.table(&topic, self.store(name).reuses_source()),
                None => self.builder.table(&topic, self.store(name)),
            }),
            "toTable" => {
                let rows = stream()?.map_values(|value| is_kept(&value).then_some(value));
                Built::Table(rows.repartition_as(&format!("{name}-table")).to_table_with_deletes(self.store(name)))
            }
            "tableFilter" => Built::Table(table()?.filter(passes)),
            "tableMapValues" => Built::Table(table()?.map_values(|value| tail(&[value, "t"]))),
            "regroup" => Built::Table(table()?.group_by(move |_, value| (bucket(&value), value)).aggregate(
                self.store(name),
                Text::new,
                |all, value| append("+")(all, &value),
                |all, value| append("-")(all, &value),
            )),
            "tableJoin" => {
                let joined = match (node.kind.as_str(), self.table(node.other)?) {
                    ("inner", other) => table()?.join(other, inner_pair),
                    ("left", other) => table()?.left_join(other, left_pair),
                    (_, other) => table()?.outer_join(other, pair),
                };
                // Java stores a join that is given any `Materialized`, and a stored row keeps its update's timestamp.
                Built::Table(joined.store_in(self.store(&self.numbering.name("KTABLE-MERGE-STATE-STORE"))))
            }
            "foreignKeyJoin" => {
                let store = self.store(name).java_names(&node.java_names);
                let foreign_key = move |_: &Text, value: &Text| is_kept(value).then(|| bucket(value));
                Built::Table(match (is_inner, self.table(node.other)?) {
                    (true, other) => table()?.join_by_foreign_key(store, other, foreign_key, inner_pair),
                    (false, other) => table()?.left_join_by_foreign_key(store, other, foreign_key, left_pair),
                })
            }
            "suppress" => {
                let rule = Suppress::until_time_limit(millis(node.wait));
                Built::Table(table()?.suppress(named, node.max_records.map_or(rule, |limit| rule.max_records(limit))))
            }
            "toStream" => Built::Stream(table()?.to_stream().filter_map_values(|row| row)),
            "to" => {
                match table() {
                    Ok(table) => table.to(&topic),
                    Err(_) => stream()?.to(&topic),
                }
                Built::Nothing
            }
            other => return Err(Error::custom(format!("there is no operator `{other}`"))),
        })
    }

    fn window(&self, node: &Node, name: &str) -> Result<Texts> {
        let (size, grace, on_close) = (millis(node.size), millis(node.grace.unwrap_or(0)), node.emit == "close");
        let (grouped, store) = (self.stream(node.input)?.group_by_key(), self.store(name));
        let store = if on_close && self.mode == Mode::Served { store.retention(DAY) } else { store };
        let table = match node.kind.as_str() {
            "time" => fold(
                emitting(grouped.windowed_by(Hopping::of(size, millis(node.advance)).grace(grace)), on_close),
                store,
            ),
            "sliding" => fold(emitting(grouped.windowed_by(Sliding::of(size).grace(grace)), on_close), store),
            _ => emitting(grouped.windowed_by(Sessions::with_gap(size).grace(grace)), on_close).aggregate(
                store,
                Text::new,
                append("+"),
                |all, other| append("|")(all, &other),
            ),
        };
        let table = match node.emit.as_str() {
            "suppress" => table.suppress(format!("{name}-final"), Suppress::until_window_closes()),
            _ => table,
        };
        Ok(table.to_stream().map(|key, value| (key.to_string().into(), value.unwrap_or_else(|| "gone".into()))))
    }

    fn store<V: Codable>(&self, name: &str) -> Store<Text, V> {
        if self.mode == Mode::Cached { Store::new(name) } else { Store::new(name).uncached() }
    }

    fn stream(&self, index: usize) -> Result<Texts> {
        let Some(Built::Stream(stream)) = self.built.get(index) else {
            return Err(Error::custom(format!("node {index} is no stream")));
        };
        Ok(stream.clone())
    }

    fn table(&self, index: usize) -> Result<Rows> {
        let Some(Built::Table(table)) = self.built.get(index) else {
            return Err(Error::custom(format!("node {index} is no table")));
        };
        Ok(table.clone())
    }
}

fn emitting<W: Windows>(windowed: WindowedStream<Text, Text, W>, on_close: bool) -> WindowedStream<Text, Text, W> {
    if on_close { windowed.emit_on_close() } else { windowed }
}

fn fold<W: TimeWindows>(
    windowed: WindowedStream<Text, Text, W>,
    store: Store<Text, Text>,
) -> Table<Windowed<Text>, Text> {
    windowed.aggregate(store, Text::new, append("+"))
}

/// Strings each key's values together, and at every tick of stream time emits and forgets them.
struct Gather {
    rows: KeyValueStore<Text, Text>,
    every: Duration,
}

impl Processor<Text, Text> for Gather {
    type Key = Text;
    type Value = Text;

    fn init(&mut self, context: &mut Context<Text, Text>) -> Result<()> {
        context.schedule(self.every, Clock::Stream);
        Ok(())
    }

    fn process(&mut self, record: Record<Text, Text>, _: &mut Context<Text, Text>) -> Result<()> {
        let so_far = self.rows.get(&record.key)?.unwrap_or_default();
        self.rows.put(&record.key, tail(&[&so_far, &record.value]))
    }

    fn punctuate(&mut self, _: &Schedule, now: i64, context: &mut Context<Text, Text>) -> Result<()> {
        self.rows.all().try_for_each(|row| {
            let (key, value) = row?;
            context.forward(Record::new(key.clone(), value, now))?;
            self.rows.delete(&key)
        })
    }
}

fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// The sum of the text's UTF-16 units, as Java's `chars().sum()` gives it.
fn weight(text: &str) -> u32 {
    text.encode_utf16().map(u32::from).sum()
}

fn is_kept(value: &str) -> bool {
    !weight(value).is_multiple_of(7)
}

/// The last 24 characters of the parts, joined.
fn tail(parts: &[&str]) -> Text {
    let whole = parts.concat();
    whole[whole.char_indices().nth_back(23).map_or(0, |(start, _)| start)..].into()
}

fn append(separator: &'static str) -> impl Fn(&mut Text, &Text) {
    move |all, value| *all = tail(&[all, separator, value])
}

fn pair(left: Option<&Text>, right: Option<&Text>) -> Text {
    tail(&["(", left.map_or("_", |left| left), ",", right.map_or("_", |right| right), ")"])
}

fn left_pair(left: &Text, right: Option<&Text>) -> Text {
    pair(Some(left), right)
}

fn inner_pair(left: &Text, right: &Text) -> Text {
    pair(Some(left), Some(right))
}
