package nexmark;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/**
 * Nexmark's input, with the proportions, distributions and sizes that are its generator's defaults: of every fifty events,
 * one is a person, three are auctions and the rest are bids, and ten thousand events make one second of event time.
 *
 * <p>Unlike that generator's, an event is JSON with one field, named after its kind, and its times are epoch milliseconds.
 * Its key is the person's or the auction's id.
 */
public final class Events {
    public record Event(long key, byte[] json, long time) {}

    private static final long START = 1_700_000_000_000L;
    private static final int ROUND = 50, AUCTIONS_A_ROUND = 3, EVENTS_A_MILLISECOND = 10;
    private static final int FIRST_ID = 1000, FIRST_CATEGORY = 10, CATEGORIES = 5;
    private static final int ACTIVE_PERSONS = 1000, OPEN_AUCTIONS = 100;
    /** An event can refer to a person or an auction this many ids before it exists. */
    private static final int LEAD = 10;
    /** The hot auction, seller and bidder each last for this many ids. */
    private static final int HOT_SPELL = 100;
    private static final int MEAN_AUCTION_MILLIS = OPEN_AUCTIONS * ROUND / AUCTIONS_A_ROUND / EVENTS_A_MILLISECOND;
    private static final int PERSON_BYTES = 200, AUCTION_BYTES = 500, BID_BYTES = 100;
    private static final int HOT_CHANNELS = 4, CHANNELS = 10_000;

    private static final List<String> STATES = List.of("AZ", "CA", "ID", "OR", "WA", "WY");
    private static final List<String> CITIES =
        List.of("Tucson", "Flagstaff", "San Diego", "Sacramento", "Nampa", "Eugene", "Salem", "Spokane", "Tacoma", "Laramie");
    private static final List<String> GIVEN_NAMES = List.of("Alena", "Bedrich", "Dana", "Emil", "Hana", "Ivan", "Jitka", "Karel", "Lucie", "Milan", "Vera");
    private static final List<String> SURNAMES = List.of("Benes", "Cerny", "Dvorak", "Fiala", "Horak", "Kral", "Novak", "Smetana", "Vesely");

    private final SplittableRandom random = new SplittableRandom(1);
    private final String letters = random.ints(1 << 20, 'a', 'z' + 1).collect(StringBuilder::new, StringBuilder::appendCodePoint, StringBuilder::append).toString();
    private final List<String> channels = IntStream.range(0, CHANNELS).mapToObj(this::channel).toList();

    private Events() {}

    /** The first {@code count} events, which are the same on every call. */
    public static List<Event> generate(int count) {
        return IntStream.range(0, count).mapToObj(new Events()::event).toList();
    }

    /** An event that is in no query's result, and only tells the time. */
    public static Event blank(long time) {
        return new Event(0, ("{\"person\":{\"id\":0,\"name\":\"\",\"emailAddress\":\"\",\"creditCard\":\"\",\"city\":\"\",\"state\":\"\",\"dateTime\":"
            + time + ",\"extra\":\"\"}}").getBytes(UTF_8), time);
    }

    private Event event(int number) {
        int round = number / ROUND, place = number % ROUND;
        long time = START + number / EVENTS_A_MILLISECOND;
        if (place == 0) return person(FIRST_ID + round, time);
        int latestAuction = round * AUCTIONS_A_ROUND + Math.min(place, AUCTIONS_A_ROUND) - 1;
        if (place <= AUCTIONS_A_ROUND) return auction(FIRST_ID + latestAuction, choose(round, ACTIVE_PERSONS, 0.75, 0), time);
        return bid(choose(latestAuction, OPEN_AUCTIONS + 1, 0.5, 0), choose(round, ACTIVE_PERSONS, 0.75, 1), time);
    }

    /** The id at {@code hotPlace} in the current spell, or else any recent or imminent one. */
    private long choose(int latest, int recent, double hotShare, int hotPlace) {
        if (random.nextDouble() < hotShare) return FIRST_ID + latest / HOT_SPELL * HOT_SPELL + hotPlace;
        return FIRST_ID + random.nextInt(Math.max(0, latest + 1 - recent), latest + 1 + LEAD);
    }

    private Event person(long id, long time) {
        String name = any(GIVEN_NAMES) + " " + any(SURNAMES), email = word(7) + "@" + word(5) + ".com", city = any(CITIES), state = any(STATES);
        String card = String.join(" ", random.ints(4, 1000, 10_000).mapToObj(Integer::toString).toList());
        return finish(id, time, PERSON_BYTES - Long.BYTES - (name + email + card + city + state).length(),
            "{\"person\":{\"id\":" + id + ",\"name\":\"" + name + "\",\"emailAddress\":\"" + email + "\",\"creditCard\":\"" + card
                + "\",\"city\":\"" + city + "\",\"state\":\"" + state + "\"");
    }

    private Event auction(long id, long seller, long time) {
        String item = word(20), description = word(100);
        long initialBid = price();
        return finish(id, time, AUCTION_BYTES - 6 * Long.BYTES - item.length() - description.length(),
            "{\"auction\":{\"id\":" + id + ",\"itemName\":\"" + item + "\",\"description\":\"" + description + "\",\"initialBid\":" + initialBid
                + ",\"reserve\":" + (initialBid + price()) + ",\"expires\":" + (time + 1 + random.nextInt(2 * MEAN_AUCTION_MILLIS))
                + ",\"seller\":" + seller + ",\"category\":" + (FIRST_CATEGORY + random.nextInt(CATEGORIES)));
    }

    private Event bid(long auction, long bidder, long time) {
        String channel = channels.get(random.nextInt(random.nextBoolean() ? HOT_CHANNELS : CHANNELS));
        return finish(auction, time, BID_BYTES - 4 * Long.BYTES,
            "{\"bid\":{\"auction\":" + auction + ",\"bidder\":" + bidder + ",\"price\":" + price() + "," + channel);
    }

    /** Adds the time, and the padding that brings the fields to their kind's mean size, give or take a fifth of it. */
    private Event finish(long key, long time, int padding, String fields) {
        String extra = letters(random.nextInt(padding * 4 / 5, padding * 6 / 5));
        return new Event(key, (fields + ",\"dateTime\":" + time + ",\"extra\":\"" + extra + "\"}}").getBytes(UTF_8), time);
    }

    private String channel(int number) {
        String query = number < HOT_CHANNELS || random.nextInt(10) == 0 ? "" : "&channel_id=" + random.nextInt(Integer.MAX_VALUE);
        return "\"channel\":\"channel-" + number + "\",\"url\":\"https://auction.example/" + word(5) + "/" + word(5) + "/" + word(5)
            + "/item.htm?query=1" + query + "\"";
    }

    /** Log-uniform, from one dollar to a million. */
    private long price() {
        return Math.round(100 * StrictMath.pow(1e6, random.nextDouble()));
    }

    private String word(int shorterThan) {
        return letters(random.nextInt(3, shorterThan));
    }

    private String letters(int length) {
        int from = random.nextInt(letters.length() - length);
        return letters.substring(from, from + length);
    }

    private String any(List<String> choices) {
        return choices.get(random.nextInt(choices.size()));
    }
}
