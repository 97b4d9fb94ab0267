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
 * Serves the same cases on Java and on Vltava, and compares every topic that they write.
 *
 * <p>Each round gives each case one record, which both process to the end before the next, so no result depends on timing.
 */
public final class Parity {
    private static final int ROUNDS = 60;
    /** Equally long, since some records hold a topic's name and its length. */
    private static final String JAVA = "java", OURS = "rust";

    /** Arguments: BOOTSTRAP SCRATCH_DIRECTORY VLTAVA_CONFORMANCE CASES_FILE. */
    public static void main(String[] args) throws Exception {
        String bootstrap = args[0];
        Cases cases = new Cases(List.of(Path.of(args[3])), true);
        Path scratch = Path.of(args[1]);
        Map<String, Object> client = Map.of("bootstrap.servers", bootstrap);
        boolean agree;
        try (Admin admin = Admin.create(client)) {
            var topics = Stream.of(cases.inputTopics(), cases.outputTopics(JAVA), cases.outputTopics(OURS)).flatMap(List::stream);
            admin.createTopics(topics.map(topic -> new NewTopic(topic, 1, (short) 1)).toList()).all().get();
            try (var java = new Application(JAVA, Oracle.command(scratch), bootstrap, admin, cases, scratch);
                var ours = new Application(OURS, List.of(args[2], "serve"), bootstrap, admin, cases, scratch);
                var producer = new KafkaProducer<>(client, new StringSerializer(), new StringSerializer())) {
                for (int round = 0; round < ROUNDS; round++) {
                    for (var sent : cases.nextRound().stream().map(producer::send).toList()) sent.get();
                    java.finishRound();
                    ours.finishRound();
                }
                agree = report(cases, java.logs(), ours.logs());
            }
        }
        System.exit(agree ? 0 : 1);
    }

    private static boolean report(Cases cases, SortedMap<String, Log> java, SortedMap<String, Log> ours) {
        SortedSet<String> topics = new TreeSet<>(java.keySet());
        topics.addAll(ours.keySet());
        int alike = 0;
        for (String topic : topics) {
            JsonNode owner = cases.owner(topic);
            var allowances = Stream.of(Allowance.values()).filter(allowance -> allowance.covers(topic, owner)).toList();
            Optional<String> difference = difference(java.get(topic), ours.get(topic), allowances, owner);
            System.out.printf("%-26s %-46s %s%n", owner.path("case").asText(), topic,
                difference.orElseGet(() -> ours.get(topic).entries().size() + " records alike" + (allowances.isEmpty() ? "" : " but for " + allowances)));
            if (difference.isEmpty()) alike++;
        }
        for (Allowance allowance : Allowance.values()) System.out.printf("%s: %s%n", allowance, allowance.reason);
        System.out.printf("%d of %d topics match Java's%n", alike, topics.size());
        return alike == topics.size();
    }

    private static Optional<String> difference(Log java, Log ours, List<Allowance> allowances, JsonNode owner) {
        if (java == null || ours == null) return Optional.of("DIFFERS: only " + (java == null ? "we have" : "Java has") + " it");
        if (!java.settings().equals(ours.settings())) return contrast("its settings", java.settings(), ours.settings());
        List<Entry> expected = java.entries(), actual = ours.entries();
        for (Allowance allowance : allowances) {
            expected = allowance.erase(expected, owner);
            actual = allowance.erase(actual, owner);
        }
        if (expected.isEmpty()) return Optional.of("PROVES NOTHING: Java wrote no record");
        int at = Arrays.mismatch(expected.toArray(), actual.toArray());
        return at < 0 ? Optional.empty() : contrast("record " + at, Log.entry(expected, at), Log.entry(actual, at));
    }

    private static Optional<String> contrast(String what, Object java, Object ours) {
        return Optional.of("DIFFERS in %s%n    Java: %s%n    ours: %s".formatted(what, java, ours));
    }
}
