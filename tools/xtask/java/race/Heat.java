package race;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.utils.Utils;

/** One contender on one workload, with an application id, topics and a state directory of its own. */
final class Heat implements AutoCloseable {
    static final int PARTITIONS = 4;
    static final Map<String, Object> EXACTLY_ONCE = Map.of("processing.guarantee", "exactly_once_v2", "commit.interval.ms", 100);
    static final Duration PATIENCE = Duration.ofMinutes(10);

    /** Where the input ended once it was all committed, and the bytes of input, and of output and changelogs, until then. */
    record Mark(Map<TopicPartition, Long> ends, long bytesIn, long bytesOut) {}

    interface Step {
        void take() throws Exception;
    }

    record Result(double cpuNanosPerRecord, double wallSeconds, double peakMiB, Topics.Digest digest, Mark warm, Mark done) {
        Result sameOutputAs(Result other) {
            if (!digest.equals(other.digest)) throw new IllegalStateException("the outputs differ: " + other.digest + " and " + digest);
            return this;
        }

        Figures addTo(Figures figures, String name) {
            return figures.put(name + ".ns", cpuNanosPerRecord).put(name + ".seconds", wallSeconds).put(name + ".mib", peakMiB);
        }
    }

    final Topics topics;
    final Workload workload;
    /** Taken ten times a second while a commit is awaited. */
    Step whileWaiting = () -> {};
    private final Contender contender;
    private final Map<String, Object> settings = new TreeMap<>();
    private final Path dir;
    private Child child;

    Heat(Contender contender, Workload workload, int partitions, Map<String, Object> overrides) throws Exception {
        this.contender = contender;
        this.workload = workload.scaled();
        topics = new Topics(partitions);
        dir = Files.createTempDirectory(topics.app);
        settings.putAll(Map.of("bootstrap.servers", Bench.BOOTSTRAP, "application.id", topics.app, "state.dir", dir.resolve("state"),
            "num.stream.threads", 1, "commit.interval.ms", 1000, "processing.guarantee", "at_least_once", "compression.type", "none"));
        settings.putAll(overrides);
        Files.write(dir.resolve("app.properties"), settings.entrySet().stream().map(Object::toString).toList());
    }

    static Result race(Contender contender, Workload workload, int partitions, Map<String, Object> overrides) throws Exception {
        try (Heat heat = new Heat(contender, workload, partitions, overrides)) {
            return heat.race();
        }
    }

    Child start() throws IOException {
        List<String> words = new ArrayList<>(contender.command());
        words.addAll(List.of(workload.name(), dir.resolve("app.properties").toString()));
        child = Child.start(words);
        return child;
    }

    /** Starts the contender, and waits until it has worked through the warm-up. */
    Child warmUp() throws Exception {
        topics.load(workload, 0, workload.warmUp());
        start();
        awaitCommitted(topics.ends(topics::isInput));
        return child;
    }

    /** Warms the contender up, and measures it until it has committed the rest. */
    Result race() throws Exception {
        warmUp();
        return measureRest();
    }

    /** Measures the warm contender on the records that follow the warm-up. */
    Result measureRest() throws Exception {
        return measure(() -> topics.load(workload, workload.warmUp(), workload.warmUp() + workload.records()), () -> {});
    }

    /** Measures the warm contender until it has committed what `load` sends, and then until `finish` returns. */
    Result measure(Step load, Step finish) throws Exception {
        // Frozen while the measured records load, so that it meets a full backlog with its code already warm.
        child.signal("STOP");
        Mark warm = mark();
        load.take();
        var ends = topics.ends(topics::isInput);
        long cpu = child.cpuNanos(), wall = System.nanoTime();
        child.signal("CONT");
        awaitCommitted(ends);
        finish.take();
        cpu = child.cpuNanos() - cpu;
        wall = System.nanoTime() - wall;
        double peakMiB = child.peakMiB();
        var result = new Result((double) cpu / workload.records(), wall / 1e9, peakMiB, topics.digest(workload.outputIsTable()), warm, mark());
        child.close();
        note("%8.0f CPU ns/record %6.1f s wall %6.0f MiB peak  output %s", result.cpuNanosPerRecord, result.wallSeconds, peakMiB, result.digest);
        return result;
    }

    /** Tells whoever is watching. Only the tables go to the standard output. */
    void note(String format, Object... values) {
        System.err.printf("%-12s %-8s %s%n", workload.name(), contender.name(), String.format(Locale.ROOT, format, values));
    }

    @Override
    public void close() throws IOException, ExecutionException {
        if (child != null) child.close();
        Utils.delete(dir.toFile());
        try {
            topics.delete();
        } catch (InterruptedException interrupted) {
            Thread.currentThread().interrupt();
        }
    }

    private Mark mark() throws Exception {
        long bytesOut = topics.bytes(topic -> topic.endsWith("-out") || topic.endsWith("-changelog"));
        return new Mark(topics.ends(topics::isInput), topics.bytes(topics::isInput), bytesOut);
    }

    /** Waits for the input and then the repartition topics. Until the input is done it makes ten requests a second, and no more. */
    void awaitCommitted(Map<TopicPartition, Long> inputEnds) throws Exception {
        int marker = settings.get("processing.guarantee").equals("at_least_once") ? 0 : 1;
        for (long deadline = System.nanoTime() + PATIENCE.toNanos(); System.nanoTime() < deadline; Thread.sleep(100)) {
            child.checkAlive();
            whileWaiting.take();
            if (topics.hasCommitted(inputEnds, 0) && topics.hasCommitted(topics.ends(Topics::isRepartition), marker)) return;
        }
        throw new IllegalStateException("the contender did not finish in ten minutes");
    }
}
