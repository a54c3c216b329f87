package tollbox;

import java.lang.reflect.Array;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.GenericArrayType;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.lang.reflect.WildcardType;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.AbstractMap;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.TreeSet;

/** JSON to the types that a method declares. */
final class Decoder {
    private Decoder() {}

    static Object decode(Object value, Type type) throws Unfit, ReflectiveOperationException {
        Class<?> kind = raw(type);
        if (kind == Optional.class) {
            return Optional.ofNullable(decode(value, argument(type, 0)));
        }
        if (value == null && !kind.isPrimitive()) {
            return null;
        }
        Object decoded = value instanceof List ? list((List<?>) value, type, kind)
                : value instanceof Map ? map((Map<?, ?>) value, type, kind) : scalar(value, kind);
        if (decoded == null && Nodes.links(kind).isEmpty()) {
            String given = value instanceof List ? "an array" : value instanceof Map ? "an object" : "the value " + value;
            throw new Unfit("cannot be given " + given + " where it has the type " + type.getTypeName());
        }
        return decoded;
    }

    private static Object scalar(Object value, Class<?> kind) {
        String text = String.valueOf(value);
        boolean isReal = value instanceof Number || List.of("NaN", "Infinity", "-Infinity").contains(text);
        try {
            switch (kind.getSimpleName()) {
                case "boolean": case "Boolean": return value instanceof Boolean ? value : null;
                case "char": case "Character": return value instanceof String && text.length() == 1 ? (Object) text.charAt(0) : null;
                case "char[]": return value instanceof String ? text.toCharArray() : null;
                case "byte": case "Byte": return exact(value).byteValueExact();
                case "short": case "Short": return exact(value).shortValueExact();
                case "int": case "Integer": return exact(value).intValueExact();
                case "long": case "Long": return exact(value).longValueExact();
                case "BigInteger": return exact(value).toBigIntegerExact();
                case "BigDecimal": return exact(value);
                case "float": case "Float": return isReal ? Float.valueOf(text) : null;
                case "double": case "Double": return isReal ? Double.valueOf(text) : null;
                default: break;
            }
        } catch (ArithmeticException | ClassCastException | NullPointerException doesNotFit) {
            return null;
        }
        for (Object constant : kind.isEnum() ? kind.getEnumConstants() : new Object[0]) {
            if (constant.toString().equals(value)) {
                return constant;
            }
        }
        if (value instanceof BigInteger && ((BigInteger) value).bitLength() < Long.SIZE) {
            value = scalar(value, ((BigInteger) value).bitLength() < Integer.SIZE ? int.class : long.class);
        }
        return kind.isInstance(value) ? value : null;
    }

    private static BigDecimal exact(Object value) {
        return new BigDecimal(((Number) value).toString());
    }

    private static Object list(List<?> items, Type type, Class<?> kind) throws Unfit, ReflectiveOperationException {
        if (kind.isArray()) {
            Type inner = type instanceof GenericArrayType ? ((GenericArrayType) type).getGenericComponentType() : kind.getComponentType();
            Object array = Array.newInstance(kind.getComponentType(), items.size());
            for (int index = 0; index < items.size(); index++) {
                Array.set(array, index, decode(items.get(index), inner));
            }
            return array;
        }
        if (!Nodes.links(kind).isEmpty()) {
            return nodes(items, kind);
        }
        boolean isTuple = kind == Map.Entry.class || kind.getName().matches("kotlin\\.(Pair|Triple)");
        if (isTuple && items.size() == kind.getTypeParameters().length) {
            Object[] parts = new Object[items.size()];
            for (int index = 0; index < parts.length; index++) {
                parts[index] = decode(items.get(index), argument(type, index));
            }
            return kind == Map.Entry.class ? new AbstractMap.SimpleEntry<>(parts[0], parts[1]) : kind.getConstructors()[0].newInstance(parts);
        }
        Collection<Object> collection = empty(kind, Collection.class, new ArrayList<>(), new LinkedHashSet<>(), new TreeSet<>(), new ArrayDeque<>());
        for (Object item : collection == null ? List.of() : items) {
            collection.add(decode(item, argument(type, 0)));
        }
        return collection;
    }

    private static Object map(Map<?, ?> fields, Type type, Class<?> kind) throws Unfit, ReflectiveOperationException {
        Map<Object, Object> map = empty(kind, Map.class, new LinkedHashMap<>(), new TreeMap<>());
        for (Map.Entry<?, ?> field : (map == null ? Map.of() : fields).entrySet()) {
            String key = (String) field.getKey();
            Class<?> keys = raw(argument(type, 0));
            boolean isSpelt = (Number.class.isAssignableFrom(keys) || keys == Boolean.class) && key.matches("true|false|-?\\d+(\\.\\d+)?");
            map.put(decode(isSpelt ? Json.parse(key) : key, keys), decode(field.getValue(), argument(type, 1)));
        }
        return map;
    }

    /** The first of the usual ones that fits, or else a new one of a concrete class, such as a Stack. */
    @SuppressWarnings("unchecked")
    private static <T> T empty(Class<?> kind, Class<?> family, Object... usual) throws ReflectiveOperationException {
        for (Object one : usual) {
            if (kind.isInstance(one)) {
                return (T) one;
            }
        }
        return family.isAssignableFrom(kind) && !kind.isInterface() ? (T) kind.getConstructor().newInstance() : null;
    }

    private static Object nodes(List<?> items, Class<?> kind) throws Unfit, ReflectiveOperationException {
        Field val = Nodes.field(kind, "val");
        Constructor<?> constructor = Nodes.simplestConstructor(kind);
        List<Object> nodes = new ArrayList<>();
        for (Object item : items) {
            Object node = null;
            if (item != null) {
                Object[] arguments = new Object[constructor.getParameterCount()];
                Object value = decode(item, val.getGenericType());
                java.util.Arrays.fill(arguments, 0, Math.min(1, arguments.length), value);
                val.set(node = constructor.newInstance(arguments), value);
            }
            nodes.add(node);
        }
        Iterator<Object> children = nodes.listIterator(Math.min(1, nodes.size()));
        List<Field> links = Nodes.links(kind);
        for (Object node : nodes) {
            for (Field link : node == null ? List.<Field>of() : links) {
                link.set(node, children.hasNext() ? children.next() : null);
            }
        }
        return nodes.isEmpty() ? null : nodes.get(0);
    }

    private static Type argument(Type type, int index) {
        if (type instanceof WildcardType) {
            return argument(((WildcardType) type).getUpperBounds()[0], index);
        }
        return type instanceof ParameterizedType ? ((ParameterizedType) type).getActualTypeArguments()[index] : Object.class;
    }

    private static Class<?> raw(Type type) {
        if (type instanceof ParameterizedType) {
            return raw(((ParameterizedType) type).getRawType());
        }
        if (type instanceof GenericArrayType) {
            return Array.newInstance(raw(((GenericArrayType) type).getGenericComponentType()), 0).getClass();
        }
        if (type instanceof WildcardType) {
            return raw(((WildcardType) type).getUpperBounds()[0]);
        }
        return type instanceof Class ? (Class<?>) type : Object.class;
    }
}
