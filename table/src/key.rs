//! Values as bytes that sort as the values do: null first, then numbers by their size, then texts.

use serde_json::Value;

const NULL: u8 = 0;
const INTEGER: u8 = 1;
const TEXT: u8 = 2;
/// Any other value, as its JSON.
const JSON: u8 = 3;

/// Ends a text. A zero within the text is followed by [`ESCAPED`] instead.
const END: [u8; 2] = [0, 0];
const ESCAPED: u8 = 1;

/// Adds a value to a key. No key starts with another that has as many values. An empty text counts as null.
pub fn push_key(key: &mut Vec<u8>, value: &Value) {
    if let Some(number) = value.as_i64() {
        key.push(INTEGER);
        key.extend_from_slice(&(number ^ i64::MIN).to_be_bytes());
        return;
    }
    match value {
        Value::Null => key.push(NULL),
        Value::String(text) => push_text_key(key, text),
        other => push_ended(key, JSON, &other.to_string()),
    }
}

/// The same for a text.
pub fn push_text_key(key: &mut Vec<u8>, text: &str) {
    if text.is_empty() { key.push(NULL) } else { push_ended(key, TEXT, text) }
}

fn push_ended(key: &mut Vec<u8>, tag: u8, text: &str) {
    key.push(tag);
    for part in text.split_inclusive('\0') {
        key.extend_from_slice(part.as_bytes());
        if part.ends_with('\0') {
            key.push(ESCAPED);
        }
    }
    key.extend_from_slice(&END);
}

/// The values that a key was made of.
pub fn values_of_key(mut key: &[u8]) -> Vec<Value> {
    let mut values = Vec::new();
    while let Some((&tag, rest)) = key.split_first() {
        let value;
        (value, key) = match (tag, rest.split_first_chunk()) {
            (INTEGER, Some((number, rest))) => ((i64::from_be_bytes(*number) ^ i64::MIN).into(), rest),
            (TEXT | JSON, _) => {
                let length = rest.windows(END.len()).position(|pair| pair == END).unwrap_or(rest.len());
                let text = String::from_utf8_lossy(&rest[..length]).replace("\0\u{1}", "\0");
                let value = if tag == TEXT { text.into() } else { text.parse().unwrap_or_default() };
                (value, rest.get(length + END.len()..).unwrap_or_default())
            }
            _ => (Value::Null, rest),
        };
        values.push(value);
    }
    values
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_sort_as_their_values_and_give_them_back() {
        let values = json!([null, -9998, -1, 0, 200, "\0", "\0\0", "\0\u{1}", "a", "a\0", "ab", ["x"], true]);
        let values = values.as_array().unwrap();
        let pairs: Vec<Vec<Value>> = values
            .iter()
            .flat_map(|one| values.iter().map(move |other| vec![one.clone(), other.clone()]))
            .collect();
        let key_of = |pair: &Vec<Value>| {
            let mut key = Vec::new();
            pair.iter().for_each(|value| push_key(&mut key, value));
            key
        };
        let keys: Vec<Vec<u8>> = pairs.iter().map(key_of).collect();
        assert!(keys.is_sorted());
        assert_eq!(keys.iter().map(|key| values_of_key(key)).collect::<Vec<_>>(), pairs);
    }
}
