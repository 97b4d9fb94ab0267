package nexmark.flink;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Properties;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;

/**
 * The queries on Apache Flink, in a cluster within this process. Arguments: QUERY PROPERTIES_FILE.
 *
 * <p>They are in SQL, as Nexmark's are for Flink. Its windows are sliced and buffered in memory, where those of the
 * DataStream API would go to RocksDB for every record.
 */
public final class Flink {
    private static final String EVENTS = """
        CREATE TABLE events (
            person ROW<id BIGINT, name STRING, emailAddress STRING, creditCard STRING, city STRING, state STRING, `dateTime` BIGINT, extra STRING>,
            auction ROW<id BIGINT, itemName STRING, description STRING, initialBid BIGINT, reserve BIGINT, `dateTime` BIGINT, expires BIGINT,
                seller BIGINT, category BIGINT, extra STRING>,
            bid ROW<auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, `dateTime` BIGINT, extra STRING>,
            ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp' VIRTUAL,
            WATERMARK FOR ts AS ts - INTERVAL '4' SECOND
        ) WITH (
            'connector' = 'kafka', 'properties.bootstrap.servers' = '%1$s', 'topic' = '%2$s-in', 'format' = 'json',
            'properties.group.id' = '%2$s', 'scan.startup.mode' = 'earliest-offset', 'properties.register.consumer.metrics' = 'false',
            'properties.max.poll.records' = '10000', 'properties.max.partition.fetch.bytes' = '4194304', 'properties.receive.buffer.bytes' = '-1'
        )""";

    private static final String RESULTS = """
        CREATE TABLE results (%3$s) WITH (
            %4$s, 'properties.bootstrap.servers' = '%1$s', 'topic' = '%2$s-out',
            'key.format' = 'raw', 'value.format' = '%5$s', 'value.fields-include' = 'EXCEPT_KEY', 'sink.delivery-guarantee' = 'at-least-once',
            'properties.batch.size' = '524288', 'properties.linger.ms' = '100', 'properties.send.buffer.bytes' = '-1'
        )""";

    private static final String OFFER = "k BIGINT, auction BIGINT, bidder BIGINT, price BIGINT, `dateTime` BIGINT, extra STRING";
    private static final String START_MILLIS = "CAST(TIMESTAMPDIFF(SECOND, TIMESTAMP '1970-01-01 00:00:00', window_start) AS BIGINT) * 1000";

    /** The column `k` is the record's key. The others are its value, in `format`. */
    private record Query(String columns, String format, String select) {
        String connector() {
            return columns.contains("PRIMARY KEY") ? "'connector' = 'upsert-kafka'" : "'connector' = 'kafka', 'key.fields' = 'k'";
        }
    }

    public static void main(String[] args) throws Exception {
        Query query = query(args[0]);
        Properties given = new Properties();
        given.load(Files.newBufferedReader(Path.of(args[1])));
        String bootstrap = given.getProperty("bootstrap.servers"), app = given.getProperty("application.id");
        TableEnvironment tables = TableEnvironment.create(configure(Path.of(given.getProperty("state.dir")), given.getProperty("commit.interval.ms")));
        tables.executeSql(EVENTS.formatted(bootstrap, app));
        for (String kind : new String[] {"person", "auction", "bid"}) {
            tables.executeSql("CREATE VIEW %1$ss AS SELECT e.%1$s.*, ts FROM events AS e WHERE e.%1$s IS NOT NULL".formatted(kind));
        }
        tables.executeSql(RESULTS.formatted(bootstrap, app, query.columns, query.connector(), query.format));
        tables.executeSql("INSERT INTO results " + query.select).await();
    }

    private static Configuration configure(Path state, String checkpointMillis) {
        return Configuration.fromMap(Map.ofEntries(
            Map.entry("parallelism.default", "1"),
            Map.entry("pipeline.object-reuse", "true"),
            Map.entry("table.local-time-zone", "UTC"),
            Map.entry("table.exec.mini-batch.enabled", "true"),
            Map.entry("table.exec.mini-batch.allow-latency", "2 s"),
            Map.entry("table.exec.mini-batch.size", "50000"),
            Map.entry("taskmanager.memory.managed.size", "512 mb"),
            Map.entry("state.backend.type", "rocksdb"),
            Map.entry("state.backend.rocksdb.localdir", state.resolve("rocksdb").toString()),
            Map.entry("state.backend.rocksdb.timer-service.factory", "heap"),
            Map.entry("state.backend.rocksdb.use-bloom-filter", "true"),
            Map.entry("execution.checkpointing.dir", state.resolve("checkpoints").toUri().toString()),
            Map.entry("execution.checkpointing.interval", checkpointMillis + " ms"),
            Map.entry("execution.checkpointing.mode", "AT_LEAST_ONCE"),
            Map.entry("execution.checkpointing.incremental", "true"),
            Map.entry("rest.bind-address", "127.0.0.1"),
            Map.entry("jobmanager.bind-host", "127.0.0.1"),
            // The process is frozen while its input loads. Nothing may take that for a failure, or hide a real one.
            Map.entry("heartbeat.timeout", "10 min"),
            Map.entry("pekko.ask.timeout", "10 min"),
            Map.entry("restart-strategy.type", "none")));
    }

    private static Query query(String name) {
        return switch (name) {
            case "q0" -> new Query(OFFER, "json", "SELECT auction, auction, bidder, price, `dateTime`, extra FROM bids");
            case "q1" -> new Query(OFFER, "json", "SELECT auction, auction, bidder, price * 908 / 1000, `dateTime`, extra FROM bids");
            case "q2" -> new Query("k BIGINT, auction BIGINT, price BIGINT", "json", "SELECT auction, auction, price FROM bids WHERE MOD(auction, 123) = 0");
            case "q3" -> new Query("k BIGINT, name STRING, city STRING, state STRING", "json", """
                SELECT a.id, name, city, state FROM auctions AS a JOIN persons AS p ON seller = p.id
                WHERE category = 10 AND state IN ('OR', 'ID', 'CA')""");
            case "q4" -> new Query("k BIGINT, average BIGINT, PRIMARY KEY (k) NOT ENFORCED", "raw", """
                SELECT category, AVG(winning) FROM (
                    SELECT category, MAX(price) AS winning FROM auctions AS a JOIN bids AS b ON a.id = b.auction
                    WHERE b.`dateTime` BETWEEN a.`dateTime` AND expires GROUP BY a.id, category
                ) GROUP BY category""");
            case "q5" -> new Query("k BIGINT, auction BIGINT, bids BIGINT", "json", """
                SELECT %s, auction, total FROM (
                    SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY total DESC, auction) AS place FROM (
                        SELECT window_start, window_end, auction, COUNT(*) AS total
                        FROM HOP(TABLE bids, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND) GROUP BY window_start, window_end, auction)
                ) WHERE place = 1""".formatted(START_MILLIS));
            case "q7" -> new Query(OFFER, "json", """
                SELECT %s, auction, bidder, price, `dateTime`, extra FROM (
                    SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY price DESC, `dateTime`, auction, bidder) AS place
                    FROM TUMBLE(TABLE bids, DESCRIPTOR(ts), INTERVAL '10' SECOND)
                ) WHERE place = 1""".formatted(START_MILLIS));
            case "q8" -> new Query("k STRING, name STRING", "raw", """
                SELECT CAST(id AS STRING) || '@' || CAST(opens AS STRING) || '/' || CAST(opens + 10000 AS STRING), name
                FROM (
                    SELECT id, name, window_start, window_end, %s AS opens
                    FROM TUMBLE(TABLE persons, DESCRIPTOR(ts), INTERVAL '10' SECOND) GROUP BY id, name, window_start, window_end
                ) AS p JOIN (
                    SELECT seller, window_start, window_end
                    FROM TUMBLE(TABLE auctions, DESCRIPTOR(ts), INTERVAL '10' SECOND) GROUP BY seller, window_start, window_end
                ) AS a ON id = seller AND p.window_start = a.window_start AND p.window_end = a.window_end""".formatted(START_MILLIS));
            case "q11" -> new Query("k STRING, bids BIGINT", "raw", """
                SELECT CAST(bidder AS STRING) || '@' || CAST(MIN(`dateTime`) AS STRING) || '/' || CAST(MAX(`dateTime`) AS STRING), COUNT(*)
                FROM bids GROUP BY bidder, SESSION(ts, INTERVAL '10' SECOND)""");
            default -> throw new IllegalArgumentException("unknown query: " + name);
        };
    }
}
