package race;

import static race.Heat.PARTITIONS;

import java.util.List;
import java.util.Map;
import race.Row.Column;

/** The rows that multiply one thing: threads, keys, partitions or hops. */
record Scaling(Contender java, Contender vltava) {
    /** A stored row has a timestamp beside its key and value. */
    private static final int TIMESTAMP_BYTES = 8, COUNT_BYTES = 8;

    List<Row> rows() {
        return List.of(
            new Row("threads", "Wall time with a costly function and the input loaded beforehand", "Workload", List.of("costly"), this::threads, List.of(
                Column.of("One thread, s", 1, "one.seconds"), Column.of("Two threads, s", 1, "two.seconds"), Column.ratio("Ratio", "one.seconds", "two.seconds"))),
            new Row("keys", "Ten times the keys, with state ten times the memory budget", "Workload", List.of("count-urls", "lookup"), this::keys, List.of(
                Column.of("State, MiB", 0, "state.mib"), Column.of("Budget, MiB", 0, "budget.mib"),
                Column.of("Vltava, peak MiB", 0, "vltava.mib"), Column.of("Java, peak MiB", 0, "java.mib"),
                Column.of("Java, ns", 0, "java.ns"), Column.of("Vltava, ns", 0, "vltava.ns"), Column.ratio("Ratio", "java.ns", "vltava.ns"))),
            new Row("partitions", "CPU time for each record, by partitions", "Workload", List.of("count"), this::partitions, growth(40)),
            new Row("hops", "CPU time for each record, by hops per window", "Workload", List.of("hopping"), this::hops, growth(6)));
    }

    private static List<Column> growth(int few) {
        return List.of(
            Column.of("Java at " + few + ", ns", 0, "java.few.ns"), Column.of("At " + few * 10, 0, "java.many.ns"), Column.ratio("Growth", "java.many.ns", "java.few.ns"),
            Column.of("Vltava at " + few + ", ns", 0, "vltava.few.ns"), Column.of("At " + few * 10, 0, "vltava.many.ns"), Column.ratio("Growth", "vltava.many.ns", "vltava.few.ns"));
    }

    private Figures threads(String name) throws Exception {
        Workload workload = new Workload(name, 600_000, 1_000_000, false);
        // The end is seen by its commit, so commits are frequent.
        Heat.Result one = Heat.race(vltava, workload, PARTITIONS, Map.of("commit.interval.ms", 100));
        Heat.Result two = Heat.race(vltava, workload, PARTITIONS, Map.of("commit.interval.ms", 100, "num.stream.threads", 2));
        return two.sameOutputAs(one).addTo(one.addTo(new Figures(), "one"), "two");
    }

    /** State is the bytes of the final rows' keys, values and timestamps, with nothing for overhead. Java keeps its usual memory. */
    private Figures keys(String name) throws Exception {
        boolean counts = name.equals("count-urls");
        Workload workload = counts
            ? new Workload(name, 2_020_000, 10 * Workload.named("count-large").keys(), true)
            : new Workload(name, 1_000_000, 10 * Workload.named(name).keys(), false);
        int budgetMiB = counts ? 32 : 56;
        Figures figures = new Figures().put("budget.mib", budgetMiB);
        Heat.Result ours = both(figures, "", workload, PARTITIONS, Map.of(), Map.of("memory.max.bytes", budgetMiB << 20));
        long bytes = 0;
        if (counts) {
            bytes = ours.digest().count() * (Workload.URL_BYTES + COUNT_BYTES + TIMESTAMP_BYTES);
        } else {
            for (int key = workload.scaled().keys() - 1; key >= 0; key--) bytes += workload.key(key).length() + Workload.ROW_BYTES + TIMESTAMP_BYTES;
        }
        return figures.put("state.mib", bytes / 1048576.0);
    }

    private Figures partitions(String name) throws Exception {
        Workload workload = Workload.named(name).withRecords(3_000_000);
        Figures figures = new Figures();
        // Java's producer sets a whole batch aside for each partition of the output and the changelog, out of 32 MiB.
        both(figures, ".few", workload, 40, Map.of("producer.batch.size", 320 << 10), Map.of());
        both(figures, ".many", workload, 400, Map.of("producer.batch.size", 32 << 10), Map.of());
        return figures;
    }

    /** Windows of a minute, which advance by ten seconds and then by one. */
    private Figures hops(String name) throws Exception {
        Figures figures = new Figures();
        both(figures, ".few", new Workload(name, 1_000_000, 1_000, true), PARTITIONS, Map.of(), Map.of());
        both(figures, ".many", new Workload(name + "-60", 200_000, 1_000, true), PARTITIONS, Map.of(), Map.of());
        return figures;
    }

    private Heat.Result both(Figures figures, String suffix, Workload workload, int partitions, Map<String, Object> forJava, Map<String, Object> forVltava)
        throws Exception {
        Heat.Result theirs = Heat.race(java, workload, partitions, forJava);
        Heat.Result ours = Heat.race(vltava, workload, partitions, forVltava).sameOutputAs(theirs);
        theirs.addTo(figures, java.name() + suffix);
        ours.addTo(figures, vltava.name() + suffix);
        return ours;
    }
}
