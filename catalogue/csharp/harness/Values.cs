using System.Collections;
using System.Globalization;
using System.Numerics;
using System.Runtime.CompilerServices;
using System.Text.Json;
using System.Text.Json.Nodes;

namespace Tollbox;

sealed class Unfit(string message) : Exception(message);

/// <summary>JSON to the types that a method declares, and results to JSON.</summary>
static class Values
{
    const int Deepest = 120;
    static readonly CultureInfo Invariant = CultureInfo.InvariantCulture;

    /// <summary>The fields that lead to other nodes; none if the type is not a node's.</summary>
    public static string[] Links(Type type) => type.Name switch { "ListNode" => ["next"], "TreeNode" => ["left", "right"], _ => [] };

    public static object? Decode(JsonElement json, Type type)
    {
        type = type.IsByRef ? type.GetElementType()! : type;
        if (json.ValueKind == JsonValueKind.Null && (!type.IsValueType || Nullable.GetUnderlyingType(type) is not null))
        {
            return null;
        }
        type = Nullable.GetUnderlyingType(type) ?? type;
        try
        {
            return json.ValueKind switch
            {
                JsonValueKind.Array => DecodeArray([.. json.EnumerateArray()], type),
                JsonValueKind.Object => DecodeObject(json, type),
                JsonValueKind.String when type == typeof(char[]) => json.GetString()!.ToCharArray(),
                JsonValueKind.String when type.IsEnum => Enum.Parse(type, json.GetString()!),
                JsonValueKind.String when type == typeof(object) || type == typeof(string) || type == typeof(char) || json.GetString() is "NaN" or "Infinity" or "-Infinity"
                    => Convert.ChangeType(json.GetString(), type, Invariant),
                JsonValueKind.Number => DecodeNumber(json, type),
                JsonValueKind.True or JsonValueKind.False when type.IsAssignableFrom(typeof(bool)) => json.GetBoolean(),
                _ => throw new FormatException(),
            };
        }
        catch (Exception error) when (error is not Unfit)
        {
            throw new Unfit($"cannot be given {string.Concat(json.GetRawText().Take(60))} where it has the type {type.Name}");
        }
    }

    static object DecodeNumber(JsonElement json, Type type)
    {
        if (type == typeof(object))
        {
            return json.TryGetInt32(out var small) ? small : json.TryGetInt64(out var large) ? large : (object)json.GetDouble();
        }
        var text = json.GetRawText().EndsWith(".0") ? json.GetRawText()[..^2] : json.GetRawText();
        var isNumeric = type != typeof(string) && type != typeof(char);
        return type == typeof(BigInteger) ? BigInteger.Parse(text) : Convert.ChangeType(isNumeric ? text : throw new FormatException(), type, Invariant);
    }

    static object? DecodeArray(JsonElement[] items, Type type)
    {
        if (Links(type).Length > 0)
        {
            return DecodeNodes(items, type);
        }
        if (type.IsAssignableTo(typeof(ITuple)) || type.Name == "KeyValuePair`2")
        {
            return Activator.CreateInstance(type, [.. items.Select((item, index) => Decode(item, type.GenericTypeArguments[index]))]);
        }
        if (type.IsArray && type.GetArrayRank() == 2)
        {
            var grid = Array.CreateInstance(type.GetElementType()!, items.Length, items.Length == 0 ? 0 : items[0].GetArrayLength());
            for (var cell = 0; cell < grid.Length; cell++)
            {
                var (row, column) = Math.DivRem(cell, grid.GetLength(1));
                grid.SetValue(Decode(items[row][column], type.GetElementType()!), row, column);
            }
            return grid;
        }
        var inner = type.GetElementType() ?? type.GenericTypeArguments.FirstOrDefault(typeof(object));
        var array = Array.CreateInstance(inner, items.Length);
        for (var index = 0; index < items.Length; index++)
        {
            array.SetValue(Decode(items[index], inner), index);
        }
        return type.IsArray ? array : Activator.CreateInstance(Concrete(type, [inner], typeof(List<>), typeof(HashSet<>)), [array]);
    }

    static object? DecodeObject(JsonElement json, Type type)
    {
        if (type != typeof(object) && !type.Name.Contains("Dictionary"))
        {
            return json.Deserialize(type, new JsonSerializerOptions { IncludeFields = true, PropertyNameCaseInsensitive = true });
        }
        var inner = type == typeof(object) ? [typeof(string), typeof(object)] : type.GenericTypeArguments;
        var map = (IDictionary)Activator.CreateInstance(Concrete(type, inner, typeof(Dictionary<,>)))!;
        foreach (var field in json.EnumerateObject())
        {
            map[Convert.ChangeType(field.Name, inner[0], Invariant)] = Decode(field.Value, inner[1]);
        }
        return map;
    }

    static Type Concrete(Type type, Type[] inner, params Type[] usual) =>
        usual.Select(one => one.MakeGenericType(inner)).FirstOrDefault(type.IsAssignableFrom, type);

    static object? DecodeNodes(JsonElement[] items, Type type)
    {
        var val = type.GetField("val", Harness.Declared)!;
        var nodes = items.Select(item => item.ValueKind == JsonValueKind.Null ? null : RuntimeHelpers.GetUninitializedObject(type)).ToList();
        var child = 1;
        foreach (var (node, item) in nodes.Zip(items).Where(pair => pair.First is not null))
        {
            val.SetValue(node, Decode(item, val.FieldType));
            Array.ForEach(Links(type), link => type.GetField(link, Harness.Declared)!.SetValue(node, nodes.ElementAtOrDefault(child++)));
        }
        return nodes.FirstOrDefault();
    }

    public static JsonNode? Encode(object? value, int depth)
    {
        JsonArray List(IEnumerable items) => [.. items.Cast<object?>().Select(item => Encode(item, depth + 1))];
        JsonObject Map(IEnumerable<(object Key, object? Value)> fields) => new(fields.Select(field => KeyValuePair.Create(
            field.Key is bool ? $"{field.Key}".ToLowerInvariant() : Convert.ToString(field.Key, Invariant)!, Encode(field.Value, depth + 1))));
        var type = value?.GetType()!;
        return value switch
        {
            null => null,
            bool flag => flag,
            string or char or Enum or System.Text.StringBuilder => value.ToString(),
            double or float when Convert.ToString(value, Invariant) is var text => char.IsLetter(text![^1]) ? text : JsonNode.Parse(text.Any(".E".Contains) ? text : text + ".0"),
            _ when type.IsPrimitive || value is BigInteger or Int128 or decimal => JsonNode.Parse(Convert.ToString(value, Invariant)!),
            _ when depth > Deepest => throw new Unfit($"nests more than {Deepest} deep, or holds itself"),
            IDictionary map => Map(map.Keys.Cast<object>().Select(key => (key, map[key]))),
            Array { Rank: 2 } grid => List(grid.Cast<object>().Chunk(Math.Max(1, grid.GetLength(1)))),
            IEnumerable items when type.GetInterface("ISet`1") is not null => new JsonObject { ["\0set"] = List(items) },
            IEnumerable items => List(items),
            ITuple tuple => List(Enumerable.Range(0, tuple.Length).Select(index => tuple[index])),
            _ when Links(type).Length > 0 => List(LevelOrder(value, type)),
            _ when type.Name == "KeyValuePair`2" => List(type.GetProperties().Select(part => part.GetValue(value))),
            _ when type.Assembly.GetName().Name!.StartsWith("System") => throw new Unfit($"holds a {type.Name}, which has no form in JSON"),
            _ => Map([.. type.GetFields().Select(field => (field.Name, field.GetValue(value))), .. type.GetProperties().Select(part => (part.Name, part.GetValue(value)))]),
        };
    }

    static List<object?> LevelOrder(object root, Type type)
    {
        List<object?> nodes = [root];
        for (var index = 0; index < nodes.Count; index++)
        {
            if (nodes.Count > 4_000_000)
            {
                throw new Unfit("has nodes that form a cycle");
            }
            if (nodes[index] is { } node)
            {
                nodes.AddRange(Links(type).Select(link => type.GetField(link, Harness.Declared)!.GetValue(node)));
                nodes[index] = type.GetField("val", Harness.Declared)!.GetValue(node);
            }
        }
        return nodes[..(nodes.FindLastIndex(node => node is not null) + 1)];
    }
}
