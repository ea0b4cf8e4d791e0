#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| warcstore_fuzz::users_files::rules(bytes));
