#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| tollbox_engine::fuzz::record(input));
