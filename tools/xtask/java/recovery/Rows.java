package recovery;

import java.nio.ByteBuffer;
import java.util.HexFormat;
import java.util.SplittableRandom;

/** The state. A row's value is its count of visits, its number, and random bytes that follow from the number. */
final class Rows {
    private static final int KEY_BYTES = 16, VALUE_BYTES = 200;

    private Rows() {}

    static int countIn(int mebibytes) {
        return Math.toIntExact(((long) mebibytes << 20) / (KEY_BYTES + VALUE_BYTES));
    }

    /** A generator's first number is a permutation of its seed, so keys are unique and in no order. */
    static String key(int row) {
        return HexFormat.of().toHexDigits(new SplittableRandom(row).nextLong());
    }

    static byte[] value(int row, int visits) {
        byte[] value = new byte[VALUE_BYTES];
        new SplittableRandom(~row).nextBytes(value);
        return ByteBuffer.wrap(value).putInt(visits).putInt(row).array();
    }

    static int numberOf(byte[] value) {
        return ByteBuffer.wrap(value).getInt(Integer.BYTES);
    }
}
