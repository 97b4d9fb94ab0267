package race;

import static race.Heat.PARTITIONS;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import race.Row.Column;

/** The row that measures what metrics cost: Vltava while it is scraped every second, beside a baseline that is not. */
record Watching(Contender vltava, Contender baseline) {
    /** The difference is smaller than the noise, so the two take turns, and each gives its median. */
    private static final int TURNS = 5;

    Row row() {
        return new Row("metrics", "CPU time for each input record, with metrics scraped every second", "Workload", Workload.NAMES, this::compare, List.of(
            Column.of("Baseline, ns", 0, "baseline.ns"), Column.of("Scraped, ns", 0, "scraped.ns"),
            new Column("Ratio", 3, true, figures -> figures.ratio("scraped.ns", "baseline.ns"))));
    }

    private Figures compare(String name) throws Exception {
        double[] plain = new double[TURNS], scraped = new double[TURNS];
        for (int turn = 0; turn < TURNS; turn++) {
            Heat.Result theirs = Heat.race(baseline, Workload.named(name), PARTITIONS, Map.of());
            plain[turn] = theirs.cpuNanosPerRecord();
            scraped[turn] = raceScraped(name).sameOutputAs(theirs).cpuNanosPerRecord();
        }
        Arrays.sort(plain);
        Arrays.sort(scraped);
        return new Figures().put("baseline.ns", plain[TURNS / 2]).put("scraped.ns", scraped[TURNS / 2]);
    }

    private Heat.Result raceScraped(String name) throws Exception {
        String server = "127.0.0.1:" + freePort();
        try (Heat heat = new Heat(vltava, Workload.named(name), PARTITIONS, Map.of("application.server", server))) {
            heat.warmUp();
            int[] steps = {0};
            heat.whileWaiting = () -> {
                if (steps[0]++ % 10 == 0) scrape(server);
            };
            return heat.measureRest();
        }
    }

    private static void scrape(String server) throws IOException {
        try (var body = URI.create("http://" + server + "/metrics").toURL().openStream()) {
            if (!new String(body.readAllBytes()).contains("vltava_records_consumed_total")) throw new IOException("there are no metrics");
        }
    }

    private static int freePort() throws IOException {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        }
    }
}
