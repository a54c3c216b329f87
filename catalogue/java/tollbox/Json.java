package tollbox;

import java.math.BigInteger;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Reads the engine's own JSON, which is well formed and has no white space. Numbers are BigIntegers and Doubles. */
final class Json {
    private final String text;
    private int at;

    private Json(String text) {
        this.text = text;
    }

    static Object parse(String text) {
        return new Json(text).value();
    }

    static String quote(String text) {
        StringBuilder quoted = new StringBuilder("\"");
        for (char c : text.toCharArray()) {
            if (c < ' ' || c == '"' || c == '\\') {
                quoted.append("\\u00").append(Character.forDigit(c / 16, 16)).append(Character.forDigit(c % 16, 16));
            } else {
                quoted.append(c);
            }
        }
        return quoted.append('"').toString();
    }

    private Object value() {
        if (skip('"')) {
            return string();
        }
        if (skip('[')) {
            List<Object> items = new ArrayList<>();
            for (; !skip(']'); skip(',')) {
                items.add(value());
            }
            return items;
        }
        if (skip('{')) {
            Map<Object, Object> fields = new LinkedHashMap<>();
            for (; !skip('}'); skip(',')) {
                Object key = value();
                skip(':');
                fields.put(key, value());
            }
            return fields;
        }
        int start = at;
        while (at < text.length() && ",]}".indexOf(text.charAt(at)) < 0) {
            at++;
        }
        String word = text.substring(start, at);
        if (Character.isLetter(word.charAt(0))) {
            return word.equals("null") ? null : word.equals("true");
        }
        return word.contains(".") || word.contains("e") || word.contains("E") ? (Object) Double.valueOf(word) : new BigInteger(word);
    }

    private String string() {
        StringBuilder string = new StringBuilder();
        while (!skip('"')) {
            if (!skip('\\')) {
                string.append(text.charAt(at++));
            } else if (skip('u')) {
                string.append((char) Integer.parseInt(text, at, at += 4, 16));
            } else {
                string.append("\b\f\n\r\t\"\\/".charAt("bfnrt\"\\/".indexOf(text.charAt(at++))));
            }
        }
        return string.toString();
    }

    private boolean skip(char wanted) {
        boolean found = text.charAt(at) == wanted;
        at += found ? 1 : 0;
        return found;
    }
}
