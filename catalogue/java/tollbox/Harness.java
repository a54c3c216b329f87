package tollbox;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** Shared by the verify and call harnesses: the request, the record of results, and the submission's classes. */
final class Harness {
    private Harness() {}

    static Map<?, ?> readRequest() throws IOException {
        return (Map<?, ?>) Json.parse(Files.readString(Path.of("/tmp/.tollbox/order.json")));
    }

    static synchronized void record(String key, String json) {
        try (FileOutputStream record = new FileOutputStream("/tmp/.tollbox/record.jsonl", true)) {
            record.write(("{\"" + key + "\":" + json + "}\n").getBytes(StandardCharsets.UTF_8));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    /** Loaded, and not yet initialised. */
    static List<Class<?>> classes() throws ClassNotFoundException {
        List<Class<?>> found = new ArrayList<>();
        collect(new File(".classes"), "", found);
        return found;
    }

    private static void collect(File folder, String prefix, List<Class<?>> found) throws ClassNotFoundException {
        File[] files = folder.listFiles();
        Arrays.sort(files);
        for (File file : files) {
            String name = prefix + file.getName();
            if (file.isDirectory()) {
                collect(file, name + ".", found);
            } else if (name.endsWith(".class") && !name.contains("-")) {
                found.add(Class.forName(name.substring(0, name.lastIndexOf('.')), false, Harness.class.getClassLoader()));
            }
        }
    }

    /** Prints an error without the frames that called the submission. */
    static void show(Throwable error) {
        List<StackTraceElement> frames = new ArrayList<>(Arrays.asList(error.getStackTrace()));
        frames.removeIf(frame -> frame.getClassName().matches("(tollbox|jdk\\.internal\\.reflect|java\\.lang\\.reflect)\\..*"));
        error.setStackTrace(frames.toArray(new StackTraceElement[0]));
        error.printStackTrace();
    }
}
