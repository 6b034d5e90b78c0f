//! A skill's folder and its `SKILL.md`. The catalog stores the file as it was saved, and only reads it here.

use std::path::Path;

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value};

use super::documents::{self, Invalid};
use crate::{AttachedFile, Content, ItemKey, ItemKind};

pub const FILE: &str = "SKILL.md";
pub const MAX_DESCRIPTION_CHARS: usize = 1024;
/// What a skill's folder may hold that is no part of the skill.
pub const IGNORED: [&str; 4] = [".git", "node_modules", "__pycache__", ".DS_Store"];
const MAX_TAGS: usize = 32;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct Broken {
    pub line: u64,
    pub problem: String,
}

#[derive(Debug, PartialEq, Eq)]
pub struct FrontMatter {
    /// As a [`slug`]. Without one, a skill is named for its folder.
    pub name: Option<String>,
    pub description: String,
    pub tags: Vec<String>,
}

pub struct Skill {
    pub name: String,
    pub description: String,
    pub content: Content,
}

#[derive(Default, Deserialize)]
struct Written {
    name: Option<String>,
    description: Option<String>,
}

struct Parts<'a> {
    /// The line of the opening fence.
    start: usize,
    /// Each key of the front matter with its value, as YAML that a strict parser takes where that can be had.
    entries: Vec<String>,
    body: Vec<&'a str>,
}

impl Skill {
    /// `files` are those of `folder`, by their paths inside it. An error begins with the folder.
    pub fn from_files(folder: &Path, mut files: Vec<AttachedFile>) -> Result<Self, Invalid> {
        let at = files.iter().position(|file| file.path.eq_ignore_ascii_case(FILE));
        let file =
            files.remove(at.ok_or_else(|| Invalid(format!("{} has no {FILE}: add one", folder.display())))?);
        let place = folder.join(&file.path).display().to_string();
        let document = String::from_utf8(file.data).map_err(|error| {
            let line =
                error.as_bytes()[..error.utf8_error().valid_up_to()].split(|&byte| byte == b'\n').count();
            Invalid(format!("{place}, line {line}: this is not UTF-8; save the file in that encoding"))
        })?;
        let front = read(&document).map_err(|broken| Invalid(format!("{place}, {broken}")))?;
        let name =
            front.name.unwrap_or_else(|| slug(&folder.file_name().unwrap_or_default().to_string_lossy()));
        files.sort_by(|a, b| a.path.cmp(&b.path));
        let content = Content { document, files };
        let heading = documents::check(&ItemKey::new(ItemKind::Skill, &name, false), &content);
        let description = heading.map_err(|invalid| Invalid(format!("{place}: {invalid}")))?.description;
        Ok(Self { name, description, content })
    }
}

pub fn read(document: &str) -> Result<FrontMatter, Broken> {
    let Parts { start, entries, .. } = split(document)?;
    let yaml = entries.concat();
    let written: Option<Written> = serde_saphyr::from_str(&yaml).map_err(|error| {
        let line = start + error.location().map_or(1, |at| at.line() as usize);
        broken(line, &format!("the front matter is not valid YAML: {}", without_place(&error)))
    })?;
    let Written { name, description } = written.unwrap_or_default();
    let description = description.unwrap_or_default().trim().to_owned();
    if description.is_empty() {
        return Err(broken(start, "the front matter has no `description`; say there when the skill applies"));
    }
    let name = name.map(|name| slug(&name)).filter(|name| !name.is_empty());
    Ok(FrontMatter { name, description, tags: if yaml.contains("tags") { tags(&yaml) } else { Vec::new() } })
}

/// The document as every agent program can read it: with its name, strict YAML, line feeds and no byte-order mark.
/// One that is so already stays as it is.
pub fn plain(name: &str, document: &str) -> String {
    let Ok(Parts { mut entries, body, .. }) = split(document) else { return document.to_owned() };
    let written = entries.concat();
    let is_text = name.starts_with(char::is_alphabetic) && !["true", "false", "null"].contains(&name);
    let named = if is_text { format!("name: {name}\n") } else { format!("name: \"{name}\"\n") };
    match entries.iter_mut().find(|entry| entry.starts_with("name:")) {
        Some(entry) => *entry = named,
        None => entries.insert(0, named),
    }
    let body = String::from_iter(body.into_iter().flat_map(|line| [line, "\n"]));
    let edited = format!("---\n{}---\n{body}", entries.concat());
    if edited == document {
        return edited;
    }
    // Editing by lines keeps comments and order, but misreads rarer YAML, such as quoted keys or one flow mapping.
    match read(document).map(|front| FrontMatter { name: Some(slug(name)), ..front }) {
        Ok(meant) if read(&edited).as_ref() != Ok(&meant) => {
            format!("---\n{}---\n{body}", written_anew(&written, name, meant))
        }
        _ => edited,
    }
}

/// A line for each key, in JSON, which is also YAML.
fn written_anew(yaml: &str, name: &str, front: FrontMatter) -> String {
    let mut keys: Map<String, Value> = serde_saphyr::from_str(yaml).unwrap_or_default();
    keys.insert("name".into(), name.into());
    keys.insert("description".into(), front.description.into());
    keys.into_iter().map(|(key, value)| format!("{}: {value}\n", Value::from(key))).collect()
}

fn broken(line: usize, problem: &str) -> Broken {
    Broken { line: line as u64, problem: problem.to_owned() }
}

fn split(document: &str) -> Result<Parts<'_>, Broken> {
    let mut lines: Vec<&str> = document.trim_start_matches('\u{feff}').lines().collect();
    let is_fence = |line: &&str| line.trim_end() == "---";
    let start = lines.iter().position(|line| !line.trim().is_empty()).filter(|&at| is_fence(&lines[at]));
    let start = 1 + start.ok_or_else(|| {
        broken(1, "there is no front matter; begin with a line ---, then `name:` and `description:`, then --- again")
    })?;
    let length = lines[start..].iter().position(is_fence);
    let length =
        length.ok_or_else(|| broken(start, "the front matter never ends; close it with a line ---"))?;
    let body = lines.split_off(start + length + 1);
    let head = &lines[start..start + length];
    let first = head.iter().find(|line| !line.trim().is_empty()).unwrap_or(&"");
    let indent = &first[..first.len() - first.trim_start().len()];
    let head = Vec::from_iter(head.iter().map(|line| spaced(line.strip_prefix(indent).unwrap_or(line))));
    let entries = head.chunk_by(|_, next| !next.starts_with(char::is_alphanumeric)).map(mended).collect();
    Ok(Parts { start, entries, body })
}

/// YAML takes only spaces as indentation and after a key. Editors put tabs there, and web pages no-break spaces.
fn spaced(line: &str) -> String {
    let text = line.trim_start();
    let indent = line[..line.len() - text.len()].replace('\t', "  ").replace('\u{a0}', " ");
    match text.split_once(":\u{a0}").filter(|(key, _)| !key.contains(':')) {
        Some((key, value)) => format!("{indent}{key}: {value}"),
        None => indent + text,
    }
}

/// People write `description: Use when: …` and `argument-hint: [a] [b]`, which YAML does not allow. Such a value
/// is taken as text. The entry keeps its number of lines.
fn mended(lines: &[String]) -> String {
    let entry = lines.join("\n") + "\n";
    let Some((key, value)) = entry.split_once(':').filter(|(key, _)| !key.contains('\n')) else {
        return entry;
    };
    let known =
        ["name", "description", "tags"].into_iter().find(|known| key.trim().eq_ignore_ascii_case(known));
    let key = known.unwrap_or(key);
    let entry = format!("{key}:{value}");
    let first_line = value.lines().next().unwrap_or_default().trim();
    let is_prose = !first_line.is_empty() && !first_line.starts_with(['"', '\'', '[', '{', '|', '>']);
    let parses =
        || value.starts_with(char::is_whitespace) && serde_saphyr::from_str::<IgnoredAny>(&entry).is_ok();
    if (is_prose || key == "argument-hint") && !parses() {
        let text = Value::from(Vec::from_iter(value.split_whitespace()).join(" "));
        return format!("{key}: {text}{}", "\n".repeat(lines.len()));
    }
    entry
}

/// A list or a line with commas, at the top or under `metadata`, where the Agent Skills format wants extra keys.
fn tags(yaml: &str) -> Vec<String> {
    let front: Value = serde_saphyr::from_str(yaml).unwrap_or_default();
    let written = [&front["tags"], &front["metadata"]["tags"]];
    let values = written
        .into_iter()
        .flat_map(|tags| tags.as_array().map_or(std::slice::from_ref(tags), Vec::as_slice));
    let mut tags = Vec::new();
    for tag in values.filter_map(Value::as_str).flat_map(|text| text.split(',')) {
        let tag: String = tag.trim().to_lowercase().chars().take(super::MAX_NAME_BYTES).collect();
        if !tag.is_empty() && !tags.contains(&tag) && tags.len() < MAX_TAGS {
            tags.push(tag);
        }
    }
    tags
}

/// The parser counts lines from the front matter's start, not the file's.
fn without_place(error: &serde_saphyr::Error) -> String {
    let text = error.without_snippet().to_string();
    text.rsplit_once(" at line ").map_or(text.as_str(), |(problem, _)| problem).to_owned()
}

/// Reads the skill that is stored under `name`.
pub(super) fn read_as(name: &str, document: &str) -> Result<FrontMatter, Invalid> {
    let front = read(document).map_err(|broken| Invalid(format!("{FILE}, {broken}")))?;
    let wanted = front.name.clone().unwrap_or_else(|| slug(name));
    if wanted != name {
        return Err(Invalid(format!(
            "{FILE} names the skill `{wanted}`, not `{name}`: make the two the same"
        )));
    }
    Ok(front)
}

/// The form that the Agent Skills format asks of a name: `PDF Tools` becomes `pdf-tools`.
pub fn slug(name: &str) -> String {
    let words = name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}

#[cfg(test)]
mod tests {
    use belay_mutation::{YAML, mutated, seeded};
    use proptest::prelude::*;

    use super::*;

    const SAMPLES: [&str; 4] = [
        "---\nname: pdf\ndescription: Use when: a form is due\nargument-hint: [file] [page]\n---\n# Forms\n",
        "---\nname: PDF Tools\ntags: [a, b]\ndescription: >\n  Fills\n  forms.\nlicense: MIT\n---\nBody\n",
        "---\r\ndescription: \"Reads \\\"logs\\\"\"\r\nmetadata:\r\n\ttags:\r\n\t- ops\r\n---\r\n",
        "---\n  # A note\n  Name: 'x'\n  Description: |\n    One\n\n    Two\n---\n",
    ];

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn fuzzed_skills_name_their_faulty_line_or_reach_agents_as_they_were_read(
            document in mutated(SAMPLES.map(String::from).into(), YAML),
        ) {
            match read(&document) {
                Ok(front) => {
                    let handed_on = read(&plain("given", &document));
                    prop_assert_eq!(handed_on, Ok(FrontMatter { name: Some("given".into()), ..front }));
                }
                Err(broken) => {
                    let lines = document.split(['\n', '\r']).count() as u64;
                    prop_assert!((1..=lines).contains(&broken.line), "{}", broken);
                }
            }
        }
    }

    #[test]
    fn a_file_as_an_editor_saved_it_reads_like_a_clean_one() {
        let clean = "---\nname: PDF Tools\ntags: [a, b]\ndescription: >\n  Fills\n  forms.\nx:\n  y: 1\n---\n# Body\n---\n";
        let expected = FrontMatter {
            name: Some("pdf-tools".into()),
            description: "Fills forms.".into(),
            tags: vec!["a".into(), "b".into()],
        };
        for saved in [clean.to_owned(), format!("\u{feff}\r\n{}", clean.replace('\n', "\r\n"))] {
            assert_eq!(read(&saved).as_ref(), Ok(&expected));
            assert_eq!(plain("pdf-tools", &saved), clean.replace("PDF Tools", "pdf-tools"));
        }
    }

    #[test]
    fn front_matter_that_is_not_quite_yaml_is_read_and_handed_on_as_yaml() {
        for head in [
            "description: Use when: a form is due\ntags: PDF, forms",
            "Description: Use when: a form\n\tis due\nargument-hint: [file] [page]\nTags:\n- pdf\n- forms",
            "description:\u{a0}Use when: a form is due\nmetadata:\n\ttags: [pdf, forms]",
            "  description: 'Use when: a form is due'\n  metadata:\n    tags: [pdf, forms]",
        ] {
            let document = format!("---\n{head}\n---\nBody");
            let front = read(&document).unwrap();
            assert_eq!(
                (&*front.description, front.tags.join(" ")),
                ("Use when: a form is due", "pdf forms".into())
            );
            let plain = plain("forms", &document);
            let strict: Value = serde_saphyr::from_str(plain.split("---").nth(1).unwrap()).unwrap();
            assert_eq!([&strict["name"], &strict["description"]], ["forms", &front.description], "{plain}");
            assert_eq!(super::plain("forms", &plain), plain);
        }
    }

    #[test]
    fn rarer_yaml_keeps_its_keys_when_the_skill_is_named() {
        for head in [
            "name: Old\n\"description\": Fills forms\nlicense: MIT",
            "'name': Old\ndescription: Fills forms\nlicense: MIT",
            "{description: Fills forms, license: MIT}",
        ] {
            let plain = plain("forms", &format!("---\n{head}\n---\nBody"));
            let strict: Value = serde_saphyr::from_str(plain.split("---").nth(1).unwrap()).unwrap();
            assert_eq!(
                strict,
                serde_json::json!({"name": "forms", "description": "Fills forms", "license": "MIT"})
            );
        }
    }

    #[test]
    fn a_broken_file_names_its_line() {
        for (document, line, words) in [
            ("# Title\n", 1, "no front matter"),
            ("\n---\nname: a\n", 2, "never ends"),
            ("---\nname: a\n---\n", 1, "no `description`"),
            ("\n---\nname: a\ndescription: [b]\n---\n", 4, "not valid YAML"),
        ] {
            let broken = read(document).unwrap_err();
            assert!(broken.line == line && broken.problem.contains(words), "{document:?}: {broken}");
            assert!(!broken.problem.contains("at line"), "{broken}");
        }
    }
}
