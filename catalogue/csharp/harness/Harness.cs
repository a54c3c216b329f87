using System.Reflection;
using System.Text.Json;
using System.Text.Json.Nodes;

namespace Tollbox;

/// <summary>Loads the submission, and hands it to the harness that the request is for.</summary>
static class Harness
{
    public const BindingFlags Declared =
        BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Static | BindingFlags.Instance | BindingFlags.DeclaredOnly;

    static int Main(string[] arguments)
    {
        var request = JsonDocument.Parse(File.ReadAllBytes("/tmp/.tollbox/order.json"), new() { MaxDepth = 256 }).RootElement;
        var program = Assembly.LoadFrom(".program.dll");
        return request.TryGetProperty("tests", out var tests) ? Verify.Run(program, tests, arguments) : Call.Run(program, request);
    }

    public static void Record(string key, JsonNode? value)
    {
        lock (typeof(Harness))
        {
            File.AppendAllText("/tmp/.tollbox/record.jsonl", new JsonObject { [key] = value }.ToJsonString(new() { MaxDepth = 256 }) + "\n");
        }
    }

    /// <summary>Calls a method, on a new instance if it needs one, and waits for its task if it gives one.</summary>
    public static object? Invoke(MethodInfo method, object?[] arguments)
    {
        var receiver = method.IsStatic ? null : Activator.CreateInstance(method.DeclaringType!, nonPublic: true);
        var result = method.Invoke(receiver, BindingFlags.DoNotWrapExceptions, null, arguments, null);
        if (method.ReturnType.Name.StartsWith("ValueTask"))
        {
            result = method.ReturnType.GetMethod("AsTask")!.Invoke(result, null);
        }
        if (result is not Task task)
        {
            return result;
        }
        task.GetAwaiter().GetResult();
        return method.ReturnType.IsGenericType ? task.GetType().GetProperty("Result")!.GetValue(task) : null;
    }

    /// <summary>Prints an error without the frames that called the submission.</summary>
    public static void Show(Exception error) => Console.Error.WriteLine(string.Join('\n',
        error.ToString().Split('\n').Where(line => !line.Contains(" at Tollbox.") && !line.Contains(" at System.Reflection."))));
}
