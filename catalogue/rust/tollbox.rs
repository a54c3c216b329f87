//! Function mode for Rust: converts between JSON and the types that inference finds for the function.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, LinkedList, VecDeque};
use std::fmt::{Debug, Write as _};
use std::hash::Hash;
use std::io::Write as _;
use std::{cell::RefCell, rc::Rc};

mod json;
use json::quote;
pub use json::Json;

pub type Converted<T> = Result<T, String>;

#[diagnostic::on_unimplemented(message = "JSON cannot be converted to `{Self}`, the type of this parameter")]
pub trait Decode: Sized {
    fn decode(json: &Json) -> Converted<Self>;
}

#[diagnostic::on_unimplemented(message = "the result holds a `{Self}`, which cannot be converted to JSON")]
pub trait Encode {
    fn encode(&self) -> String;
    /// What an absent one is written as.
    fn absent() -> &'static str {
        "null"
    }
}

fn record(key: &str, json: &str) {
    let file = std::fs::File::options().append(true).create(true).open("/tmp/.tollbox/record.jsonl");
    _ = file.and_then(|mut file| file.write_all(format!("{{\"{key}\":{json}}}\n").as_bytes()));
}

fn unfit(why: &str) -> ! {
    record("unfit", &quote(why));
    std::process::exit(0)
}

/// An error's kinds and message, as JSON.
struct Thrown(String);

impl Thrown {
    fn new(kinds: &[&str], message: &str) -> Self {
        Self(format!("{{\"types\":{},\"message\":{}}}", kinds.encode(), quote(message)))
    }
}

fn threw(kinds: &[&str], message: &str) -> ! {
    std::panic::resume_unwind(Box::new(Thrown::new(kinds, message)))
}

fn field<'a>(object: &'a Json, name: &str) -> &'a Json {
    let Json::Object(fields) = object else { unreachable!() };
    &fields.iter().find(|(key, _)| key == name).unwrap().1
}

/// `function` takes each case's `count` arguments, and gives its result as JSON.
pub fn run_cases(count: usize, mut function: impl FnMut(&[Json]) -> String) {
    let request = Json::parse(&std::fs::read_to_string("/tmp/.tollbox/order.json").unwrap_or_default());
    let (Json::Array(more), Json::Text(separator)) = (field(&request, "more"), field(&request, "separator")) else {
        unreachable!()
    };
    for case in std::iter::once(&request).chain(more) {
        let began = std::time::Instant::now();
        match field(case, "args") {
            Json::Array(arguments) if arguments.len() == count => call(|| function(arguments)),
            _ => unfit(&format!("The case has the wrong number of arguments: the function takes {count}.")),
        }
        if !more.is_empty() {
            print!("{separator}");
            _ = std::io::stdout().flush();
            eprint!("{separator}");
            record("took", &began.elapsed().as_micros().to_string());
        }
    }
}

pub fn argument<T: Decode>(json: &Json, name: &str) -> T {
    T::decode(json).unwrap_or_else(|fault| unfit(&format!("The parameter `{name}` {fault}.")))
}

fn call(function: impl FnOnce() -> String) {
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(function)).map_err(|panic| panic.downcast::<Thrown>()) {
        Ok(json) => record("returned", &json),
        Err(Ok(thrown)) => record("threw", &thrown.0),
        Err(Err(panic)) => {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            record("threw", &Thrown::new(&["panic"], message.unwrap_or_default()).0)
        }
    }
}

/// A design problem. `dispatch` takes a name in lower case with no underscores, and gives the call's result as JSON.
pub fn call_methods(calls: &[Json], mut dispatch: impl FnMut(&str, &[Json]) -> Option<String>) -> String {
    let [Json::Array(names), Json::Array(argument_lists)] = calls else { unreachable!() };
    let call_one = |pair: (&Json, &Json)| {
        let (Json::Text(name), Json::Array(given)) = pair else { unreachable!() };
        dispatch(&name.to_lowercase().replace('_', ""), given).unwrap_or_else(|| {
            unfit(&format!("The call of `{name}` finds nothing of that name that takes {} arguments.", given.len()))
        })
    };
    format!("[{}]", names.iter().zip(argument_lists).map(call_one).collect::<Vec<_>>().join(","))
}

/// With no runtime, a future has nothing to wait for but other threads.
pub fn block_on<T>(future: impl std::future::Future<Output = T>) -> T {
    struct Idle;
    impl std::task::Wake for Idle {
        fn wake(self: std::sync::Arc<Self>) {}
    }
    let (mut future, waker) = (Box::pin(future), std::sync::Arc::new(Idle).into());
    loop {
        if let std::task::Poll::Ready(value) = future.as_mut().poll(&mut std::task::Context::from_waker(&waker)) {
            return value;
        }
        std::thread::yield_now();
    }
}

fn needs<T>(what: &str) -> Converted<T> {
    Err(format!("needs {what} where it has the type {}", std::any::type_name::<T>()))
}

fn list<T: Encode>(items: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", items.into_iter().map(|item| item.encode()).collect::<Vec<_>>().join(","))
}

macro_rules! scalars {
    ($what:literal, $pattern:pat => $read:expr, $write:expr; $($type:ty)*) => {$(
        impl Decode for $type {
            fn decode(json: &Json) -> Converted<Self> {
                let $pattern = json else { return needs($what) };
                $read.parse().or_else(|_| needs($what))
            }
        }
        impl Encode for $type {
            fn encode(&self) -> String {
                $write(self)
            }
        }
    )*};
}

fn real(number: &impl Debug) -> String {
    let text = format!("{number:?}").replace("inf", "Infinity");
    if text.ends_with(char::is_alphabetic) {
        quote(&text)
    } else {
        text
    }
}

scalars!("an integer that fits", Json::Word(text) => text.trim_end_matches(".0"), ToString::to_string; i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);
scalars!("a number", (Json::Word(text) | Json::Text(text)) => text, real; f32 f64);
scalars!("true or false", Json::Word(text) => text, ToString::to_string; bool);
scalars!("one character", Json::Text(text) => text, |c: &char| quote(&c.to_string()); char);
scalars!("a string", Json::Text(text) => text, |text: &String| quote(text); String);

macro_rules! sequences {
    ($($type:ident $(: $($bound:path),+)? => $format:literal;)*) => {$(
        impl<T: Decode $($(+ $bound)+)?> Decode for $type<T> {
            fn decode(json: &Json) -> Converted<Self> {
                let Json::Array(items) = json else { return needs("an array") };
                items.iter().map(T::decode).collect()
            }
        }
        impl<T: Encode> Encode for $type<T> {
            fn encode(&self) -> String {
                format!($format, list(self))
            }
        }
    )*};
}

sequences! {
    Vec => "{}";
    VecDeque => "{}";
    LinkedList => "{}";
    HashSet: Eq, Hash => "{{\"\\u0000set\":{}}}";
    BTreeSet: Ord => "{{\"\\u0000set\":{}}}";
}

macro_rules! maps {
    ($($type:ident: $($bound:path),+;)*) => {$(
        impl<K: Decode $(+ $bound)+, V: Decode> Decode for $type<K, V> {
            fn decode(json: &Json) -> Converted<Self> {
                let Json::Object(fields) = json else { return needs("an object") };
                let key = |key: &String| K::decode(&Json::Text(key.clone())).or_else(|_| K::decode(&Json::Word(key.clone())));
                fields.iter().map(|(name, value)| Ok((key(name)?, V::decode(value)?))).collect()
            }
        }
        impl<K: Encode, V: Encode> Encode for $type<K, V> {
            fn encode(&self) -> String {
                let mut json = String::new();
                for (key, value) in self.iter().map(|(key, value)| (key.encode(), value.encode())) {
                    _ = write!(json, ",{}:{value}", if key.starts_with('"') { key } else { quote(&key) });
                }
                format!("{{{}}}", json.get(1..).unwrap_or_default())
            }
        }
    )*};
}

maps! {
    HashMap: Eq, Hash;
    BTreeMap: Ord;
}

macro_rules! tuples {
    ($(($($index:tt $type:ident)+))*) => {$(
        impl<$($type: Decode),+> Decode for ($($type,)+) {
            fn decode(json: &Json) -> Converted<Self> {
                match json {
                    Json::Array(items) if items.len() == [$($index),+].len() => Ok(($($type::decode(&items[$index])?,)+)),
                    _ => needs("an array of its own length"),
                }
            }
        }
        impl<$($type: Encode),+> Encode for ($($type,)+) {
            fn encode(&self) -> String {
                format!("[{}]", [$(self.$index.encode()),+].join(","))
            }
        }
    )*};
}

tuples!((0 A) (0 A 1 B) (0 A 1 B 2 C) (0 A 1 B 2 C 3 D) (0 A 1 B 2 C 3 D 4 E) (0 A 1 B 2 C 3 D 4 E 5 F));

/// A borrowed argument is leaked, so that the glue need not know what it borrows.
macro_rules! conversions {
    ($([$($generics:tt)*] $type:ty = $from:ty => $convert:expr;)*) => {$(
        impl<$($generics)*> Decode for $type {
            fn decode(json: &Json) -> Converted<Self> {
                <$from>::decode(json).map($convert)
            }
        }
    )*};
}

conversions! {
    [] &str = String => |text| &*Box::leak(text.into_boxed_str());
    [T: Decode] &[T] = Vec<T> => |items| &*items.leak();
    [T: Decode] &mut [T] = Vec<T> => |items| items.leak();
    [T: Decode] &T = T => |value| &*Box::leak(Box::new(value));
    [T: Decode] &mut T = T => |value| Box::leak(Box::new(value));
    [T: Decode] Box<T> = T => Box::new;
    [T: Decode] Rc<T> = T => Rc::new;
    [T: Decode] RefCell<T> = T => RefCell::new;
}

impl<T: Decode, const N: usize> Decode for [T; N] {
    fn decode(json: &Json) -> Converted<Self> {
        Vec::decode(json)?.try_into().or_else(|_| needs("an array of its own length"))
    }
}

impl<T: Decode> Decode for Option<T> {
    fn decode(json: &Json) -> Converted<Self> {
        match json {
            Json::Word(word) if word == "null" => Ok(None),
            // A list or a tree with no node.
            Json::Array(items) if items.is_empty() && std::any::type_name::<T>().contains("Node") => {
                Ok(T::decode(json).ok())
            }
            _ => T::decode(json).map(Some),
        }
    }
}

macro_rules! encodings {
    ($([$($generics:tt)*] $type:ty => |$value:ident| $encode:expr $(, like $inner:ty)?;)*) => {$(
        impl<$($generics)*> Encode for $type {
            fn encode(&self) -> String {
                let $value = self;
                $encode
            }
            $(fn absent() -> &'static str { <$inner>::absent() })?
        }
    )*};
}

encodings! {
    [] () => |_unit| "null".into();
    [] str => |text| quote(text);
    [] std::borrow::Cow<'_, str> => |text| quote(text);
    [T: Encode] [T] => |items| list(items);
    [T: Encode, const N: usize] [T; N] => |items| list(items);
    [T: Encode + ?Sized] &T => |value| T::encode(value), like T;
    [T: Encode + ?Sized] &mut T => |value| T::encode(value), like T;
    [T: Encode + ?Sized] Box<T> => |value| T::encode(value), like T;
    [T: Encode] Rc<T> => |value| T::encode(value), like T;
    [T: Encode] RefCell<T> => |value| T::encode(&value.borrow()), like T;
    [T: Encode] Option<T> => |value| value.as_ref().map_or(T::absent().into(), T::encode);
    [T: Encode, E: Debug] Result<T, E> => |result| result.as_ref().map_or_else(|error| failed(error), T::encode);
}

/// An `Err` goes by its type, its variant and the name `Err`.
fn failed<E: Debug>(error: &E) -> ! {
    let message = format!("{error:?}");
    let variant = message.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
    threw(&[std::any::type_name::<E>(), variant, "Err"], message.trim_matches('"'))
}
