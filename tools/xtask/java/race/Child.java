package race;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.concurrent.TimeUnit;

/** A process under measurement, as `/proc` shows it. Closing it is `kill -9`. */
record Child(Process process) implements AutoCloseable {
    static Child start(List<String> command) throws IOException {
        return new Child(new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start());
    }

    void checkAlive() {
        if (!process.isAlive()) throw new IllegalStateException("the contender exited with status " + process.exitValue());
    }

    /**
     * User and system time, over all threads. The process's own count is rounded down to ticks of 10 ms, and those of
     * its threads are exact but leave out the threads that have ended, so the larger is nearer the truth.
     */
    long cpuNanos() throws IOException {
        long threads = 0;
        try (var tasks = Files.newDirectoryStream(proc("task"))) {
            for (Path task : tasks) {
                try {
                    threads += Long.parseLong(Files.readString(task.resolve("schedstat")).split(" ")[0]);
                } catch (IOException ended) {
                    // The process's count has it.
                }
            }
        }
        return Math.max(threads, process.info().totalCpuDuration().orElseThrow().toNanos());
    }

    double residentMiB() throws IOException {
        return mebibytes("VmRSS");
    }

    double peakMiB() throws IOException {
        return mebibytes("VmHWM");
    }

    /** Waits until it has exited with success. `/proc` forgets the peak then, so it is read until the last moment. */
    double peakMiBAtExit() throws InterruptedException {
        double peak = 0;
        for (long deadline = System.nanoTime() + Heat.PATIENCE.toNanos(); !process.waitFor(2, TimeUnit.MILLISECONDS); ) {
            if (System.nanoTime() > deadline) throw new IllegalStateException("the contender did not finish in ten minutes");
            try {
                peak = peakMiB();
            } catch (IOException | NoSuchElementException exiting) {
                // The last reading stands.
            }
        }
        if (process.exitValue() != 0) throw new IllegalStateException("the contender exited with status " + process.exitValue());
        return peak;
    }

    void signal(String name) throws Exception {
        new ProcessBuilder("bash", "-c", "kill -" + name + " " + process.pid()).start().waitFor();
    }

    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
    }

    private double mebibytes(String field) throws IOException {
        String line = Files.readAllLines(proc("status")).stream().filter(it -> it.startsWith(field)).findAny().orElseThrow();
        return Long.parseLong(line.replaceAll("\\D", "")) / 1024.0;
    }

    private Path proc(String name) {
        return Path.of("/proc/" + process.pid(), name);
    }
}
