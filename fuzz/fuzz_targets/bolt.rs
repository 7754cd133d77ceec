//! Reads any bytes as Bolt requests, which may not panic, and whose parameters must survive being
//! written and read again: `cargo fuzz run --sanitizer none bolt`.

#![no_main]

#[allow(unused)]
#[path = "../../cli/src/serve/bolt/message/mod.rs"]
mod message;

use message::{Request, read_message, tag, write_message};
use quipu::{Parameters, Value};

fn run_with(parameters: Parameters) -> Vec<u8> {
    let mut bytes = Vec::new();
    let fields = ["".into(), Value::Map(parameters), Parameters::new().into()];
    write_message(&mut bytes, tag::RUN, &fields);
    bytes
}

fn check(message: &[u8]) {
    if let Ok(Request::Run { parameters, .. }) = Request::parse(message) {
        let written = run_with(parameters);
        let again = Request::parse(&read_message(&mut &written[..], usize::MAX).unwrap());
        let Ok(Request::Run { parameters, .. }) = again else {
            panic!("{again:?}");
        };
        // As bytes, since NaN differs from itself.
        assert_eq!(run_with(parameters), written);
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // As one parameter's value, as one message, and as a stream of chunks.
    check(&[b"\xB3\x10\x80\xA1\x80", bytes, b"\xA0"].concat());
    check(bytes);
    let mut stream = bytes;
    while let Ok(message) = read_message(&mut stream, 1 << 10) {
        check(&message);
    }
});
