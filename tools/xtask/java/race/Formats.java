package race;

import static race.Heat.PARTITIONS;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import race.Row.Column;

/** The row that decodes and encodes Avro and Protobuf, in a schema registry's framing. */
record Formats(Contender java, Contender vltava) {
    private static final ObjectMapper JSON = new ObjectMapper();

    Row row() {
        return new Row("formats", "CPU time to decode, change and encode a record", "Format", List.of("avro", "protobuf"), this::race,
            List.of(Column.of("Java, ns", 0, "java.ns"), Column.of("Vltava, ns", 0, "vltava.ns"), Column.ratio("Ratio", "java.ns", "vltava.ns")));
    }

    private Figures race(String format) throws Exception {
        Workload workload = new Workload(format, 6_000_000, 1_000_000, false);
        List<String> command = new ArrayList<>(java.command().subList(0, java.command().size() - 1));
        command.addAll(List.of("-cp", System.getProperty("formats"), "race.formats.Peer"));
        Heat.Result theirs = Heat.race(new Contender("java", command), workload, PARTITIONS, Map.of());

        String dir = Files.createTempDirectory("registry").toString();
        try (Child dev = Child.start(List.of(Bench.program("vltava"), "dev", "--dir", dir, "--port", "0", "--registry-port", "0", "--json"))) {
            String url = JSON.readTree(dev.process().inputReader().readLine()).get("registry").asText();
            register(url, format);
            Heat.Result ours = Heat.race(vltava, workload, PARTITIONS, Map.of("schema.registry.url", url)).sameOutputAs(theirs);
            return ours.addTo(theirs.addTo(new Figures(), "java"), "vltava");
        }
    }

    /** As the registry's first schema, it gets the id that the input has. */
    private static void register(String url, String format) throws Exception {
        String schema = Files.readString(Path.of(System.getProperty("schemas"), format.equals("avro") ? "bid.avsc" : "bid.proto"));
        String body = JSON.writeValueAsString(Map.of("schemaType", format.toUpperCase(Locale.ROOT), "schema", schema));
        var request = HttpRequest.newBuilder(URI.create(url + "/subjects/bids/versions")).version(HttpClient.Version.HTTP_1_1)
            .header("Content-Type", "application/json").POST(HttpRequest.BodyPublishers.ofString(body)).build();
        String answer = HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body();
        if (JSON.readTree(answer).path("id").asInt() != 1) throw new IllegalStateException("the registry answered " + answer);
    }
}
