package race;

import java.util.List;
import java.util.SplittableRandom;

/**
 * The input for the topology called `name`: `records` to be measured, after half as many to warm up.
 * Record i carries the time START + i / 10 ms, so ten thousand records make one second of event time.
 */
record Workload(String name, int records, int keys, boolean outputIsTable) {
    static final long START = 1_700_000_000_000L;

    static final List<Workload> ALL = List.of(
        new Workload("filter", 8_000_000, 1_000_000, false),
        new Workload("json", 4_000_000, 1_000_000, false),
        new Workload("wordcount", 800_000, 1_000_000, true),
        new Workload("count", 8_000_000, 10_000, true),
        new Workload("count-large", 4_000_000, 20_000_000, true),
        new Workload("hopping", 2_000_000, 10_000, true),
        new Workload("session", 1_000_000, 10_000, true),
        new Workload("lookup", 3_000_000, 500_000, false),
        new Workload("join", 1_000_000, 100_000, false));

    interface Sink {
        void send(String topic, String key, String value, long timestamp);
    }

    static final List<String> NAMES = ALL.stream().map(Workload::name).toList();
    static final int URL_BYTES = 96, ROW_BYTES = 100;

    static Workload named(String name) {
        return ALL.get(NAMES.indexOf(name));
    }

    Workload withRecords(int records) {
        return new Workload(name, records, keys, outputIsTable);
    }

    /** The lookup's table is input too, so it shrinks with the rest. */
    Workload scaled() {
        return new Workload(name, Bench.scaled(records), name.equals("lookup") ? Bench.scaled(keys) : keys, outputIsTable);
    }

    int warmUp() {
        return records / 2;
    }

    /** Sends records [from, to). The lookup's table goes out ahead of record 0. */
    void generate(long seed, int from, int to, Sink sink) {
        SplittableRandom random = new SplittableRandom(seed + from);
        if (name.equals("lookup") && from == 0) {
            for (int key = 0; key < keys; key++) sink.send("side", key(key), text(random, ROW_BYTES), START - 1);
        }
        for (int i = from; i < to; i++) {
            long time = START + i / 10;
            String topic = name.equals("join") && i % 2 == 1 ? "side" : "in";
            sink.send(topic, key(random.nextInt(keys)), value(random, time), time);
        }
    }

    String key(int number) {
        if (!name.equals("count-urls")) return "key-" + number;
        String site = "https://auctions.example/item/";
        return site + text(new SplittableRandom(number), URL_BYTES - site.length());
    }

    private String value(SplittableRandom random, long time) {
        return switch (name) {
            case "filter", "costly" -> text(random, 100);
            case "json" -> Bid.draw(random, time).json();
            case "avro" -> Bid.draw(random, time).avro();
            case "protobuf" -> Bid.draw(random, time).protobuf();
            case "wordcount", "wordcount-combined" -> {
                StringBuilder line = new StringBuilder("The");
                // Log-uniform ranks: roughly Zipf's law over 50,000 words.
                for (int i = 0; i < 9; i++) line.append(" w").append(Integer.toString((int) Math.pow(50_000, random.nextDouble()), 36));
                yield line.toString();
            }
            default -> text(random, 32);
        };
    }

    static String text(SplittableRandom random, int length) {
        StringBuilder text = new StringBuilder(length + 16);
        while (text.length() < length) text.append(Long.toHexString(random.nextLong() | Long.MIN_VALUE), 1, 16);
        return text.substring(0, length);
    }
}
