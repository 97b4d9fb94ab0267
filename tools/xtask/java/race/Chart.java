package race;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import java.util.function.ToDoubleFunction;

/** The saved races as horizontal bars. It has no background, and its colours are mid-tones that suit light and dark pages. */
final class Chart {
    private static final int WIDTH = 760, LEFT = 145, RIGHT = WIDTH - 50, TOP = 84, BAR = 13, PITCH = 38, GOAL = 10;
    private static final String INK = "#768390";
    private static final ToDoubleFunction<Figures> RATIO = figures -> figures.ratio("java.ns", "vltava.ns");

    private record Series(String row, String legend, String colour) {}

    private static final List<Series> SERIES = List.of(new Series("race", "At least once", "#2f81f7"), new Series("exactly-once", "Exactly once", "#d9822b"));

    private final StringBuilder svg = new StringBuilder();

    static void draw(Path file) throws IOException {
        List<String> labels = new ArrayList<>(Workload.NAMES);
        labels.add("Geometric mean");
        List<double[]> ratios = new ArrayList<>();
        for (Series series : SERIES) ratios.add(ratios(series.row));
        Files.writeString(file, new Chart().render(labels, ratios));
        System.err.println("drew " + file.normalize());
    }

    /** Each workload's, and then their mean. */
    private static double[] ratios(String row) throws IOException {
        List<Figures> all = new ArrayList<>();
        for (String name : Workload.NAMES) {
            all.add(Figures.saved(row, name).orElseThrow(() -> new IllegalStateException("first run `cargo xtask bench " + row + "=" + name + "`")));
        }
        double[] ratios = Arrays.copyOf(all.stream().mapToDouble(RATIO).toArray(), all.size() + 1);
        ratios[all.size()] = Row.geometricMean(all, RATIO);
        return ratios;
    }

    private String render(List<String> labels, List<double[]> ratios) {
        double longest = Math.max(GOAL, ratios.stream().flatMapToDouble(Arrays::stream).max().orElseThrow());
        double unit = (RIGHT - LEFT) / longest, goal = LEFT + GOAL * unit;
        int bottom = TOP + labels.size() * PITCH;
        String title = "Records per CPU-second, as a multiple of Java Kafka Streams";
        add("<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %1$d %2$d' role='img' font-family='sans-serif' font-size='13' fill='%s'>",
            WIDTH, bottom + 8, INK);
        add("<title>%s</title>", title);
        add("<text x='%d' y='22' font-size='16' font-weight='bold'>%s</text>", LEFT, title);
        add("<path d='M%d %dV%d' stroke='%s'/>", LEFT, TOP - 6, bottom, INK);
        add("<text x='%.1f' y='%d' text-anchor='middle'>%d&#215;</text>", goal, TOP - 12, GOAL);
        add("<path d='M%.1f %dV%d' stroke='%s' stroke-dasharray='4 4'/>", goal, TOP - 6, bottom, INK);
        for (int i = 0; i < labels.size(); i++) {
            String weight = i == labels.size() - 1 ? "bold" : "normal";
            add("<text x='%d' y='%d' text-anchor='end' font-weight='%s'>%s</text>", LEFT - 10, TOP + i * PITCH + BAR + 5, weight, labels.get(i));
        }
        for (int s = 0; s < SERIES.size(); s++) {
            Series series = SERIES.get(s);
            add("<rect x='%d' y='36' width='%d' height='%2$d' fill='%s'/>", LEFT + s * 130, BAR, series.colour);
            add("<text x='%d' y='47'>%s</text>", LEFT + s * 130 + BAR + 6, series.legend);
            for (int i = 0; i < labels.size(); i++) {
                double ratio = ratios.get(s)[i], end = LEFT + ratio * unit;
                int y = TOP + i * PITCH + s * (BAR + 1);
                add("<rect x='%d' y='%d' width='%.1f' height='%d' fill='%s'/>", LEFT, y, end - LEFT, BAR, series.colour);
                // A number that the line would strike through goes after it.
                add("<text x='%.1f' y='%d' font-size='12'>%.1f</text>", (end < goal && end > goal - 30 ? goal : end) + 5, y + BAR - 2, ratio);
            }
        }
        return svg + "</svg>\n";
    }

    private void add(String format, Object... values) {
        svg.append(String.format(Locale.ROOT, format, values)).append('\n');
    }
}
