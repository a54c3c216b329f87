import java.io.PrintStream;

/** kotlinc, able to wait warm. By reflection, so that it compiles where Kotlin is not installed. */
public final class Kotlinc {
    private Kotlinc() {}

    /** The first two arguments name Kotlin's home. */
    public static void main(String[] arguments) throws Exception {
        // Keeps what the compiler has read of its libraries from one run to the next.
        System.setProperty("kotlin.environment.keepalive", "true");
        Warm.warmUpAndWait("kotlin/Sample.kt", (file, output) -> compile(arguments[0], arguments[1], "-d", output, file));
        Runtime.getRuntime().halt(compile(arguments));
    }

    private static int compile(String... arguments) throws ReflectiveOperationException {
        Class<?> compiler = Class.forName("org.jetbrains.kotlin.cli.jvm.K2JVMCompiler");
        Object status = compiler.getMethod("exec", PrintStream.class, String[].class).invoke(compiler.getConstructor().newInstance(), System.err, arguments);
        return (Integer) status.getClass().getMethod("getCode").invoke(status);
    }
}
