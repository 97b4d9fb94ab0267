package recovery;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.Callable;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.common.GroupState;
import org.apache.kafka.common.utils.Utils;

/** Gives each contender the same state, kills it, and times its first new committed output from every partition. */
public final class Recovery {
    private static final Duration PATIENCE = Duration.ofMinutes(10);
    /** The session ends before the dead member's transaction is aborted for it, which is the harder case. */
    private static final String[] WITH_STANDBY = {"num.standby.replicas=1", "session.timeout.ms=10000"};

    /** In seconds. */
    private record Times(double crash, double lostDisk) {}

    private final String bootstrap, app;
    private final Admin admin;
    private final Path dir;
    private final List<String> command;
    private final int rows;
    private final Traffic traffic;
    private final Map<String, Process> instances = new HashMap<>();

    private Recovery(String bootstrap, Admin admin, Path scratch, int rows, String app, List<String> command) {
        this.bootstrap = bootstrap;
        this.admin = admin;
        this.dir = scratch.resolve(app);
        this.rows = rows;
        this.app = app;
        this.command = command;
        this.traffic = new Traffic(bootstrap, app, rows);
    }

    /** Arguments: BOOTSTRAP MEBIBYTES SCRATCH_DIRECTORY VLTAVA_PROGRAM JAVA_COMMAND... */
    public static void main(String[] args) throws Exception {
        int mebibytes = Integer.parseInt(args[1]), rows = Rows.countIn(mebibytes);
        Admin admin = Admin.create(Map.of("bootstrap.servers", args[0]));

        var peer = new Recovery(args[0], admin, Path.of(args[2]), rows, "java", List.of(args).subList(4, args.length));
        Times java = peer.restarts();
        peer.finish();

        var contender = new Recovery(args[0], admin, Path.of(args[2]), rows, "vltava", List.of(args[3], "rows"));
        Times ours = contender.restarts();
        double failover = contender.failover();
        contender.finish();

        System.out.printf(Locale.ROOT, "%n%,d MiB of state in %,d rows. Every output showed the right row.%n%n", mebibytes, rows);
        System.out.println("| Time to new output from every partition | Java, s | Vltava, s | Ratio |\n|---|--:|--:|--:|");
        printRow("Restart after `kill -9`", java.crash, ours.crash);
        printRow("Restart after `kill -9`, without the state directory", java.lostDisk, ours.lostDisk);
        System.out.printf(Locale.ROOT, "| With a standby, from the group noticing the loss | | %.2f | |%n", failover);
        admin.close();
    }

    private static void printRow(String what, double java, double ours) {
        System.out.printf(Locale.ROOT, "| %s | %.2f | %.2f | %.1f |%n", what, java, ours, java / ours);
    }

    private Times restarts() throws Exception {
        Files.createDirectory(dir);
        admin.createTopics(List.of(topic("in"), topic("out"), topic("rows-changelog").configs(Map.of("cleanup.policy", "compact")))).all().get();
        note("loading the changelog");
        traffic.loadChangelog();
        traffic.start();
        // Not compared: for whoever goes first, it includes the broker's warming up.
        timeStart("first start");

        // At a gigabyte this is more than Vltava holds back from the disk, so it is killed with the tail of a steady state.
        work(rows / 16);
        kill("first");
        double crash = timeStart("after kill -9");

        work(rows / 256);
        kill("first");
        Utils.delete(dir.resolve("first").toFile());
        return new Times(crash, timeStart("without the state directory"));
    }

    /** Two instances share the tasks and stand by for each other, and one is killed. */
    private double failover() throws Exception {
        kill("first");
        timeStart("with a standby", WITH_STANDBY);
        start("second", WITH_STANDBY);
        await("the second instance to take its share", 200, () -> {
            ConsumerGroupDescription group = group();
            return group.groupState() == GroupState.STABLE && group.members().size() == 2
                && group.members().stream().allMatch(member -> member.assignment().topicPartitions().size() == Traffic.PARTITIONS / 2);
        });
        work(rows / 256);

        kill("second");
        traffic.expectNewOutput();
        // The last moment at which it is known to have been a member, so that polling can only add to the time.
        long[] stillThere = {System.nanoTime()};
        await("the group to notice the loss", 10, () -> {
            long asked = System.nanoTime();
            if (group().members().size() < 2) return true;
            stillThere[0] = asked;
            return false;
        });
        return timeResumption("failover", stillThere[0]);
    }

    /** Checks that every visit has come out, and clears the way for the next contender. */
    private void finish() throws Exception {
        long visits = traffic.stopInput();
        await("the last output", 50, () -> traffic.outputs() >= visits);
        traffic.stopReading();
        kill("first");
        admin.deleteTopics(List.of(app + "-in", app + "-out", app + "-rows-changelog")).all().get();
        Utils.delete(dir.toFile());
    }

    /** Has it work through a burst of visits, and then a second of the trickle. */
    private void work(int burst) throws Exception {
        long visits = traffic.visit(burst);
        await("the burst's output", 50, () -> traffic.outputs() >= visits);
        long more = traffic.visit(0) + 200;
        await("the trickle's output", 50, () -> traffic.outputs() >= more);
    }

    private double timeStart(String what, String... settings) throws Exception {
        traffic.expectNewOutput();
        long began = System.nanoTime();
        start("first", settings);
        return timeResumption(what, began);
    }

    private double timeResumption(String what, long began) throws Exception {
        await("new output", 50, () -> traffic.resumedNanos().isPresent());
        double seconds = (traffic.resumedNanos().orElseThrow() - began) / 1e9;
        note(String.format(Locale.ROOT, "%s: %.2f s", what, seconds));
        return seconds;
    }

    private void start(String name, String... settings) throws Exception {
        List<String> lines = new ArrayList<>(List.of("bootstrap.servers=" + bootstrap, "application.id=" + app, "state.dir=" + dir.resolve(name),
            "processing.guarantee=exactly_once_v2", "group.instance.id=" + name));
        lines.addAll(List.of(settings));
        List<String> words = new ArrayList<>(command);
        words.add(Files.write(dir.resolve(name + ".properties"), lines).toString());
        instances.put(name, new ProcessBuilder(words).inheritIO().start());
    }

    private void kill(String name) throws InterruptedException {
        instances.remove(name).destroyForcibly().waitFor();
    }

    private void await(String what, int pollMillis, Callable<Boolean> condition) throws Exception {
        for (long deadline = System.nanoTime() + PATIENCE.toNanos(); !condition.call(); Thread.sleep(pollMillis)) {
            traffic.check();
            for (Process instance : instances.values()) {
                if (!instance.isAlive()) throw new IllegalStateException(app + " exited with status " + instance.exitValue());
            }
            if (System.nanoTime() > deadline) throw new IllegalStateException(app + ": waited in vain for " + what);
        }
    }

    private ConsumerGroupDescription group() throws Exception {
        return admin.describeConsumerGroups(List.of(app)).all().get().get(app);
    }

    private NewTopic topic(String role) {
        return new NewTopic(app + "-" + role, Traffic.PARTITIONS, (short) 1);
    }

    private void note(String event) {
        System.err.println(app + ": " + event);
    }
}
