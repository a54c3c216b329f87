package tollbox;

import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.StringJoiner;
import java.util.stream.Stream;

/** A design problem: makes an object, and calls its methods in turn. */
final class Design {
    private Design() {}

    /** Takes the names and the lists of arguments, and returns the results as JSON. */
    static String run(List<?> calls) throws Exception {
        List<?> names = (List<?>) calls.get(0);
        List<?> argumentLists = (List<?>) calls.get(1);
        Class<?> kind = Harness.classes().stream().filter(one -> one.getSimpleName().equals(names.get(0))).findFirst().orElseThrow();
        Method[] methods = kind.getDeclaredMethods();
        Object instance = null;
        StringJoiner results = new StringJoiner(",", "[", "]");
        for (int index = 0; index < names.size(); index++) {
            Object name = names.get(index);
            List<?> given = (List<?>) argumentLists.get(index);
            try {
                if (index == 0) {
                    Constructor<?> constructor = choose(Arrays.stream(kind.getDeclaredConstructors()), given);
                    instance = constructor.newInstance(decode(constructor, given));
                    results.add("null");
                } else {
                    Method method = choose(Arrays.stream(methods).filter(one -> one.getName().equals(name) && !one.isBridge()), given);
                    results.add(Encoder.encodeResult(method.invoke(instance, decode(method, given)), method.getReturnType()));
                }
            } catch (Unfit unfit) {
                throw new Unfit("The call of `" + name + "` " + unfit.getMessage() + ".");
            }
        }
        return results.toString();
    }

    private static <T extends Executable> T choose(Stream<T> candidates, List<?> given) throws Unfit {
        T chosen = candidates.filter(one -> one.getParameterCount() == given.size())
                .min(Comparator.comparing(one -> Modifier.isPrivate(one.getModifiers())))
                .orElseThrow(() -> new Unfit("finds nothing of that name that takes " + given.size() + " arguments"));
        chosen.setAccessible(true);
        return chosen;
    }

    private static Object[] decode(Executable callee, List<?> given) throws Exception {
        Object[] arguments = new Object[given.size()];
        for (int index = 0; index < arguments.length; index++) {
            arguments[index] = Decoder.decode(given.get(index), callee.getGenericParameterTypes()[index]);
        }
        return arguments;
    }
}
