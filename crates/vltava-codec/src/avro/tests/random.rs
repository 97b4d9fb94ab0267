//! Seeded schemas, values and damage.

use fastrand::Rng;

use super::*;

/// Few names and types, so that two random schemas are often alike.
fn any_schema(random: &mut Rng, depth: usize, path: &str) -> Value {
    let leaves = ["null", "boolean", "int", "long", "double", "string"];
    match random.usize(..if depth == 0 { 9 } else { 16 }) {
        leaf @ 0..6 => json!(leaves[leaf]),
        6 => decimal(random.usize(20..22), 2),
        7 => logical("long", ["timestamp-millis", "timestamp-micros"][random.usize(..2)]),
        8 => symbols(&format!("{path}.E"), &["A", "B", "C"][random.usize(..3)..]),
        9 => array(any_schema(random, depth - 1, path)),
        10 => map(any_schema(random, depth - 1, path)),
        11 | 12 => match any_schema(random, depth - 1, path) {
            other if other.is_array() || other == "null" => other,
            other if random.bool() => json!(["null", other]),
            other => json!([other, "null"]),
        },
        _ => {
            let mut names = ["a", "b", "c"];
            random.shuffle(&mut names);
            let fields = names[random.usize(..2)..].iter().map(|name| {
                let of = any_schema(random, depth - 1, &format!("{path}.{name}"));
                let field = json!({"name": name, "type": of});
                if of.is_array() { with(field, "default", Value::Null) } else { field }
            });
            record(&format!("{path}.R"), fields.collect())
        }
    }
}

/// A whole schema. The record keeps `bytes` from being outermost, where the framing would drop its length.
fn any_record(random: &mut Rng, depth: usize, namespace: &str) -> Value {
    record("Whole", json!({"value": any_schema(random, depth, namespace)}))
}

fn any_value(random: &mut Rng, of: &Value) -> Value {
    if let Value::Array(branches) = of {
        let branch = &branches[random.usize(..branches.len())];
        return any_value(random, branch);
    }
    let length = random.usize(..3);
    match of.get("type").unwrap_or(of).as_str().unwrap() {
        "null" => json!(null),
        "boolean" => json!(random.bool()),
        "int" => json!(random.i32(..) >> random.u32(..32)),
        "long" => json!(random.i64(..) >> random.u32(12..64)),
        "double" => json!(f64::from(random.i16(..)) / 4.0),
        "string" => (0..length).map(|_| random.char(..)).collect::<String>().into(),
        "bytes" => json!(format!("{}.{:02}", random.i64(..) >> 8, random.u8(..100))),
        "enum" => random.choice(of["symbols"].as_array().unwrap()).unwrap().clone(),
        "array" => (0..length).map(|_| any_value(random, &of["items"])).collect(),
        "map" => (0..length).map(|key| (key.to_string(), any_value(random, &of["values"]))).collect(),
        _ => (of["fields"].as_array().unwrap().iter())
            .map(|field| (field["name"].as_str().unwrap(), any_value(random, &field["type"])))
            .collect(),
    }
}

fn damage(random: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.usize(..3));
        let patch = if random.bool() { vec![random.u8(..)] } else { long(random.i64(..) >> random.u32(..64)) };
        bytes.splice(start..end, patch);
    }
    bytes
}

#[test]
fn serde_and_json_agree_and_give_the_value_back() {
    for seed in 0..500 {
        let random = &mut Rng::with_seed(seed);
        let of = any_record(random, 3, "n");
        let value = any_value(random, &of);
        let bytes = from_json(&of, &value).unwrap();
        assert_eq!(to_json(&of, &bytes).unwrap().parse::<Value>().unwrap(), value, "seed {seed}");
        check(&of, value, &bytes);
    }
}

#[test]
fn there_are_obstacles_exactly_when_some_value_cannot_be_read() {
    let mut compatible = 0;
    for seed in 0..1500 {
        let random = &mut Rng::with_seed(seed);
        let (written, reader) = (any_record(random, 1, "m"), any_record(random, 1, "n"));
        let all_read = (0..40).all(|_| {
            let bytes = from_json(&written, &any_value(random, &written)).unwrap();
            translate(&written, &reader, &bytes).map(|bytes| to_json(&reader, &bytes).unwrap()).is_ok()
        });
        assert_eq!(obstacles(&written, &reader).is_empty(), all_read, "{written} as {reader}");
        compatible += usize::from(all_read);
    }
    assert!(compatible > 100, "{compatible}");
}

#[test]
fn damage_to_values_and_schemas_never_panics() {
    let mut refusals = 0;
    for seed in 0..500 {
        let random = &mut Rng::with_seed(seed);
        let of = any_record(random, 3, "n");
        let other = any_record(&mut Rng::with_seed(seed), 3, "m");
        let bytes = from_json(&of, &any_value(random, &of)).unwrap();
        for _ in 0..5 {
            let bytes = damage(random, &bytes);
            let printed = to_json(&of, &bytes);
            assert_eq!(decode::<Value>(&of, &bytes).is_ok(), printed.is_ok(), "seed {seed}");
            assert!(translate(&of, &other, &bytes).is_ok() || printed.is_err(), "seed {seed}");
            refusals += usize::from(printed.is_err());

            let damaged = Schema::avro(&String::from_utf8_lossy(&damage(random, of.to_string().as_bytes())));
            if let Ok(normal) = damaged.normalized() {
                assert_eq!(Schema::avro(&normal).obstacles_to_reading(&damaged).unwrap(), [""; 0], "seed {seed}");
            }
            drop(read_framed::<Person>(&damaged, &bytes));
            drop(read_framed::<Person>(&Person::schema(), &bytes));
        }
    }
    assert!(refusals > 1000, "{refusals}");
}
