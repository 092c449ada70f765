//! Spoils one field of a protobuf message, at any depth, without knowing its schema.

use prost::encoding::{decode_varint, encode_varint};
use rand::Rng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

#[derive(Clone)]
enum Value {
    Number(u64),
    Bytes(Vec<u8>),
}

/// `None` if the bytes are not a message of numbers and byte strings.
fn fields(mut bytes: &[u8]) -> Option<Vec<(u64, Value)>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let (key, number) = (
            decode_varint(&mut bytes).ok().filter(|key| *key >= 8)?,
            decode_varint(&mut bytes).ok()?,
        );
        fields.push(match key & 7 {
            0 => (key, Value::Number(number)),
            2 => (key, Value::Bytes(bytes.split_off(..usize::try_from(number).ok()?)?.to_vec())),
            _ => return None,
        });
    }
    Some(fields)
}

pub fn mutate(bytes: &[u8], rng: &mut StdRng) -> Vec<u8> {
    let Some(mut fields) = fields(bytes).filter(|fields| !fields.is_empty()) else {
        return (0..*[0, 1, 20, 33, 101, 1500].choose(rng).unwrap())
            .map(|_| rng.gen_range(0..128))
            .collect();
    };
    let position = rng.gen_range(0..fields.len());
    match (rng.gen_range(0..10), &mut fields[position].1) {
        (0 | 1, _) => _ = fields.remove(position),
        (2, _) => fields.extend(vec![fields[position].clone(); *[1, 11].choose(rng).unwrap()]),
        (3, Value::Bytes(_)) => fields.push((rng.gen_range(1..24) << 3, Value::Number(1))),
        (_, Value::Bytes(inner)) => *inner = mutate(inner, rng),
        (_, Value::Number(number)) => {
            let near = [number.wrapping_add(1), number.wrapping_sub(1), number.wrapping_neg()];
            *number = *[near, [0, 1, u64::MAX], [1 << 63, u64::MAX >> 1, u64::MAX - 1]]
                .concat()
                .choose(rng)
                .unwrap();
        }
    }
    let mut out = Vec::new();
    for (key, value) in fields {
        encode_varint(key, &mut out);
        match value {
            Value::Number(number) => encode_varint(number, &mut out),
            Value::Bytes(bytes) => {
                encode_varint(bytes.len() as u64, &mut out);
                out.extend(bytes);
            }
        }
    }
    out
}
