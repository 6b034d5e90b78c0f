//! When Claude Code loads a skill, it hands the model the file of each `@path` in it, and asks nobody. So agents get
//! a skill with those escaped. Documents here are in the form of [`super::skill::plain`].

use std::collections::HashMap;

const IN_BODY: &str = "\\@";
/// Claude Code takes any `---` for the end of the front matter, where YAML allows no backslash.
const IN_HEAD: &str = "＠";
const NOTE: &str =
    "\nAbove, `\\@` stands for a plain `@`. Where it comes before a file's path, read that file yourself.\n";

pub fn escaped(document: &str) -> String {
    let (head, body) = head_and_body(document);
    let escaped = replace(body, "@", IN_BODY);
    let note = if escaped == body { "" } else { NOTE };
    replace(head, "@", IN_HEAD) + &escaped + note
}

/// Undoes [`escaped`] in an agent's rewrite of `original`, which is empty for a new skill. A line that the agent kept
/// is the original's, so an escape that its author wrote stays.
pub fn restored(rewrite: &str, original: &str) -> String {
    let delivered = escaped(original);
    if delivered == original && !rewrite.contains(NOTE) {
        return rewrite.to_owned();
    }
    let kept: HashMap<&str, &str> = delivered.split('\n').zip(original.split('\n')).collect();
    let restore = |part: &str, sign: &str| -> String {
        let lines = part.split('\n').map(|line| match kept.get(line) {
            Some(&own) => own.to_owned(),
            None => replace(line, sign, "@"),
        });
        lines.collect::<Vec<String>>().join("\n")
    };
    let rewrite = rewrite.replace(NOTE, "");
    let (head, body) = head_and_body(&rewrite);
    [restore(head, IN_HEAD), restore(body, IN_BODY)].concat()
}

fn head_and_body(document: &str) -> (&str, &str) {
    document.split_at(document.find("\n---\n").unwrap_or_default())
}

/// Replaces each `from` that could begin a word.
fn replace(text: &str, from: &str, to: &str) -> String {
    let is_joined = |last: char| last.is_alphanumeric() || (last.is_ascii_graphic() && last != '-');
    let mut pieces = text.split(from);
    let mut replaced = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let sign = if before_placeholders(&replaced).ends_with(is_joined) { from } else { to };
        replaced.extend([sign, piece]);
    }
    replaced
}

/// Claude Code first fills in `$ARGUMENTS`, `$0` or `$name`, perhaps with nothing.
fn before_placeholders(mut text: &str) -> &str {
    loop {
        let stem = text.trim_end_matches(|c: char| c.is_alphanumeric() || "_-[]".contains(c));
        match stem.strip_suffix('$') {
            Some(before) if stem.len() < text.len() => text = before,
            _ => return text,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_at_sign_that_begins_a_word_is_escaped() {
        let kept = "---\nname: a\n---\nRun `npm i a@1`, see \"@b\" or write to é@example.com.\n";
        assert_eq!(escaped(kept), kept);
        assert_eq!(
            escaped("---\nname: a ---@b @c\n---\n@d @\"e f\"。@g\u{feff}@h\n"),
            format!("---\nname: a ---＠b ＠c\n---\n\\@d \\@\"e f\"。\\@g\u{feff}\\@h\n{NOTE}")
        );
    }

    #[test]
    fn an_at_sign_that_an_empty_argument_would_leave_first_is_escaped() {
        let original = "---\nname: a\n---\n$ARGUMENTS@a $0$ARGUMENTS[1]@b pkg$0@1 $@\n";
        let body = "$ARGUMENTS\\@a $0$ARGUMENTS[1]\\@b pkg$0@1 $@\n";
        assert_eq!(escaped(original), format!("---\nname: a\n---\n{body}{NOTE}"));
        assert_eq!(restored(&escaped(original), ""), original);
    }

    #[test]
    fn a_rewrite_loses_the_escapes_of_delivery_and_keeps_its_authors() {
        let original = "---\ndescription: Old @a\n---\nOld: npm i @b/c\n@dataclass\nmy $list = \\@d;\n";
        let edit = |document: &str| document.replace("Old", "New") + "More.\n";
        assert_eq!(restored(&escaped(original), original), original);
        assert_eq!(restored(&edit(&escaped(original)), original), edit(original));
        assert_eq!(restored(original, ""), original);
    }
}
