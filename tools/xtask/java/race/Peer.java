package race;

import static java.time.Duration.ofSeconds;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.databind.ObjectWriter;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Locale;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.rocksdb.BlockBasedTableConfig;
import org.rocksdb.Cache;
import org.rocksdb.LRUCache;
import org.rocksdb.Options;

/** The race's workloads on Java Kafka Streams, tuned as its operators would. Arguments: WORKLOAD PROPERTIES_FILE. */
public final class Peer {
    public static final class Bid {
        public long auction, bidder, price, time;
        public String channel, url;
    }

    /** One block cache for all stores, large enough for every workload's state. */
    public static final class SharedCache implements RocksDBConfigSetter {
        private static final Cache CACHE = new LRUCache(256L << 20);

        @Override
        public void setConfig(String store, Options options, Map<String, Object> config) {
            options.setTableFormatConfig(((BlockBasedTableConfig) options.tableFormatConfig()).setBlockCache(CACHE));
        }

        @Override
        public void close(String store, Options options) {}
    }

    public static void main(String[] args) throws IOException {
        Properties config = new Properties();
        config.put("default.key.serde", Serdes.StringSerde.class);
        config.put("default.value.serde", Serdes.StringSerde.class);
        // A large record cache slows these down.
        if (!Boolean.getBoolean("untuned")) tune(config, Set.of("count-large", "count-urls", "session").contains(args[0]) ? 10 : 128);
        config.load(Files.newBufferedReader(Path.of(args[1])));
        StreamsBuilder builder = new StreamsBuilder();
        define(args[0], builder, config.getProperty("application.id"));
        KafkaStreams streams = new KafkaStreams(builder.build(), config);
        streams.start();
    }

    public static void tune(Properties config, int cacheMiB) {
        config.put("statestore.cache.max.bytes", cacheMiB << 20);
        config.put("rocksdb.config.setter", SharedCache.class);
        config.put("producer.batch.size", 512 << 10);
        config.put("consumer.max.poll.records", 10_000);
        config.put("buffered.records.per.partition", 20_000);
        config.put("consumer.max.partition.fetch.bytes", 4 << 20);
        config.put("consumer.receive.buffer.bytes", -1);
        config.put("producer.send.buffer.bytes", -1);
    }

    private static void define(String workload, StreamsBuilder builder, String app) {
        String in = app + "-in", side = app + "-side", out = app + "-out";
        var counts = Produced.with(Serdes.String(), Serdes.Long());
        ValueJoiner<String, String, String> concat = (left, right) -> left + right;
        switch (workload) {
            case "filter" -> builder.stream(in, Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
                .filter((key, value) -> value[0] != '0').to(out, Produced.with(Serdes.ByteArray(), Serdes.ByteArray()));
            case "json" -> {
                ObjectReader reader = new ObjectMapper().readerFor(Bid.class);
                ObjectWriter writer = new ObjectMapper().writerFor(Bid.class);
                builder.stream(in, Consumed.with(Serdes.String(), Serdes.ByteArray())).mapValues(json -> {
                    try {
                        Bid bid = reader.readValue(json);
                        bid.price = bid.price * 908 / 1000;
                        return writer.writeValueAsBytes(bid);
                    } catch (IOException bad) {
                        throw new UncheckedIOException(bad);
                    }
                }).to(out, Produced.with(Serdes.String(), Serdes.ByteArray()));
            }
            case "wordcount" -> builder.<String, String>stream(in)
                .flatMapValues(line -> Arrays.asList(line.toLowerCase(Locale.ROOT).split(" ")))
                .groupBy((key, word) -> word).count(Materialized.as("counts")).toStream().to(out, counts);
            case "count", "count-large", "count-urls" -> builder.<String, String>stream(in).groupByKey().count(Materialized.as("counts")).toStream().to(out, counts);
            case "hopping", "hopping-60" -> builder.<String, String>stream(in).groupByKey()
                .windowedBy(TimeWindows.ofSizeAndGrace(ofSeconds(60), ofSeconds(5)).advanceBy(ofSeconds(workload.equals("hopping") ? 10 : 1)))
                .count(Materialized.as("counts")).toStream((key, count) -> key.key() + "@" + key.window().start()).to(out, counts);
            case "session" -> builder.<String, String>stream(in).groupByKey()
                .windowedBy(SessionWindows.ofInactivityGapAndGrace(ofSeconds(2), ofSeconds(5)))
                .count(Materialized.as("counts"))
                .toStream((key, count) -> key.key() + "@" + key.window().start() + "/" + key.window().end()).to(out, counts);
            case "lookup" -> builder.<String, String>stream(in).join(builder.<String, String>table(side, Materialized.as("rows")), concat).to(out);
            case "join" -> builder.<String, String>stream(in)
                .join(builder.<String, String>stream(side), concat, JoinWindows.ofTimeDifferenceAndGrace(ofSeconds(10), ofSeconds(60)), StreamJoined.as("pairs")).to(out);
            default -> throw new IllegalArgumentException("unknown workload: " + workload);
        }
    }
}
