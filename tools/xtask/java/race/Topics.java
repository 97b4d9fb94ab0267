package race;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.time.Duration;
import java.util.*;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.function.ToLongFunction;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.Serializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.common.utils.Utils;

/** A fresh application's topics: `in` and `side` for input, `out`, and those that it makes for itself. */
final class Topics {
    private static final Admin ADMIN = Admin.create(Map.of("bootstrap.servers", Bench.BOOTSTRAP));
    private static final long SEED = 1;

    /** Stands for all records of a stream, or the final rows of a table, in any order. */
    record Digest(long count, int hash) {
        static Digest of(LongSummaryStatistics hashes) {
            return new Digest(hashes.getCount(), (int) (hashes.getSum() >>> 32));
        }

        void checkCount(long expected) {
            if (count != expected) throw new IllegalStateException(count + " records arrived, of " + expected);
        }

        @Override
        public String toString() {
            return String.format("%d:%08x", count, hash);
        }
    }

    final String app = "race-" + Long.toString(System.nanoTime(), 36);
    final int partitions;

    Topics(int partitions) throws Exception {
        this(partitions, List.of("in", "side", "out"));
    }

    Topics(int partitions, List<String> roles) throws Exception {
        this.partitions = partitions;
        ADMIN.createTopics(roles.stream().map(role -> new NewTopic(name(role), partitions, (short) 1)
            .configs(Map.of("retention.ms", "-1"))).toList()).all().get();
    }

    String name(String role) {
        return app + "-" + role;
    }

    static KafkaProducer<String, String> producer(int batchBytes, int lingerMillis) {
        return producer(batchBytes, lingerMillis, new StringSerializer(), new StringSerializer());
    }

    static <K, V> KafkaProducer<K, V> producer(int batchBytes, int lingerMillis, Serializer<K> keys, Serializer<V> values) {
        // One request in flight: a new partition can refuse a producer's first batch and accept its second, which wedges the first.
        Map<String, Object> config = Map.of("bootstrap.servers", Bench.BOOTSTRAP, "batch.size", batchBytes, "linger.ms", lingerMillis,
            "buffer.memory", 256 << 20, "max.in.flight.requests.per.connection", 1);
        return new KafkaProducer<>(config, keys, values);
    }

    void load(Workload workload, int from, int to) {
        load(new StringSerializer(), (String topic, String value) -> value.getBytes(ISO_8859_1),
            send -> workload.generate(SEED, from, to, (role, key, value, time) -> send.accept(new ProducerRecord<>(name(role), null, time, key, value))));
    }

    static <K, V> void load(Serializer<K> keys, Serializer<V> values, Consumer<Consumer<ProducerRecord<K, V>>> records) {
        AtomicReference<Exception> failure = new AtomicReference<>();
        Callback check = (where, error) -> failure.compareAndSet(null, error);
        try (var producer = producer(256 << 10, 50, keys, values)) {
            records.accept(record -> producer.send(record, check));
        }
        if (failure.get() != null) throw new IllegalStateException("could not load the input", failure.get());
    }

    /** A consumer of committed records that already knows where it starts: at the topic's present end. */
    KafkaConsumer<byte[], byte[]> follow(String role) {
        Map<String, Object> config = Map.of("bootstrap.servers", Bench.BOOTSTRAP, "isolation.level", "read_committed", "max.poll.records", 50_000,
            "max.partition.fetch.bytes", 8 << 20, "receive.buffer.bytes", -1);
        var consumer = new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer());
        consumer.assign(partitionsOf(name(role)));
        consumer.seekToEnd(consumer.assignment());
        consumer.assignment().forEach(consumer::position);
        return consumer;
    }

    Digest digest(boolean isTable) throws InterruptedException {
        Thread.sleep(300);
        var hashes = new LongSummaryStatistics();
        Map<String, Long> rows = new HashMap<>();
        readAll("out", record -> {
            long hash = record.value() == null ? 0 : hash(record.key(), record.value());
            if (!isTable) {
                hashes.accept(hash);
            } else if (record.value() == null) {
                rows.remove(new String(record.key(), ISO_8859_1));
            } else {
                rows.put(new String(record.key(), ISO_8859_1), hash);
            }
        });
        rows.values().forEach(hashes::accept);
        return Digest.of(hashes);
    }

    /** Of all the topic's records, each as `hash` sees it. */
    Digest digest(String role, ToLongFunction<ConsumerRecord<byte[], byte[]>> hash) {
        var hashes = new LongSummaryStatistics();
        readAll(role, record -> hashes.accept(hash.applyAsLong(record)));
        return Digest.of(hashes);
    }

    static long hash(byte[] key, byte[] value) {
        return (Utils.murmur2(key) * 0x9E3779B97F4A7C15L | 1) * Utils.murmur2(value);
    }

    private void readAll(String role, Consumer<ConsumerRecord<byte[], byte[]>> reader) {
        try (var consumer = follow(role)) {
            var ends = consumer.endOffsets(consumer.assignment());
            consumer.seekToBeginning(ends.keySet());
            while (ends.keySet().stream().anyMatch(partition -> consumer.position(partition) < ends.get(partition))) {
                consumer.poll(Duration.ofMillis(100)).forEach(reader);
            }
        }
    }

    boolean isInput(String topic) {
        return topic.equals(name("in")) || topic.equals(name("side"));
    }

    /** Those of a foreign-key join count too. */
    static boolean isRepartition(String topic) {
        return topic.endsWith("-repartition") || topic.endsWith("-topic");
    }

    /** Where the partitions of the chosen topics end. */
    Map<TopicPartition, Long> ends(Predicate<String> chosen) throws Exception {
        Map<TopicPartition, OffsetSpec> wanted = new HashMap<>();
        all().stream().filter(chosen).forEach(topic -> partitionsOf(topic).forEach(partition -> wanted.put(partition, OffsetSpec.latest())));
        Map<TopicPartition, Long> ends = new HashMap<>();
        ADMIN.listOffsets(wanted).all().get().forEach((partition, end) -> ends.put(partition, end.offset()));
        return ends;
    }

    /** Whether the application has committed up to these ends, or at most `slack` short of each. */
    boolean hasCommitted(Map<TopicPartition, Long> ends, int slack) throws Exception {
        var committed = ADMIN.listConsumerGroupOffsets(app).partitionsToOffsetAndMetadata().get();
        return ends.entrySet().stream().allMatch(end -> {
            var at = committed.get(end.getKey());
            return (at == null ? 0 : at.offset()) >= end.getValue() - slack;
        });
    }

    /** The size of the chosen topics' batches, on the broker's disk as on the wire. */
    long bytes(Predicate<String> chosen) throws Exception {
        List<Integer> brokers = ADMIN.describeCluster().nodes().get().stream().map(Node::id).toList();
        return ADMIN.describeLogDirs(brokers).allDescriptions().get().values().stream()
            .flatMap(dirs -> dirs.values().stream()).flatMap(dir -> dir.replicaInfos().entrySet().stream())
            .filter(replica -> replica.getKey().topic().startsWith(app) && chosen.test(replica.getKey().topic()))
            .mapToLong(replica -> replica.getValue().size()).sum();
    }

    void delete() throws ExecutionException, InterruptedException {
        ADMIN.deleteTopics(all()).all().get();
    }

    private List<String> all() throws ExecutionException, InterruptedException {
        return ADMIN.listTopics().names().get().stream().filter(topic -> topic.startsWith(app)).toList();
    }

    private List<TopicPartition> partitionsOf(String topic) {
        return IntStream.range(0, partitions).mapToObj(partition -> new TopicPartition(topic, partition)).toList();
    }
}
