package race;

import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import race.Row.Column;

/** What an application costs apart from its records: the time to start, and CPU and memory at rest. */
record Footprint(Contender java, Contender vltava) {
    private static final int STARTS = 5, WAITING_RECORDS = 10_000;
    private static final int IDLE_PARTITIONS = 100, SETTLING_MILLIS = 10_000, IDLE_MILLIS = 15_000;

    List<Row> rows() {
        return List.of(
            new Row("start", "From the start of the process to its first output, the median of five", "Workload", List.of("filter"), this::start, List.of(
                Column.of("Java, ms", 0, "java.ms"), Column.of("Vltava, ms", 0, "vltava.ms"), Column.ratio("Ratio", "java.ms", "vltava.ms"))),
            new Row("idle", "At rest, with 100 partitions", "Workload", List.of("count"), this::idle, List.of(
                Column.of("Java, % of a core", 2, "java.percent"), Column.of("Vltava, % of a core", 2, "vltava.percent"),
                Column.of("Java, resident MiB", 1, "java.mib"), Column.of("Vltava, resident MiB", 1, "vltava.mib"))));
    }

    private Figures start(String name) throws Exception {
        Figures figures = new Figures();
        for (Contender contender : List.of(java, vltava)) {
            // Not counted: the first start fills the page cache, and has the broker make its topic of offsets.
            startMillis(contender, name);
            double[] millis = new double[STARTS];
            for (int i = 0; i < STARTS; i++) millis[i] = startMillis(contender, name);
            Arrays.sort(millis);
            figures.put(contender.name() + ".ms", millis[STARTS / 2]);
        }
        return figures;
    }

    private static double startMillis(Contender contender, String name) throws Exception {
        try (Heat heat = new Heat(contender, Workload.named(name), Heat.PARTITIONS, Map.of())) {
            heat.topics.load(heat.workload, 0, WAITING_RECORDS);
            try (var output = heat.topics.follow("out")) {
                long began = System.nanoTime();
                Child child = heat.start();
                while (output.poll(Duration.ofMillis(100)).isEmpty()) {
                    child.checkAlive();
                    if (System.nanoTime() - began > Heat.PATIENCE.toNanos()) throw new IllegalStateException("no output came");
                }
                double millis = (System.nanoTime() - began) / 1e6;
                heat.note("first output after %.0f ms", millis);
                return millis;
            }
        }
    }

    /** Every partition has had records, so each has a task with an open store. */
    private Figures idle(String name) throws Exception {
        Figures figures = new Figures();
        for (Contender contender : List.of(java, vltava)) {
            try (Heat heat = new Heat(contender, Workload.named(name).withRecords(40_000), IDLE_PARTITIONS, Map.of())) {
                Child child = heat.warmUp();
                Thread.sleep(Bench.scaled(SETTLING_MILLIS));
                long cpu = child.cpuNanos(), wall = System.nanoTime();
                Thread.sleep(Bench.scaled(IDLE_MILLIS));
                child.checkAlive();
                double percent = 100.0 * (child.cpuNanos() - cpu) / (System.nanoTime() - wall), resident = child.residentMiB();
                heat.note("%.2f%% of a core, %.1f MiB resident", percent, resident);
                figures.put(contender.name() + ".percent", percent).put(contender.name() + ".mib", resident);
            }
        }
        return figures;
    }
}
