//! JUnit XML, as pytest, JUnit, Node, Mocha, Vitest, CTest, Catch2 and GoogleTest write it.

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use super::report::{MAX_MESSAGE_BYTES, Sink, Unfinished, test};
use crate::answer::TestStatus;

const CUT: Unfinished = Unfinished("the runner's report is cut short, or is not JUnit XML");
const MAX_DEPTH: usize = 128;

struct Case {
    name: String,
    result: TestStatus,
    milliseconds: Option<f64>,
    message: String,
    /// Within the element whose text says why it failed.
    is_in_cause: bool,
}

pub fn read(text: &str, sink: Sink) -> Result<(), Unfinished> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let (mut depth, mut has_suite, mut open) = (0, false, None::<Case>);
    loop {
        let event = reader.read_event().map_err(|_| CUT)?;
        let cause = open.as_mut().filter(|case| case.is_in_cause && case.message.len() < MAX_MESSAGE_BYTES);
        match (event, cause) {
            (Event::Eof, _) => return if depth == 0 && has_suite { Ok(()) } else { Err(CUT) },
            (Event::Start(_), _) if depth == MAX_DEPTH => return Err(CUT),
            (Event::Start(element), _) => {
                depth += 1;
                match (element.name().as_ref(), &mut open) {
                    (b"testsuite" | b"testsuites", _) => has_suite = true,
                    (b"testcase", None) => open = Some(Case::new(&element)),
                    (b"failure" | b"error", Some(case)) => case.end_as(TestStatus::Fail, &element),
                    (b"skipped", Some(case)) => case.end_as(TestStatus::Skip, &element),
                    _ => {}
                }
            }
            (Event::End(element), _) => {
                depth -= 1;
                open.iter_mut().for_each(|case| case.is_in_cause = false);
                if let Some(case) = open.take_if(|_| element.name().as_ref() == b"testcase") {
                    sink(test(&case.name, case.result, &case.message, case.milliseconds));
                }
            }
            (Event::Text(text), Some(case)) => case.message += &String::from_utf8_lossy(&text),
            (Event::CData(text), Some(case)) => case.message += &String::from_utf8_lossy(&text),
            (Event::GeneralRef(name), Some(case)) => {
                case.message += &unescape(&format!("&{};", String::from_utf8_lossy(&name))).unwrap_or_default();
            }
            _ => {}
        }
    }
}

impl Case {
    fn new(element: &BytesStart) -> Self {
        let [class, name] = ["classname", "name"].map(|name| attribute(element, name));
        // Node gives every test the class `test`, and CTest repeats the name.
        let name = if ["", "test", &name].contains(&&*class) { name } else { format!("{class}.{name}") };
        let result = if ["notrun", "disabled"].contains(&&*attribute(element, "status")) {
            TestStatus::Skip
        } else {
            TestStatus::Pass
        };
        let milliseconds = attribute(element, "time").parse().ok().map(|seconds: f64| seconds * 1000.0);
        Self { name, result, milliseconds, message: String::new(), is_in_cause: false }
    }

    fn end_as(&mut self, result: TestStatus, element: &BytesStart) {
        if self.result != TestStatus::Fail {
            (self.result, self.message) = (result, attribute(element, "message"));
            self.is_in_cause = self.message.is_empty();
        }
    }
}

fn attribute(element: &BytesStart, name: &str) -> String {
    let value = element.try_get_attribute(name).ok().flatten().and_then(|it| it.unescape_value().ok());
    value.unwrap_or_default().into()
}
