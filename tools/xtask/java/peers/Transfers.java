package peers;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Commits, aborts and is fenced, in a topic of two partitions, and prints what a reader of committed records finds.
 * Arguments: BOOTSTRAP GROUP TOPIC.
 */
public final class Transfers {
    private final String bootstrap, group;
    private final List<TopicPartition> partitions;
    private final KafkaConsumer<String, String> consumer;

    private Transfers(String bootstrap, String group, String topic) {
        this.bootstrap = bootstrap;
        this.group = group;
        partitions = List.of(new TopicPartition(topic, 0), new TopicPartition(topic, 1));
        Map<String, Object> settings = Map.of(
                "bootstrap.servers", bootstrap,
                "group.id", group,
                "enable.auto.commit", false,
                "isolation.level", "read_committed");
        consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    }

    public static void main(String[] args) {
        var transfers = new Transfers(args[0], args[1], args[2]);
        transfers.write();
        transfers.read();
    }

    private void write() {
        try (var first = producer()) {
            fill(first, "first", 1);
            first.commitTransaction();
            fill(first, "aborted", 2);
            first.abortTransaction();
            fill(first, "second", 3);
            first.commitTransaction();

            fill(first, "zombie", 4);
            try (var successor = producer()) {
                var committed = consumer.committed(Set.copyOf(partitions));
                System.out.println("offset " + committed.get(partitions.get(0)).offset());
                fill(successor, "third", 5);
                try {
                    first.commitTransaction();
                } catch (KafkaException fenced) {
                    System.out.println(fenced.getClass().getSimpleName());
                }
                successor.commitTransaction();
            }
        }
    }

    private KafkaProducer<String, String> producer() {
        Map<String, Object> settings = Map.of("bootstrap.servers", bootstrap, "transactional.id", group);
        var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
        producer.initTransactions();
        return producer;
    }

    private void fill(KafkaProducer<String, String> producer, String value, long offset) {
        producer.beginTransaction();
        partitions.forEach(to -> producer.send(new ProducerRecord<>(to.topic(), to.partition(), "key", value)));
        producer.sendOffsetsToTransaction(
                Map.of(partitions.get(0), new OffsetAndMetadata(offset)), consumer.groupMetadata());
        producer.flush();
    }

    private void read() {
        for (var partition : partitions) {
            consumer.assign(List.of(partition));
            consumer.seekToBeginning(List.of(partition));
            long end = consumer.endOffsets(List.of(partition)).get(partition);
            while (consumer.position(partition) < end) {
                for (var record : consumer.poll(Duration.ofMillis(100))) {
                    System.out.println(record.partition() + " " + record.value());
                }
            }
        }
        consumer.close();
    }
}
