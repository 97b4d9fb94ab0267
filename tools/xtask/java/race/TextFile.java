package race;

import static java.nio.file.StandardOpenOption.APPEND;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.Map;
import java.util.SplittableRandom;

/** A file of orders, in lines of about 100 bytes that hardly compress. Its first line makes it CSV. */
final class TextFile implements Origin {
    private static final String HEADER = "id,customer,cents,note\n";
    private static final int NOTE_BYTES = 40;
    private static final byte[] NO_KEY = {};

    private final Path path;
    private final SplittableRandom random = new SplittableRandom(1);
    private long lastId;

    TextFile(Path path) throws IOException {
        this.path = Files.writeString(path, HEADER);
    }

    @Override
    public String address() {
        return path.toString();
    }

    @Override
    public Map<String, Object> connector(String topic) {
        return Map.of("connector.class", "FileStreamSource", "file", path, "topic", topic, "batch.size", 8192);
    }

    @Override
    public void grow(int records) throws IOException {
        byte[] note = new byte[NOTE_BYTES];
        try (var file = Files.newBufferedWriter(path, APPEND)) {
            for (int i = 0; i < records; i++) {
                random.nextBytes(note);
                file.write(++lastId + "," + random.nextInt(100_000) + "," + random.nextInt(100_000) + "," + HexFormat.of().formatHex(note) + "\n");
            }
        }
    }

    @Override
    public long hash(byte[] key, byte[] value) {
        return Topics.hash(NO_KEY, value);
    }
}
