//! Turns a transcript into the texts of a chat's messages. It is stored as it goes, so a restart repeats nothing.

use belay_proto::{Event, NoticeLevel, SessionState, event::Body};
use prost::Message;

/// An agent can write far faster than a chat may be sent messages.
const BACKLOG: usize = 12;
const LEFT_OUT: &str = "[… some of the reply is left out here; the transcript in Belay has all of it …]";

#[derive(Message)]
pub struct Draft {
    #[prost(string, tag = 1)]
    pub conversation_id: String,
    #[prost(string, tag = 2)]
    pub session_id: String,
    /// The newest part that has been taken in.
    #[prost(message, optional, tag = 3)]
    newest: Option<Event>,
    /// A message each. Only the last can still grow.
    #[prost(string, repeated, tag = 4)]
    texts: Vec<String>,
    /// The message that holds the first of those; empty until it is sent.
    #[prost(string, tag = 5)]
    pub message_id: String,
    /// What that message says now.
    #[prost(string, tag = 6)]
    pub shown: String,
}

impl Draft {
    /// What is unsent of the session before stays.
    pub fn turn_to(&mut self, conversation: &str, session: &str, after: u64) {
        (self.conversation_id, self.session_id) = (conversation.into(), session.into());
        self.newest = Some(Event { seq: after, ..Default::default() });
        self.end_message();
    }

    pub fn cursor(&self) -> u64 {
        self.newest.as_ref().map_or(0, |part| part.seq)
    }

    /// `limit` is the most that one message holds, in UTF-16 code units.
    pub fn take(&mut self, event: Event, limit: usize) {
        let is_shown = event.parent_call_id.is_empty();
        let newest = self.newest.get_or_insert_default();
        if event.seq <= newest.seq {
            return;
        } else if event.part == newest.part {
            let more = newest.absorb(&event);
            if is_shown && matches!(event.body, Some(Body::Text(_))) {
                self.write(more, limit);
            }
            return;
        }
        if let Some(body) = event.body.as_ref().filter(|_| is_shown) {
            self.begin(body, limit);
        }
        let Event { seq, part, .. } = event;
        self.newest =
            Some(if event.delta().is_some() { event } else { Event { seq, part, ..Default::default() } });
    }

    fn begin(&mut self, body: &Body, limit: usize) {
        match body {
            Body::Text(delta) => {
                if delta.starts_block {
                    self.line("", limit);
                }
                self.write(&delta.text, limit);
            }
            Body::ToolCall(call) => self.line(&format!("▸ {:.40} {:.100}", call.tool, call.summary), limit),
            Body::Notice(notice) if notice.level() != NoticeLevel::Info => {
                self.line(&format!("⚠ {}", notice.text), limit);
            }
            Body::Status(status) => {
                match status.state() {
                    SessionState::Working => return,
                    SessionState::Finished => self.line("✓ Done", limit),
                    SessionState::Failed => self.line(&format!("✗ Failed: {}", status.reason), limit),
                    SessionState::Waiting => self.line(&format!("… {}", status.reason), limit),
                    SessionState::Stopped => {}
                }
                self.end_message();
            }
            // What follows belongs below the person's message, or below the request's card.
            Body::User(_) | Body::Asked(_) => self.end_message(),
            _ => {}
        }
    }

    fn line(&mut self, text: &str, limit: usize) {
        let is_mid_line = self.texts.last().is_some_and(|open| !open.is_empty() && !open.ends_with('\n'));
        self.write(&format!("{}{text}\n", if is_mid_line { "\n" } else { "" }), limit);
    }

    fn write(&mut self, text: &str, limit: usize) {
        let mut open = self.texts.pop().unwrap_or_default() + text;
        while let Some(at) = cut(&open, limit) {
            let rest = open.split_off(at);
            self.texts.push(std::mem::replace(&mut open, rest));
        }
        self.texts.push(open);
        if self.texts.len() > BACKLOG {
            let last_left_out = self.texts.len() - BACKLOG + 1;
            self.texts.splice(1..=last_left_out, [LEFT_OUT.to_owned()]);
        }
    }

    fn end_message(&mut self) {
        if self.texts.last().is_some_and(|open| !open.trim().is_empty()) {
            self.texts.push(String::new());
        }
    }

    /// What `message_id` should say, or a new message if that is empty. None while the chat is up to date.
    pub fn due(&mut self) -> Option<String> {
        while self.texts.len() > 1 && self.texts[0].trim() == self.shown {
            self.texts.remove(0);
            (self.message_id, self.shown) = Default::default();
        }
        self.texts.first().map(|text| text.trim()).filter(|text| *text != self.shown).map(str::to_owned)
    }

    /// Whether what is due can no longer grow.
    pub fn is_settled(&self) -> bool {
        self.texts.len() > 1
    }
}

/// Where a text that is too long ends: after a line or a word, if that leaves it at least half full.
fn cut(text: &str, limit: usize) -> Option<usize> {
    if text.len() <= limit {
        return None;
    }
    let mut units = 0;
    let (end, _) = text.char_indices().find(|(_, c)| {
        units += c.len_utf16();
        units > limit
    })?;
    let after = |separator: char| text[..end].rfind(separator).filter(|&at| at > end / 2).map(|at| at + 1);
    Some(after('\n').or_else(|| after(' ')).unwrap_or(end))
}

#[cfg(test)]
mod tests {
    use belay_proto::{Delta, fold::Numbering};
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const LIMIT: usize = 100;

    fn send_all(draft: &mut Draft, messages: &mut Vec<String>) {
        while let Some(text) = draft.due() {
            if draft.message_id.is_empty() {
                draft.message_id = messages.len().to_string();
                messages.push(String::new());
            }
            messages[draft.message_id.parse::<usize>().unwrap()] = text.clone();
            draft.shown = text;
        }
    }

    fn saying(numbering: &mut Numbering, text: &str) -> Event {
        numbering.next(0, String::new(), Body::Text(Delta { text: text.into(), ..Default::default() }))
    }

    #[test]
    fn a_flood_keeps_its_beginning_and_its_end() {
        let (mut draft, mut messages) = (Draft::default(), Vec::new());
        draft.take(saying(&mut Numbering::after(0), &format!("first {} last", "x ".repeat(5000))), LIMIT);
        send_all(&mut draft, &mut messages);
        assert_eq!((messages.len(), messages[1].as_str()), (BACKLOG, LEFT_OUT));
        assert!(messages[0].starts_with("first") && messages[BACKLOG - 1].ends_with("last"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_messages_hold_the_reply_once_within_the_limit_across_restarts(
            pieces in prop::collection::vec("[a<é😀 \n]{1,120}", 1..12),
        ) {
            let (mut draft, mut numbering, mut messages) = (Draft::default(), Numbering::after(0), Vec::new());
            for piece in &pieces {
                let event = saying(&mut numbering, piece);
                draft.take(event.clone(), LIMIT);
                send_all(&mut draft, &mut messages);
                draft = Draft::decode(draft.encode_to_vec().as_slice()).unwrap();
                draft.take(event, LIMIT);
            }
            prop_assert!(messages.iter().all(|message| message.encode_utf16().count() <= LIMIT));
            let dense = |texts: &[String]| texts.concat().replace(char::is_whitespace, "");
            prop_assert_eq!(dense(&messages), dense(&pieces));
        }
    }
}
