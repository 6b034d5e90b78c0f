//! Tells Belay's own keys, which follow Ctrl-B as in tmux, from those for the agent.

const PREFIX: u8 = 0x02;

#[derive(Debug, PartialEq)]
pub enum Action {
    Type(Vec<u8>),
    Answer { allow: bool },
    Detach,
}

#[derive(Default)]
pub struct Keys {
    after_prefix: bool,
}

impl Keys {
    pub fn read(&mut self, bytes: &[u8]) -> Vec<Action> {
        let mut actions = Vec::new();
        for &byte in bytes {
            match (std::mem::take(&mut self.after_prefix), byte, actions.last_mut()) {
                (false, PREFIX, _) => self.after_prefix = true,
                (true, b'd', _) => actions.push(Action::Detach),
                (true, b'y' | b'n', _) => actions.push(Action::Answer { allow: byte == b'y' }),
                (_, _, Some(Action::Type(typed))) => typed.push(byte),
                _ => actions.push(Action::Type(vec![byte])),
            }
        }
        actions
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_prefix_holds_across_reads_and_twice_is_itself() {
        let mut keys = Keys::default();
        assert_eq!(keys.read(b"dy\x02\x02n\x02"), [Action::Type(b"dy\x02n".into())]);
        assert_eq!(keys.read(b"y\x02d"), [Action::Answer { allow: true }, Action::Detach]);
    }
}
