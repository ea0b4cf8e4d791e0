//! How much two texts have in common.

use std::sync::LazyLock;

use foldhash::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::words::Words;

/// FineWeb's settings for MinHash. Two texts are then found if they share 70% of their shingles in 56 cases of 100, at 80% in 92,
/// and at 90% always.
const SHINGLE_WORDS: usize = 5;
const BANDS: usize = 14;
const ROWS: usize = 8;
const HASHES: usize = BANDS * ROWS;

/// The factor and the addend that make each of the hash functions from one. They never change, and so nor does a result.
static PERMUTATIONS: LazyLock<[[u64; HASHES]; 2]> = LazyLock::new(|| {
    [&b"factor"[..], b"addend"]
        .map(|name| std::array::from_fn(|number| xxh3_64_with_seed(name, number as u64) | 1))
});

/// A hash of each word, without its case and its accents.
fn word_hashes(text: &str, takes_numbers_as_one: bool) -> Vec<u64> {
    let mut words = Words::of(text);
    let mut word = String::new();
    let mut hashes = Vec::new();
    while words.next_into(&mut word).is_some() {
        let is_any_number = takes_numbers_as_one && word.bytes().all(|byte| byte.is_ascii_digit());
        hashes.push(if is_any_number { 0 } else { xxh3_64(word.as_bytes()) });
    }
    hashes
}

fn hash_of<const COUNT: usize>(numbers: &[u64], seed: u64) -> u64 {
    let bytes: [[u8; 8]; COUNT] = std::array::from_fn(|at| numbers[at].to_le_bytes());
    xxh3_64_with_seed(bytes.as_flattened(), seed)
}

/// The hashes of a text's MinHash bands. Texts that share one are near-duplicates. A text too short for a shingle has none.
pub fn band_hashes(text: &str) -> Vec<u64> {
    let words = word_hashes(text, true);
    if words.len() < SHINGLE_WORDS {
        return Vec::new();
    }
    let [factors, addends] = &*PERMUTATIONS;
    let mut least = [u64::MAX; HASHES];
    for shingle in words.windows(SHINGLE_WORDS) {
        let hash = hash_of::<SHINGLE_WORDS>(shingle, 0);
        for number in 0..HASHES {
            least[number] =
                least[number].min(hash.wrapping_mul(factors[number]).wrapping_add(addends[number]));
        }
    }
    (0..).zip(least.chunks(ROWS)).map(|(band, rows)| hash_of::<ROWS>(rows, band)).collect()
}

/// The share of their pairs of neighbouring words that two texts have in common (Dice's coefficient), unless neither has a word.
pub fn similarity(one: &str, other: &str) -> Option<f64> {
    // The start and the end count as words, so that a text of one word has pairs.
    let pairs_of = |text: &str| -> Vec<[u64; 2]> {
        let words = word_hashes(text, false);
        if words.is_empty() {
            Vec::new()
        } else {
            [&[0], &words[..], &[0]].concat().windows(2).map(|pair| [pair[0], pair[1]]).collect()
        }
    };
    let first = pairs_of(one);
    let second = pairs_of(other);
    let mut unmatched = HashMap::<[u64; 2], usize>::default();
    first.iter().for_each(|&pair| *unmatched.entry(pair).or_default() += 1);
    let mut shared = 0;
    for pair in &second {
        if let Some(count @ 1..) = unmatched.get_mut(pair) {
            *count -= 1;
            shared += 1;
        }
    }
    let all = first.len() + second.len();
    (all > 0).then(|| 2.0 * f64::from(shared) / all as f64)
}
