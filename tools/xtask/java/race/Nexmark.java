package race;

import static race.Heat.PARTITIONS;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import nexmark.Events;
import nexmark.Events.Event;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.LongSerializer;
import race.Row.Column;

/** The row that races Nexmark's queries on Kafka Streams, Flink and Vltava, each on one core. The package `nexmark` has the rest. */
final class Nexmark {
    private static final List<Workload> QUERIES = List.of(
        new Workload("q0", 2_000_000, 0, false),
        new Workload("q1", 2_000_000, 0, false),
        new Workload("q2", 2_000_000, 0, false),
        new Workload("q3", 2_000_000, 0, true),
        new Workload("q4", 1_000_000, 0, true),
        new Workload("q5", 1_000_000, 0, true),
        new Workload("q7", 2_000_000, 0, true),
        new Workload("q8", 2_000_000, 0, true),
        new Workload("q11", 1_000_000, 0, true));
    private static final List<String> NAMES = QUERIES.stream().map(Workload::name).toList();
    /** Far enough past the last event to close every window. */
    private static final long CLOSING_MILLIS = 60_000;
    private static final LongSerializer KEYS = new LongSerializer();
    private static final ByteArraySerializer VALUES = new ByteArraySerializer();

    private final Contender java;
    /** Generated once, for all heats. */
    private List<Event> events = List.of();

    /** Both peers run on the JVM that `java` does. */
    Nexmark(Contender java) {
        this.java = java;
    }

    Row row() {
        var ratio = new Column("Faster peer / Vltava", 2, true, all -> Math.min(all.ratio("java.ns", "vltava.ns"), all.ratio("flink.ns", "vltava.ns")));
        return new Row("nexmark", "Nexmark: CPU time for each input event, on one core", "Query", NAMES, this::race,
            List.of(Column.of("Kafka Streams, ns", 0, "java.ns"), Column.of("Flink, ns", 0, "flink.ns"), Column.of("Vltava, ns", 0, "vltava.ns"), ratio));
    }

    private Figures race(String name) throws Exception {
        Workload query = QUERIES.get(NAMES.indexOf(name));
        Heat.Result streams = race(peer("java", "nexmark.Peer"), query);
        Heat.Result flink = race(peer("flink", "-cp", System.getProperty("flink"), "nexmark.flink.Flink"), query).sameOutputAs(streams);
        Heat.Result ours = race(new Contender("vltava", List.of(Bench.program("vltava-nexmark"))), query).sameOutputAs(streams);
        return ours.addTo(flink.addTo(streams.addTo(new Figures(), "java"), "flink"), "vltava");
    }

    private Heat.Result race(Contender contender, Workload query) throws Exception {
        try (Heat heat = new Heat(contender, query, PARTITIONS, Map.of()); var nudger = Topics.producer(16 << 10, 0, KEYS, VALUES)) {
            Topics topics = heat.topics;
            int warmUp = heat.workload.warmUp(), end = warmUp + heat.workload.records();
            if (events.size() < end) events = Events.generate(end);
            Event pause = Events.blank(events.get(warmUp).time()), closing = Events.blank(events.get(end - 1).time() + CLOSING_MILLIS);

            load(topics, events.subList(0, warmUp), List.of());
            Child child = heat.start();
            // Flink commits a checkpoint's offsets only when its consumer's poll returns, which takes ten seconds without input.
            heat.whileWaiting = () -> nudger.send(record(topics, 0, pause)).get();
            heat.awaitCommitted(topics.ends(topics::isInput));
            heat.whileWaiting = () -> nudger.send(record(topics, 0, closing)).get();
            return heat.measure(() -> {
                // Only now, since a second core lets a JVM compile its code during the warm-up.
                pin(child);
                load(topics, events.subList(warmUp, end), List.of(closing));
            }, () -> {
                // Flink's watermark follows its input on a timer, so the last windows may close just after that checkpoint.
                load(topics, List.of(), List.of(closing));
                heat.awaitCommitted(topics.ends(topics::isInput));
            });
        }
    }

    /** The Java peer's command with these words in place of its class, for a JVM that sizes itself for one core. */
    private Contender peer(String name, String... words) {
        List<String> command = new ArrayList<>(java.command());
        command.set(command.size() - 1, "-XX:ActiveProcessorCount=1");
        command.addAll(List.of(words));
        return new Contender(name, command);
    }

    private static void load(Topics topics, List<Event> byKey, List<Event> toEveryPartition) {
        Topics.load(KEYS, VALUES, send -> {
            for (Event event : byKey) send.accept(record(topics, null, event));
            for (int partition = 0; partition < PARTITIONS; partition++) {
                for (Event event : toEveryPartition) send.accept(record(topics, partition, event));
            }
        });
    }

    private static ProducerRecord<Long, byte[]> record(Topics topics, Integer partition, Event event) {
        return new ProducerRecord<>(topics.name("in"), partition, event.time(), event.key(), event.json());
    }

    /** Confines all of its threads, present and future, to the first core that we may use. */
    private static void pin(Child child) throws Exception {
        String core = Files.readString(Path.of("/proc/self/status")).replaceFirst("(?s).*Cpus_allowed_list:\\s*(\\d+).*", "$1");
        Process taskset = new ProcessBuilder("taskset", "--all-tasks", "--cpu-list", "--pid", core, Long.toString(child.process().pid()))
            .redirectOutput(ProcessBuilder.Redirect.DISCARD).redirectError(ProcessBuilder.Redirect.INHERIT).start();
        if (taskset.waitFor() != 0) throw new IllegalStateException("could not pin the contender to core " + core);
    }
}
