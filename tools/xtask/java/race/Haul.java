package race;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.common.utils.Utils;

/** One source connector on one origin: rounds that warm it up, and then the measured ones, of `records` each. */
record Haul(Origin.Maker origins, String topicRole, int records) {
    private static final int WARM_UPS = 3, MEASURED = 3, ROUNDS = WARM_UPS + MEASURED;

    /** Gives the command that carries `origin` to `topic`, with any files of its own in `dir`. */
    interface Carrier {
        List<String> command(Origin origin, String topic, Path dir) throws IOException;
    }

    record Result(double recordsPerCpuSecond, double bytesPerRecord, Topics.Digest digest) {
        Result sameOutputAs(Result other) {
            if (!digest.equals(other.digest)) throw new IllegalStateException("the outputs differ: " + other.digest + " and " + digest);
            return this;
        }

        Figures addTo(Figures figures, String name) {
            return figures.put(name + ".rate", recordsPerCpuSecond).put(name + ".bytes", bytesPerRecord);
        }
    }

    /** Our carrier's command. */
    static List<String> vltavaConnect(String from, String to, String... options) {
        List<String> command = new ArrayList<>(List.of(Bench.program("vltava"), "connect", from, to, "-b", Bench.BOOTSTRAP));
        command.addAll(List.of(options));
        return command;
    }

    /** The rate is the median of the measured rounds. */
    Result measure(String name, Carrier carrier) throws Exception {
        Topics topics = new Topics(Heat.PARTITIONS, List.of(topicRole));
        Path dir = Files.createTempDirectory(topics.app);
        try {
            Origin origin = origins.make(dir);
            double[] rates = new double[ROUNDS];
            try (var output = topics.follow(topicRole); Child child = Child.start(carrier.command(origin, topics.name(topicRole), dir))) {
                await(1, output, child);
                for (int i = 0; i < ROUNDS; i++) {
                    rates[i] = round(origin, output, child);
                    System.err.printf(Locale.ROOT, "%-12s %,10.0f records a CPU-second%s%n", name, rates[i], i < WARM_UPS ? ", warming up" : "");
                }
            }
            Topics.Digest digest = topics.digest(topicRole, record -> origin.hash(record.key(), record.value()));
            digest.checkCount(1 + (long) ROUNDS * records);
            Arrays.sort(rates, WARM_UPS, ROUNDS);
            return new Result(rates[WARM_UPS + MEASURED / 2], (double) topics.bytes(topics.name(topicRole)::equals) / digest.count(), digest);
        } finally {
            Utils.delete(dir.toFile());
            topics.delete();
        }
    }

    /** The connector is frozen while the origin grows, so that it meets a full backlog. Gives its records a CPU-second. */
    private double round(Origin origin, Consumer<?, ?> output, Child child) throws Exception {
        child.signal("STOP");
        origin.grow(records);
        long cpu = child.cpuNanos();
        child.signal("CONT");
        await(records, output, child);
        return records * 1e9 / (child.cpuNanos() - cpu);
    }

    private static void await(int count, Consumer<?, ?> output, Child child) {
        long deadline = System.nanoTime() + Heat.PATIENCE.toNanos();
        for (int arrived = 0; arrived < count; arrived += output.poll(Duration.ofMillis(100)).count()) {
            child.checkAlive();
            if (System.nanoTime() > deadline) throw new IllegalStateException(arrived + " of " + count + " records came in ten minutes");
        }
    }
}
