//! The table of commands, and how a message is read as one.

use belay_proto::ChatReply;
use futures::future::BoxFuture;

use super::{Talk, answers, board, places, saying, steering, work};
use crate::error::{Failure, Result};

pub struct Command {
    pub name: &'static str,
    arguments: &'static str,
    pub about: &'static str,
    pub(super) run: fn(Talk) -> BoxFuture<'static, Result<ChatReply>>,
}

macro_rules! commands {
    ($($name:literal $arguments:literal $about:literal => $run:path,)+) => {
        &[$(Command { name: $name, arguments: $arguments, about: $about, run: |talk| Box::pin($run(talk)) }),+]
    };
}

/// A line here puts a command in every front end, and in `/help`.
pub static COMMANDS: &[Command] = commands! {
    "session" "[N | new [REPO] | end [N]]" "List, switch, begin or end conversations" => places::session,
    "dir" "[FOLDER]" "List the approved directories, or work directly in one" => places::directory,
    "plan" "[TEXT]" "Change nothing until you accept a plan" => steering::plan,
    "edit" "[TEXT]" "Edit freely, and ask as the policy says" => steering::edit,
    "auto" "[TEXT]" "Ask only for what leaves the sandbox" => steering::auto,
    "status" "" "Show how the conversation stands" => steering::status,
    "stop" "" "Stop the agent, which keeps its memory and its work" => steering::stop,
    "resume" "" "Have the agent carry on where it stopped" => steering::resume,
    "clear" "" "Have the agent forget the conversation; its work stays" => steering::clear,
    "git" "[diff | log | commit MESSAGE | push | pull]" "See or save the work" => work::git,
    "file" "PATH" "Get a file from where the conversation works" => work::file,
    "screen" "" "Show the terminal of an agent that runs in tmux" => work::screen,
    "task" "[TEXT]" "Start a task, or with no text make this conversation one" => board::task,
    "tasks" "" "List the tasks that are under way or wait for a person" => board::tasks,
    "web" "TEXT" "Start a task in a browser" => board::web,
    "approve" "ID" "Let a waiting call run" => answers::approve,
    "deny" "ID [WHY]" "Refuse a waiting call" => answers::deny,
    "answer" "ID ANSWER" "Answer an agent's questions, a line for each" => answers::answer,
    "help" "" "List the commands" => help,
};

impl Command {
    /// Whether it gives an agent something to read, which files can go with.
    pub(super) fn takes_text(&self) -> bool {
        self.arguments.contains("TEXT")
    }
}

pub enum Said<'a> {
    Command(&'static Command, &'a str),
    Text(&'a str),
}

/// A first word such as `/usr/bin` is no command, and `//name` gives the agent `/name`.
pub fn parse(message: &str) -> Result<Said<'_>> {
    let message = message.trim_start_matches('\u{feff}').trim();
    let Some(rest) = message.strip_prefix('/') else { return Ok(Said::Text(message)) };
    let is_name = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphabetic());
    let (name, argument) = first_word(rest);
    if name.strip_prefix('/').is_some_and(is_name) {
        return Ok(Said::Text(rest));
    } else if !is_name(name) {
        return Ok(Said::Text(message));
    }
    let unknown = || {
        Failure::invalid(format!(
            "there is no command /{name:.40}: /help lists them, and //{name:.40} sends it to the agent"
        ))
    };
    let command =
        COMMANDS.iter().find(|command| command.name.eq_ignore_ascii_case(name)).ok_or_else(unknown)?;
    if command.arguments.is_empty() && !argument.is_empty() {
        return Err(Failure::invalid(format!("/{} takes nothing after it: send it alone", command.name)));
    } else if argument.is_empty() && command.arguments.starts_with(char::is_uppercase) {
        return Err(Failure::invalid(format!(
            "something is missing: write /{} {}",
            command.name, command.arguments
        )));
    }
    Ok(Said::Command(command, argument))
}

pub fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace).map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

async fn help(_: Talk) -> Result<ChatReply> {
    let line = |Command { name, arguments, about, .. }: &Command| {
        format!("{} — {about}\n", format!("/{name} {arguments}").trim_end())
    };
    Ok(saying(COMMANDS.iter().map(line).collect::<String>() + "Anything else goes to the agent."))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(message: &str) -> (&str, &str) {
        match parse(message).unwrap() {
            Said::Command(command, argument) => (command.name, argument),
            Said::Text(text) => ("", text),
        }
    }

    #[test]
    fn only_a_known_first_word_is_a_command() {
        assert_eq!(read("\u{feff} /Plan\r\n  a cache\r\n"), ("plan", "a cache"));
        assert_eq!(read("/usr/bin/env is missing"), ("", "/usr/bin/env is missing"));
        assert_eq!(read("//compact now"), ("", "/compact now"));
        assert_eq!(read("// a comment"), ("", "// a comment"));
        assert_eq!(read("try /stop"), ("", "try /stop"));
        for bad in ["/stpo", "/clear the cache", "/file"] {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }
}
