package tollbox;

import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.util.List;

/** Linked lists and trees, whoever defined their classes. */
final class Nodes {
    private Nodes() {}

    /** The fields that lead to other nodes; none if the class is not a node's. */
    static List<Field> links(Class<?> kind) throws NoSuchFieldException {
        if (kind.getName().endsWith("ListNode")) {
            return List.of(field(kind, "next"));
        }
        return kind.getName().endsWith("TreeNode") ? List.of(field(kind, "left"), field(kind, "right")) : List.of();
    }

    static Field field(Class<?> kind, String name) throws NoSuchFieldException {
        Field field = kind.getDeclaredField(name);
        field.setAccessible(true);
        return field;
    }

    static Constructor<?> simplestConstructor(Class<?> kind) {
        Constructor<?> simplest = null;
        for (Constructor<?> one : kind.getDeclaredConstructors()) {
            simplest = simplest == null || one.getParameterCount() < simplest.getParameterCount() ? one : simplest;
        }
        simplest.setAccessible(true);
        return simplest;
    }
}
