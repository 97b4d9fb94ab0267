package race;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** The referee of `cargo xtask bench`, which gives it its surroundings as system properties. */
public final class Bench {
    static final String BOOTSTRAP = System.getProperty("bootstrap");
    private static final double SCALE = Double.parseDouble(System.getProperty("scale", "1"));

    /** Arguments: ROW CASES JAVA_PEER_COMMAND...; the cases have commas between them, and none stands for all. */
    public static void main(String[] args) throws Exception {
        var java = new Contender("java", List.of(args).subList(2, args.length));
        var vltava = new Contender("vltava", List.of(program("vltava-race")));
        List<Row> rows = new ArrayList<>(new Race(java, vltava).rows());
        rows.add(new Combining(vltava).row());
        rows.add(new Watching(vltava, new Contender("baseline", List.of(System.getProperty("baseline", program("vltava-race"))))).row());
        rows.add(new Latency(java, vltava).row());
        rows.addAll(new Footprint(java, vltava).rows());
        rows.addAll(new Scaling(java, vltava).rows());
        rows.add(new Formats(java, vltava).row());
        rows.add(new Nexmark(java).row());
        rows.addAll(new Connectors(java).rows());
        rows.add(new ConnectorMemory().row());
        switch (args[0]) {
            case "tables" -> {
                for (Row row : rows) row.print();
            }
            case "chart" -> Chart.draw(Path.of(System.getProperty("chart")));
            default -> {
                Row row = rows.stream().filter(it -> it.name().equals(args[0])).findAny().orElseThrow();
                System.exit(row.run(args[1].isEmpty() ? row.cases() : List.of(args[1].split(","))) ? 0 : 1);
            }
        }
    }

    /** A number of records or milliseconds, as a trial shrinks it. */
    static int scaled(int full) {
        return (int) Math.ceil(full * SCALE);
    }

    static String program(String name) {
        return Path.of(System.getProperty("programs", ""), name).toString();
    }
}
