package nexmark;

import static java.time.Duration.ofHours;
import static java.time.Duration.ofSeconds;
import static java.util.function.BinaryOperator.maxBy;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import com.fasterxml.jackson.databind.ObjectWriter;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Comparator;
import java.util.Properties;
import java.util.Set;
import org.apache.kafka.common.errors.SerializationException;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.*;

/** The queries on Java Kafka Streams, operator for operator as in `vltava-nexmark`. Arguments: QUERY PROPERTIES_FILE. */
public final class Peer {
    public static final class Event {
        public Person person;
        public Auction auction;
        public Bid bid;
    }

    public static final class Person {
        public long id, dateTime;
        public String name, emailAddress, creditCard, city, state, extra;
    }

    public static final class Auction {
        public long id, initialBid, reserve, dateTime, expires, seller, category;
        public String itemName, description, extra;
    }

    public static final class Bid {
        public long auction, bidder, price, dateTime;
        public String channel, url, extra;
    }

    public record Offer(long auction, long bidder, long price, long dateTime, String extra) {
        static Offer of(Bid bid, long price) {
            return new Offer(bid.auction, bid.bidder, price, bid.dateTime, bid.extra);
        }
    }

    public record Price(long auction, long price) {}

    public record Seller(String name, String city, String state) {}

    public record HotItem(long auction, long bids) {}

    /** Stored in binary, as Rust's tuples are. */
    private record Pair(long first, long second) {}

    private static final Duration DISORDER = ofSeconds(4), SKEW = ofHours(1), LONGEST_AUCTION = ofSeconds(1);
    private static final Serde<Long> LONG = Serdes.Long();
    private static final Serde<String> TEXT = Serdes.String();
    private static final Serde<Offer> OFFER = json(Offer.class);
    private static final Serde<Pair> PAIR = Serdes.serdeFrom(
        (topic, pair) -> pair == null ? null : ByteBuffer.allocate(16).putLong(pair.first).putLong(pair.second).array(),
        (topic, bytes) -> bytes == null ? null : new Pair(ByteBuffer.wrap(bytes).getLong(0), ByteBuffer.wrap(bytes).getLong(8)));

    private final KStream<Long, Event> events;
    private final String out;

    private Peer(StreamsBuilder builder, String app) {
        events = builder.stream(app + "-in", Consumed.with(LONG, json(Event.class)));
        out = app + "-out";
    }

    public static void main(String[] args) throws IOException {
        Properties config = new Properties();
        // A large record cache slows sessions down.
        race.Peer.tune(config, args[0].equals("q11") ? 10 : 128);
        config.load(Files.newBufferedReader(Path.of(args[1])));
        StreamsBuilder builder = new StreamsBuilder();
        new Peer(builder, config.getProperty("application.id")).define(args[0]);
        KafkaStreams streams = new KafkaStreams(builder.build(), config);
        streams.start();
    }

    private void define(String query) {
        switch (query) {
            case "q0" -> bids().mapValues(bid -> Offer.of(bid, bid.price)).to(out, Produced.with(LONG, OFFER));
            case "q1" -> bids().mapValues(bid -> Offer.of(bid, bid.price * 908 / 1000)).to(out, Produced.with(LONG, OFFER));
            case "q2" -> bids().filter((auction, bid) -> bid.auction % 123 == 0)
                .mapValues(bid -> new Price(bid.auction, bid.price)).to(out, Produced.with(LONG, json(Price.class)));
            case "q3" -> localItems();
            case "q4" -> averagePrices();
            case "q5" -> hotItems();
            case "q7" -> highestBids();
            case "q8" -> newSellers();
            case "q11" -> bids().map((auction, bid) -> KeyValue.pair(bid.bidder, auction)).groupByKey(Grouped.with(LONG, LONG))
                .windowedBy(SessionWindows.ofInactivityGapAndGrace(ofSeconds(10), SKEW)).count()
                .toStream((session, count) -> label(session)).to(out, Produced.with(TEXT, LONG));
            default -> throw new IllegalArgumentException("unknown query: " + query);
        }
    }

    private void localItems() {
        Set<String> states = Set.of("OR", "ID", "CA");
        Serde<Seller> sellers = json(Seller.class);
        KTable<Long, Seller> locals = persons().filter((id, person) -> states.contains(person.state))
            .mapValues(person -> new Seller(person.name, person.city, person.state)).toTable(Materialized.with(LONG, sellers));
        auctions().filter((id, auction) -> auction.category == 10).mapValues(auction -> auction.seller).toTable(Materialized.with(LONG, LONG))
            .join(locals, seller -> seller, (seller, local) -> local).toStream().to(out, Produced.with(LONG, sellers));
    }

    private void averagePrices() {
        auctions().mapValues(auction -> new Pair(auction.category, auction.expires))
            .join(bids().mapValues(bid -> new Pair(bid.price, bid.dateTime)),
                (auction, bid) -> bid.second <= auction.second ? new Pair(auction.first, bid.first) : null,
                JoinWindows.ofTimeDifferenceAndGrace(Duration.ZERO, DISORDER).after(LONGEST_AUCTION), StreamJoined.with(LONG, PAIR, PAIR))
            .filter((auction, inTime) -> inTime != null)
            .groupByKey(Grouped.with(LONG, PAIR)).reduce(maxBy(Comparator.comparingLong(Pair::second))::apply)
            .groupBy((auction, winner) -> KeyValue.pair(winner.first, winner.second), Grouped.with(LONG, LONG))
            .aggregate(() -> new Pair(0, 0),
                (category, price, total) -> new Pair(total.first + price, total.second + 1),
                (category, price, total) -> new Pair(total.first - price, total.second - 1), Materialized.with(LONG, PAIR))
            .mapValues(total -> total.first / Math.max(total.second, 1)).toStream().to(out, Produced.with(LONG, LONG));
    }

    private void hotItems() {
        Serde<HotItem> items = json(HotItem.class);
        var rank = Comparator.comparingLong(HotItem::bids).thenComparingLong(item -> -item.auction);
        bids().mapValues(bid -> bid.price).groupByKey(Grouped.with(LONG, LONG))
            .windowedBy(TimeWindows.ofSizeAndGrace(ofSeconds(10), DISORDER).advanceBy(ofSeconds(2))).count()
            .toStream().map((auction, bids) -> KeyValue.pair(auction.window().start(), new HotItem(auction.key(), bids)))
            .groupByKey(Grouped.with(LONG, items)).reduce(maxBy(rank)::apply).toStream().to(out, Produced.with(LONG, items));
    }

    private void highestBids() {
        var earliest = Comparator.comparingLong(Offer::dateTime).thenComparingLong(Offer::auction).thenComparingLong(Offer::bidder);
        Reducer<Offer> highest = maxBy(Comparator.comparingLong(Offer::price).thenComparing(earliest.reversed()))::apply;
        bids().mapValues(bid -> Offer.of(bid, bid.price)).groupByKey(Grouped.with(LONG, OFFER))
            .windowedBy(TimeWindows.ofSizeAndGrace(ofSeconds(10), DISORDER)).reduce(highest)
            .toStream((auction, offer) -> auction.window().start())
            .groupByKey(Grouped.with(LONG, OFFER)).reduce(highest).toStream().to(out, Produced.with(LONG, OFFER));
    }

    private void newSellers() {
        TimeWindows period = TimeWindows.ofSizeAndGrace(ofSeconds(10), SKEW);
        var newcomers = persons().mapValues(person -> person.name).groupByKey(Grouped.with(LONG, TEXT)).windowedBy(period).reduce((name, latest) -> latest);
        var sellers = auctions().map((id, auction) -> KeyValue.pair(auction.seller, id)).groupByKey(Grouped.with(LONG, LONG)).windowedBy(period).count();
        newcomers.join(sellers, (name, count) -> name).toStream((person, name) -> label(person)).to(out, Produced.with(TEXT, TEXT));
    }

    private KStream<Long, Person> persons() {
        return events.filter((key, event) -> event.person != null).mapValues(event -> event.person);
    }

    private KStream<Long, Auction> auctions() {
        return events.filter((key, event) -> event.auction != null).mapValues(event -> event.auction);
    }

    private KStream<Long, Bid> bids() {
        return events.filter((key, event) -> event.bid != null).mapValues(event -> event.bid);
    }

    private static String label(Windowed<Long> person) {
        return person.key() + "@" + person.window().start() + "/" + person.window().end();
    }

    private static <T> Serde<T> json(Class<T> type) {
        ObjectReader reader = new ObjectMapper().readerFor(type);
        ObjectWriter writer = new ObjectMapper().writerFor(type);
        return Serdes.serdeFrom((topic, value) -> {
            try {
                return value == null ? null : writer.writeValueAsBytes(value);
            } catch (IOException bad) {
                throw new SerializationException(bad);
            }
        }, (topic, bytes) -> {
            try {
                return bytes == null ? null : reader.readValue(bytes);
            } catch (IOException bad) {
                throw new SerializationException(bad);
            }
        });
    }
}
