//! Makes untrusted text safe to print on a terminal.

use anstyle_parse::{Parser, Perform};

/// Controls that move the cursor or start a sequence, and the marks that reorder text on screen.
pub fn is_unsafe(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t'))
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Drops escape sequences and control characters from a stream, wherever it is cut into pieces.
#[derive(Default)]
pub struct Stripper(Parser);

impl Stripper {
    pub fn strip(&mut self, text: &str) -> String {
        let mut kept = Kept(String::with_capacity(text.len()));
        for byte in text.bytes() {
            // A sequence that never ends hides no more than its own line.
            if byte == b'\n' {
                *self = Self::default();
            }
            self.0.advance(&mut kept, byte);
        }
        kept.0
    }
}

struct Kept(String);

impl Perform for Kept {
    fn print(&mut self, c: char) {
        if !is_unsafe(c) {
            self.0.push(c);
        }
    }

    fn execute(&mut self, byte: u8) {
        if byte.is_ascii() {
            self.print(byte.into());
        }
    }
}

pub fn strip(text: &str) -> String {
    Stripper::default().strip(text)
}

pub fn one_line(text: &str) -> String {
    strip(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// For what a person approves or reviews, where stripping a sequence could hide a part of it.
pub fn spelled_out(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn sequences_go_whole_and_text_stays() {
        let text = "\x1b[31mré\x1b[0md\x1b]0;title\x07\t🧗\r\n\x1b]52;never ends\nnext\x08\u{9b}\x7f";
        assert_eq!(strip(text), "réd\t🧗\n\nnext");
    }

    #[test]
    fn a_command_hidden_in_a_sequence_is_shown() {
        assert_eq!(spelled_out("ls \x1b]0; rm x \x07"), r"ls \u{1b}]0; rm x \u{7}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn where_a_stream_is_cut_makes_no_difference(
            pieces in prop::collection::vec("[\\x1b\\[\\]P\\\\0-9;mé\\x07\\n\\r\u{9b}\u{9c}🧗]{0,6}", 0..10),
        ) {
            let mut stripper = Stripper::default();
            let streamed: String = pieces.iter().map(|piece| stripper.strip(piece)).collect();
            prop_assert!(!streamed.contains(is_unsafe), "{streamed:?}");
            prop_assert_eq!(streamed, strip(&pieces.concat()));
        }
    }
}
