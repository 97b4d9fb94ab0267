package parity;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.SortedMap;

/** A topic's own settings, and its records. */
record Log(SortedMap<String, String> settings, List<Entry> entries) {
    static Object entry(List<Entry> entries, int at) {
        return at < entries.size() ? entries.get(at) : "none";
    }

    /** A record, with a character for each byte, and the round of input that caused it. */
    record Entry(int round, String key, String value, List<String> headers, long timestamp) {
        Entry withValue(String other) {
            return new Entry(round, key, other, headers, timestamp);
        }

        Entry withoutTime() {
            return new Entry(round, key, value, headers, 0);
        }

        @Override
        public String toString() {
            return "round %d: %s -> %s at %d with %s".formatted(round, key, value, timestamp, headers).chars()
                .mapToObj(c -> c >= ' ' && c <= '~' ? Character.toString(c) : "\\%02x".formatted(c)).collect(joining());
        }
    }
}
