//! Finds secrets in text and replaces them.
//!
//! Matching ignores line breaks, so that a value is found however an encoder or a terminal wrapped it.

use std::{borrow::Cow, fmt, ops::Range, sync::Arc};

use secrecy::{ExposeSecret, SecretString};

use crate::{
    forms,
    patterns::Patterns,
    rules::{is_line_break, is_maskable, trim},
};

pub const MASK: &str = "[masked]";

#[derive(Clone, Default)]
pub struct Masker(Option<Arc<Patterns>>);

impl Masker {
    /// Ignores values shorter than [`crate::MIN_VALUE_BYTES`].
    pub fn new(values: impl IntoIterator<Item = SecretString>) -> Self {
        let (mut whole, mut plain) = (Vec::new(), Vec::new());
        for value in values {
            let value = trim(value.expose_secret());
            if is_maskable(value) {
                whole.extend(forms::of(value).iter().map(|form| Unwrapped::new(form).bytes.into_owned()));
                plain.push(Unwrapped::new(value).bytes.into_owned());
            }
        }
        Self(Patterns::new(whole, plain).map(Arc::new))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.is_empty() {
            return Cow::Borrowed(text);
        }
        match self.spans(&Unwrapped::new(text)) {
            spans if spans.is_empty() => Cow::Borrowed(text),
            spans => Cow::Owned(replace(text, &spans, 0, text.len()).0),
        }
    }

    /// Every match, overlapping ones included, ordered by where it starts.
    fn spans(&self, text: &Unwrapped) -> Vec<Range<usize>> {
        let Some(patterns) = &self.0 else { return Vec::new() };
        let found = patterns.find(&text.bytes);
        let mut spans: Vec<_> = found.map(|at| text.offset(at.start)..text.offset(at.end - 1) + 1).collect();
        spans.sort_unstable_by_key(|span| span.start);
        spans
    }

    /// Where the longest tail begins that more text could turn into a match.
    fn open_tail(&self, text: &Unwrapped) -> Option<usize> {
        let patterns = self.0.as_ref()?;
        let mut starts = text.bytes.len().saturating_sub(patterns.longest)..text.bytes.len();
        starts.find(|start| patterns.continues(&text.bytes[*start..])).map(|start| text.offset(start))
    }
}

impl fmt::Debug for Masker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Masker").finish_non_exhaustive()
    }
}

/// Masks a text that arrives in pieces, with the same result as masking it whole.
#[derive(Default)]
pub struct StreamMasker {
    held: String,
    /// How much of `held` belongs to a match whose mask has already gone out.
    covered: usize,
}

impl StreamMasker {
    /// Returns all that is safe to show so far.
    pub fn push(&mut self, masker: &Masker, text: &str) -> String {
        self.held.push_str(text);
        let unwrapped = Unwrapped::new(&self.held);
        let cut = masker.open_tail(&unwrapped).unwrap_or(self.held.len());
        let (shown, end) = replace(&self.held, &masker.spans(&unwrapped), self.covered, cut);
        self.held.drain(..cut);
        self.covered = end - cut;
        shown
    }

    /// Ends the text and returns what was held back.
    pub fn flush(&mut self, masker: &Masker) -> String {
        let Self { held, covered } = std::mem::take(self);
        replace(&held, &masker.spans(&Unwrapped::new(&held)), covered, held.len()).0
    }
}

impl fmt::Debug for StreamMasker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamMasker").finish_non_exhaustive()
    }
}

/// Renders `text[done..cut]` with one mask for each run of overlapping spans. Also returns how far that
/// reached, which is past `cut` when a span straddles it.
fn replace(text: &str, spans: &[Range<usize>], mut done: usize, cut: usize) -> (String, usize) {
    let mut out = String::with_capacity(cut);
    for span in spans.iter().take_while(|span| span.start < cut) {
        if span.start >= done {
            out.extend([&text[done..span.start], MASK]);
        }
        done = done.max(span.end);
    }
    out.push_str(&text[done.min(cut)..cut]);
    (out, done.max(cut))
}

/// A text without its line breaks.
struct Unwrapped<'a> {
    bytes: Cow<'a, [u8]>,
    /// For each break, how many of `bytes` precede it.
    breaks: Vec<usize>,
}

impl<'a> Unwrapped<'a> {
    fn new(text: &'a str) -> Self {
        let mut lines = text.as_bytes().split(|byte| is_line_break(*byte));
        let mut bytes = Cow::Borrowed(lines.next().unwrap_or_default());
        let mut breaks = Vec::new();
        for line in lines {
            breaks.push(bytes.len());
            bytes.to_mut().extend_from_slice(line);
        }
        Self { bytes, breaks }
    }

    /// Where `bytes[index]` is in the original text.
    fn offset(&self, index: usize) -> usize {
        index + self.breaks.partition_point(|before| *before <= index)
    }
}
