package race;

import java.util.List;

/** A program that is started as `COMMAND WORKLOAD PROPERTIES_FILE`. Its figures are saved under its name. */
record Contender(String name, List<String> command) {}
