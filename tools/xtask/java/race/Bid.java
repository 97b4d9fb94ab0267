package race;

import java.util.SplittableRandom;

/** The record of the workloads that decode their input. Its binary forms are given as text, with a character for each byte. */
record Bid(long auction, long bidder, long price, long time, String channel, String url) {
    /** The magic byte, and schema 1. */
    private static final String FRAMING = "\0\0\0\0\1";

    static Bid draw(SplittableRandom random, long time) {
        return new Bid(random.nextInt(100_000), random.nextInt(1_000_000), random.nextInt(10_000_000), time, "channel-" + random.nextInt(100),
            "https://auctions.example/item/" + Workload.text(random, 16));
    }

    String json() {
        return "{\"auction\":" + auction + ",\"bidder\":" + bidder + ",\"price\":" + price + ",\"time\":" + time + ",\"channel\":\"" + channel
            + "\",\"url\":\"" + url + "\"}";
    }

    /** Avro doubles a number that is not negative. */
    String avro() {
        return FRAMING + varint(2 * auction) + varint(2 * bidder) + varint(2 * price) + varint(2 * time)
            + varint(2L * channel.length()) + channel + varint(2L * url.length()) + url;
    }

    /** After the index of the first message, each field's tag: its number and then, in three bits, its wire type. */
    String protobuf() {
        return FRAMING + "\0" + "\010" + varint(auction) + "\020" + varint(bidder) + "\030" + varint(price) + "\040" + varint(time)
            + "\052" + varint(channel.length()) + channel + "\062" + varint(url.length()) + url;
    }

    private static String varint(long number) {
        return number < 0x80 ? Character.toString((int) number) : (char) (number & 0x7f | 0x80) + varint(number >>> 7);
    }
}
