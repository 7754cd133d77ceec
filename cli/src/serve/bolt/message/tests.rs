//! Messages against the bytes that the PackStream and Bolt specifications give.

use jiff::civil::{date, time};
use quipu::Value;
use quipu::cypher::{DateTime, Duration, Node, Path, Relationship};

use super::unpack::unpack;
use super::*;

fn hex(text: &str) -> Vec<u8> {
    let byte = |digits| u8::from_str_radix(digits, 16).unwrap();
    text.split_whitespace().map(byte).collect()
}

fn packed(value: &Value) -> Vec<u8> {
    let mut out = Vec::new();
    write_message(&mut out, tag::SUCCESS, std::slice::from_ref(value));
    read_message(&mut &out[..], usize::MAX).unwrap()[2..].to_vec()
}

fn unpacked(bytes: &[u8]) -> Result<Value, Refusal> {
    Ok(unpack(&[&[0xB1, tag::SUCCESS], bytes].concat())?
        .1
        .remove(0))
}

#[test]
fn values_have_the_specified_bytes() {
    let moment = |zone: Option<&str>| DateTime {
        local: date(1970, 1, 1).at(2, 15, 0, 42),
        offset: 3600,
        zone: zone.map(str::to_owned),
    };
    let cases: [(Value, &str); 18] = [
        (Value::Null, "C0"),
        (true.into(), "C3"),
        ((-16).into(), "F0"),
        ((-17).into(), "C8 EF"),
        (128.into(), "C9 00 80"),
        ((-32_769).into(), "CA FF FF 7F FF"),
        (i64::MIN.into(), "CB 80 00 00 00 00 00 00 00"),
        (1.23.into(), "C1 3F F3 AE 14 7A E1 47 AE"),
        (Value::Bytes(vec![1, 2, 3]), "CC 03 01 02 03"),
        ("é".into(), "82 C3 A9"),
        (vec![1, 2, 3].into(), "93 01 02 03"),
        (serde_json::json!({"a": {}}).into(), "A1 81 61 A0"),
        (date(1969, 12, 31).into(), "B1 44 FF"),
        (Value::Time(time(0, 0, 0, 7), -60), "B2 54 07 C8 C4"),
        (date(1969, 12, 31).at(23, 59, 59, 1).into(), "B2 64 FF 01"),
        (moment(None).into(), "B3 49 C9 11 94 2A C9 0E 10"),
        (
            moment(Some("Europe/Paris")).into(),
            "B3 69 C9 11 94 2A 8C 45 75 72 6F 70 65 2F 50 61 72 69 73",
        ),
        (Duration::default().into(), "B4 45 00 00 00 00"),
    ];
    for (value, bytes) in cases {
        assert_eq!(packed(&value), hex(bytes), "{value}");
        assert_eq!(unpacked(&hex(bytes)), Ok(value));
    }
}

#[test]
fn sizes_on_both_sides_of_each_boundary_come_back() {
    for size in [0, 15, 16, 255, 256, 65_530, 65_535, 65_536, 140_000] {
        let map = (0..size.min(300)).map(|key| (key.to_string(), Value::Null));
        for value in [
            "x".repeat(size).into(),
            Value::Bytes(vec![7; size]),
            vec![1; size].into(),
            Value::Map(map.collect()),
        ] {
            assert!(unpacked(&packed(&value)) == Ok(value), "{size}");
        }
    }
}

#[test]
fn a_path_lists_each_node_once_and_signs_its_steps() {
    let node = |id| Node {
        id,
        labels: Vec::new(),
        properties: Default::default(),
    };
    let relationship = |id| Relationship {
        id,
        type_name: "T".to_owned(),
        start: 4,
        end: 5,
        properties: Default::default(),
    };
    let path = Path {
        nodes: vec![node(4), node(5), node(4)],
        relationships: vec![relationship(8), relationship(9)],
    };
    let expected = "B3 50  92 B4 4E 04 90 A0 82 6E 34  B4 4E 05 90 A0 82 6E 35
        92 B4 72 08 81 54 A0 82 72 38  B4 72 09 81 54 A0 82 72 39  94 01 01 FE 00";
    assert_eq!(packed(&path.into()), hex(expected));
}

#[test]
fn broken_values_are_malformed_and_foreign_ones_unsupported() {
    let deep = format!("{} 01", "91 ".repeat(501));
    let broken = [
        "",
        "C4",
        "CF",
        "DB",
        "C9 00",
        "81 FF",
        "A1 01 01",
        "01 01",
        "D6 7F FF FF FF 01",
        "B1 44 80",
        "B0 4E",
        &deep,
    ];
    let thread = std::thread::Builder::new().stack_size(8 << 20);
    std::thread::scope(|scope| {
        let check = || {
            for bytes in broken {
                let outcome = unpacked(&hex(bytes));
                assert!(matches!(outcome, Err(Refusal::Malformed(_))), "{bytes}");
            }
        };
        thread.spawn_scoped(scope, check).unwrap();
    });
    for bytes in ["B3 58 01 01 01", "B1 44 CA 7F 00 00 00", "B1 74 FF"] {
        let outcome = unpacked(&hex(bytes));
        assert!(matches!(outcome, Err(Refusal::Unsupported(_))), "{bytes}");
    }
}

#[test]
fn a_negative_duration_gets_positive_nanoseconds() {
    let Ok(Value::Duration(span)) = unpacked(&hex("B4 45 00 00 00 FF")) else {
        panic!("not a duration");
    };
    assert_eq!((span.seconds, span.nanos), (-1, 999_999_999));
}

#[test]
fn chunks_are_joined_within_the_limit() {
    let bytes = hex("00 00  00 01 B0  00 01 0F  00 00");
    let message = read_message(&mut &bytes[..], 2).unwrap();
    assert!(Request::is_reset(&message));
    assert_eq!(Request::parse(&message), Ok(Request::Reset));
    let error = read_message(&mut &bytes[..], 1).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::InvalidData);
}
