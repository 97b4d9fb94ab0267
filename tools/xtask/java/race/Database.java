package race;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Map.entry;
import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.util.Map;
import java.util.stream.Stream;

/** A fresh PostgreSQL database with a table of orders, whose records are its changes. */
final class Database implements Origin {
    /** Debezium names its topic by a prefix, the schema and the table. */
    static final String TOPIC_ROLE = "public-orders";
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final String CONVERTER = "org.apache.kafka.connect.json.JsonConverter";
    private static final String SCHEMA = """
        CREATE TABLE orders (
            id bigint PRIMARY KEY, customer integer NOT NULL, cents bigint NOT NULL, status text NOT NULL,
            placed timestamptz NOT NULL, note text NOT NULL);

        CREATE PROCEDURE place(first bigint, last bigint) LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO orders
            SELECT id, id * 7919 % 100000, id * 104729 % 100000, 'placed', now(), md5(id::text) FROM generate_series(first, last) AS id;
        END $$;

        CREATE PROCEDURE trade(first bigint, last bigint) LANGUAGE plpgsql AS $$ BEGIN
            FOR start IN first..last BY 5 LOOP
                CALL place(start, start + 4);
                UPDATE orders SET status = 'paid', cents = cents + 1 WHERE id IN (start - 1, start, start + 1, start + 2);
                DELETE FROM orders WHERE id = start;
                COMMIT;
            END LOOP;
        END $$;

        CALL place(0, 0);
        """;

    private final URI server = URI.create(System.getProperty("postgres"));
    private final String name = "shop_" + Long.toString(System.nanoTime(), 36);
    private long lastId;

    Database() throws Exception {
        execute("postgres", "CREATE DATABASE " + name);
        execute(name, SCHEMA);
    }

    @Override
    public String address() {
        return server + "/" + name + "?table=orders";
    }

    @Override
    public Map<String, Object> connector(String topic) {
        String[] login = server.getUserInfo().split(":");
        return Map.ofEntries(
            entry("connector.class", "io.debezium.connector.postgresql.PostgresConnector"), entry("plugin.name", "pgoutput"),
            entry("database.hostname", server.getHost()), entry("database.port", server.getPort()),
            entry("database.user", login[0]), entry("database.password", login[1]), entry("database.dbname", name),
            entry("table.include.list", "public.orders"), entry("slot.name", name),
            entry("topic.prefix", topic.replace("-" + TOPIC_ROLE, "")), entry("topic.delimiter", "-"),
            entry("max.batch.size", 8192), entry("max.queue.size", 32768), entry("poll.interval.ms", 100),
            entry("tombstones.on.delete", false), entry("extended.headers.enabled", false),
            entry("key.converter", CONVERTER), entry("key.converter.schemas.enable", false),
            entry("value.converter", CONVERTER), entry("value.converter.schemas.enable", false));
    }

    /** In transactions of five inserts, four updates and a delete. */
    @Override
    public void grow(int changes) throws Exception {
        call("trade", changes / 2);
    }

    void insert(int rows) throws Exception {
        call("place", rows);
    }

    /** Leaves out the time, which differs from one database to the next. */
    @Override
    public long hash(byte[] key, byte[] value) {
        try {
            JsonNode id = JSON.readTree(key), row = value == null ? JSON.nullNode() : JSON.readTree(value);
            JsonNode after = row.has("after") ? row.get("after") : row;
            String fields = Stream.of("id", "customer", "cents", "status", "note").map(field -> after.path(field).asText()).collect(joining(","));
            return Topics.hash((id.isObject() ? id.get("id") : id).asText().getBytes(UTF_8), fields.getBytes(UTF_8));
        } catch (IOException notJson) {
            throw new UncheckedIOException(notJson);
        }
    }

    private void call(String procedure, int newRows) throws Exception {
        execute(name, "CALL " + procedure + "(" + (lastId + 1) + ", " + (lastId + newRows) + ")");
        lastId += newRows;
    }

    private void execute(String database, String sql) throws Exception {
        var psql = new ProcessBuilder(System.getProperty("psql"), "--no-psqlrc", "--quiet", "--command", sql, server + "/" + database);
        if (psql.inheritIO().start().waitFor() != 0) throw new IllegalStateException("PostgreSQL refused: " + sql);
    }
}
