package race;

import static race.Heat.PARTITIONS;

import java.util.List;
import java.util.Map;
import race.Row.Column;

/** The row that counts the records which the race's word count repartitions, with and without combining first. */
record Combining(Contender vltava) {
    Row row() {
        return new Row("combining", "Records repartitioned, with and without combining first", "Workload", List.of("wordcount"), this::compare, List.of(
            Column.of("Plain", 0, "plain.records"), Column.of("Combined", 0, "combined.records"), Column.ratio("Ratio", "plain.records", "combined.records"),
            Column.of("Plain, ns", 0, "plain.ns"), Column.of("Combined, ns", 0, "combined.ns")));
    }

    private Figures compare(String name) throws Exception {
        Workload plain = Workload.named(name), combined = new Workload(name + "-combined", plain.records(), plain.keys(), true);
        Figures figures = new Figures();
        race(plain, "plain", figures).sameOutputAs(race(combined, "combined", figures));
        return figures;
    }

    private Heat.Result race(Workload workload, String label, Figures figures) throws Exception {
        try (Heat heat = new Heat(vltava, workload, PARTITIONS, Map.of())) {
            heat.warmUp();
            long warm = repartitioned(heat);
            Heat.Result result = heat.measureRest();
            result.addTo(figures, label).put(label + ".records", repartitioned(heat) - warm);
            return result;
        }
    }

    /** At least once, each offset is a record. */
    private static long repartitioned(Heat heat) throws Exception {
        return heat.topics.ends(Topics::isRepartition).values().stream().mapToLong(Long::longValue).sum();
    }
}
