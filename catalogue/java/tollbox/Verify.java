package tollbox;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/** Runs the tests' JUnit tests, their {@code main}, and each test* method that nothing else calls. */
public final class Verify {
    private static final String TESTS = "CodeTest.java";
    private static final Thread MAIN = Thread.currentThread();
    private static final List<Method> UNUSED = new ArrayList<>();
    /** In a joined source, the code is this many lines at the top of the tests' file. */
    private static volatile int codeLines;
    private static volatile boolean isLastPart;
    private static volatile boolean failed;

    private Verify() {}

    public static void main(String[] arguments) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            fail((thread == MAIN ? "Failed at " : "A thread failed at ") + describe(error));
            Harness.show(error);
        });
        Runtime.getRuntime().addShutdownHook(new Thread(Verify::end));
        Map<?, ?> request = Harness.readRequest();
        Map<?, ?> outline = (Map<?, ?>) request.get("tests");
        codeLines = ((Number) request.get("codeLines")).intValue();
        List<Class<?>> classes = Harness.classes();
        classes.removeIf(kind -> !((List<?>) outline.get("classes")).contains(kind.getSimpleName()));
        boolean usesJUnit = Files.readString(Path.of(TESTS)).contains("junit.");
        if (usesJUnit) {
            @SuppressWarnings("unchecked")
            Consumer<List<Class<?>>> junit = (Consumer<List<Class<?>>>) Class.forName("tollbox.JUnit").getConstructor().newInstance();
            junit.accept(classes);
        }
        Method main = null;
        for (Class<?> kind : classes) {
            for (Method method : kind.getDeclaredMethods()) {
                main = main == null && isMain(outline, method) ? method : main;
                boolean isJUnit3 = kind.getSuperclass() != null && kind.getSuperclass().getName().startsWith("junit.");
                if (method.getName().startsWith("test") && !isJUnit3 && isUnused(outline, method)) {
                    UNUSED.add(method);
                }
            }
        }
        isLastPart = true;
        if (main != null && !failed) {
            invoke(main, main.getParameterCount() == 0 ? new Object[0] : new Object[] {arguments}, error -> fail("Failed at " + describe(error)));
        }
        isLastPart = false;
        runUnused();
        isLastPart = true;
    }

    static void test(String name, String result, Throwable error) {
        failed |= result.equals("fail");
        String message = error == null ? "null" : Json.quote(describe(error));
        Harness.record("test", "{\"name\":" + Json.quote(name) + ",\"result\":\"" + result + "\",\"message\":" + message + "}");
    }

    private static void fail(String message) {
        failed = true;
        Harness.record("failure", Json.quote(message));
    }

    /** The outline of a joined source lacks the code's methods. */
    private static boolean isMain(Map<?, ?> outline, Method method) {
        return method.getName().equals("main") && ((List<?>) outline.get("functions")).stream().map(Map.class::cast).anyMatch(function ->
                function.get("name").equals("main") && method.getDeclaringClass().getSimpleName().equals(function.get("class")));
    }

    static boolean passesThroughCode(StackTraceElement[] frames) {
        return Arrays.stream(frames).anyMatch(frame -> "Code.java".equals(frame.getFileName())
                || TESTS.equals(frame.getFileName()) && frame.getLineNumber() > 0 && frame.getLineNumber() <= codeLines);
    }

    private static boolean isUnused(Map<?, ?> outline, Method method) {
        return ((List<?>) outline.get("functions")).stream().map(Map.class::cast).anyMatch(function ->
                method.getName().equals(function.get("name")) && function.get("is_used").equals(false) && !((List<?>) function.get("marks")).contains("annotated"));
    }

    private static void runUnused() {
        UNUSED.sort((a, b) -> a.getName().compareTo(b.getName()));
        while (!UNUSED.isEmpty()) {
            Method method = UNUSED.remove(0);
            if (invoke(method, new Object[0], error -> test(method.getName(), "fail", error))) {
                test(method.getName(), "pass", null);
            }
        }
    }

    private static boolean invoke(Method method, Object[] arguments, Consumer<Throwable> onError) {
        try {
            method.setAccessible(true);
            method.invoke(Modifier.isStatic(method.getModifiers()) ? null : Nodes.simplestConstructor(method.getDeclaringClass()).newInstance(), arguments);
            return true;
        } catch (ReflectiveOperationException | IllegalArgumentException thrown) {
            Throwable error = thrown instanceof InvocationTargetException ? thrown.getCause() : thrown;
            onError.accept(error);
            Harness.show(error);
            return false;
        }
    }

    /** Whoever called System.exit is still waiting in it. */
    private static void end() {
        for (StackTraceElement[] frames : Thread.getAllStackTraces().values()) {
            boolean exits = Arrays.stream(frames).anyMatch(frame -> frame.getClassName().equals("java.lang.Runtime") && frame.getMethodName().equals("exit"));
            if (exits && passesThroughCode(frames)) {
                fail("The code under test ended the process with System.exit.");
            }
        }
        if (isLastPart && !failed) {
            runUnused();
        }
        Harness.record("end", String.valueOf(isLastPart));
        if (failed) {
            System.out.flush();
            Runtime.getRuntime().halt(1);
        }
    }

    /** The error, and the line of the tests that it came through. */
    private static String describe(Throwable error) {
        String what = error.getClass().getSimpleName() + (error.getMessage() == null ? "" : ": " + error.getMessage());
        for (StackTraceElement frame : error.getStackTrace()) {
            if (TESTS.equals(frame.getFileName()) && frame.getLineNumber() > 0) {
                try {
                    return "line " + frame.getLineNumber() + ", `" + Files.readAllLines(Path.of(TESTS)).get(frame.getLineNumber() - 1).strip() + "`: " + what;
                } catch (IOException unreadable) {
                    throw new UncheckedIOException(unreadable);
                }
            }
        }
        return "an unknown line: " + what;
    }
}
