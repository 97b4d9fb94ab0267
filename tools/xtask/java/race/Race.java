package race;

import static race.Heat.PARTITIONS;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import race.Row.Column;

/** The rows that compare CPU time for each input record: with Java's, with a loop on rdkafka, and with the floor. */
record Race(Contender java, Contender vltava) {
    private static final Column OURS = Column.of("Vltava, ns", 0, "vltava.ns");
    private static final List<Column> FLOOR = List.of(Column.of("Floor, ns", 0, "floor.ns"), Column.ratio("Vltava / floor", "vltava.ns", "floor.ns"));

    List<Row> rows() {
        var race = join(beside("Java", "java"), FLOOR);
        var bytes = List.of(Column.of("Bytes in", 0, "bytes.in"), Column.of("Bytes out", 0, "bytes.out"), OURS);
        return List.of(
            new Row("race", "CPU time for each input record, at least once", "Workload", Workload.NAMES, name -> race(name, Map.of()), race),
            new Row("exactly-once", "CPU time for each input record, exactly once", "Workload", Workload.NAMES, name -> race(name, Heat.EXACTLY_ONCE), race),
            new Row("floor", "For each input record, beside moving the same bytes", "Workload", Workload.NAMES, this::floor, join(bytes, FLOOR)),
            new Row("rdkafka", "CPU time for each input record, beside a loop on rdkafka", "Workload", List.of("filter"), this::rdkafka, beside("rdkafka", "rdkafka")));
    }

    private static List<Column> beside(String title, String peer) {
        return List.of(Column.of(title + ", ns", 0, peer + ".ns"), OURS, Column.ratio("Ratio", peer + ".ns", "vltava.ns").withMean(),
            Column.of(title + ", peak MiB", 0, peer + ".mib"), Column.of("Vltava, peak MiB", 0, "vltava.mib"));
    }

    private static List<Column> join(List<Column> left, List<Column> right) {
        return Stream.concat(left.stream(), right.stream()).toList();
    }

    private Figures race(String name, Map<String, Object> settings) throws Exception {
        Heat.Result theirs = Heat.race(java, Workload.named(name), PARTITIONS, settings);
        Figures figures = new Figures();
        raceWithFloor(name, settings, figures).sameOutputAs(theirs);
        return theirs.addTo(figures, "java");
    }

    private Figures floor(String name) throws Exception {
        Figures figures = new Figures();
        raceWithFloor(name, Map.of(), figures);
        return figures;
    }

    private Figures rdkafka(String name) throws Exception {
        Workload workload = Workload.named(name).withRecords(4_000_000);
        Heat.Result theirs = Heat.race(new Contender("rdkafka", List.of(System.getProperty("rdkafka"))), workload, PARTITIONS, Map.of());
        Heat.Result ours = Heat.race(vltava, workload, PARTITIONS, Map.of()).sameOutputAs(theirs);
        return ours.addTo(theirs.addTo(new Figures(), "rdkafka"), "vltava");
    }

    /** Races Vltava, and then has `vltava-floor` fetch the very same input and write as many bytes as Vltava did. */
    private Heat.Result raceWithFloor(String name, Map<String, Object> settings, Figures figures) throws Exception {
        try (Heat heat = new Heat(vltava, Workload.named(name), PARTITIONS, settings)) {
            Heat.Result ours = heat.race();
            Heat.Mark warm = ours.warm(), done = ours.done();
            double records = heat.workload.records();
            try (Child floor = Child.start(List.of(Bench.program("vltava-floor"), Bench.BOOTSTRAP, heat.topics.name("out")))) {
                move(floor, new Heat.Mark(Map.of(), 0, 0), warm);
                long cpu = floor.cpuNanos();
                move(floor, warm, done);
                figures.put("floor.ns", (floor.cpuNanos() - cpu) / records);
            }
            figures.put("bytes.in", (done.bytesIn() - warm.bytesIn()) / records).put("bytes.out", (done.bytesOut() - warm.bytesOut()) / records);
            ours.addTo(figures, "vltava");
            return ours;
        }
    }

    private static void move(Child floor, Heat.Mark from, Heat.Mark to) throws IOException {
        StringBuilder job = new StringBuilder().append((double) (to.bytesOut() - from.bytesOut()) / (to.bytesIn() - from.bytesIn()));
        to.ends().forEach((at, end) -> job.append(" " + at.topic() + ":" + at.partition() + ":" + from.ends().getOrDefault(at, 0L) + ":" + end));
        floor.process().outputWriter().append(job).append('\n').flush();
        String answer = floor.process().inputReader().readLine();
        if (answer == null) throw new IllegalStateException("vltava-floor failed");
    }
}
