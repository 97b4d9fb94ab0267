package parity;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.nio.file.Path;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;

/** Runs a case's topology on Java Kafka Streams until SIGTERM, as `vltava-conformance serve` does on Vltava. */
public final class Oracle {
    /** The command that runs it, but for its arguments. */
    static List<String> command(Path scratch) {
        return List.of("java", "-cp", System.getProperty("java.class.path"), "-Xmx1g", "-XX:TieredStopAtLevel=1",
            "-Djava.io.tmpdir=" + scratch, "-Dorg.slf4j.simpleLogger.defaultLogLevel=error", Oracle.class.getName());
    }

    /** Arguments: CASE_FILE KEY=VALUE... */
    public static void main(String[] args) throws Exception {
        Properties config = new Properties();
        config.put("default.key.serde", Serdes.StringSerde.class);
        config.put("default.value.serde", Serdes.StringSerde.class);
        config.put("statestore.cache.max.bytes", 0);
        // Java throttles these two by the wall clock, which would make answers depend on timing.
        config.put("__emit.interval.ms.kstreams.windowed.aggregation__", 0L);
        config.put("__emit.interval.ms.kstreams.outer.join.spurious.results.fix__", 0L);
        for (int i = 1; i < args.length; i++) config.put(args[i].split("=", 2)[0], args[i].split("=", 2)[1]);
        var topology = Scenario.topology(new ObjectMapper().readTree(Path.of(args[0]).toFile()).get("nodes"), config);
        KafkaStreams streams = new KafkaStreams(topology, config);
        Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
        streams.start();
    }
}
