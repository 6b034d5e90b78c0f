//! tmux's control mode: the commands that the node writes, and the lines that come back.

use std::{collections::VecDeque, fmt, fmt::Write};

use belay_proto::{TerminalPoint, TerminalView};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use uuid::Uuid;

use crate::Style;

/// Bound only at the prompt, so unlike Enter and Escape they can answer no dialog.
pub const SUBMIT: &str = "send-keys C-x C-y\n";
pub const CANCEL: &str = "send-keys C-x C-o\n";
/// Puts a draft aside until the next message has been sent.
pub const STASH: &str = "send-keys C-s\n";
pub const ESCAPE: &str = "send-keys Escape\n";
pub const BACKSPACE: &str = "send-keys BSpace\n";

const OUTPUT: &str = "%output ";
/// Ctrl-Z. There is no shell that could bring the program back.
const SUSPEND: u8 = 0x1a;
const MOST_ROWS: u32 = 300;
const LAST_WORDS_BYTES: usize = 1 << 10;

pub fn key_bindings() -> Value {
    let bindings = json!({"ctrl+x ctrl+y": "chat:submit", "ctrl+x ctrl+o": "chat:cancel"});
    json!({"bindings": [{"context": "Chat", "bindings": bindings}]})
}

/// On tmux's command line, a final semicolon would begin another command.
pub fn argument(mut word: String) -> String {
    if word.ends_with(';') {
        word.insert(word.len() - 1, '\\');
    }
    word
}

/// In octal, no character means anything to tmux's parser.
pub fn paste(text: &str) -> String {
    let mut command = String::from("set-buffer -- \"");
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || byte == b' ' {
            command.push(byte.into());
        } else {
            _ = write!(command, "\\{byte:03o}");
        }
    }
    command + "\" ; paste-buffer -p -r -d\n"
}

pub fn keys(bytes: &[u8]) -> String {
    let codes: Vec<_> =
        bytes.iter().filter(|&&byte| byte != SUSPEND).map(|byte| format!("{byte:x}")).collect();
    codes.chunks(256).map(|codes| format!("send-keys -H {}\n", codes.join(" "))).collect()
}

pub fn resize(TerminalPoint { x, y }: TerminalPoint) -> String {
    format!("refresh-client -C {}x{}\n", x.clamp(20, 1000), y.clamp(5, MOST_ROWS))
}

/// Gathers pictures of the pane. A pane can show a line that looks like tmux's own, so each picture comes between two
/// marks that the agent does not know.
pub struct Captures {
    mark: String,
    askers: VecDeque<oneshot::Sender<TerminalView>>,
    begun: Option<TerminalView>,
}

impl Captures {
    pub fn new() -> Self {
        Self { mark: Uuid::new_v4().simple().to_string(), askers: VecDeque::new(), begun: None }
    }

    /// Returns the command to send.
    pub fn ask(&mut self, style: Style, reply: oneshot::Sender<TerminalView>) -> String {
        self.askers.push_back(reply);
        let (mark, colours) = (&self.mark, if style == Style::Coloured { " -e" } else { "" });
        let cursor = "#{cursor_flag} #{cursor_x} #{cursor_y}";
        format!(
            "display-message -p \"{mark} {cursor}\" ; capture-pane -p{colours} ; display-message -p {mark}\n"
        )
    }

    /// Takes a line of tmux's, and returns whether it says that the program drew something.
    pub fn receive(&mut self, line: String) -> bool {
        match (self.begun.take(), line.strip_prefix(&self.mark)) {
            (None, None) => return line.starts_with(OUTPUT),
            (None, Some(cursor)) => {
                let numbers: Vec<u32> =
                    cursor.split_whitespace().filter_map(|word| word.parse().ok()).collect();
                let cursor = if let [1, x, y] = numbers[..] { Some(TerminalPoint { x, y }) } else { None };
                self.begun = Some(TerminalView { lines: Vec::new(), cursor });
            }
            (Some(mut view), None) => {
                if view.lines.len() < 2 * MOST_ROWS as usize {
                    view.lines.push(line);
                }
                self.begun = Some(view);
            }
            (Some(mut view), Some(_)) => {
                // An `%end` and a `%begin` stand between the outputs of two commands.
                view.lines.truncate(view.lines.len().saturating_sub(2));
                view.lines.drain(..view.lines.len().min(2));
                if let Some(asker) = self.askers.pop_front() {
                    _ = asker.send(view);
                }
            }
        }
        false
    }
}

/// The end of what a program printed while it started, for the error if it does not.
#[derive(Default)]
pub struct LastWords(VecDeque<String>);

impl LastWords {
    pub fn follow(&mut self, line: &str) {
        let Some((_pane, printed)) = line.strip_prefix(OUTPUT).and_then(|rest| rest.split_once(' ')) else {
            return;
        };
        let printed = printed.replace("\\015", " ").replace("\\012", " ").replace("\\017", "");
        for (at, piece) in printed.split("\\033").enumerate() {
            let after_sequence =
                piece.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, text)| text);
            self.0.extend(if at == 0 { piece } else { after_sequence }.split_whitespace().map(String::from));
        }
        while self.0.iter().map(String::len).sum::<usize>() > LAST_WORDS_BYTES {
            self.0.pop_front();
        }
    }
}

impl fmt::Display for LastWords {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.is_empty() {
            f.write_str(". Its terminal showed:")?;
        }
        self.0.iter().try_for_each(|word| write!(f, " {word}"))
    }
}
