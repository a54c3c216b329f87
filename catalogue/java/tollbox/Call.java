package tollbox;

import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;

/** Function mode on the JVM: calls one method with each case's arguments, and records its result or error. */
public final class Call {
    private static final FileOutputStream STDOUT = new FileOutputStream(FileDescriptor.out);
    private static final FileOutputStream STDERR = new FileOutputStream(FileDescriptor.err);
    /** By their number of parameters. */
    private static final Map<Integer, Method> METHODS = new HashMap<>();

    private Call() {}

    public static void main(String[] unused) throws Exception {
        Map<?, ?> request = Harness.readRequest();
        List<?> more = (List<?>) request.get("more");
        for (int index = 0; index <= more.size(); index++) {
            long began = System.nanoTime();
            runCase(request, index == 0 ? request : (Map<?, ?>) more.get(index - 1));
            if (!more.isEmpty()) {
                System.out.flush();
                System.err.flush();
                byte[] separator = ((String) request.get("separator")).getBytes(StandardCharsets.UTF_8);
                STDOUT.write(separator);
                STDERR.write(separator);
                Harness.record("took", Long.toString((System.nanoTime() - began) / 1000));
            }
        }
        exit(0);
    }

    private static void exit(int status) {
        System.out.flush();
        Runtime.getRuntime().halt(status);
    }

    private static void runCase(Map<?, ?> request, Map<?, ?> given) throws Exception {
        try {
            if (((List<?>) ((Map<?, ?>) request.get("function")).get("marks")).contains("design")) {
                Harness.record("returned", Design.run((List<?>) given.get("args")));
            } else {
                call(request, (List<?>) given.get("args"), (List<?>) given.get("names"));
            }
        } catch (Unfit unfit) {
            Harness.record("unfit", Json.quote(unfit.getMessage()));
        } catch (InvocationTargetException | ExecutionException thrown) {
            StringJoiner types = new StringJoiner(",");
            for (Class<?> kind = thrown.getCause().getClass(); kind != Object.class; kind = kind.getSuperclass()) {
                types.add(Json.quote(kind.getSimpleName()));
            }
            String message = thrown.getCause().getMessage();
            Harness.show(thrown.getCause());
            Harness.record("threw", "{\"types\":[" + types + "],\"message\":" + Json.quote(message == null ? "" : message) + "}");
            // The engine knows a full heap by a failed run that printed it.
            if (thrown.getCause() instanceof OutOfMemoryError) {
                exit(1);
            }
        }
    }

    private static void call(Map<?, ?> request, List<?> given, List<?> names) throws Exception {
        Map<?, ?> function = (Map<?, ?>) request.get("function");
        List<?> declared = (List<?>) function.get("parameters");
        if (!METHODS.containsKey(given.size())) {
            METHODS.put(given.size(), find((String) function.get("class"), (String) function.get("name"), given.size()));
        }
        Method method = METHODS.get(given.size());
        Object[] arguments = new Object[given.size()];
        for (int index = 0; index < arguments.length; index++) {
            Object name = index < declared.size() ? ((Map<?, ?>) declared.get(index)).get("name") : index;
            try {
                if (names != null && !name.equals(names.get(index))) {
                    throw new Unfit("is left out, though a later one is given");
                }
                arguments[index] = Decoder.decode(given.get(index), method.getGenericParameterTypes()[index]);
            } catch (Unfit unfit) {
                throw new Unfit("The parameter `" + name + "` " + unfit.getMessage() + ".");
            }
        }
        method.setAccessible(true);
        Object result = method.invoke(Modifier.isStatic(method.getModifiers()) ? null : instance(method.getDeclaringClass()), arguments);
        result = result instanceof Future ? ((Future<?>) result).get() : result;
        Number from = (Number) request.get("resultFrom");
        result = from == null ? result : arguments[from.intValue()];
        Class<?> kind = from == null ? method.getReturnType() : method.getParameterTypes()[from.intValue()];
        try {
            Harness.record("returned", Encoder.encodeResult(result, kind));
        } catch (Unfit unfit) {
            throw new Unfit("The result " + unfit.getMessage() + ".");
        }
    }

    /** A language's glue may put the method to call in a class named TollboxEntry. */
    private static Method find(String owner, String name, int count) throws Unfit, ClassNotFoundException {
        Method found = null;
        for (Class<?> kind : Harness.classes()) {
            boolean isEntry = kind.getSimpleName().equals("TollboxEntry");
            if (isEntry || owner == null || List.of(kind.getName().split("[.$]")).contains(owner)) {
                for (Method method : kind.getDeclaredMethods()) {
                    boolean fits = method.getName().equals(name) && method.getParameterCount() == count && !method.isBridge();
                    if (fits && isEntry) {
                        return method;
                    }
                    found = fits && (found == null || Modifier.isPrivate(found.getModifiers())) ? method : found;
                }
            }
        }
        if (found == null) {
            throw new Unfit("The case has the wrong number of arguments: no " + name + " takes " + count + ".");
        }
        return found;
    }

    /** Kotlin keeps an object in a static field of its own class, and a companion in one of the outer class. */
    private static Object instance(Class<?> kind) throws ReflectiveOperationException {
        for (Field field : (kind.getSimpleName().equals("Companion") ? kind.getEnclosingClass() : kind).getDeclaredFields()) {
            if (field.getType() == kind && field.getName().matches("INSTANCE|Companion")) {
                field.setAccessible(true);
                return field.get(null);
            }
        }
        return Nodes.simplestConstructor(kind).newInstance();
    }
}
