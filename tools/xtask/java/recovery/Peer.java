package recovery;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** The twin of {@code vltava-chaos rows} on Java Kafka Streams, tuned as in the race. Argument: PROPERTIES_FILE. */
public final class Peer {
    /** Counts a visit in the first four bytes of the key's row, which must exist, and passes the row on. */
    private static final class Visitor extends ContextualProcessor<String, byte[], String, byte[]> {
        private KeyValueStore<String, byte[]> rows;

        @Override
        public void process(Record<String, byte[]> record) {
            if (rows == null) rows = context().getStateStore("rows");
            byte[] row = Objects.requireNonNull(rows.get(record.key()), "the row is missing").clone();
            ByteBuffer.wrap(row).putInt(0, ByteBuffer.wrap(row).getInt(0) + 1);
            rows.put(record.key(), row);
            context().forward(record.withValue(row));
        }
    }

    public static void main(String[] args) throws IOException {
        Properties config = new Properties();
        config.put("default.key.serde", Serdes.StringSerde.class);
        config.put("default.value.serde", Serdes.ByteArraySerde.class);
        config.put("rocksdb.config.setter", race.Peer.SharedCache.class);
        config.put("producer.batch.size", 512 << 10);
        config.put("producer.send.buffer.bytes", -1);
        config.put("buffered.records.per.partition", 20_000);
        // The consumer that restores has these too.
        config.put("consumer.max.poll.records", 10_000);
        config.put("consumer.max.partition.fetch.bytes", 4 << 20);
        config.put("consumer.receive.buffer.bytes", -1);
        config.load(Files.newBufferedReader(Path.of(args[0])));

        String app = config.getProperty("application.id");
        StreamsBuilder builder = new StreamsBuilder();
        builder.addStateStore(Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore("rows"), Serdes.String(), Serdes.ByteArray()).withCachingEnabled());
        builder.<String, byte[]>stream(app + "-in").process(Visitor::new, "rows").to(app + "-out");
        KafkaStreams streams = new KafkaStreams(builder.build(), config);
        streams.start();
    }
}
