//! `tollbox eval`, on small problems in each benchmark's shape.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::sync::Arc;

use flate2::write::GzEncoder;
use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::file::writer::SerializedFileWriter;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{Folder, assert_has, expect, shared, with};

#[derive(Deserialize)]
struct Example {
    benchmark: String,
    /// A line of the benchmark's file.
    problem: String,
    id: Value,
    has_reference: bool,
    right: Vec<String>,
    wrong: Vec<String>,
}

fn examples() -> BTreeMap<String, Example> {
    toml::from_str(include_str!("eval/examples.toml")).unwrap()
}

fn eval(folder: &Folder, line: &str, status: i32) -> Value {
    serde_json::from_str(&expect(folder.command(&format!("eval {line} --json --server {}", shared().url)), status, ""))
        .unwrap()
}

fn results(folder: &Folder) -> Vec<Value> {
    let text = fs::read_to_string(folder.0.path().join("samples.results.jsonl")).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
#[ignore = "needs the core set"]
fn each_benchmark_passes_right_samples_and_fails_wrong_ones() {
    for (name, Example { benchmark, problem, id, has_reference, right, wrong }) in examples() {
        let samples =
            right.iter().chain(&wrong).map(|text| format!("{}\n", json!({ "task_id": id, "completion": text })));
        let folder = Folder::with(&[
            ("problems.jsonl", &problem.replace('\n', " ")),
            ("samples.jsonl", &String::from_iter(samples)),
        ]);
        eval(&folder, &format!("{benchmark} problems.jsonl samples.jsonl"), 0);
        for (index, result) in results(&folder).iter().enumerate() {
            assert_eq!(result["passed"], index < right.len(), "{name}: {result}");
        }
        let references = eval(&folder, &format!("{benchmark} problems.jsonl --references"), i32::from(!has_reference));
        assert_eq!(references["passed"], u8::from(has_reference), "{name}");
    }
}

#[test]
fn results_keep_their_samples_fields_and_failures_are_counted_by_kind() {
    let sample =
        |text: &str, more| format!("{}\r\n", with(json!({ "task_id": "HumanEval/0", "solution": text }), more));
    let samples = [
        sample("def one(): return 1", json!({ "model": "a", "passed": "unknown" })),
        sample(
            "",
            json!({ "solution": null, "completions": ["    return 2", "    return (", "    import no_such_library", "    while 1: pass"] }),
        ),
        sample("", json!({ "task_id": "HumanEval/9" })),
        "\r\nnot JSON\r\n".into(),
    ];
    let folder = Folder::with(&[("problems.jsonl", &examples()["humaneval"].problem.replace('\n', " "))]);
    folder.write("samples.jsonl", format!("\u{feff}{}", samples.concat()));
    let kinds = json!({ "passed": 1, "wrong": 1, "compile_error": 1, "missing_import": 1, "timeout": 1 });
    let expected = json!({ "total": 7, "errors": 2, "passAt": { "1": 0.2 }, "languages": { "python": kinds, "unknown": { "refused": 2 } } });
    let line = "HumanEval problems.jsonl samples.jsonl --timeout-ms 2000";
    assert_has(&eval(&folder, line, 1), expected.clone());
    let results = results(&folder);
    assert_has(
        &results[0],
        json!({ "passed": true, "sample_passed": "unknown", "model": "a", "task_id": "HumanEval/0" }),
    );
    assert_has(&results[5], json!({ "error": "~no problem HumanEval/9" }));
    assert_has(&eval(&folder, line, 1), with(expected, json!({ "resumed": 5 })));

    let refused = eval(&folder, "humaneval problems.jsonl --references -e none -k 1", 1);
    assert_eq!((&refused["errors"], &refused["passAt"]), (&json!(1), &json!({})));
    expect(folder.command("eval humaneva problems.jsonl --references"), 2, "there are bigcodebench");
    expect(folder.command("eval livecodebench problems.jsonl --references"), 2, "not one of livecodebench");
}

#[test]
fn problems_are_read_in_each_published_form() {
    let problem: BTreeMap<String, String> = serde_json::from_str(&examples()["humaneval"].problem).unwrap();
    let folder = Folder::with(&[("list.json", &format!("{:#}", json!([problem])))]);
    let mut zipped = GzEncoder::new(Vec::new(), flate2::Compression::default());
    write!(zipped, "{}", json!(problem)).unwrap();
    folder.write("folder/lines.jsonl.gz", zipped.finish().unwrap());

    let columns = String::from_iter(problem.keys().map(|name| format!("required binary {name} (UTF8);")));
    let schema = parquet::schema::parser::parse_message_type(&format!("message row {{ {columns} }}")).unwrap();
    let mut table = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::default()).unwrap();
    let mut group = table.next_row_group().unwrap();
    for value in problem.values() {
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<ByteArrayType>().write_batch(&[ByteArray::from(&**value)], None, None).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    folder.write("table.parquet", table.into_inner().unwrap());
    for name in ["list.json", "folder", "table.parquet"] {
        assert_has(
            &eval(&folder, &format!("humaneval {name} --references -o {name}.out"), 0),
            json!({ "passed": 1, "resumed": 0 }),
        );
    }
}
