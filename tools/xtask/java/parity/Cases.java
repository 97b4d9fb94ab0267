package parity;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import org.apache.kafka.clients.producer.ProducerRecord;

/** Many cases side by side in one topology, each with topics of its own, and seeded input for them. */
final class Cases {
    static final int KEYS = 3;
    private static final ObjectMapper JSON = new ObjectMapper();

    private record Input(String topic, boolean holdsRows) {}

    private final List<ObjectNode> nodes = new ArrayList<>();
    private final List<List<Input>> inputsByCase = new ArrayList<>();
    private final Random random = new Random(1);
    private final boolean hasLateRecords;
    private long now = 1000;

    Cases(List<Path> files, boolean hasLateRecords) throws IOException {
        this.hasLateRecords = hasLateRecords;
        for (Path file : files) for (String line : Files.readAllLines(file)) add(JSON.readTree(line));
    }

    private void add(JsonNode scenario) {
        int first = nodes.size();
        String id = scenario.get("id").asText();
        List<Input> inputs = new ArrayList<>();
        for (JsonNode original : scenario.get("nodes")) {
            ObjectNode node = ((ObjectNode) original).put("case", id);
            for (String link : List.of("in", "other")) if (node.has(link)) node.put(link, first + node.get(link).asInt());
            if (node.has("topic")) node.put("topic", id + "-" + node.get("topic").asText());
            if (node.has("topic") && !isSink(node)) inputs.add(new Input(node.get("topic").asText(), !node.get("op").asText().equals("stream")));
            nodes.add(node);
        }
        inputsByCase.add(inputs);
    }

    /** The whole as one case, whose output topics are named like the application's internal ones. */
    String asJson(String app) {
        ObjectNode whole = JSON.createObjectNode();
        var copies = whole.putArray("nodes");
        for (ObjectNode node : nodes) copies.add(isSink(node) ? node.deepCopy().put("topic", app + "-" + node.get("topic").asText()) : node);
        return whole.toString();
    }

    List<String> inputTopics() {
        return inputsByCase.stream().flatMap(List::stream).map(Input::topic).toList();
    }

    List<String> outputTopics(String app) {
        return nodes.stream().filter(Cases::isSink).map(node -> app + "-" + node.get("topic").asText()).toList();
    }

    List<JsonNode> nodesOf(String id) {
        return nodes.stream().filter(node -> node.get("case").asText().equals(id)).map(JsonNode.class::cast).toList();
    }

    /** The node that an internal topic is named after, as `n7-changelog` is, or else a missing node. */
    JsonNode owner(String topic) {
        return topic.matches("n\\d+-.*") ? nodes.get(Integer.parseInt(topic.substring(1, topic.indexOf('-')))) : JSON.missingNode();
    }

    /** A round so much later that it closes every window. One for each key reaches every task, even beyond a `rekey`. */
    List<ProducerRecord<String, String>> closingRound(int key) {
        return inputsByCase.stream()
            .map(inputs -> new ProducerRecord<>(inputs.get(0).topic, null, now + 1000, "k" + key, Character.toString('a' + key))).toList();
    }

    /** One record for each case. Some may be late, some have a header, and some delete a row. */
    List<ProducerRecord<String, String>> nextRound() {
        now += random.nextInt(10) == 0 ? 15 : random.nextInt(3);
        return inputsByCase.stream().map(inputs -> {
            Input input = inputs.get(random.nextInt(inputs.size()));
            long timestamp = now - (hasLateRecords && random.nextInt(3) == 0 ? random.nextInt(25) : 0);
            String value = input.holdsRows && random.nextInt(5) == 0 ? null : Character.toString('a' + random.nextInt(26));
            var record = new ProducerRecord<>(input.topic, null, timestamp, "k" + random.nextInt(KEYS), value);
            if (random.nextBoolean()) record.headers().add("trace", Long.toString(now).getBytes(UTF_8));
            return record;
        }).toList();
    }

    private static boolean isSink(JsonNode node) {
        return node.get("op").asText().equals("to");
    }
}
