//! Gets each message through the program's prompt. Keys that arrive together are not always taken in order, so each
//! step waits until the program has drawn, and only its hook says that a message arrived.

use std::collections::VecDeque;

use super::{
    control::{BACKSPACE, ESCAPE, STASH, SUBMIT, paste},
    files::{Activity, Status},
};
use crate::protocol::Effects;

/// Ends a draft that is put aside. Stashing an empty prompt would bring an older draft back instead.
pub const DRAFT_MARK: char = '⎌';

const QUIET_MS: u64 = 25;
const LONGEST_PAUSE_MS: u64 = 500;
/// A dialog that is gone sooner is one that a hook answered.
const DIALOG_MS: u64 = 1000;
/// Two Escapes in quick succession clear the draft, and any earlier key may have been the first.
const BEFORE_ESCAPE_MS: u64 = 1500;
/// Doubles each time. A submit is ignored while a paste is taken in, or when invisible characters were removed.
const RESUBMIT_MS: u64 = 300;
const SUBMITS: u32 = 6;
const ROUNDS: u32 = 3;

/// A longer paste, or one of more lines, reaches the model as quoted matter and not as the person's words.
const PIECE_BYTES: usize = 400;
/// A paste that is an image's path would attach that file, past the gate.
const IMAGES: [&str; 5] = ["png", "jpg", "jpeg", "gif", "webp"];
/// The Hangul fillers.
const BLANK_LETTERS: [char; 4] = ['\u{115f}', '\u{1160}', '\u{3164}', '\u{ffa0}'];

#[derive(Default, Clone, Copy, PartialEq, PartialOrd)]
enum Prompt {
    #[default]
    Empty,
    MayHoldDraft,
    /// A person may have left another view in front of it.
    MayBeHidden,
}

struct Message {
    text: String,
    steps: VecDeque<String>,
    submits: u32,
    rounds: u32,
}

#[derive(Default)]
pub struct Typist {
    queue: VecDeque<String>,
    current: Option<Message>,
    prompt: Prompt,
    /// A person's keys, held back while a message is typed.
    held: String,
    used: bool,
    sent_at: u64,
    drawn_at: u64,
}

/// The program would not take a message.
pub struct Stuck;

impl Typist {
    pub fn add(&mut self, text: &str) {
        self.queue.push_back(as_words(text));
    }

    pub fn has_work(&self) -> bool {
        self.is_typing() || !self.queue.is_empty()
    }

    pub fn is_typing(&self) -> bool {
        self.current.is_some()
    }

    /// Whether a person has pressed a key since the last message.
    pub fn was_used(&self) -> bool {
        self.used
    }

    pub fn held_bytes(&self) -> usize {
        self.held.len()
    }

    pub fn drop_queue(&mut self) {
        self.queue.clear();
    }

    /// A message that is interrupted early returns to the prompt.
    pub fn expect_draft(&mut self) {
        if self.prompt == Prompt::Empty {
            self.prompt = Prompt::MayHoldDraft;
        }
    }

    pub fn saw_drawing(&mut self, now: u64) {
        self.drawn_at = now;
    }

    pub fn pass_keys(&mut self, commands: &str, now: u64, effects: &mut Effects) {
        self.held += commands;
        if !self.is_typing() && !self.held.is_empty() {
            (self.prompt, self.used, self.sent_at) = (Prompt::MayBeHidden, true, now);
            effects.input.extend(std::mem::take(&mut self.held).bytes());
        }
    }

    pub fn begin_next(&mut self, status: &Status) {
        if !self.is_typing()
            && let Some(text) = self.queue.pop_front()
        {
            self.current = Some(Message { text, steps: VecDeque::new(), submits: 0, rounds: 0 });
            self.plan(self.prompt, status);
        }
    }

    fn plan(&mut self, prompt: Prompt, status: &Status) {
        let Some(message) = &mut self.current else { return };
        (self.prompt, message.submits) = (prompt, 0);
        message.steps.clear();
        // While the agent works, Escape would interrupt it.
        if prompt == Prompt::MayBeHidden && status.activity == Activity::Idle {
            message.steps.push_back(ESCAPE.into());
        }
        if prompt >= Prompt::MayHoldDraft {
            message.steps.extend([paste(&DRAFT_MARK.to_string()), STASH.into()]);
        }
        message.steps.push_back(pieces(&message.text).into_iter().map(paste).collect());
    }

    pub fn advance(&mut self, status: &Status, now: u64, effects: &mut Effects) -> Result<(), Stuck> {
        let Some(message) = &mut self.current else { return Ok(()) };
        let waited = now.saturating_sub(self.sent_at);
        let has_settled = self.drawn_at > self.sent_at && now.saturating_sub(self.drawn_at) >= QUIET_MS;
        let is_due = match message.submits {
            0 if message.steps.front().is_some_and(|step| step == ESCAPE) => waited >= BEFORE_ESCAPE_MS,
            0 => has_settled || waited >= LONGEST_PAUSE_MS,
            submits => waited >= RESUBMIT_MS << (submits - 1),
        };
        let command = if status.activity == Activity::Dialog {
            if waited.min(now.saturating_sub(status.since)) < DIALOG_MS {
                return Ok(());
            }
            self.plan(Prompt::MayHoldDraft, status);
            ESCAPE.into()
        } else if !is_due {
            return Ok(());
        } else if let Some(step) = message.steps.pop_front() {
            step
        } else if message.submits < SUBMITS {
            message.submits += 1;
            SUBMIT.into()
        } else {
            message.rounds += u32::from(status.activity == Activity::Idle);
            if message.rounds == ROUNDS {
                (self.current, self.queue) = (None, VecDeque::new());
                return Err(Stuck);
            }
            self.plan(Prompt::MayBeHidden, status);
            return Ok(());
        };
        self.sent_at = now;
        effects.input.extend(command.bytes());
        Ok(())
    }

    /// Whether a prompt that the program reports is the message in hand.
    pub fn confirm(&mut self, prompt: &str, status: &Status, now: u64, effects: &mut Effects) -> bool {
        if !self.current.as_ref().is_some_and(|message| message.submits > 0 && carries(prompt, &message.text))
        {
            return false;
        }
        if prompt.contains(DRAFT_MARK) {
            self.plan(Prompt::MayHoldDraft, status);
            return false;
        }
        (self.current, self.used) = (None, false);
        if self.prompt >= Prompt::MayHoldDraft {
            (self.prompt, self.sent_at) = (Prompt::MayHoldDraft, now);
            effects.input.extend(BACKSPACE.bytes());
        }
        true
    }
}

/// The program changes tabs, drops invisible characters, and in a small window puts tags around what is pasted.
fn carries(prompt: &str, text: &str) -> bool {
    let mut reported = prompt.chars();
    text.chars().filter(char::is_ascii_alphanumeric).all(|letter| reported.any(|other| other == letter))
}

/// Without what the program would take for keys, a command of its own or a shell command.
pub fn as_words(text: &str) -> String {
    let is_text = |&c: &char| (!c.is_control() || matches!(c, '\n' | '\t')) && c != DRAFT_MARK;
    let text: String = text.chars().filter(is_text).collect();
    let text = text.trim();
    // What is invisible is dropped, and could hide a sign behind it.
    let first =
        text.chars().find(|c| c.is_ascii_graphic() || (c.is_alphanumeric() && !BLANK_LETTERS.contains(c)));
    let is_command = text.is_empty()
        || matches!(first, Some('/' | '!' | '?' | '&' | ':'))
        || ["exit", "quit"].iter().any(|word| text.eq_ignore_ascii_case(word));
    // The space closes any list of completions.
    format!("{}{text} ", if is_command { "Message: " } else { "" })
}

pub fn pieces(mut text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let most = text.ceil_char_boundary(PIECE_BYTES);
        let is_image = |rest: &str| {
            IMAGES
                .iter()
                .any(|kind| rest.get(..kind.len()).is_some_and(|start| start.eq_ignore_ascii_case(kind)))
        };
        let cut = text[..most]
            .match_indices(['\n', '.'])
            .find(|&(at, sign)| sign == "\n" || is_image(&text[at + 1..]));
        let piece;
        (piece, text) = text.split_at(cut.map_or(most, |(at, _)| at + 1));
        pieces.push(piece);
    }
    pieces
}
