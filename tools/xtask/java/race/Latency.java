package race;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.producer.ProducerRecord;
import race.Row.Column;

/**
 * The time from input to output on `filter`, at a steady 10,000 records a second. A record's time runs from when it was
 * due to be sent, so a stall cannot hide by holding up the sender, until the referee's consumer has its output.
 */
record Latency(Contender java, Contender vltava) {
    private static final int PER_MILLISECOND = 10;
    private static final int SETTLING = Bench.scaled(4_000) * PER_MILLISECOND, MEASURED = Bench.scaled(10_000) * PER_MILLISECOND;
    /** Its warm-up is a backlog, which compiles Java's code sooner than the trickle would. */
    private static final Workload WORKLOAD = Workload.named("filter").withRecords(2_000_000);

    Row row() {
        return new Row("latency", "Milliseconds from input to output at 10,000 records a second, with a commit every second", "`linger.ms`",
            List.of("100", "0"), this::measure, List.of(
                Column.of("Java, median", 1, "java.p50"), Column.of("Vltava, median", 1, "vltava.p50"),
                Column.of("Java, 99th percentile", 1, "java.p99"), Column.of("Vltava, 99th percentile", 1, "vltava.p99")));
    }

    private Figures measure(String linger) throws Exception {
        // The referee and the broker warm up on a topic alone, or whoever went first would pay for it.
        Topics rehearsal = new Topics(Heat.PARTITIONS);
        trickle(rehearsal, "in", SETTLING * 2);
        rehearsal.delete();

        Figures figures = new Figures();
        for (Contender contender : List.of(java, vltava)) {
            try (Heat heat = new Heat(contender, WORKLOAD, Heat.PARTITIONS, Map.of("producer.linger.ms", linger))) {
                heat.warmUp();
                double[] millis = Arrays.stream(trickle(heat.topics, "out", SETTLING + MEASURED)).skip(SETTLING).sorted().toArray();
                double median = millis[MEASURED / 2], tail = millis[MEASURED * 99 / 100];
                heat.note("median %.1f ms, 99th percentile %.1f ms", median, tail);
                figures.put(contender.name() + ".p50", median).put(contender.name() + ".p99", tail);
            }
        }
        return figures;
    }

    /** Sends records to `in`, and returns how many milliseconds each took to appear in the topic of this role. */
    private static double[] trickle(Topics topics, String role, int count) {
        double[] millis = new double[count];
        try (var consumer = topics.follow(role); var producer = Topics.producer(16 << 10, 0)) {
            producer.partitionsFor(topics.name("in"));
            long began = System.nanoTime();
            // A record's key is its number, and its value passes the filter.
            String value = "x".repeat(100);
            var sending = CompletableFuture.runAsync(() -> {
                for (int i = 0; i < count; i++) {
                    while (System.nanoTime() < due(began, i)) LockSupport.parkNanos(due(began, i) - System.nanoTime());
                    producer.send(new ProducerRecord<>(topics.name("in"), Integer.toString(i), value));
                }
            });
            long deadline = due(began, count) + Duration.ofMinutes(1).toNanos();
            for (int seen = 0; seen < count; ) {
                var records = consumer.poll(Duration.ofMillis(100));
                long now = System.nanoTime();
                if (sending.isDone()) sending.join();
                if (now > deadline) throw new IllegalStateException("only " + seen + " of " + count + " records came out");
                for (var record : records) {
                    int i = Integer.parseInt(new String(record.key(), US_ASCII));
                    if (millis[i] != 0) throw new IllegalStateException("record " + i + " came out twice");
                    millis[i] = (now - due(began, i)) / 1e6;
                    seen++;
                }
            }
        }
        return millis;
    }

    private static long due(long began, int record) {
        return began + record / PER_MILLISECOND * 1_000_000L;
    }
}
