using System.Diagnostics;
using System.Reflection;
using System.Text;
using System.Text.Json;
using System.Text.Json.Nodes;
using Microsoft.Win32.SafeHandles;

namespace Tollbox;

/// <summary>Function mode: calls one method with each case's arguments, and records its result or error.</summary>
static class Call
{
    public static int Run(Assembly program, JsonElement request)
    {
        var more = request.GetProperty("more");
        for (var index = 0; index <= more.GetArrayLength(); index++)
        {
            var began = Stopwatch.GetTimestamp();
            RunCase(program, request, index == 0 ? request : more[index - 1]);
            if (more.GetArrayLength() > 0)
            {
                EndCase(request.GetProperty("separator").GetString()!, began);
            }
        }
        Environment.Exit(0);
        return 0;
    }

    static void EndCase(string separator, long began)
    {
        var took = (Stopwatch.GetTimestamp() - began) * 1_000_000 / Stopwatch.Frequency;
        // Console.Out takes milliseconds to set up, and holds nothing back.
        for (var descriptor = 1; descriptor <= 2; descriptor++)
        {
            using var stream = new FileStream(new SafeFileHandle(descriptor, ownsHandle: false), FileAccess.Write, bufferSize: 0);
            stream.Write(Encoding.UTF8.GetBytes(separator));
        }
        Harness.Record("took", took);
    }

    static void RunCase(Assembly program, JsonElement request, JsonElement current)
    {
        var subject = "The case";
        try
        {
            var given = current.GetProperty("args").EnumerateArray().ToList();
            if (request.GetProperty("function").GetProperty("marks").EnumerateArray().Any(mark => mark.ValueEquals("design")))
            {
                Harness.Record("returned", CallMethods(program, given[0], given[1], ref subject));
                return;
            }
            var method = Find(program, request.GetProperty("function"), given.Count);
            var names = current.GetProperty("names") is { ValueKind: JsonValueKind.Array } list ? list.EnumerateArray().Select(name => name.GetString()).ToList() : null;
            var parameters = method.GetParameters();
            var arguments = new object?[parameters.Length];
            foreach (var parameter in parameters)
            {
                subject = $"The parameter `{parameter.Name}`";
                var index = names?.IndexOf(parameter.Name) ?? parameter.Position;
                arguments[parameter.Position] = index >= 0 && index < given.Count ? Values.Decode(given[index], parameter.ParameterType) : Type.Missing;
            }
            subject = "The result";
            var (result, type) = (Harness.Invoke(method, arguments), method.ReturnType);
            if (request.GetProperty("resultFrom") is { ValueKind: JsonValueKind.Number } from)
            {
                (result, type) = (arguments[from.GetInt32()], parameters[from.GetInt32()].ParameterType);
            }
            Harness.Record("returned", Encode(result, type));
        }
        catch (Unfit unfit)
        {
            Harness.Record("unfit", $"{subject} {unfit.Message}.");
        }
        catch (Exception error)
        {
            var types = new JsonArray();
            for (var kind = error.GetType(); kind is not null; kind = kind.BaseType)
            {
                types.Add((JsonNode)kind.Name);
            }
            Harness.Show(error);
            Harness.Record("threw", new JsonObject { ["types"] = types, ["message"] = error.Message });
        }
    }

    static JsonNode? Encode(object? result, Type type) => result is null && Values.Links(type).Length > 0 ? new JsonArray() : Values.Encode(result, 0);

    /// <summary>A design problem: makes an object, and calls its methods in turn. Cases spell them as Java does.</summary>
    static JsonArray CallMethods(Assembly program, JsonElement names, JsonElement argumentLists, ref string subject)
    {
        var type = program.GetTypes().First(type => names[0].ValueEquals(type.Name));
        var (results, instance) = (new JsonArray(), (object?)null);
        foreach (var (name, given) in names.EnumerateArray().Select(name => name.GetString()).Zip(argumentLists.EnumerateArray()))
        {
            subject = $"The call of `{name}`";
            IEnumerable<MethodBase> named = instance is null ? type.GetConstructors(Harness.Declared & ~BindingFlags.Static)
                : type.GetMethods(Harness.Declared).Where(method => method.Name.Equals(name, StringComparison.OrdinalIgnoreCase));
            var callee = named.Where(one => one.GetParameters().Length == given.GetArrayLength()).MaxBy(one => one.IsPublic)
                ?? throw new Unfit($"finds nothing of that name that takes {given.GetArrayLength()} arguments");
            var arguments = given.EnumerateArray().Zip(callee.GetParameters(), (value, parameter) => Values.Decode(value, parameter.ParameterType)).ToArray();
            instance ??= ((ConstructorInfo)callee).Invoke(BindingFlags.DoNotWrapExceptions, null, arguments, null);
            results.Add(callee is MethodInfo method ? Encode(method.Invoke(instance, BindingFlags.DoNotWrapExceptions, null, arguments, null), method.ReturnType) : null);
        }
        return results;
    }

    /// <summary>A function among top-level statements is compiled as <c>&lt;&lt;Main&gt;$&gt;g__Name|0_0</c>.</summary>
    static MethodInfo Find(Assembly program, JsonElement function, int count)
    {
        var (owner, name) = (function.GetProperty("class").GetString(), function.GetProperty("name").GetString());
        return program.GetTypes()
            .Where(type => owner is null || type.Name == owner)
            .SelectMany(type => type.GetMethods(Harness.Declared))
            .Where(method => method.Name == name || method.Name.Contains($"$>g__{name}|"))
            .Where(method => method.GetParameters().Count(parameter => !parameter.IsOptional) <= count && count <= method.GetParameters().Length)
            .MaxBy(method => method.IsPublic) ?? throw new Unfit($"has the wrong number of arguments: no {name} takes {count}");
    }
}
