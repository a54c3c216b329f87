//! Models send their code inside a Markdown fence.

use tollbox_languages::Language;

use crate::error::quoted;
use crate::job::{Job, Source, Task};

const MAX_NAMED: usize = 10;

/// Unwraps each source that is wholly inside one fence. Returns a warning if there was any.
pub fn unwrap(Job { submission, task }: &mut Job, language: &Language) -> Option<String> {
    let code = if let Source::Code(code) = &mut submission.source { Some(("code", code)) } else { None };
    let tests = match task {
        Task::Verify(tests) => [Some(("tests", &mut tests.source)), None],
        Task::Test(suite) => [
            suite.checker.as_mut().map(|checker| ("checker.code", &mut checker.code)),
            suite.interactor.as_mut().map(|interactor| ("interactor.code", &mut interactor.code)),
        ],
        Task::Project(project) => [project.patch.as_mut().map(|patch| ("patch", patch)), None],
        _ => [None, None],
    };
    let mut names = Vec::new();
    for (field, text) in code.into_iter().chain(tests.into_iter().flatten()) {
        if let Some(inner) = inside_fence(text) {
            *text = inner.into();
            names.push(format!("`{field}`"));
        }
    }
    for file in submission.files.iter_mut().filter(|file| file.path.is_empty() || language.is_source(&file.path)) {
        if let Some(inner) = str::from_utf8(&file.content).ok().and_then(inside_fence) {
            file.content = file.content.slice_ref(inner.as_bytes());
            names.push(if file.path.is_empty() { "the file".into() } else { format!("`{}`", quoted(&file.path)) });
        }
    }
    names.truncate(MAX_NAMED);
    (!names.is_empty()).then(|| format!("A Markdown fence was removed from around {}.", names.join(", ")))
}

pub fn inside_fence(text: &str) -> Option<&str> {
    let text = text.trim_start_matches('\u{feff}').trim();
    let mark = text.chars().next().filter(|&mark| "`~".contains(mark))?;
    let (opening, rest) = text.split_once('\n')?;
    let label = opening.trim_start_matches(mark);
    let fence = &opening[..opening.len() - label.len()];
    let inner = rest.strip_suffix(fence)?.trim_end_matches(mark).trim_end_matches([' ', '\t']);
    // An indented fence is part of a comment or a string. One that is not may begin a second block.
    let is_one_block = !inner.lines().any(|line| line.starts_with(fence));
    (fence.len() >= 3 && !label.contains(mark) && is_one_block).then_some(inner)
}

#[test]
fn only_one_whole_block_is_unwrapped() {
    for (text, inner) in [
        ("```python\nprint(1)\n```\n", Some("print(1)\n")),
        ("\u{feff}\r\n``` C++ \r\n  a\r\n```\r\n\r\n", Some("  a\r\n")),
        ("~~~\na\n~~~", Some("a\n")),
        ("```\na```", Some("a")),
        ("````md\n```\n````", Some("```\n")),
        ("```\n/*\n    ```\n*/\n```", Some("/*\n    ```\n*/\n")),
        ("```\na\n```\ntext\n```\nb\n```", None),
        ("```\na\n```\nThis prints a.", None),
        ("`ls`\n`ls`", None),
        ("```\na", None),
    ] {
        assert_eq!(inside_fence(text), inner, "{text}");
    }
}
