//! Everything that the CLI prints passes through here, so that no text can steer the user's terminal.

mod plain;
mod table;

use std::{
    fmt::Display,
    io::{self, Write},
};

use anyhow::Result;
pub use plain::{Stripper, is_unsafe, one_line, spelled_out, strip};
use serde::Serialize;
use serde_json::ser::Formatter;
pub use table::table;
use tonic::Status;

use crate::client;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Human,
    Json,
}

impl Format {
    /// Prints a command's result, for scripts or for people.
    pub fn show(self, json: impl Serialize, human: impl Display) -> Result<()> {
        let mut stdout = io::stdout().lock();
        match self {
            Self::Json => write_json(&mut stdout, &json)?,
            Self::Human => writeln!(stdout, "{}", strip(&human.to_string()).trim_end_matches('\n'))?,
        }
        Ok(())
    }
}

/// Writes one line of JSON.
pub fn write_json(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, NoRawControls))?;
    out.write_all(b"\n")
}

/// JSON allows DEL and the C1 controls raw, but terminals obey them.
struct NoRawControls;

impl Formatter for NoRawControls {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, out: &mut W, mut text: &str) -> io::Result<()> {
        while let Some((at, unsafe_char)) = text.char_indices().find(|&(_, c)| plain::is_unsafe(c)) {
            write!(out, "{}\\u{:04x}", &text[..at], u32::from(unsafe_char))?;
            text = &text[at + unsafe_char.len_utf8()..];
        }
        out.write_all(text.as_bytes())
    }
}

/// A line on stderr.
pub fn note(text: impl Display) {
    // With stderr closed there is nobody left to tell.
    let _ = writeln!(io::stderr(), "{}", strip(&text.to_string()));
}

/// An error and its causes as one sentence, with each said once.
pub fn explain(error: &anyhow::Error) -> String {
    let mut text = String::new();
    for cause in error.chain() {
        let status = cause.downcast_ref::<Status>();
        let part = match status {
            Some(status) if client::is_lost(status) => {
                "the connection to the server broke; check it with `belay status`".to_owned()
            }
            Some(status) if status.message().is_empty() => status.code().description().to_owned(),
            Some(status) => status.message().to_owned(),
            None => cause.to_string(),
        };
        if !text.contains(&part) {
            text += if text.is_empty() { "" } else { ": " };
            text += &part;
        }
        if status.is_some() {
            break;
        }
    }
    text
}

/// Enough of an id to tell it from the others.
pub fn short(id: &str) -> &str {
    id.get(..8).unwrap_or(id)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn json_keeps_the_text_and_holds_no_raw_control(text in "[\\x00-\\xff\u{202e}🧗]{0,40}") {
            let mut line = Vec::new();
            write_json(&mut line, &text).unwrap();
            let line = String::from_utf8(line).unwrap();
            prop_assert!(!line.trim_end_matches('\n').contains(char::is_control), "{line:?}");
            prop_assert_eq!(serde_json::from_str::<String>(&line).unwrap(), text);
        }
    }
}
