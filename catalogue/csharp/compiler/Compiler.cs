// csc, able to wait warm: in a process that was started ahead of its job, it first compiles a sample.
using System.Reflection;
using System.Runtime.Loader;
using Microsoft.Win32.SafeHandles;

var folder = Path.Combine(Directory.GetDirectories(Environment.GetEnvironmentVariable("DOTNET_ROOT") + "/sdk")[0], "Roslyn/bincore");
AssemblyLoadContext.Default.Resolving += (context, name) =>
    File.Exists($"{folder}/{name.Name}.dll") ? context.LoadFromAssemblyPath($"{folder}/{name.Name}.dll") : null;
var main = Assembly.Load("csc").EntryPoint!;
int Compile(params string[] more) =>
    (int)main.Invoke(null, [(string[])["-noconfig", "@/opt/prepared/references.rsp", "@/opt/tollbox/csharp/csc.rsp", .. more]])!;

if (Environment.GetEnvironmentVariable("TOLLBOX_WAIT") is not null)
{
    Compile("-out:/tmp/warm-up.dll", "/opt/tollbox/csharp/Sample.cs");
    using var channel = new FileStream(new SafeFileHandle(3, ownsHandle: true), FileAccess.ReadWrite, bufferSize: 0);
    channel.WriteByte(1);
    channel.ReadByte();
}
return Compile(args);
