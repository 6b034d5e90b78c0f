//! Fuzzing on stable Rust: a few small edits to a real sample reach much deeper into a parser than noise does, and
//! proptest shrinks a failure to the edit that matters.

use std::ops::Range;

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::RngSeed,
};

/// What trips parsers of any language: multi-byte and control characters, odd white space, and extreme numbers.
const AWKWARD: &str = "é|İ|🧗|\0|\u{1b}|\r|\r\n|\n|\n\n|\t| |  |\u{a0}|\u{85}|\u{2028}|\u{feff}|0|-1|65536|1e999|\
    18446744073709551616";

/// The same cases on every run. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` override these.
pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

#[derive(Debug, Clone)]
pub struct Edit {
    at: Index,
    /// The bytes from there that it applies to.
    length: usize,
    change: Change,
}

#[derive(Debug, Clone)]
enum Change {
    Replace(String),
    Repeat(usize),
    CopyTo(Index),
    CutOff,
}

/// `syntax` has the language's own tokens, with spaces between them.
pub fn edits(syntax: &'static str) -> impl Strategy<Value = Vec<Edit>> {
    let token = |tokens: Vec<&'static str>| select(tokens).prop_map(|token| Change::Replace(token.into()));
    let change = prop_oneof![
        8 => token(syntax.split(' ').collect()),
        3 => token(AWKWARD.split('|').collect()),
        3 => Just(Change::Replace(String::new())),
        2 => (2..24_usize).prop_map(Change::Repeat),
        2 => any::<Index>().prop_map(Change::CopyTo),
        1 => Just(Change::CutOff),
    ];
    let length = prop_oneof![2 => Just(0), 2 => 1..4_usize, 1 => 4..40_usize];
    vec((any::<Index>(), length, change).prop_map(|(at, length, change)| Edit { at, length, change }), 1..6)
}

pub fn apply(edits: &[Edit], text: &mut String) {
    for Edit { at, length, change } in edits {
        let place = |at: &Index| text.floor_char_boundary(at.index(text.len() + 1));
        let span: Range<usize> = place(at)..text.floor_char_boundary(place(at) + length);
        let piece = &text[span.clone()];
        let (span, new) = match change {
            Change::Replace(token) => (span, token.clone()),
            Change::Repeat(times) => (span, piece.repeat(*times)),
            Change::CopyTo(to) => (place(to)..place(to), piece.to_owned()),
            Change::CutOff => (span.start..text.len(), String::new()),
        };
        text.replace_range(span, &new);
    }
}

/// One of `samples`, after a few edits.
pub fn mutated(samples: Vec<String>, syntax: &'static str) -> impl Strategy<Value = String> {
    (select(samples), edits(syntax)).prop_map(|(mut text, edits)| {
        apply(&edits, &mut text);
        text
    })
}

/// The tokens of YAML, for [`mutated`].
pub const YAML: &str =
    ": - --- ... ? , [ ] { } ' \" \\ # | > |+ >- &a *a << ! !!str % @ ` ~ null true * ** / ..";
