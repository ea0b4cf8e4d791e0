//! Searching a body of any size for a regular expression.

use std::io::{self, Read};

use regex::bytes::Regex;
use regex_automata::hybrid::dfa::DFA;
use regex_automata::nfa::thompson;
use regex_automata::util::{start, syntax};
use warcstore_format::{Data, Error, Result};

use crate::capture::{Capture, CaptureProse, CaptureRecords};

pub(crate) struct Pattern(Regex);

pub(crate) fn invalid_regex(regex: &str, error: &regex::Error) -> Error {
    let error = error.to_string();
    let reason = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
    Error::InvalidArgument(format!(
        "{regex:?} is not a regular expression ({reason}); \
         put a backslash before any of ( ) [ ] {{ }} . * + ? to match it as it is"
    ))
}

impl Pattern {
    pub fn new(regex: &str) -> Result<Pattern> {
        Regex::new(regex).map(Pattern).map_err(|error| invalid_regex(regex, &error))
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub fn is_in(&self, body: &[u8]) -> bool {
        self.0.is_match(body)
    }

    pub fn is_in_body_of(&self, capture: &Capture) -> Result<bool> {
        capture.tolerating_damage(|| match capture.body_data()? {
            None => Ok(false),
            Some(Data::Whole(body)) => Ok(self.is_in(&body)),
            Some(Data::Streamed(mut body)) => {
                self.is_in_stream(&mut body).map_err(|error| capture.body_failure(error))
            }
        })
    }

    /// Runs an automaton over the stream, so that a match is found however far it stretches.
    pub fn is_in_stream(&self, body: &mut dyn Read) -> io::Result<bool> {
        let unsupported = |_: &dyn std::error::Error| {
            let reason =
                "the body is too large to search with this pattern; write (?-u:\\b) for a word boundary";
            io::Error::new(io::ErrorKind::InvalidData, reason)
        };
        let automaton = DFA::builder()
            .configure(DFA::config().unicode_word_boundary(true).skip_cache_capacity_check(true))
            .syntax(syntax::Config::new().utf8(false))
            .thompson(thompson::Config::new().utf8(false))
            .build(self.as_str())
            .map_err(|error| unsupported(&error))?;
        let mut cache = automaton.create_cache();
        let mut state =
            automaton.start_state(&mut cache, &start::Config::new()).map_err(|error| unsupported(&error))?;
        let mut buffer = vec![0; 256 << 10];
        while let count @ 1.. = body.read(&mut buffer)? {
            for &byte in &buffer[..count] {
                state = automaton.next_state(&mut cache, state, byte).map_err(|error| unsupported(&error))?;
                if state.is_quit() {
                    return Err(unsupported(&std::fmt::Error));
                } else if state.is_match() || state.is_dead() {
                    return Ok(state.is_match());
                }
            }
        }
        Ok(automaton.next_eoi_state(&mut cache, state).map_err(|error| unsupported(&error))?.is_match())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_matches_as_a_buffer_does() {
        let body = [&b"start \xff"[..], &[b'x'; 600_000], b" end"].concat();
        for regex in ["^start", "^x", "(?s-u)start.*end$", "end$", "x$", "(?i)X END", "absent", ""] {
            let pattern = Pattern::new(regex).unwrap();
            assert_eq!(pattern.is_in_stream(&mut &body[..]).unwrap(), pattern.is_in(&body), "{regex}");
        }
    }
}
