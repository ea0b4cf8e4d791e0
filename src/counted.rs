//! Numbers in sentences.

/// A count with its noun, such as "1 file" or "12,345 files".
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{} {}", indicatif::HumanCount(count), if count == 1 { one } else { many })
}
