package tollbox;

import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.Set;
import java.util.StringJoiner;
import java.util.stream.BaseStream;

/** A result to JSON. */
final class Encoder {
    private static final int DEEPEST = 120;

    private Encoder() {}

    static String encodeResult(Object value, Class<?> declared) throws Unfit, ReflectiveOperationException {
        return value == null && !Nodes.links(declared).isEmpty() ? "[]" : encode(value, 0);
    }

    static String encode(Object value, int depth) throws Unfit, ReflectiveOperationException {
        if (value instanceof CharSequence || value instanceof Character || value instanceof Enum) {
            return Json.quote(value.toString());
        }
        if (value == null || value instanceof Boolean || value instanceof Number) {
            String text = String.valueOf(value);
            return text.endsWith("NaN") || text.endsWith("Infinity") ? Json.quote(text) : text;
        }
        if (depth > DEEPEST) {
            throw new Unfit("nests more than " + DEEPEST + " deep, or holds itself");
        }
        if (value instanceof Map) {
            StringJoiner fields = new StringJoiner(",", "{", "}");
            for (Map.Entry<?, ?> field : ((Map<?, ?>) value).entrySet()) {
                fields.add(Json.quote(String.valueOf(field.getKey())) + ":" + encode(field.getValue(), depth + 1));
            }
            return fields.toString();
        }
        if (value instanceof Iterable || value instanceof BaseStream) {
            StringJoiner json = value instanceof Set ? new StringJoiner(",", "{\"\\u0000set\":[", "]}") : new StringJoiner(",", "[", "]");
            Iterator<?> items = value instanceof Iterable ? ((Iterable<?>) value).iterator() : ((BaseStream<?, ?>) value).iterator();
            while (items.hasNext()) {
                json.add(encode(items.next(), depth + 1));
            }
            return json.toString();
        }
        return encode(simplify(value), depth);
    }

    private static Object simplify(Object value) throws Unfit, ReflectiveOperationException {
        Class<?> kind = value.getClass();
        if (value instanceof Optional) {
            return ((Optional<?>) value).orElse(null);
        }
        if (value instanceof OptionalInt || value instanceof OptionalLong || value instanceof OptionalDouble) {
            return (Boolean) kind.getMethod("isPresent").invoke(value) ? kind.getMethod("orElseThrow").invoke(value) : null;
        }
        if (value instanceof Map.Entry) {
            return new Object[] {((Map.Entry<?, ?>) value).getKey(), ((Map.Entry<?, ?>) value).getValue()};
        }
        if (kind.isArray()) {
            List<Object> items = new ArrayList<>();
            for (int index = 0; index < Array.getLength(value); index++) {
                items.add(Array.get(value, index));
            }
            return items;
        }
        if (!Nodes.links(kind).isEmpty()) {
            return levelOrder(value, kind);
        }
        if (kind.getModule().isNamed()) {
            throw new Unfit("holds a " + kind.getName() + ", which has no form in JSON");
        }
        Map<String, Object> fields = new LinkedHashMap<>();
        for (Field field : kind.getDeclaredFields()) {
            if (!Modifier.isStatic(field.getModifiers()) && !field.isSynthetic()) {
                fields.put(field.getName(), Nodes.field(kind, field.getName()).get(value));
            }
        }
        boolean isTuple = kind.getName().matches("kotlin\\.(Pair|Triple)");
        return kind.getName().equals("kotlin.Unit") ? null : isTuple ? new ArrayList<>(fields.values()) : fields;
    }

    private static List<Object> levelOrder(Object root, Class<?> kind) throws Unfit, ReflectiveOperationException {
        List<Object> nodes = new ArrayList<>(List.of(root));
        List<Field> links = Nodes.links(kind);
        Field val = Nodes.field(kind, "val");
        for (int index = 0; index < nodes.size(); index++) {
            Object node = nodes.get(index);
            if (nodes.size() > 4_000_000) {
                throw new Unfit("has nodes that form a cycle");
            }
            if (node != null) {
                nodes.set(index, val.get(node));
                for (Field link : links) {
                    nodes.add(link.get(node));
                }
            }
        }
        while (!nodes.isEmpty() && nodes.get(nodes.size() - 1) == null) {
            nodes.remove(nodes.size() - 1);
        }
        return nodes;
    }
}
