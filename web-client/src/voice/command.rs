//! Reads a spoken command by fixed rules. Only text from a turn in command mode comes here.

use belay_proto::Priority;

/// A name is as it was heard. An empty task means the one on screen.
#[derive(Debug, PartialEq)]
pub enum Command<'a> {
    Create { title: &'a str, description: &'a str, priority: Option<Priority> },
    Assign { task: &'a str, to: &'a str },
    Start(&'a str),
    Reply(&'a str),
    Approve(&'a str),
    Reject(&'a str),
    Open(&'a str),
    Read,
    Cancel,
}

pub fn parse(heard: &str) -> Option<Command<'_>> {
    let text = skip(heard, "please");
    if let Some(rest) = after(text, "create|created|add|make|new") {
        return create(after(skip(skip(rest, "a|the"), "new"), "task")?);
    }
    if let Some(rest) = after(text, "assign|a sign") {
        let at = format!(" {}", rest.to_ascii_lowercase()).rfind(" to ")?;
        return Some(Command::Assign { task: task(&rest[..at]), to: bare(&rest[at + 3..]) });
    }
    if let Some(rest) = after(text, "reply|tell the agent") {
        return (!rest.is_empty()).then_some(Command::Reply(rest));
    }
    let is = |phrases| after(text, phrases) == Some("");
    (after(text, "start|started").map(task).map(Command::Start))
        .or_else(|| after(text, "approve|approved").map(task).map(Command::Approve))
        .or_else(|| after(text, "reject|rejected|deny").map(task).map(Command::Reject))
        .or_else(|| after(text, "go to|open|show|navigate to").map(task).map(Command::Open))
        .or_else(|| is("read the last answer|read last answer|read the answer").then_some(Command::Read))
        .or_else(|| is("cancel|cancelled|canceled|never mind").then_some(Command::Cancel))
}

/// The first sentence is the title.
fn create(text: &str) -> Option<Command<'_>> {
    let (text, priority) = without_priority(skip(text, "to|called|named|titled"));
    let (title, description) = text.split_once(". ").unwrap_or((text, ""));
    let title = bare(title);
    (!title.is_empty()).then_some(Command::Create { title, description, priority })
}

fn without_priority(text: &str) -> (&str, Option<Priority>) {
    for &priority in Priority::ALL {
        let endings = format!("with {priority} priority|{priority} priority|priority {priority}");
        let mut spaces = text.match_indices(' ').map(|(at, _)| at);
        if let Some(at) = spaces.find(|&at| after(&text[at..], &endings) == Some("")) {
            return (&text[..at], Some(priority));
        }
    }
    (text, None)
}

fn task(text: &str) -> &str {
    match after(text, "this request|the request|request|this|that|it") {
        Some("") => "",
        _ => bare(skip(text, "this task|the task|task")),
    }
}

/// What follows the first of `phrases`, which bars divide, that `text` begins with. Case and punctuation are ignored.
fn after<'a>(text: &'a str, phrases: &str) -> Option<&'a str> {
    let rest = phrases.split('|').find_map(|phrase| {
        phrase.split(' ').try_fold(text, |text, word| {
            let text = text.trim_start_matches(|char: char| !char.is_alphanumeric());
            let (first, rest) =
                text.split_at(text.find(|char: char| !char.is_alphanumeric()).unwrap_or(text.len()));
            first.eq_ignore_ascii_case(word).then_some(rest)
        })
    });
    rest.map(|rest| rest.trim_start_matches(PUNCTUATION))
}

fn skip<'a>(text: &'a str, phrases: &str) -> &'a str {
    after(text, phrases).unwrap_or(text)
}

const PUNCTUATION: [char; 7] = [' ', ',', '.', ':', ';', '!', '?'];

fn bare(text: &str) -> &str {
    text.trim_matches(PUNCTUATION)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{Command::*, *};

    #[test]
    fn commands_are_read_as_whisper_writes_them() {
        let create = |title, description, priority| Some(Create { title, description, priority });
        for (heard, expected) in [
            ("Create a task to fix the login page.", create("fix the login page", "", None)),
            ("New task: Update docs. Begin with v1.2.", create("Update docs", "Begin with v1.2.", None)),
            ("Add a task called logo, with high priority.", create("logo", "", Some(Priority::High))),
            ("Create a task.", None),
            ("assign this task, to the reviewer.", Some(Assign { task: "", to: "the reviewer" })),
            ("Assign to Codex", Some(Assign { task: "", to: "Codex" })),
            ("Assign move to Rust to Claude.", Some(Assign { task: "move to Rust", to: "Claude" })),
            ("Please start the task.", Some(Start(""))),
            ("Reply, approve it. Then stop.", Some(Reply("approve it. Then stop."))),
            ("Approved.", Some(Approve(""))),
            ("reject the task login page", Some(Reject("login page"))),
            ("Go to Settings.", Some(Open("Settings"))),
            ("Read the last answer.", Some(Read)),
            ("Cancel.", Some(Cancel)),
            ("Cancel the task", None),
            ("Do not approve", None),
            ("Starting over", None),
        ] {
            assert_eq!(parse(heard), expected, "{heard}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_reply_stays_a_reply_whatever_it_says(text in "(approve|assign|create a task| to |İ|é|,| ){0,8}") {
            parse(&text);
            let heard = format!("Reply x{text}");
            prop_assert_eq!(parse(&heard), Some(Reply(&heard[6..])));
        }
    }
}
