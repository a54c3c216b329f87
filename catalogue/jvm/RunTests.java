import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;

/** Runs the main method of the class that the property {@code main} names, and prints its argument if that returns. */
public final class RunTests {
    private RunTests() {}

    public static void main(String[] arguments) throws Throwable {
        Method main = Class.forName(System.getProperty("main")).getMethod("main", String[].class);
        try {
            main.invoke(null, (Object) java.util.Arrays.copyOfRange(arguments, 1, arguments.length));
        } catch (InvocationTargetException thrown) {
            throw thrown.getCause();
        }
        System.out.print(arguments[0]);
        System.out.flush();
    }
}
