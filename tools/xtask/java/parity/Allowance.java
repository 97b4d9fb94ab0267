package parity;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Comparator.comparing;

import com.fasterxml.jackson.databind.JsonNode;
import java.nio.ByteBuffer;
import java.util.*;
import parity.Log.Entry;

/** The ways in which our topics are meant to differ from Java's. Any other difference fails the check. */
enum Allowance {
    REFUSED_VERSIONS("we do not log a write that is older than the history, since compaction could let it shadow the latest value") {
        @Override
        boolean covers(String topic, JsonNode owner) {
            return owner.has("history");
        }

        @Override
        List<Entry> erase(List<Entry> entries, JsonNode owner) {
            List<Entry> accepted = new ArrayList<>();
            long now = 0;
            for (Entry entry : entries) {
                now = Math.max(now, entry.timestamp());
                if (entry.timestamp() >= now - owner.get("history").asLong()) accepted.add(entry);
            }
            return accepted;
        }
    },

    BUFFER_TIMES("a buffer's changelog has the times of its records, where Java's has the wall clock's; neither relies on them") {
        @Override
        boolean covers(String topic, JsonNode owner) {
            return isSuppressBuffer(topic) || topic.endsWith("-Buffer-changelog");
        }

        @Override
        List<Entry> erase(List<Entry> entries, JsonNode owner) {
            return entries.stream().map(Entry::withoutTime).toList();
        }
    },

    SUPPRESS_COMMITS("each commit leaves the same buffer in the changelog, but the order of keys and the writes in between differ") {
        @Override
        boolean covers(String topic, JsonNode owner) {
            return isSuppressBuffer(topic);
        }

        /** Leaves what each round changed in the end, by key. */
        @Override
        List<Entry> erase(List<Entry> entries, JsonNode owner) {
            var last = new TreeMap<Entry, Entry>(comparing(Entry::round).thenComparing(Entry::key));
            for (Entry entry : entries) last.put(entry, entry);
            Set<String> held = new HashSet<>();
            List<Entry> changes = new ArrayList<>();
            for (Entry entry : last.values()) {
                if (entry.value() != null) held.add(entry.key());
                if (entry.value() != null || held.remove(entry.key())) changes.add(entry);
            }
            return changes;
        }
    },

    OLD_WINDOW_TOTALS("without a cache, Java gives a new sliding window its neighbour's total as the old one, and an updated session none") {
        @Override
        boolean covers(String topic, JsonNode owner) {
            return isSuppressBuffer(topic) && List.of("sliding", "session").contains(owner.path("kind").asText());
        }

        @Override
        List<Entry> erase(List<Entry> entries, JsonNode owner) {
            return entries.stream().map(entry -> entry.value() == null ? entry : entry.withValue(withoutOldTotals(entry.value()))).toList();
        }
    },

    SESSION_ORDER("closed sessions with the same end are emitted by key, where Java's persistent store goes by their starts") {
        @Override
        boolean covers(String topic, JsonNode owner) {
            return topic.equals("session-window-close-out");
        }

        @Override
        List<Entry> erase(List<Entry> entries, JsonNode owner) {
            return entries.stream().sorted(comparing(Entry::round).thenComparing(Entry::timestamp).thenComparing(Entry::key)).toList();
        }
    };

    final String reason;

    Allowance(String reason) {
        this.reason = reason;
    }

    abstract boolean covers(String topic, JsonNode owner);

    /** Either side's records, without the difference. */
    abstract List<Entry> erase(List<Entry> entries, JsonNode owner);

    private static boolean isSuppressBuffer(String topic) {
        return topic.matches("n\\d+(-final)?-store-changelog");
    }

    /** A buffered record is its timestamp, offset, topic, partition and headers, then its prior, old and new values. */
    private static String withoutOldTotals(String buffered) {
        ByteBuffer bytes = ByteBuffer.wrap(buffered.getBytes(ISO_8859_1));
        skipBlobs(bytes.position(2 * Long.BYTES), 1).getInt();
        int from = skipBlobs(bytes, 2 * bytes.getInt()).position();
        return buffered.substring(0, from) + buffered.substring(skipBlobs(bytes, 2).position());
    }

    private static ByteBuffer skipBlobs(ByteBuffer bytes, int count) {
        for (int i = 0; i < count; i++) bytes.position(Math.max(0, bytes.getInt()) + bytes.position());
        return bytes;
    }
}
