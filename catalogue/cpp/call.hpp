// Function mode for C++: converts between JSON and the types that the function's own signature declares.
#pragma once
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "../c/harness.h"

namespace tollbox {

using Json = const tollbox_json &;

template <class T> concept Text = std::is_convertible_v<const T &, std::string_view>;
template <class T> concept Integer = std::is_integral_v<T> || std::is_same_v<T, __int128>;
template <class T> concept Optional = requires(T value) { value.has_value(); *value; };
template <class T> concept Map = requires { typename T::mapped_type; };
template <class T> concept Tuple = requires { std::tuple_size<T>::value; };
template <class T> concept Range = requires(T value) { typename T::value_type; value.begin(); };
template <class T> concept List = std::is_pointer_v<T> && requires(T node) { node->val; node->next; };
template <class T> concept Tree = std::is_pointer_v<T> && requires(T node) { node->val; node->left; node->right; };

template <class T> T read(Json json);

template <class Node> Node *read_nodes(Json json) {
    std::vector<Node *> nodes(json.kind == 'n' ? 1 : 2 * tollbox_expect(&json, '[')->count + 3);
    for (size_t index = 0; index < json.count; index++) {
        if (json.items[index].kind != 'n') nodes[index] = new Node{read<decltype(Node::val)>(json.items[index])};
    }
    for (size_t index = 0, child = 1; index < json.count; index++) {
        if (!nodes[index]) continue;
        if constexpr (Tree<Node *>) nodes[index]->left = nodes[child++], nodes[index]->right = nodes[child++];
        else nodes[index]->next = nodes[child++];
    }
    return nodes[0];
}

template <class T> T read(Json json) {
    if constexpr (std::is_same_v<T, bool>) {
        return tollbox_to_bool(&json);
    } else if constexpr (std::is_same_v<T, char>) {
        return tollbox_to_char(&json);
    } else if constexpr (Integer<T>) {
        return static_cast<T>(tollbox_to_integer(&json, sizeof(T), T(-1) < T(0)));
    } else if constexpr (std::is_floating_point_v<T>) {
        return static_cast<T>(tollbox_to_real(&json));
    } else if constexpr (Text<T> && std::is_pointer_v<T>) {
        return tollbox_expect(&json, '"')->text;
    } else if constexpr (Text<T>) {
        return T(tollbox_expect(&json, '"')->text, json.length);
    } else if constexpr (Optional<T>) {
        return json.kind == 'n' ? T() : T(read<typename T::value_type>(json));
    } else if constexpr (List<T> || Tree<T>) {
        return read_nodes<std::remove_const_t<std::remove_pointer_t<T>>>(json);
    } else if constexpr (std::is_pointer_v<T> && std::is_arithmetic_v<std::remove_pointer_t<T>>) {
        using Item = std::remove_cv_t<std::remove_pointer_t<T>>;
        Item *items = new Item[tollbox_expect(&json, '[')->count + 1]();
        for (size_t index = 0; index < json.count; index++) items[index] = read<Item>(json.items[index]);
        return items;
    } else if constexpr (Map<T>) {
        T map;
        for (size_t index = 0; index < tollbox_expect(&json, '{')->count; index++) {
            using Key = typename T::key_type;
            char *text = json.items[index].key;
            tollbox_json key{Text<Key> || std::is_same_v<Key, char> ? '"' : '0', nullptr, text, std::strlen(text), 0, nullptr};
            map.emplace(read<Key>(key), read<typename T::mapped_type>(json.items[index]));
        }
        return map;
    } else if constexpr (Tuple<T>) {
        if (tollbox_expect(&json, '[')->count != std::tuple_size_v<T>) tollbox_unfit("needs an array of its own length");
        return [&]<size_t... index>(std::index_sequence<index...>) {
            return T{read<std::tuple_element_t<index, T>>(json.items[index])...};
        }(std::make_index_sequence<std::tuple_size_v<T>>());
    } else if constexpr (Range<T> && requires(T range, typename T::value_type item) { range.insert(range.end(), item); }) {
        T range;
        for (size_t index = 0; index < tollbox_expect(&json, '[')->count; index++) {
            range.insert(range.end(), read<typename T::value_type>(json.items[index]));
        }
        return range;
    } else {
        tollbox_unfit("has a type that JSON cannot be converted to");
    }
}

template <class T> void write(const T &value);

template <class Node> void write_nodes(Node *root) {
    std::vector<Node *> nodes{root};
    for (size_t index = 0; index < nodes.size(); index++) {
        if (nodes.size() > 4'000'000) tollbox_unfit("has nodes that form a cycle");
        if (Node *node = nodes[index]) {
            if constexpr (Tree<Node *>) nodes.push_back(node->left), nodes.push_back(node->right);
            else nodes.push_back(node->next);
        }
    }
    while (!nodes.empty() && !nodes.back()) nodes.pop_back();
    tollbox_raw("[");
    for (size_t index = 0; index < nodes.size(); index++) {
        tollbox_raw(index ? "," : "");
        nodes[index] ? write(nodes[index]->val) : tollbox_raw("null");
    }
    tollbox_raw("]");
}

template <class T> void write(const T &value) {
    const char *comma = "";
    auto separate = [&] { tollbox_raw(std::exchange(comma, ",")); };
    if constexpr (std::is_same_v<T, bool>) {
        tollbox_raw(value ? "true" : "false");
    } else if constexpr (std::is_same_v<T, char>) {
        tollbox_string(&value, 1);
    } else if constexpr (Integer<T> || std::is_enum_v<T>) {
        tollbox_integer(static_cast<__int128>(value));
    } else if constexpr (std::is_floating_point_v<T>) {
        tollbox_real(static_cast<double>(value));
    } else if constexpr (Text<T>) {
        std::string_view text = value;
        tollbox_string(text.data(), text.size());
    } else if constexpr (Optional<T>) {
        value ? write(*value) : tollbox_raw("null");
    } else if constexpr (List<T> || Tree<T>) {
        write_nodes(value);
    } else if constexpr (Map<T>) {
        tollbox_raw("{");
        for (const auto &[key, item] : value) {
            const char *quote = Text<typename T::key_type> || std::is_same_v<typename T::key_type, char> ? "" : "\"";
            separate(), tollbox_raw(quote), write(key), tollbox_raw(quote), tollbox_raw(":"), write(item);
        }
        tollbox_raw("}");
    } else if constexpr (Range<T>) {
        constexpr bool is_set = requires { typename T::key_type; };
        tollbox_raw(is_set ? "{\"\\u0000set\":[" : "[");
        for (const auto &item : value) separate(), write<typename T::value_type>(item);
        tollbox_raw(is_set ? "]}" : "]");
    } else if constexpr (Tuple<T>) {
        tollbox_raw("[");
        std::apply([&](const auto &...items) { ((separate(), write(items)), ...); }, value);
        tollbox_raw("]");
    } else {
        tollbox_unfit("has a type that cannot be converted to JSON");
    }
}

template <class T> void finish(const T &result) {
    tollbox_parameter = "The result";
    tollbox_raw("{\"returned\":"), write(result), tollbox_raw("}"), tollbox_end_line();
}

/// A plain array is as long as it was given.
template <class T> void finish_argument(const T &argument, Json given) {
    if constexpr (std::is_pointer_v<T> && !Text<T> && !List<T> && !Tree<T>) finish(std::span(argument, given.count));
    else finish(argument);
}

/// Within a handler: records the exception, by its own type and the standard ones that it derives from.
void threw();
bool next_case();

/// The types of a function's parameters, as values that can hold its arguments.
template <class... P> struct Parameters {
    using Values = std::tuple<std::remove_cvref_t<P>...>;
};
template <class R, class... P> Parameters<P...> parameters_of(R (*)(P...));
template <class R, class C, class... P> Parameters<P...> parameters_of(R (C::*)(P...));
template <class R, class C, class... P> Parameters<P...> parameters_of(R (C::*)(P...) const);

/// Calls `function` with the first `count` of `P`, or if the case has fewer, with fewer down to `required`.
template <int result_from, size_t required, size_t count, class... P>
void call(Parameters<P...> parameters, std::initializer_list<const char *> descriptions, Json arguments, auto function) {
    if constexpr (count > required) {
        if (arguments.count < count) return call<result_from, required, count - 1>(parameters, descriptions, arguments, function);
    }
    tollbox_parameter = "The case";
    if (arguments.count != count) tollbox_unfit("has the wrong number of arguments");
    [&]<size_t... index>(std::index_sequence<index...>) {
        using Declared = std::tuple<P...>;
        using Values = typename Parameters<P...>::Values;
        // Braces guarantee that the arguments are converted from left to right.
        std::tuple<std::tuple_element_t<index, Values>...> values{
            (tollbox_parameter = descriptions.begin()[index], read<std::tuple_element_t<index, Values>>(arguments.items[index]))...};
        auto invoke = [&]() -> decltype(auto) { return function(static_cast<std::tuple_element_t<index, Declared> &&>(std::get<index>(values))...); };
        try {
            if constexpr (result_from >= 0 && result_from < int(count)) invoke(), finish_argument(std::get<result_from>(values), arguments.items[result_from]);
            else if constexpr (std::is_void_v<decltype(invoke())>) invoke(), finish(std::optional<int>());
            else finish(invoke());
        } catch (...) {
            threw();
        }
    }(std::make_index_sequence<count>());
}

/// What a method returned. It is written only once every call has returned, since a later one may throw.
struct Result {
    const void *value;
    void (*write)(const void *);
};

template <class... P> Result call_one(Parameters<P...>, Json arguments, auto function) {
    return [&]<size_t... index>(std::index_sequence<index...>) {
        // The object may keep a reference to an argument.
        auto &values = *new typename Parameters<P...>::Values{read<std::remove_cvref_t<P>>(arguments.items[index])...};
        auto invoke = [&] { return function(static_cast<P &&>(std::get<index>(values))...); };
        using Value = decltype(invoke());
        if constexpr (std::is_void_v<Value>) return invoke(), Result{nullptr, [](const void *) { tollbox_raw("null"); }};
        else return Result{new Value(invoke()), [](const void *value) { write(*static_cast<const Value *>(value)); }};
    }(std::index_sequence_for<P...>());
}

/// A design problem. `dispatch` takes a name in lower case with no underscores, and its arguments.
void call_methods(auto dispatch) {
    Json names = tollbox_arguments()->items[0], argument_lists = tollbox_arguments()->items[1];
    std::vector<Result> results;
    try {
        for (size_t index = 0; index < names.count; index++) {
            std::string name, description = std::string("The call of `") + names.items[index].text + "`";
            for (const char *letter = names.items[index].text; *letter; letter++) {
                if (*letter != '_') name += *letter >= 'A' && *letter <= 'Z' ? *letter - 'A' + 'a' : *letter;
            }
            tollbox_parameter = description.c_str();
            results.push_back(dispatch(name, argument_lists.items[index]));
        }
    } catch (...) {
        return threw();
    }
    tollbox_parameter = "The result";
    tollbox_raw("{\"returned\":[");
    for (const Result &result : results) tollbox_raw(&result == results.data() ? "" : ","), result.write(result.value);
    tollbox_raw("]}"), tollbox_end_line();
}

} // namespace tollbox
