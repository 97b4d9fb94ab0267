package peers;

import java.io.IOException;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;

/**
 * Counts words exactly once until its standard input ends, and writes every count. Its thread fails twice on the way,
 * and is replaced. Arguments: BOOTSTRAP APPLICATION_ID STATE_DIR INPUT OUTPUT.
 */
public final class WordCount {
    private static final List<Integer> FAILING_COUNTS = List.of(700, 2500);

    private WordCount() {}

    public static void main(String[] args) throws IOException {
        var settings = new Properties();
        settings.put("bootstrap.servers", args[0]);
        settings.put("application.id", args[1]);
        settings.put("state.dir", args[2]);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        settings.put("statestore.cache.max.bytes", 0);
        settings.put("linger.ms", 0);
        settings.put("session.timeout.ms", 10_000);

        var counted = new AtomicInteger();
        var builder = new StreamsBuilder();
        builder.<String, String>stream(args[3])
                .flatMapValues(line -> List.of(line.split(" ")))
                .groupBy((key, word) -> word)
                .count()
                .toStream()
                .mapValues(count -> {
                    if (FAILING_COUNTS.contains(counted.incrementAndGet())) {
                        throw new IllegalStateException("failing on purpose");
                    }
                    return count.toString();
                })
                .to(args[4]);

        try (var streams = new KafkaStreams(builder.build(), settings)) {
            streams.setUncaughtExceptionHandler(failure -> StreamThreadExceptionResponse.REPLACE_THREAD);
            streams.start();
            System.in.readAllBytes();
        }
    }
}
