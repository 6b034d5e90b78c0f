//! Plays a recorded conversation in which a few things go wrong, so that damage reaches a protocol in every state.

use belay_mutation::{Edit, apply, edits};
use proptest::{prelude::*, sample::Index};
use serde_json::Value;

use super::{Bench, field, junk, path};
use crate::{Answer, protocol::Protocol};

const SYNTAX: &str = "{ } [ ] : , \" ' \\ \\u null true / .. @@ + - *** _ __ . $";

/// What happens at one frame.
#[derive(Debug, Clone)]
pub enum Mishap {
    Lost,
    /// Another frame comes first, too early or once more.
    Stray(Index),
    Retyped(Vec<Index>, Value),
    /// Text inside a field, such as a command, a patch or an id.
    Reworded(Vec<Index>, Vec<Edit>),
    /// The line itself, which may then be no JSON.
    Garbled(Vec<Edit>),
    Prompted,
    Interrupted,
}

pub fn mishaps() -> impl Strategy<Value = Vec<(Index, Mishap)>> {
    let mishap = prop_oneof![
        2 => Just(Mishap::Lost),
        2 => any::<Index>().prop_map(Mishap::Stray),
        4 => (path(), junk()).prop_map(|(path, junk)| Mishap::Retyped(path, junk)),
        6 => (path(), edits(SYNTAX)).prop_map(|(path, edits)| Mishap::Reworded(path, edits)),
        3 => edits(SYNTAX).prop_map(Mishap::Garbled),
        1 => Just(Mishap::Prompted),
        1 => Just(Mishap::Interrupted),
    ];
    prop::collection::vec((any::<Index>(), mishap), 1..40)
}

impl<P: Protocol> Bench<P> {
    /// Allows or denies each call as soon as it is asked. Returns all that was sent to the program.
    pub fn endure(&mut self, frames: &[Value], mishaps: &[(Index, Mishap)], allow: bool) -> Vec<Value> {
        for (at, frame) in frames.iter().enumerate() {
            let (mut frame, mut garbled, mut is_lost) = (frame.clone(), &[][..], false);
            let asked = self.calls().count();
            for (_, mishap) in mishaps.iter().filter(|(place, _)| place.index(frames.len()) == at) {
                match mishap {
                    Mishap::Lost => is_lost = true,
                    Mishap::Stray(other) => self.receive(other.get(frames)),
                    Mishap::Retyped(path, junk) => *field(&mut frame, path) = junk.clone(),
                    Mishap::Reworded(path, edits) => {
                        if let Value::String(text) = field(&mut frame, path) {
                            apply(edits, text);
                        }
                    }
                    Mishap::Garbled(edits) => garbled = edits.as_slice(),
                    Mishap::Prompted => self.prompt("And this."),
                    Mishap::Interrupted => self.interrupt(),
                }
            }
            if !is_lost {
                let mut line = frame.to_string();
                apply(garbled, &mut line);
                self.receive(line);
            }
            if self.calls().count() > asked {
                self.answer(if allow { Answer::Allow } else { Answer::Deny { message: "No.".into() } });
            }
        }
        self.sent()
    }
}
