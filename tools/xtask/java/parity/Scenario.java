package parity;

import static java.time.Duration.ofMillis;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.function.Function;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.TopologyConfig;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.StateStore;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** Builds the Java topology that a case's nodes describe. This file defines each operator. */
final class Scenario {
    private final StreamsBuilder builder;
    private final List<Object> built = new ArrayList<>();

    private Scenario(Properties config) {
        this.builder = new StreamsBuilder(new TopologyConfig(new StreamsConfig(config)));
    }

    static Topology topology(JsonNode nodes, Properties config) {
        Scenario scenario = new Scenario(config);
        for (JsonNode node : nodes) scenario.built.add(scenario.build(node));
        return scenario.builder.build(config);
    }

    static int weight(String value) {
        return value.chars().sum();
    }

    static String tail(String text) {
        return text.substring(Math.max(0, text.length() - 24));
    }

    static String pair(String left, String right) {
        return tail("(" + (left == null ? "_" : left) + "," + (right == null ? "_" : right) + ")");
    }

    private Object build(JsonNode n) {
        String name = "n" + built.size();
        String topic = n.path("topic").asText();
        String kind = n.path("kind").asText();
        int mod = n.path("mod").asInt();
        Function<String, String> bucket = value -> "k" + weight(value) % mod;
        return switch (n.get("op").asText()) {
            case "stream" -> builder.<String, String>stream(topic);
            case "filter" -> stream(n, "in").filter((k, v) -> weight(v) % mod != 0);
            case "mapValues" -> stream(n, "in").mapValues(v -> tail(v + "m"));
            case "flatMapValues" -> stream(n, "in").flatMapValues(v -> List.of(tail(v + "0"), tail(v + "1")).subList(0, weight(v) % 3));
            case "rekey" -> stream(n, "in").selectKey((k, v) -> bucket.apply(v));
            case "splitMerge" -> splitMerge(stream(n, "in"), name, mod);
            case "merge" -> stream(n, "in").merge(stream(n, "other"));
            case "repartition" -> stream(n, "in").repartition(Repartitioned.as(name));
            case "process" -> process(stream(n, "in"), name, n.get("every").asLong());
            case "aggregate" -> aggregate(stream(n, "in").groupByKey(), n.get("with").asText(), name);
            case "cogroup" -> cogroup(n).aggregate(() -> "", store(name));
            case "window" -> window(n, name);
            case "streamJoin" -> streamJoin(n, kind, name);
            case "lookup" -> lookup(n, kind, name);
            case "globalLookup" -> {
                GlobalKTable<String, String> global = builder.globalTable(topic, store(name));
                yield kind.equals("inner")
                    ? stream(n, "in").join(global, (k, v) -> bucket.apply(v), (String l, String r) -> pair(l, r))
                    : stream(n, "in").leftJoin(global, (k, v) -> bucket.apply(v), (String l, String r) -> pair(l, r));
            }
            case "table" -> n.has("history")
                ? builder.table(topic, Materialized.<String, String>as(Stores.persistentVersionedKeyValueStore(name, ofMillis(n.get("history").asLong()))))
                : builder.table(topic, Scenario.<String, KeyValueStore<Bytes, byte[]>>store(name));
            case "toTable" -> stream(n, "in").mapValues(v -> weight(v) % 7 == 0 ? null : v).toTable(Named.as(name + "-table"), store(name));
            case "tableFilter" -> table(n, "in").filter((k, v) -> weight(v) % mod != 0, derived());
            case "tableMapValues" -> table(n, "in").mapValues(v -> tail(v + "t"), derived());
            case "regroup" -> table(n, "in").groupBy((k, v) -> KeyValue.pair(bucket.apply(v), v))
                .aggregate(() -> "", (k, v, all) -> tail(all + "+" + v), (k, v, all) -> tail(all + "-" + v), store(name));
            case "tableJoin" -> switch (kind) {
                case "inner" -> table(n, "in").join(table(n, "other"), Scenario::pair, derived());
                case "left" -> table(n, "in").leftJoin(table(n, "other"), Scenario::pair, derived());
                default -> table(n, "in").outerJoin(table(n, "other"), Scenario::pair, derived());
            };
            case "foreignKeyJoin" -> {
                Function<String, String> foreignKey = v -> weight(v) % 7 == 0 ? null : bucket.apply(v);
                TableJoined<String, String> joined = n.has("javaNames") ? TableJoined.with(null, null) : TableJoined.as(name);
                yield kind.equals("inner")
                    ? table(n, "in").join(table(n, "other"), foreignKey, Scenario::pair, joined, store(name))
                    : table(n, "in").leftJoin(table(n, "other"), foreignKey, Scenario::pair, joined, store(name));
            }
            case "suppress" -> table(n, "in").suppress(Suppressed.<String>untilTimeLimit(ofMillis(n.get("wait").asLong()),
                n.has("maxRecords") ? Suppressed.BufferConfig.maxRecords(n.get("maxRecords").asLong()).emitEarlyWhenFull()
                    : Suppressed.BufferConfig.unbounded()).withName(n.has("javaNames") ? null : name));
            case "toStream" -> table(n, "in").toStream().filter((k, v) -> v != null);
            case "to" -> {
                Object in = built.get(n.get("in").asInt());
                (in instanceof KTable ? table(n, "in").toStream() : stream(n, "in")).to(topic);
                yield in;
            }
            default -> throw new IllegalArgumentException("unknown operator: " + n);
        };
    }

    private static KStream<String, String> splitMerge(KStream<String, String> in, String name, int mod) {
        Map<String, KStream<String, String>> branches = in.split(Named.as(name))
            .branch((k, v) -> weight(v) % mod == 0, Branched.as("x"))
            .branch((k, v) -> weight(v) % 2 == 0, Branched.as("y"))
            .noDefaultBranch();
        return branches.get(name + "x").mapValues(v -> tail(v + "x")).merge(branches.get(name + "y").mapValues(v -> tail(v + "y")));
    }

    private KStream<String, String> process(KStream<String, String> in, String name, long every) {
        builder.addStateStore(Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore(name), Serdes.String(), Serdes.String()));
        return in.process(() -> new Processor<String, String, String, String>() {
            private KeyValueStore<String, String> rows;

            @Override
            public void init(ProcessorContext<String, String> context) {
                rows = context.getStateStore(name);
                context.schedule(ofMillis(every), PunctuationType.STREAM_TIME, now -> {
                    List<KeyValue<String, String>> all = new ArrayList<>();
                    try (var scan = rows.all()) {
                        scan.forEachRemaining(all::add);
                    }
                    for (var row : all) {
                        context.forward(new Record<>(row.key, row.value, now));
                        rows.delete(row.key);
                    }
                });
            }

            @Override
            public void process(Record<String, String> record) {
                String old = rows.get(record.key());
                rows.put(record.key(), tail((old == null ? "" : old) + record.value()));
            }
        }, name);
    }

    private static KTable<String, String> aggregate(KGroupedStream<String, String> in, String with, String name) {
        return switch (with) {
            case "count" -> in.count(Scenario.<Long, KeyValueStore<Bytes, byte[]>>store(name).withValueSerde(Serdes.Long())).mapValues(c -> c.toString());
            case "reduce" -> in.reduce((all, v) -> tail(all + "*" + v), store(name));
            default -> in.aggregate(() -> "", (k, v, all) -> tail(all + "+" + v), store(name));
        };
    }

    private CogroupedKStream<String, String> cogroup(JsonNode n) {
        return stream(n, "in").groupByKey().<String>cogroup((k, v, all) -> tail(all + "<" + v))
            .cogroup(stream(n, "other").groupByKey(), (k, v, all) -> tail(all + ">" + v));
    }

    private KStream<String, String> window(JsonNode n, String name) {
        var size = ofMillis(n.get("size").asLong());
        var grace = ofMillis(n.get("grace").asLong());
        String emit = n.get("emit").asText();
        EmitStrategy strategy = emit.equals("close") ? EmitStrategy.onWindowClose() : EmitStrategy.onWindowUpdate();
        Aggregator<String, String, String> add = (k, v, all) -> tail(all + "+" + v);
        KGroupedStream<String, String> in = stream(n, "in").groupByKey();
        KTable<Windowed<String>, String> table = switch (n.get("kind").asText()) {
            case "time" -> in.windowedBy(TimeWindows.ofSizeAndGrace(size, grace).advanceBy(ofMillis(n.get("advance").asLong())))
                .emitStrategy(strategy).aggregate(() -> "", add, windowStore(name, emit));
            case "sliding" -> in.windowedBy(SlidingWindows.ofTimeDifferenceAndGrace(size, grace))
                .emitStrategy(strategy).aggregate(() -> "", add, windowStore(name, emit));
            default -> in.windowedBy(SessionWindows.ofInactivityGapAndGrace(size, grace))
                .emitStrategy(strategy).aggregate(() -> "", add, (k, a, b) -> tail(a + "|" + b), windowStore(name, emit));
        };
        if (emit.equals("suppress")) table = table.suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()).withName(name + "-final"));
        return table.toStream((k, v) -> k.key() + "@" + k.window().start() + "/" + k.window().end()).mapValues(v -> v == null ? "gone" : v);
    }

    private KStream<String, String> streamJoin(JsonNode n, String kind, String name) {
        var before = ofMillis(n.get("before").asLong());
        JoinWindows windows = JoinWindows.ofTimeDifferenceAndGrace(before, ofMillis(n.get("grace").asLong())).after(ofMillis(n.get("after").asLong()));
        var joined = n.has("javaNames") ? StreamJoined.<String, String, String>with(null, null, null)
            : StreamJoined.<String, String, String>as(name).withName(name);
        ValueJoiner<String, String, String> pair = Scenario::pair;
        return switch (kind) {
            case "inner" -> stream(n, "in").join(stream(n, "other"), pair, windows, joined);
            case "left" -> stream(n, "in").leftJoin(stream(n, "other"), pair, windows, joined);
            default -> stream(n, "in").outerJoin(stream(n, "other"), pair, windows, joined);
        };
    }

    private KStream<String, String> lookup(JsonNode n, String kind, String name) {
        var joined = Joined.<String, String, String>with(Serdes.String(), Serdes.String(), Serdes.String(), name);
        if (n.has("grace")) joined = joined.withGracePeriod(ofMillis(n.get("grace").asLong()));
        ValueJoiner<String, String, String> pair = Scenario::pair;
        return kind.equals("inner") ? stream(n, "in").join(table(n, "other"), pair, joined) : stream(n, "in").leftJoin(table(n, "other"), pair, joined);
    }

    private static <V, S extends StateStore> Materialized<String, V, S> store(String name) {
        return Materialized.<String, V, S>as(name).withKeySerde(Serdes.String()).withCachingDisabled();
    }

    /** With its default retention Java can expire a closed window before emitting it, and the result is lost. */
    private static <S extends StateStore> Materialized<String, String, S> windowStore(String name, String emit) {
        Materialized<String, String, S> store = store(name);
        return emit.equals("close") ? store.withRetention(ofMillis(86_400_000)) : store;
    }

    private static Materialized<String, String, KeyValueStore<Bytes, byte[]>> derived() {
        return Materialized.<String, String, KeyValueStore<Bytes, byte[]>>with(null, null).withCachingDisabled();
    }

    @SuppressWarnings("unchecked")
    private KStream<String, String> stream(JsonNode n, String field) {
        return (KStream<String, String>) built.get(n.get(field).asInt());
    }

    @SuppressWarnings("unchecked")
    private KTable<String, String> table(JsonNode n, String field) {
        return (KTable<String, String>) built.get(n.get(field).asInt());
    }
}
