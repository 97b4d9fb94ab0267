package race;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.common.utils.Utils;

/** Runs one workload on each contender in turn against the same broker, and compares cost and output. */
public final class Race {
    private static final int PARTITIONS = 4;
    private static final long SEED = Long.getLong("seed", 1);
    private static final double SCALE = Double.parseDouble(System.getProperty("scale", "1"));
    private static final boolean EXACTLY_ONCE = Boolean.getBoolean("exactlyOnce");

    record Result(double cpuNanosPerRecord, double wallSeconds, long peakMiB, String digest) {}

    private final String bootstrap;
    private final Admin admin;
    private final Workload workload;
    private final String app;

    private Race(String bootstrap, Admin admin, Workload workload) {
        this.bootstrap = bootstrap;
        this.admin = admin;
        this.workload = workload;
        this.app = "race-" + Long.toString(System.nanoTime(), 36);
    }

    /** Arguments: BOOTSTRAP WORKLOADS COMMAND...; the first command is the yardstick. */
    public static void main(String[] args) throws Exception {
        boolean agree = true;
        double logSum = 0;
        List<Workload> chosen = Workload.ALL.stream().filter(w -> args[1].equals("all") || List.of(args[1].split(",")).contains(w.name())).toList();
        if (chosen.isEmpty()) throw new IllegalArgumentException("no such workload: " + args[1]);
        try (Admin admin = Admin.create(Map.of("bootstrap.servers", args[0]))) {
            for (Workload workload : chosen) {
                Result yardstick = null;
                for (int i = 2; i < args.length; i++) {
                    Result result = new Race(args[0], admin, workload).run(args[i]);
                    if (yardstick == null) yardstick = result;
                    double ratio = yardstick.cpuNanosPerRecord / result.cpuNanosPerRecord;
                    boolean same = result.digest.equals(yardstick.digest);
                    System.out.printf("%-12s %-9s %8.0f CPU ns/record %6.1f s wall %6d MiB peak %6.2fx  output %s%s%n", workload.name(),
                        i == 2 ? "java" : "contender", result.cpuNanosPerRecord, result.wallSeconds, result.peakMiB, ratio, result.digest, same ? "" : " DIFFERS");
                    agree &= same;
                    if (i == args.length - 1) logSum += Math.log(ratio);
                }
            }
        }
        System.out.printf("geometric mean %.2fx%s%n", Math.exp(logSum / chosen.size()), agree ? "" : ", but outputs differ");
        System.exit(agree ? 0 : 1);
    }

    private Result run(String command) throws Exception {
        admin.createTopics(List.of("in", "side", "out").stream().map(t -> new NewTopic(app + "-" + t, PARTITIONS, (short) 1)
            .configs(Map.of("retention.ms", "-1"))).toList()).all().get();
        Path dir = Files.createTempDirectory(app);
        Files.writeString(dir.resolve("app.properties"), String.join("\n", "bootstrap.servers=" + bootstrap, "application.id=" + app,
            "state.dir=" + dir.resolve("state"), "num.stream.threads=1", "commit.interval.ms=" + (EXACTLY_ONCE ? 100 : 1000),
            "processing.guarantee=" + (EXACTLY_ONCE ? "exactly_once_v2" : "at_least_once"), "compression.type=none", ""));
        int measured = (int) (workload.records() * SCALE), warmUp = workload.records() / 2;
        load(0, warmUp);
        Process process = new ProcessBuilder("bash", "-c", "exec " + command + " " + workload.name() + " " + dir.resolve("app.properties"))
            .redirectOutput(ProcessBuilder.Redirect.DISCARD).redirectError(ProcessBuilder.Redirect.INHERIT).start();
        try {
            awaitCommitted(process);
            // Frozen while the measured records load, so that it meets a full backlog with its code already warm.
            signal("STOP", process);
            load(warmUp, warmUp + measured);
            long cpu = cpuNanos(process), wall = System.nanoTime();
            signal("CONT", process);
            awaitCommitted(process);
            cpu = cpuNanos(process) - cpu;
            wall = System.nanoTime() - wall;
            long peakKiB = Files.readAllLines(Path.of("/proc/" + process.pid() + "/status")).stream().filter(line -> line.startsWith("VmHWM"))
                .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", ""))).sum();
            return new Result((double) cpu / measured, wall / 1e9, peakKiB / 1024, digest());
        } finally {
            process.destroyForcibly().waitFor();
            admin.deleteTopics(admin.listTopics().names().get().stream().filter(t -> t.startsWith(app)).toList()).all().get();
            Utils.delete(dir.toFile());
        }
    }

    private void load(int from, int to) {
        // One request in flight: a new partition can refuse a producer's first batch and accept its second, which wedges the first.
        Map<String, Object> config = Map.of("bootstrap.servers", bootstrap, "batch.size", 256 << 10, "linger.ms", 50,
            "max.in.flight.requests.per.connection", 1);
        AtomicReference<Exception> failure = new AtomicReference<>();
        Callback check = (where, error) -> failure.compareAndSet(null, error);
        try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
            workload.generate(SEED, from, to, (topic, key, value, time) -> producer.send(new ProducerRecord<>(app + "-" + topic, null, time, key, value), check));
        }
        if (failure.get() != null) throw new IllegalStateException("could not load the input", failure.get());
    }

    /** Waits until the group has committed all of its input and of its repartition topics. */
    private void awaitCommitted(Process process) throws Exception {
        for (long deadline = System.nanoTime() + Duration.ofMinutes(10).toNanos(); System.nanoTime() < deadline; Thread.sleep(100)) {
            if (!process.isAlive()) throw new IllegalStateException("the contender exited with status " + process.exitValue());
            var committed = admin.listConsumerGroupOffsets(app).partitionsToOffsetAndMetadata().get();
            if (committed.isEmpty()) continue;
            Map<TopicPartition, OffsetSpec> wanted = new HashMap<>();
            for (String topic : admin.listTopics().names().get()) {
                boolean read = topic.equals(app + "-in") || topic.equals(app + "-side") || topic.startsWith(app) && topic.endsWith("-repartition");
                if (read) partitions(topic).forEach(partition -> wanted.put(partition, OffsetSpec.latest()));
            }
            boolean done = admin.listOffsets(wanted).all().get().entrySet().stream().allMatch(end -> {
                long marker = EXACTLY_ONCE && end.getKey().topic().endsWith("-repartition") ? 1 : 0;
                var at = committed.get(end.getKey());
                return (at == null ? 0 : at.offset()) >= end.getValue().offset() - marker;
            });
            if (done) return;
        }
        throw new IllegalStateException("the contender did not finish in ten minutes");
    }

    /** Order-free digest of the output: all records of a stream, the final rows of a table. */
    private String digest() throws Exception {
        Thread.sleep(300);
        Map<String, Object> config = Map.of("bootstrap.servers", bootstrap, "isolation.level", "read_committed", "max.poll.records", 50_000,
            "max.partition.fetch.bytes", 8 << 20, "receive.buffer.bytes", -1);
        long sum = 0, count = 0;
        Map<String, Long> rows = new HashMap<>();
        try (var consumer = new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            List<TopicPartition> partitions = partitions(app + "-out");
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            var ends = consumer.endOffsets(partitions);
            while (partitions.stream().anyMatch(partition -> consumer.position(partition) < ends.get(partition))) {
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    long hash = record.value() == null ? 0 : (Utils.murmur2(record.key()) * 0x9E3779B97F4A7C15L | 1) * Utils.murmur2(record.value());
                    if (!workload.outputIsTable()) {
                        sum += hash;
                        count++;
                    } else if (record.value() == null) {
                        rows.remove(new String(record.key(), ISO_8859_1));
                    } else {
                        rows.put(new String(record.key(), ISO_8859_1), hash);
                    }
                }
            }
        }
        for (long hash : rows.values()) sum += hash;
        return (count + rows.size()) + ":" + String.format("%08x", (int) (sum >>> 32));
    }

    private static List<TopicPartition> partitions(String topic) {
        return IntStream.range(0, PARTITIONS).mapToObj(partition -> new TopicPartition(topic, partition)).toList();
    }

    private static long cpuNanos(Process process) {
        return process.info().totalCpuDuration().orElseThrow().toNanos();
    }

    private static void signal(String name, Process process) throws Exception {
        new ProcessBuilder("bash", "-c", "kill -" + name + " " + process.pid()).start().waitFor();
    }
}
