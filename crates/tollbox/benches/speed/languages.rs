//! Hello in each language that has a target, and what a build costs.

use std::time::Duration;

use serde_json::json;

use crate::contenders::Bench;
use crate::measure::Target::{AtLeast, AtMost};
use crate::measure::{self, CALLERS, Contender, Samples};

struct Hello {
    language: &'static str,
    work: &'static str,
    file: &'static str,
    /// Prints 1. `N` is replaced, so that each source differs.
    code: &'static str,
    /// The baseline's language, if it is another, and its command.
    bare: (&'static str, &'static str),
    target: f64,
    turns: usize,
    /// Long enough for the pool to refill.
    pause_ms: u64,
}

const CSC: &str = "d=/opt/toolchain/lib/dotnet; export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1; \
    $d/dotnet $d/sdk/*/Roslyn/bincore/csc.dll -nologo -noconfig -optimize -debug:embedded \
    $(printf -- '-r:%s ' $d/packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll) main.cs && \
    $d/dotnet exec --runtimeconfig $d/sdk/*/Roslyn/bincore/csc.runtimeconfig.json main.exe";
const KOTLINC: &str = "k=/opt/toolchain/libexec/kotlin; java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Xms256m \
    -cp $k/lib/kotlin-compiler.jar org.jetbrains.kotlin.cli.jvm.K2JVMCompiler -kotlin-home $k -d . Main.kt && \
    java -XX:+UseSerialGC -cp .:$k/lib/kotlin-stdlib.jar MainKt";
const GO: &str = "CGO_ENABLED=0 go build -ldflags='-s -w' main.go && ./main";
const RUSTC: &str = "rustc --edition=2021 -O -Coverflow-checks -Cstrip=symbols main.rs && ./main";

#[rustfmt::skip]
const HELLOS: [Hello; 10] = [
    Hello { language: "javascript", work: "JavaScript hello", file: "main.js", code: "console.log('1') // N", bare: ("", "node main.js"), target: 0.2, turns: 40, pause_ms: 150 },
    Hello { language: "typescript", work: "TypeScript hello, against `node`", file: "main.js", code: "console.log('1') // N", bare: ("javascript", "node main.js"), target: 0.2, turns: 25, pause_ms: 150 },
    Hello { language: "ruby", work: "Ruby hello", file: "main.rb", code: "puts 1 # N", bare: ("", "ruby main.rb"), target: 0.2, turns: 40, pause_ms: 30 },
    Hello { language: "cpp", work: "C++ with `<bits/stdc++.h>`", file: "main.cpp", code: "#include <bits/stdc++.h>\nint main() { int n = N; std::cout << (n >= 0) << '\\n'; }", bare: ("", "g++ -std=gnu++20 -O2 main.cpp && ./a.out"), target: 0.25, turns: 5, pause_ms: 30 },
    Hello { language: "java", work: "Java hello, against `java Main.java`", file: "Main.java", code: "public class Main { public static void main(String[] a) { System.out.println(N >= 0 ? 1 : 0); } }", bare: ("", "java Main.java"), target: 0.35, turns: 5, pause_ms: 1000 },
    Hello { language: "csharp", work: "C# hello", file: "main.cs", code: "System.Console.WriteLine(N >= 0 ? 1 : 0);", bare: ("", CSC), target: 0.5, turns: 5, pause_ms: 1000 },
    Hello { language: "kotlin", work: "Kotlin hello", file: "Main.kt", code: "fun main() = println(minOf(N + 1, 1))", bare: ("", KOTLINC), target: 0.5, turns: 5, pause_ms: 3000 },
    Hello { language: "go", work: "Go hello", file: "main.go", code: "package main\nimport \"fmt\"\nfunc main() { fmt.Println(min(N+1, 1)) }", bare: ("", GO), target: 1.15, turns: 10, pause_ms: 30 },
    Hello { language: "rust", work: "Rust hello", file: "main.rs", code: "fn main() { println!(\"{}\", (N + 1).min(1)) }", bare: ("", RUSTC), target: 1.15, turns: 10, pause_ms: 30 },
    Hello { language: "c", work: "C hello", file: "main.c", code: "#include <stdio.h>\nint main(void) { printf(\"%d\\n\", N >= 0); }", bare: ("", "gcc -O2 -pipe main.c -lm && ./a.out"), target: 1.15, turns: 25, pause_ms: 30 },
];

impl Hello {
    /// `None` if the language is not installed.
    fn measure(&self, bench: &Bench, measure: impl Fn(&[Contender]) -> Samples) -> Option<Samples> {
        bench.bare(self.language)?;
        let bare = bench.bare(if self.bare.0.is_empty() { self.language } else { self.bare.0 })?;
        let code = |number: usize| self.code.replace(" N", &format!(" {number}")).replace("(N", &format!("({number}"));
        let job = |number| json!({ "language": self.language, "code": code(number) });
        Some(measure(&[
            &|number| assert_eq!(bench.post("/api/code/execute", job(number))["stdout"], "1\n"),
            &|number| assert_eq!(bare.run(self.bare.1, &[(self.file, &code(number))]), "1\n"),
        ]))
    }
}

pub fn hellos(bench: &Bench) {
    for hello in HELLOS
        .iter()
        .filter(|hello| bench.options.only.as_ref().is_none_or(|only| only.split(',').any(|one| one == hello.language)))
    {
        let samples = hello.measure(bench, |contenders| {
            measure::paused(hello.turns, Duration::from_millis(hello.pause_ms), contenders)
        });
        if let Some(samples) = samples {
            samples.report(hello.work, "ms", AtMost(hello.target));
        }
    }
}

pub fn javascript_sustained(bench: &Bench) {
    let samples =
        HELLOS[0].measure(bench, |contenders| measure::throughput(bench.options.seconds, CALLERS, contenders));
    if let Some(samples) = samples {
        samples.report("JavaScript hello, four callers", "/s", AtLeast(1.0));
    }
}

pub fn builds(bench: &Bench) {
    let Some(bare) = bench.bare("c") else { return };
    let code = "#include <stdio.h>\nint main(void) { long n; scanf(\"%ld\", &n); printf(\"%ld\", n); }";
    let again = |number: usize| {
        let answer = bench.post("/api/code/execute", json!({ "language": "c", "code": code, "stdin": number }));
        assert_eq!(answer["stdout"], number.to_string());
    };
    let samples = measure::latency(100, &[&again, &|_| _ = bare.bubblewrap(&["true"], &[])]);
    samples.report("The same C source with new input, against `bwrap true`", "ms", AtMost(0.5));

    let cases = |count: usize, number: usize| {
        let job =
            json!({ "language": "cpp", "code": format!("int add(int a, int b) {{ return a + b; }} // {number}") });
        crate::cases::test(bench, job, count, |n| json!({ "input": [n, 1], "expected": n + 1 }));
    };
    let samples = measure::latency(5, &[&|number| cases(100, number), &|number| cases(1, number)]);
    samples.report("100 C++ cases, against one", "ms", AtMost(2.0));
}
