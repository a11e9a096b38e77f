#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| kinlog::fuzzing::frame(input));
