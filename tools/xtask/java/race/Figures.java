package race;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/** The numbers from one case of one row. They are saved together, so a ratio never spans two runs. */
final class Figures {
    private final Map<String, Double> numbers = new TreeMap<>();

    Figures put(String name, double number) {
        numbers.put(name, number);
        return this;
    }

    double get(String name) {
        return numbers.get(name);
    }

    double ratio(String dividend, String divisor) {
        return get(dividend) / get(divisor);
    }

    void save(String row, String which) throws IOException {
        Path file = file(row, which);
        Files.createDirectories(file.getParent());
        Files.write(file, numbers.entrySet().stream().map(Object::toString).toList());
    }

    static Optional<Figures> saved(String row, String which) throws IOException {
        if (!Files.exists(file(row, which))) return Optional.empty();
        Figures figures = new Figures();
        for (String line : Files.readAllLines(file(row, which))) {
            String[] parts = line.split("=");
            figures.put(parts[0], Double.parseDouble(parts[1]));
        }
        return Optional.of(figures);
    }

    static void forget(String row, String which) throws IOException {
        Files.deleteIfExists(file(row, which));
    }

    private static Path file(String row, String which) {
        return Path.of(System.getProperty("figures"), row, which + ".properties");
    }
}
