package parity;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.stream.Collectors.toMap;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.*;
import java.util.concurrent.Callable;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.IsolationLevel;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** A process that serves the cases, and the topics that it writes, all of whose names begin with its own. */
final class Application implements AutoCloseable {
    static final String EXACTLY_ONCE = "processing.guarantee=exactly_once_v2";
    private static final Duration PATIENCE = Duration.ofMinutes(2);

    private final String id;
    private final String bootstrap;
    private final Admin admin;
    private final Cases cases;
    private final List<String> arguments;
    private final boolean isTransactional;
    private final Map<String, Integer> partitionCounts = new HashMap<>();
    private Process process;
    /** After each round, where its topics ended. */
    private final List<Map<TopicPartition, Long>> roundEnds = new ArrayList<>();

    Application(String id, List<String> command, String bootstrap, Admin admin, Cases cases, Path scratch, String... settings) throws IOException {
        this.id = id;
        this.bootstrap = bootstrap;
        this.admin = admin;
        this.cases = cases;
        isTransactional = List.of(settings).contains(EXACTLY_ONCE);
        arguments = new ArrayList<>(List.of(Files.writeString(scratch.resolve(id + ".json"), cases.asJson(id)).toString(),
            "application.id=" + id, "bootstrap.servers=" + bootstrap, "state.dir=" + scratch.resolve(id),
            "commit.interval.ms=20", "max.task.idle.ms=-1", "repartition.purge.interval.ms=" + Integer.MAX_VALUE));
        arguments.addAll(List.of(settings));
        start(command);
    }

    /** Stops the process as an operator would, and starts another with the same settings. */
    void passTo(List<String> command) throws Exception {
        process.destroy();
        process.onExit().join();
        // Java does not leave its group, so the next would have to wait for its session to end.
        if (!admin.describeConsumerGroups(List.of(id)).all().get().get(id).members().isEmpty()) {
            admin.removeMembersFromConsumerGroup(id, new RemoveMembersFromConsumerGroupOptions()).all().get();
        }
        start(command);
    }

    private void start(List<String> command) throws IOException {
        List<String> line = new ArrayList<>(command);
        line.addAll(arguments);
        process = new ProcessBuilder(line).inheritIO().redirectOutput(ProcessBuilder.Redirect.DISCARD).start();
    }

    /** Waits until all that has been sent is processed to the end, and committed. */
    void finishRound() throws Exception {
        await(() -> {
            // A commit follows the writes that it covers, so nothing is in flight if later ends are no further on.
            var committed = admin.listConsumerGroupOffsets(id).partitionsToOffsetAndMetadata().get();
            var ends = ends(IsolationLevel.READ_COMMITTED);
            boolean done = ends.entrySet().stream().filter(end -> isRead(end.getKey().topic()) && end.getValue() > 0).allMatch(end -> {
                // With no transaction open, its own topics end in a marker, which Java need not commit its way past.
                int marker = isTransactional && isOwn(end.getKey().topic()) ? 1 : 0;
                return committed.get(end.getKey()) != null && committed.get(end.getKey()).offset() >= end.getValue() - marker;
            });
            return done && (!isTransactional || ends.equals(ends(IsolationLevel.READ_UNCOMMITTED))) && roundEnds.add(ends);
        });
    }

    /** Its topics as they stand, by their names without the application's. */
    SortedMap<String, Log> logs() throws Exception {
        var ends = new HashMap<>(roundEnds.get(roundEnds.size() - 1));
        ends.keySet().removeIf(partition -> !isOwn(partition.topic()));
        Map<String, Log> logs = new HashMap<>();
        for (TopicPartition partition : ends.keySet()) logs.put(partition.topic(), new Log(settings(partition.topic()), new ArrayList<>()));
        try (var consumer = new KafkaConsumer<>(Map.of("bootstrap.servers", bootstrap, "isolation.level", "read_committed"),
            new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            consumer.assign(ends.keySet());
            ends.keySet().forEach(partition -> consumer.seek(partition, 0));
            await(() -> {
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    var partition = new TopicPartition(record.topic(), record.partition());
                    int round = (int) roundEnds.stream().filter(end -> end.getOrDefault(partition, 0L) <= record.offset()).count();
                    var headers = Arrays.stream(record.headers().toArray()).map(header -> header.key() + "=" + text(header.value())).toList();
                    logs.get(record.topic()).entries().add(new Log.Entry(round, text(record.key()), text(record.value()), headers, record.timestamp()));
                }
                return ends.keySet().stream().allMatch(partition -> consumer.position(partition) >= ends.get(partition));
            });
        }
        return new TreeMap<>(logs.keySet().stream().collect(toMap(topic -> topic.substring(id.length() + 1), logs::get)));
    }

    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
    }

    private Map<TopicPartition, Long> ends(IsolationLevel isolation) throws Exception {
        var topics = admin.listTopics().names().get().stream().filter(topic -> isOwn(topic) || isRead(topic)).toList();
        var unknown = topics.stream().filter(topic -> !partitionCounts.containsKey(topic)).toList();
        admin.describeTopics(unknown).allTopicNames().get().forEach((topic, found) -> partitionCounts.put(topic, found.partitions().size()));
        var partitions = topics.stream().flatMap(topic -> IntStream.range(0, partitionCounts.get(topic)).mapToObj(it -> new TopicPartition(topic, it)));
        var ends = admin.listOffsets(partitions.collect(toMap(it -> it, it -> OffsetSpec.latest())), new ListOffsetsOptions(isolation)).all().get();
        return ends.keySet().stream().collect(toMap(partition -> partition, partition -> ends.get(partition).offset()));
    }

    private SortedMap<String, String> settings(String topic) throws Exception {
        var resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
        return new TreeMap<>(admin.describeConfigs(List.of(resource)).all().get().get(resource).entries().stream()
            .filter(entry -> entry.source() == ConfigEntry.ConfigSource.DYNAMIC_TOPIC_CONFIG).collect(toMap(ConfigEntry::name, ConfigEntry::value)));
    }

    private boolean isOwn(String topic) {
        return topic.startsWith(id + "-") && !topic.endsWith("-vltava-manifest");
    }

    private boolean isRead(String topic) {
        return isOwn(topic) ? topic.endsWith("-repartition") || topic.endsWith("-topic") : cases.inputTopics().contains(topic);
    }

    /** A character for each byte. A buffered record holds the name of its topic, so the application's is masked. */
    private String text(byte[] bytes) {
        return bytes == null ? null : new String(bytes, ISO_8859_1).replace(id + "-", "*".repeat(id.length()) + "-");
    }

    private void await(Callable<Boolean> condition) throws Exception {
        Instant deadline = Instant.now().plus(PATIENCE);
        while (!condition.call()) {
            if (!process.isAlive()) throw new IllegalStateException(id + " stopped with status " + process.exitValue());
            if (Instant.now().isAfter(deadline)) throw new IllegalStateException(id + " is stuck after " + roundEnds.size() + " rounds");
            Thread.sleep(50);
        }
    }
}
