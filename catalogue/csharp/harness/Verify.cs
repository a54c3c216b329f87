using System.Diagnostics;
using System.Reflection;
using System.Text.Json;
using System.Text.Json.Nodes;

namespace Tollbox;

/// <summary>Runs the tests' Main or top-level statements, and then each Test* method that nothing else calls.</summary>
public static class Verify
{
    static readonly Queue<MethodInfo> Unused = new();
    static string? running;
    static bool failed;

    sealed class AssertionFailed(string? message) : Exception(message);

    /// <summary>Records a failed Debug.Assert before it throws, so that no catch can hide it.</summary>
    sealed class Listener : DefaultTraceListener
    {
        public override void Fail(string? message, string? detail)
        {
            var (error, place) = (new AssertionFailed(message), new StackTrace(true));
            if (place.GetFrames().FirstOrDefault(frame => frame.GetFileName()?.StartsWith("/box/") == true) is { } frame && IsTheTests(frame))
            {
                Report(error, place);
            }
            throw error;
        }
    }

    internal static int Run(Assembly program, JsonElement tests, string[] arguments)
    {
        Trace.Listeners.Clear();
        Trace.Listeners.Add(new Listener());
        AppDomain.CurrentDomain.UnhandledException += (_, thrown) =>
        {
            Report((Exception)thrown.ExceptionObject);
            Harness.Show((Exception)thrown.ExceptionObject);
            Environment.Exit(1);
        };
        var methods = program.GetTypes().SelectMany(type => type.GetMethods(Harness.Declared)).ToList();
        foreach (var function in tests.GetProperty("functions").EnumerateArray().Where(function => !function.GetProperty("is_used").GetBoolean()))
        {
            var (owner, name) = (function.GetProperty("class").GetString(), function.GetProperty("name").GetString()!);
            if (name.StartsWith("test", StringComparison.OrdinalIgnoreCase))
            {
                // The compiler drops a function among top-level statements that nothing calls.
                var method = methods.Find(method => (method.Name == name && method.DeclaringType!.Name == owner) || method.Name.Contains($"$>g__{name}|"));
                if (method is null) Failure($"Nothing calls {name}."); else Unused.Enqueue(method);
            }
        }
        var main = program.EntryPoint!;
        var status = Harness.Invoke(main, main.GetParameters().Length == 0 ? [] : [arguments]) as int? ?? Environment.ExitCode;
        return Finish(status);
    }

    /// <summary>What the tests' own Environment.Exit becomes.</summary>
    [System.Diagnostics.CodeAnalysis.DoesNotReturn]
    public static void Exit(int status) => Environment.Exit(running is null ? Finish(status) : status);

    static int Finish(int status)
    {
        while (status == 0 && Unused.TryDequeue(out var method))
        {
            var failedBefore = failed;
            (running, failed) = (method.Name, false);
            try
            {
                Harness.Invoke(method, []);
            }
            catch (Exception error)
            {
                Report(error);
                Harness.Show(error);
            }
            if (!failed)
            {
                Harness.Record("test", new JsonObject { ["name"] = running, ["result"] = "pass" });
            }
            (running, failed) = (null, failed || failedBefore);
        }
        Harness.Record("end", true);
        return failed ? 1 : status;
    }

    static bool IsTheTests(StackFrame frame) => frame.GetFileName()?.EndsWith("CodeTest.cs") == true;

    static void Report(Exception error, StackTrace? place = null)
    {
        var line = (place ?? new StackTrace(error, true)).GetFrames().FirstOrDefault(IsTheTests)?.GetFileLineNumber();
        var where = line is > 0 ? $"line {line}, `{File.ReadLines("/box/CodeTest.cs").ElementAt(line.Value - 1).Trim()}`: " : "";
        if (!failed)
        {
            Failure($"{(running is null && line is > 0 ? "Failed at " : "")}{where}{error.GetType().Name}: {error.Message}");
        }
    }

    static void Failure(string message)
    {
        failed = true;
        Harness.Record(running is null ? "failure" : "test", running is null ? message : new JsonObject { ["name"] = running, ["result"] = "fail", ["message"] = message });
    }
}
