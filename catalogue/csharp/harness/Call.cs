using System.Reflection;
using System.Text.Json;
using System.Text.Json.Nodes;

namespace Tollbox;

/// <summary>Function mode: calls one method with one case's arguments, and records its result or error.</summary>
static class Call
{
    public static int Run(Assembly program, JsonElement request)
    {
        var subject = "The case";
        try
        {
            var given = request.GetProperty("args").EnumerateArray().ToList();
            var method = Find(program, request.GetProperty("function"), given.Count);
            var names = request.GetProperty("names") is { ValueKind: JsonValueKind.Array } list ? list.EnumerateArray().Select(name => name.GetString()).ToList() : null;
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
            Harness.Record("returned", result is null && Values.Links(type).Length > 0 ? new JsonArray() : Values.Encode(result, 0));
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
        Environment.Exit(0);
        return 0;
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
