//! Commands and agents are Markdown files that only Claude Code knows. As skills, they reach every backend.

use std::sync::LazyLock;

use belay_proto::catalog::skill::{self, MAX_DESCRIPTION_CHARS};
use regex_lite::{Captures, Regex};
use serde_json::Value;

use crate::marketplace::line;

const ROLE: &str = "This describes an agent. If you can start a sub-agent, give it the job and all of the text below. \
    Otherwise take on the role yourself, for this one job.";

static ARGUMENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$(?:ARGUMENTS\[(\d+)\]|(\d+)\b|ARGUMENTS\b)").expect("the pattern is valid")
});

/// Its front matter is read line by line where it is not YAML, which that of agents seldom is.
pub(crate) struct Markdown<'a> {
    whole: &'a str,
    head: Vec<&'a str>,
    body: String,
}

impl<'a> Markdown<'a> {
    pub fn new(whole: &'a str) -> Self {
        let mut lines = Vec::from_iter(whole.trim_start_matches('\u{feff}').trim_start().lines());
        let mut fences = (0..lines.len()).filter(|&at| lines[at].trim_end() == "---");
        let length = if fences.next() == Some(0) { fences.next().map_or(0, |end| end + 1) } else { 0 };
        let body = lines.split_off(length).join("\n").trim().to_owned();
        Self { whole, head: lines, body }
    }

    pub fn field(&self, key: &str) -> Option<&'a str> {
        let value = self.head.iter().find_map(|&line| line.strip_prefix(key)?.strip_prefix(':'))?;
        Some(value.trim().trim_matches(['"', '\''])).filter(|value| !value.is_empty())
    }

    /// `described` is what the manifest says of it.
    pub fn command(&self, name: &str, described: Option<&str>) -> String {
        let key = "disable-model-invocation";
        let only_when_called =
            if self.field(key) == Some("true") { format!("{key}: true\n") } else { String::new() };
        let description = self.description(described);
        format!(
            "---\nname: {name}\ndescription: {description}\ntags: command\n{only_when_called}---\n{}\n",
            self.body
        )
    }

    pub fn agent(&self, name: &str) -> String {
        let tools = self.field("tools").map(|tools| format!(" It keeps to these tools: {tools}."));
        let (description, tools) = (self.description(None), tools.unwrap_or_default());
        format!(
            "---\nname: {name}\ndescription: {description}\ntags: agent\n---\n{ROLE}{tools}\n\n{}\n",
            self.body
        )
    }

    /// As JSON, which YAML reads too.
    fn description(&self, given: Option<&str>) -> Value {
        let parsed = skill::read(self.whole).ok().map(|front| front.description);
        let first_line = self.body.lines().next().unwrap_or_default().trim_start_matches('#');
        let found = given.or(parsed.as_deref()).or(self.field("description")).unwrap_or(first_line);
        line(&found.into(), MAX_DESCRIPTION_CHARS).into()
    }
}

/// A skill's instructions with the arguments of a call filled in. `$0` is the first, and one that was not given stays
/// as it is written.
pub fn called(document: &str, arguments: &str) -> String {
    let words =
        shlex::split(arguments).unwrap_or_else(|| arguments.split_whitespace().map(Into::into).collect());
    let argument = |found: &Captures| match found.get(1).or(found.get(2)) {
        Some(index) => {
            let word = index.as_str().parse().ok().and_then(|index: usize| words.get(index));
            word.map_or(&found[0], String::as_str).to_owned()
        }
        None => arguments.to_owned(),
    };
    ARGUMENT.replace_all(&Markdown::new(document).body, argument).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_with_any_front_matter_or_none_becomes_a_skill() {
        for (file, description) in [
            ("# Tidy up\r\n\r\nDo it.", "Tidy up"),
            ("\u{feff}---\r\nargument-hint: [a] [b]\r\n---\r\nDo it.", "Do it."),
            ("---\ndescription: >\n  Tidies\n  up.\n---\nDo it.", "Tidies up."),
            ("---\nname: x\ndescription: Use it: now\nuser: \"a\" b\nuser: c\n---\nDo it.", "Use it: now"),
        ] {
            for made in [Markdown::new(file).command("a", None), Markdown::new(file).agent("a")] {
                assert_eq!(skill::read(&made).unwrap().description, description);
                assert!(made.ends_with("Do it.\n"), "{made}");
            }
        }
    }

    #[test]
    fn arguments_are_filled_in_once() {
        let document = "---\ndescription: $0\n---\n$1, $ARGUMENTS[0], $5 and all of $ARGUMENTS";
        assert_eq!(called(document, "'a b' $0"), "$0, a b, $5 and all of 'a b' $0");
    }
}
