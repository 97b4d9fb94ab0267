package race;

import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.util.*;
import java.util.function.Function;
import java.util.function.ToDoubleFunction;

/** One measure of the benchmark: its cases, how a case is measured, and the table that shows them. */
record Row(String name, String title, String casesTitle, List<String> cases, Measure measure, List<Column> columns) {
    interface Measure {
        Figures take(String which) throws Exception;
    }

    record Column(String title, int decimals, boolean hasMean, ToDoubleFunction<Figures> value) {
        static Column of(String title, int decimals, String figure) {
            return new Column(title, decimals, false, figures -> figures.get(figure));
        }

        static Column ratio(String title, String dividend, String divisor) {
            return new Column(title, 2, false, figures -> figures.ratio(dividend, divisor));
        }

        Column withMean() {
            return new Column(title, decimals, true, value);
        }

        private String format(double number) {
            return String.format(Locale.ROOT, "%,." + decimals + "f", number);
        }
    }

    /** Measures and saves the chosen cases, and prints the table. A case that fails leaves no figures, and the rest go on. */
    boolean run(List<String> chosen) throws IOException {
        if (!cases.containsAll(chosen)) {
            System.err.println("the cases of `" + name + "` are " + String.join(", ", cases));
            return false;
        }
        boolean passed = true;
        for (String which : chosen) {
            try {
                measure.take(which).save(name, which);
            } catch (Exception failure) {
                System.err.println(name + "=" + which + " failed:");
                failure.printStackTrace();
                Figures.forget(name, which);
                passed = false;
            }
        }
        print();
        return passed;
    }

    /** Prints every case that has been saved, by this run or an earlier one. */
    void print() throws IOException {
        Map<String, Figures> saved = new LinkedHashMap<>();
        for (String which : cases) Figures.saved(name, which).ifPresent(figures -> saved.put(which, figures));
        if (saved.isEmpty()) return;
        System.out.printf("%n%s%n%n", title);
        printLine(casesTitle, Column::title);
        System.out.println("|---|" + "--:|".repeat(columns.size()));
        saved.forEach((which, figures) -> printLine("`" + which + "`", column -> column.format(column.value.applyAsDouble(figures))));
        if (saved.size() > 1 && columns.stream().anyMatch(Column::hasMean)) {
            printLine("Geometric mean", column -> column.hasMean ? column.format(geometricMean(saved.values(), column.value)) : "");
        }
    }

    static double geometricMean(Collection<Figures> all, ToDoubleFunction<Figures> value) {
        return Math.exp(all.stream().mapToDouble(value).map(Math::log).average().orElseThrow());
    }

    private void printLine(String first, Function<Column, String> cell) {
        System.out.println(columns.stream().map(cell).collect(joining(" | ", "| " + first + " | ", " |")));
    }
}
