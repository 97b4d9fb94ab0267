package parity;

import com.fasterxml.jackson.databind.JsonNode;
import java.nio.file.Path;
import java.util.*;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.serialization.StringSerializer;
import parity.Log.Entry;

/**
 * Passes one application from Java to Vltava and back, and compares its results with those of one that never stopped.
 *
 * <p>No record is late, since Java's clocks start again with its tasks.
 */
public final class Takeover {
    private static final int ROUNDS_EACH = 20, ROUNDS = 3 * ROUNDS_EACH;
    /** The keys then lie in more than one. */
    private static final int PARTITIONS = 3;
    private static final String PASSED = "both", STEADY = "rust";

    /** Arguments: BOOTSTRAP SCRATCH_DIRECTORY VLTAVA_CONFORMANCE CASES_FILE...; the property `optimized` is for `optimized.jsonl`. */
    public static void main(String[] args) throws Exception {
        String bootstrap = args[0];
        Path scratch = Path.of(args[1]);
        List<String> java = Oracle.command(scratch), ours = List.of(args[2], "serve");
        Cases cases = new Cases(Stream.of(args).skip(3).map(Path::of).toList(), false);
        Map<String, Object> client = Map.of("bootstrap.servers", bootstrap);
        String[] settings = Boolean.getBoolean("optimized")
            ? new String[] {Application.EXACTLY_ONCE, "topology.optimization=reuse.ktable.source.topics"} : new String[0];
        boolean agree;
        try (Admin admin = Admin.create(client)) {
            var inputs = cases.inputTopics().stream().map(topic -> new NewTopic(topic, PARTITIONS, (short) 1).configs(Map.of("retention.ms", "-1")));
            var outputs = Stream.of(PASSED, STEADY).flatMap(app -> cases.outputTopics(app).stream()).map(topic -> new NewTopic(topic, 1, (short) 1));
            admin.createTopics(Stream.concat(inputs, outputs).toList()).all().get();
            try (var passed = new Application(PASSED, java, bootstrap, admin, cases, scratch, settings);
                var steady = new Application(STEADY, ours, bootstrap, admin, cases, scratch, settings);
                var producer = new KafkaProducer<>(client, new StringSerializer(), new StringSerializer())) {
                for (int round = 0; round < ROUNDS; round++) {
                    if (round == ROUNDS_EACH) passed.passTo(ours);
                    if (round == 2 * ROUNDS_EACH) passed.passTo(java);
                    var records = round < ROUNDS - Cases.KEYS ? cases.nextRound() : cases.closingRound(ROUNDS - 1 - round);
                    for (var sent : records.stream().map(producer::send).toList()) sent.get();
                    passed.finishRound();
                    steady.finishRound();
                    if (round % 5 == 4) System.out.printf("%d of %d rounds are done%n", round + 1, ROUNDS);
                }
                agree = report(cases, steady.logs(), passed.logs());
            }
        }
        System.exit(agree ? 0 : 1);
    }

    private static boolean report(Cases cases, SortedMap<String, Log> steady, SortedMap<String, Log> passed) {
        boolean agree = steady.keySet().equals(passed.keySet());
        if (!agree) System.out.printf("the topics DIFFER:%n    steady: %s%n    passed: %s%n", steady.keySet(), passed.keySet());
        for (String topic : steady.keySet().stream().filter(name -> name.endsWith("-out")).toList()) {
            List<JsonNode> nodes = cases.nodesOf(topic.substring(0, topic.length() - "-out".length()));
            // A schedule on stream time fires at the first record after any start.
            if (nodes.stream().anyMatch(node -> node.has("every"))) continue;
            // Java never emits what it has restored into a grace buffer.
            boolean returns = nodes.stream().noneMatch(node -> node.path("op").asText().equals("lookup") && node.has("grace"));
            int turns = returns ? 3 : 2;
            List<Entry> expected = results(steady.get(topic), turns), actual = results(passed.get(topic), turns);
            boolean isTested = expected.stream().map(entry -> entry.round() / ROUNDS_EACH).filter(turn -> turn > 0).distinct().count() == turns - 1;
            // When a join emits an unmatched record depends on when it last looked for them, and it looks at every start.
            if (nodes.stream().anyMatch(node -> node.has("before") && !node.get("kind").asText().equals("inner"))) {
                expected = whenever(expected);
                actual = whenever(actual);
            }
            int at = Arrays.mismatch(expected.toArray(), actual.toArray());
            String verdict = at >= 0 ? "DIFFERS%n    steady: %s%n    passed: %s".formatted(Log.entry(expected, at), Log.entry(actual, at))
                : isTested ? expected.size() + " results alike, " + (returns ? "from Java and back" : "from Java") : "PROVES NOTHING: a turn had no result";
            System.out.printf("%-40s %s%n", topic, verdict);
            agree &= at < 0 && isTested;
        }
        return agree;
    }

    /** The same results, without a trace of the record that caused each. */
    private static List<Entry> whenever(List<Entry> results) {
        var entries = results.stream().map(entry -> new Entry(0, entry.key(), entry.value(), List.of(), entry.timestamp()));
        return entries.sorted(Comparator.comparing(Entry::timestamp).thenComparing(Entry::toString)).toList();
    }

    /** Each key's results keep their order. That between keys is free. */
    private static List<Entry> results(Log log, int turns) {
        var entries = log.entries().stream().filter(entry -> entry.round() < turns * ROUNDS_EACH);
        return entries.sorted(Comparator.comparing(Entry::round).thenComparing(Entry::key)).toList();
    }
}
