package race;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import race.Row.Column;

/** The rows that race `vltava connect` with Kafka Connect's standalone worker, which runs on the JVM that `java` does. */
record Connectors(Contender java) {
    private static final int LINES = 2_000_000, CHANGES = 250_000;
    private static final String TEXT = "org.apache.kafka.connect.storage.StringConverter";
    private static final Haul.Carrier VLTAVA = (origin, topic, dir) -> Haul.vltavaConnect(origin.address(), "topic:" + topic);
    /** Has Debezium write what we do: the new row, or a tombstone. */
    private static final Map<String, Object> UNWRAP = Map.of("transforms", "unwrap",
        "transforms.unwrap.type", "io.debezium.transforms.ExtractNewRecordState",
        "transforms.unwrap.delete.tombstone.handling.mode", "delete-to-tombstone");

    private static final String FILE_TITLE = """
        Records a CPU-second from a file, the median of three rounds.
        Vltava delivers them exactly once, and Kafka Connect at least once.""";
    private static final String CAPTURE_TITLE = """
        Changes a CPU-second from PostgreSQL, the median of three rounds.
        Vltava delivers them exactly once, and Debezium at least once.
        Debezium's envelope makes a record larger; unwrapped, it holds the bare row, as Vltava's does.""";

    List<Row> rows() {
        var ours = Column.of("Vltava", 0, "vltava.rate");
        var toFaster = new Column("Vltava / faster", 2, false, all -> Math.min(all.ratio("vltava.rate", "debezium.rate"), all.ratio("vltava.rate", "unwrapped.rate")));
        return List.of(
            new Row("file-source", FILE_TITLE, "Input", List.of("lines"), which -> fileSource(), List.of(
                Column.of("Kafka Connect", 0, "connect.rate"), ours, Column.ratio("Ratio", "vltava.rate", "connect.rate"))),
            new Row("capture", CAPTURE_TITLE, "Table", List.of("orders"), which -> capture(), List.of(
                Column.of("Debezium", 0, "debezium.rate"), Column.of("Unwrapped", 0, "unwrapped.rate"), ours, toFaster,
                Column.of("Debezium, bytes", 0, "debezium.bytes"), Column.of("Unwrapped, bytes", 0, "unwrapped.bytes"), Column.of("Vltava, bytes", 0, "vltava.bytes"))));
    }

    private Figures fileSource() throws Exception {
        Haul haul = new Haul(dir -> new TextFile(dir.resolve("orders.txt")), "out", scaled(LINES));
        Haul.Result theirs = haul.measure("connect", worker(Map.of()));
        Haul.Result ours = haul.measure("vltava", VLTAVA).sameOutputAs(theirs);
        return ours.addTo(theirs.addTo(new Figures(), "connect"), "vltava");
    }

    private Figures capture() throws Exception {
        Haul haul = new Haul(dir -> new Database(), Database.TOPIC_ROLE, scaled(CHANGES));
        Haul.Result wrapped = haul.measure("debezium", worker(Map.of()));
        Haul.Result unwrapped = haul.measure("unwrapped", worker(UNWRAP)).sameOutputAs(wrapped);
        Haul.Result ours = haul.measure("vltava", VLTAVA).sameOutputAs(wrapped);
        return ours.addTo(unwrapped.addTo(wrapped.addTo(new Figures(), "debezium"), "unwrapped"), "vltava");
    }

    private static int scaled(int records) {
        return 10 * Bench.scaled(records / 10);
    }

    /** A worker with large batches, which runs the origin's connector with these further settings. */
    private Haul.Carrier worker(Map<String, Object> further) {
        return (origin, topic, dir) -> {
            Map<String, Object> worker = Map.of("bootstrap.servers", Bench.BOOTSTRAP, "listeners", "http://127.0.0.1:0",
                "plugin.discovery", "service_load", "offset.storage.file.filename", dir.resolve("offsets"),
                "key.converter", TEXT, "value.converter", TEXT,
                "producer.batch.size", 512 << 10, "producer.linger.ms", 100, "producer.send.buffer.bytes", -1);
            Map<String, Object> connector = new HashMap<>(origin.connector(topic));
            connector.putAll(further);
            connector.put("name", topic);

            List<String> command = new ArrayList<>(java.command().subList(0, java.command().size() - 1));
            command.addAll(List.of("-Xms1g", "-cp", System.getProperty("connect"), "org.apache.kafka.connect.cli.ConnectStandalone"));
            command.addAll(List.of(write(dir.resolve("worker.properties"), worker), write(dir.resolve("connector.properties"), connector)));
            return command;
        };
    }

    private static String write(Path file, Map<String, Object> settings) throws IOException {
        return Files.write(file, settings.entrySet().stream().map(Object::toString).toList()).toString();
    }
}
