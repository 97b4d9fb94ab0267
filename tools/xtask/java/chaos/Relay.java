package chaos;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * A chaos run's or a soak's way in and out of Kafka. Arguments: BOOTSTRAP APPLICATION_ID INPUT TOPICS CHANGELOGS, the last two with commas between.
 *
 * <p>Creates the input and the topics, and prints {@code ready}. Then it sends each line {@code KEY VALUE} of its own input, and prints every
 * committed record of the topics as {@code TOPIC PARTITION OFFSET KEY VALUE}. When its input ends, it prints the rest and the changelogs, and
 * deletes the topics.
 */
public final class Relay {
    private static final int PARTITIONS = 4;

    private final String bootstrap, prefix, input;
    private final List<String> topics, changelogs;

    private Relay(String[] args) {
        bootstrap = args[0];
        prefix = args[1] + "-";
        input = args[2];
        topics = list(args[3]);
        changelogs = list(args[4]);
    }

    public static void main(String[] args) throws Exception {
        new Relay(args).run();
    }

    private static List<String> list(String names) {
        return names.isEmpty() ? List.of() : List.of(names.split(","));
    }

    private void run() throws Exception {
        Map<String, Object> config = Map.of("bootstrap.servers", bootstrap, "isolation.level", "read_committed", "auto.offset.reset", "earliest");
        try (Admin admin = Admin.create(Map.of("bootstrap.servers", bootstrap));
             var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new ByteArrayDeserializer())) {
            Stream<String> created = Stream.concat(Stream.of(input), topics.stream()).distinct();
            admin.createTopics(created.map(topic -> new NewTopic(prefix + topic, Optional.of(PARTITIONS), Optional.empty())).toList()).all().get();
            System.out.println("ready");
            List<TopicPartition> partitions = new ArrayList<>(partitions(topics));
            consumer.assign(partitions);
            var feeding = CompletableFuture.runAsync(this::feed);
            while (!feeding.isDone()) print(consumer);
            feeding.get();

            // These ends lie beyond any open transaction, so one that never ends is noticed.
            partitions.addAll(partitions(changelogs));
            consumer.assign(partitions);
            Map<TopicPartition, OffsetSpec> wanted = new HashMap<>();
            partitions.forEach(partition -> wanted.put(partition, OffsetSpec.latest()));
            var ends = admin.listOffsets(wanted).all().get();
            while (partitions.stream().anyMatch(partition -> consumer.position(partition) < ends.get(partition).offset())) print(consumer);
            consumer.unsubscribe();
            admin.deleteTopics(admin.listTopics().names().get().stream().filter(topic -> topic.startsWith(prefix)).toList()).all().get();
        }
    }

    private void feed() {
        // One request in flight: a new partition can refuse a producer's first batch and accept its second, which wedges the first.
        Map<String, Object> config = Map.of("bootstrap.servers", bootstrap, "linger.ms", 20, "max.in.flight.requests.per.connection", 1,
            "delivery.timeout.ms", Integer.MAX_VALUE);
        try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
            new BufferedReader(new InputStreamReader(System.in, UTF_8)).lines().map(line -> line.split(" ", 2)).forEach(pair ->
                producer.send(new ProducerRecord<>(prefix + input, pair[0], pair[1]), (where, error) -> {
                    if (error == null) return;
                    error.printStackTrace();
                    Runtime.getRuntime().halt(1);
                }));
        }
    }

    private void print(KafkaConsumer<String, byte[]> consumer) {
        StringBuilder lines = new StringBuilder();
        for (var record : consumer.poll(Duration.ofMillis(100))) {
            String topic = record.topic().substring(prefix.length());
            boolean isTable = topic.equals("takings") || changelogs.contains(topic);
            Object value = record.value() == null ? null : isTable ? ByteBuffer.wrap(record.value()).getLong() : new String(record.value(), UTF_8);
            lines.append(topic + " " + record.partition() + " " + record.offset() + " " + record.key() + " " + value + "\n");
        }
        System.out.print(lines);
        System.out.flush();
    }

    private List<TopicPartition> partitions(List<String> names) {
        return names.stream().flatMap(topic -> IntStream.range(0, PARTITIONS).mapToObj(number -> new TopicPartition(prefix + topic, number))).toList();
    }
}
