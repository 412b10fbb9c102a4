// As steady.py. Its null checks and safepoints use signals, and zlib and files are native code.
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.concurrent.Semaphore;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

public class Steady {
    static final int OVERLAP = 8;
    static final Semaphore turn = new Semaphore(1, true);
    static final byte[] text = "steady as she goes ".repeat(100).getBytes();
    static volatile long steps;
    static volatile Object nothing;

    static void check(boolean isRight) {
        if (!isRight) throw new IllegalStateException();
    }

    static void step() throws Exception {
        Deflater deflater = new Deflater(1);
        deflater.setInput(text);
        deflater.finish();
        byte[] packed = new byte[text.length], unpacked = new byte[text.length];
        deflater.deflate(packed);
        deflater.end();
        Inflater inflater = new Inflater();
        inflater.setInput(packed);
        inflater.inflate(unpacked);
        inflater.end();
        check(Arrays.equals(unpacked, text));
        check(Files.readAllBytes(Path.of("/proc/self/comm"))[0] == 'j');
        try {
            check(nothing.hashCode() == 0 && false);
        } catch (NullPointerException expected) {
            Thread thread = new Thread(() -> steps++);
            thread.start();
            thread.join();
        }
    }

    static void work() {
        try {
            for (; ; Thread.sleep(20)) {
                turn.acquire();
                step();
                turn.release();
            }
        } catch (Exception failure) {
            System.out.println("wrong: " + failure);
            System.exit(1);
        }
    }

    // A thread outlives its join(), so on a busy machine two of step()'s can overlap. After this,
    // glibc has a stack and an arena in store for each.
    static void overlapThreads() throws Exception {
        Semaphore gate = new Semaphore(0);
        for (int i = 0; i < OVERLAP; i++) new Thread(gate::acquireUninterruptibly).start();
        gate.release(OVERLAP);
    }

    public static void main(String[] arguments) throws Exception {
        overlapThreads();
        Thread worker = new Thread(Steady::work);
        worker.setDaemon(true);
        worker.start();
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; System.out.println(steps)) {
            if (line.equals("rest")) {
                turn.acquire();
                System.gc();
            } else {
                turn.release();
            }
        }
    }
}
