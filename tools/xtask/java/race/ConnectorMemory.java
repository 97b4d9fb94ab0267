package race;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.apache.kafka.common.utils.Utils;
import race.Row.Column;

/** The row that measures the peak memory of `vltava connect --exit`, on an input and on one ten times as large. */
final class ConnectorMemory {
    private record Size(String name, int records) {}

    private static final int RECORDS = Bench.scaled(500_000);
    private static final List<Size> SIZES = List.of(new Size("small", RECORDS), new Size("large", 10 * RECORDS));

    /** By case. Those of files are measured together, since each reads what the one before it wrote. */
    private final Map<String, Figures> measured = new HashMap<>();

    Row row() {
        return new Row("connector-memory", "Peak resident memory of a connector", "Case", List.of("csv", "to-parquet", "from-parquet", "snapshot"), this::measure, List.of(
            Column.of("Records", 0, "small.records"), Column.of("MiB", 0, "small.mib"), Column.of("With ten times as many, MiB", 0, "large.mib"),
            Column.ratio("Ratio", "large.mib", "small.mib")));
    }

    private Figures measure(String which) throws Exception {
        if (measured.containsKey(which)) return measured.get(which);
        Map<String, Figures> figures = new HashMap<>();
        for (Size size : SIZES) {
            // With one partition there is one set of buffers, which the smaller input fills.
            Topics topics = new Topics(1);
            Path dir = Files.createTempDirectory(topics.app);
            try {
                var peaks = which.equals("snapshot") ? snapshot(size.records, topics) : throughParquet(size.records, topics, dir);
                peaks.forEach((name, mib) -> figures.computeIfAbsent(name, it -> new Figures()).put(size.name + ".mib", mib).put(size.name + ".records", size.records));
            } finally {
                Utils.delete(dir.toFile());
                topics.delete();
            }
        }
        measured.putAll(figures);
        return measured.get(which);
    }

    private static Map<String, Double> throughParquet(int records, Topics topics, Path dir) throws Exception {
        TextFile csv = new TextFile(dir.resolve("orders.csv"));
        csv.grow(records);
        String in = "topic:" + topics.name("in"), lake = dir.resolve("lake") + "/", out = "topic:" + topics.name("out");
        var peaks = Map.of(
            "csv", peakMiB("csv", Haul.vltavaConnect(csv.address(), in, "--exit")),
            "to-parquet", peakMiB("to-parquet", Haul.vltavaConnect(in, lake, "--format", "parquet", "--exit")),
            "from-parquet", peakMiB("from-parquet", Haul.vltavaConnect(lake, out, "--format", "parquet", "--exit")));
        checkArrived(records, topics);
        return peaks;
    }

    private static Map<String, Double> snapshot(int records, Topics topics) throws Exception {
        Database database = new Database();
        database.insert(records - 1);
        double peak = peakMiB("snapshot", Haul.vltavaConnect(database.address(), "topic:" + topics.name("out"), "--exit"));
        checkArrived(records, topics);
        return Map.of("snapshot", peak);
    }

    private static double peakMiB(String name, List<String> command) throws Exception {
        long began = System.nanoTime();
        try (Child child = Child.start(command)) {
            double peak = child.peakMiBAtExit();
            System.err.printf(Locale.ROOT, "%-12s %6.1f s wall %6.0f MiB peak%n", name, (System.nanoTime() - began) / 1e9, peak);
            return peak;
        }
    }

    private static void checkArrived(int records, Topics topics) {
        topics.digest("out", record -> 0).checkCount(records);
    }
}
