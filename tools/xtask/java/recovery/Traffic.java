package recovery;

import java.time.Duration;
import java.util.*;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Visits random rows, 200 a second, and checks that each committed output is the visited row with the next count. */
final class Traffic {
    static final int PARTITIONS = 4;

    private final String bootstrap, app;
    private final KafkaProducer<String, byte[]> producer;
    private final SplittableRandom random = new SplittableRandom(1);
    /** For each row, the visits that have been sent, and those that have come out. */
    private final int[] sent, seen;
    private long sentInAll, seenInAll;
    /** Inputs later than this wall time are new. For each partition, the time at which the first one's output was read. */
    private long newSince = Long.MAX_VALUE;
    private final Map<Integer, Long> firstNewNanos = new HashMap<>();
    private final List<Thread> threads = new ArrayList<>();
    private volatile boolean trickling = true, reading = true;
    private volatile Throwable failure;

    Traffic(String bootstrap, String app, int rows) {
        this.bootstrap = bootstrap;
        this.app = app;
        sent = new int[rows];
        seen = new int[rows];
        // One request in flight: a new partition can refuse a producer's first batch and accept its second, which wedges the first.
        producer = new KafkaProducer<>(Map.of("bootstrap.servers", bootstrap, "batch.size", 256 << 10, "max.in.flight.requests.per.connection", 1,
            "send.buffer.bytes", -1), new StringSerializer(), new ByteArraySerializer());
    }

    /** Writes every row to the store's changelog, as if the application had stored it. */
    void loadChangelog() {
        String changelog = app + "-rows-changelog";
        for (int row = 0; row < sent.length; row++) send(changelog, row, Rows.value(row, 0));
        producer.flush();
        check();
    }

    void start() {
        threads.add(new Thread(this::trickle));
        threads.add(new Thread(this::read));
        for (Thread thread : threads) {
            thread.setUncaughtExceptionHandler((where, error) -> failure = error);
            thread.setDaemon(true);
            thread.start();
        }
    }

    /** Returns how many visits have been sent in all. */
    synchronized long visit(int count) {
        for (int i = 0; i < count; i++) {
            int row = random.nextInt(sent.length);
            sent[row]++;
            send(app + "-in", row, new byte[1]);
        }
        return sentInAll += count;
    }

    synchronized long outputs() {
        return seenInAll;
    }

    /** From now on, only the output of a later input is new. So what a dead process had already committed is not. */
    synchronized void expectNewOutput() {
        newSince = System.currentTimeMillis();
        firstNewNanos.clear();
    }

    /** When the last partition gave its first new output, if all have. */
    synchronized Optional<Long> resumedNanos() {
        return firstNewNanos.size() < PARTITIONS ? Optional.empty() : Optional.of(Collections.max(firstNewNanos.values()));
    }

    /** Returns how many visits have been sent in all. */
    long stopInput() throws InterruptedException {
        trickling = false;
        threads.get(0).join();
        producer.close();
        return visit(0);
    }

    void stopReading() throws InterruptedException {
        reading = false;
        threads.get(1).join();
        check();
    }

    void check() {
        if (failure != null) throw new IllegalStateException(app + " failed", failure);
    }

    private void send(String topic, int row, byte[] value) {
        producer.send(new ProducerRecord<>(topic, Rows.key(row), value), (where, error) -> {
            if (error != null) failure = error;
        });
    }

    private void trickle() {
        while (trickling) {
            visit(1);
            LockSupport.parkNanos(5_000_000);
        }
    }

    private void read() {
        Map<String, Object> config = Map.of("bootstrap.servers", bootstrap, "isolation.level", "read_committed", "auto.offset.reset", "earliest");
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new ByteArrayDeserializer())) {
            consumer.assign(IntStream.range(0, PARTITIONS).mapToObj(partition -> new TopicPartition(app + "-out", partition)).toList());
            while (reading) consumer.poll(Duration.ofMillis(100)).forEach(this::accept);
        }
    }

    private synchronized void accept(ConsumerRecord<String, byte[]> output) {
        int row = Rows.numberOf(output.value()), visits = ++seen[row];
        if (visits > sent[row] || !output.key().equals(Rows.key(row)) || !Arrays.equals(output.value(), Rows.value(row, visits))) {
            throw new IllegalStateException("offset " + output.offset() + " of output partition " + output.partition() + " is not row " + row
                + " after visit " + visits + " of " + sent[row]);
        }
        seenInAll++;
        if (output.timestamp() > newSince) firstNewNanos.putIfAbsent(output.partition(), System.nanoTime());
    }
}
