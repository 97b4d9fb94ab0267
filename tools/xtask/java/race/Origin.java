package race;

import java.nio.file.Path;
import java.util.Map;

/** What a source connector reads. It begins with one record, whose arrival shows that the connector has started. */
interface Origin {
    interface Maker {
        Origin make(Path dir) throws Exception;
    }

    /** As `vltava connect` names it. */
    String address();

    /** The settings of the connector that reads it into `topic` on Kafka Connect. */
    Map<String, Object> connector(String topic);

    /** Adds this many records, which is a multiple of ten. */
    void grow(int records) throws Exception;

    /** Of what a delivered record says, in whichever form its connector wrote it. */
    long hash(byte[] key, byte[] value);
}
