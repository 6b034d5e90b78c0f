//! A web task's log of what it did in the browser. The transcript shows each step, and a file keeps them for the
//! next start of an agent, whose browser is a new one.

use std::{
    fs::File,
    io::{self, Write},
    path::PathBuf,
};

use belay_gate::ToolCall;
use belay_proto::{Assignment, NoticeLevel, untrusted};

use super::{Session, shape::fit};
use crate::{machine::Machine, mcp::Step};

const LINE_BYTES: usize = 400;
const RECALLED_STEPS: usize = 100;
const AT_PAGE: &str = "Then at ";
const BEGUN: &str = "Begun with no result, so check before you repeat it: ";
const DONE: &str = "Done: ";
const FAILED: &str = "Failed: ";

/// Only a web task's own session has one.
fn journal(machine: &Machine, assignment: &Assignment) -> Option<PathBuf> {
    let is_web_task = assignment.browses && assignment.errand.is_none();
    Some(machine.sessions_folder(&assignment.task_id).ok().filter(|_| is_web_task)?.join("browsing.log"))
}

/// What an agent that starts is told of the steps so far.
pub async fn recap(machine: &Machine, assignment: &Assignment) -> Option<String> {
    let journal = tokio::fs::read_to_string(journal(machine, assignment)?).await.ok()?;
    let lines = steps(&journal);
    let (earlier, latest) = lines.split_at(lines.len().saturating_sub(RECALLED_STEPS));
    let page = earlier.iter().rfind(|line| line.starts_with(AT_PAGE));
    let recalled = Vec::from_iter(page.into_iter().chain(latest).copied()).join("\n");
    Some(format!(
        "\n\nYour browser is a new one: it has no page open and is signed in nowhere. These are the task's latest \
         steps in the old one. Go back to the last page, and do not submit again what is done. {}\n\n{}",
        untrusted::WARNING,
        untrusted::quote(&recalled)
    ))
}

/// A step's end takes the place of its beginning.
fn steps(journal: &str) -> Vec<&str> {
    let mut steps = Vec::<&str>::new();
    for line in journal.lines() {
        if let Some(call) = line.strip_prefix(DONE).or(line.strip_prefix(FAILED))
            && let Some(at) = steps.iter().rposition(|step| step.strip_prefix(BEGUN) == Some(call))
        {
            steps.remove(at);
        }
        steps.push(line);
    }
    steps
}

impl Session {
    pub(super) fn on_step_begun(&mut self, call: String) {
        self.note_step(BEGUN, call);
    }

    pub(super) fn on_step(&mut self, Step { call, failed, page, screenshot }: Step) {
        let done = self.note_step(if failed { FAILED } else { DONE }, call);
        let page = page.map(|page| format!("\n{}", self.note_step(AT_PAGE, page)));
        let text = format!("In the browser. {done}{}", page.unwrap_or_default());
        self.show_image(text, screenshot.map(|base64| ("image/jpeg".into(), base64)));
    }

    /// The transcript has the refusal already.
    pub(super) fn note_refused_step(&mut self, ToolCall { tool, input }: &ToolCall) {
        if let Some(tool) = tool.strip_prefix("mcp__browser__browser_") {
            self.note_step("Refused, and not done: ", format!("{tool} {input}"));
        }
    }

    /// Returns the line as it is kept.
    fn note_step(&mut self, label: &str, mut text: String) -> String {
        fit(&self.machine.masker.borrow(), &mut text, LINE_BYTES);
        let line = format!("{label}{text}");
        let append = |path| -> io::Result<()> {
            File::options().create(true).append(true).open(path)?.write_all(format!("{line}\n").as_bytes())
        };
        if let Some(Err(error)) = journal(&self.machine, &self.saved.assignment).map(append) {
            self.log
                .notice(NoticeLevel::Warning, format!("A resumed agent will not hear of this step: {error}"));
        }
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_that_was_cut_short_is_recalled_as_begun() {
        let journal = format!("{BEGUN}a\n{FAILED}a\n{BEGUN}b\n{BEGUN}c\n{DONE}b\n");
        assert_eq!(steps(&journal), [format!("{FAILED}a"), format!("{BEGUN}c"), format!("{DONE}b")]);
    }
}
