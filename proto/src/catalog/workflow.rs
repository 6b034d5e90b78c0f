//! A workflow's YAML document, and the task that it makes from values for its parameters.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use super::{
    documents::{Invalid, check_name},
    playbook::{Phase, Playbook},
};
use crate::{CreateTask, Parameter, ParameterKind, Priority, TaskKind, UnknownName, Workflow};

const MAX_PARAMETERS: usize = 32;
const MAX_FILLED_BYTES: usize = 256 << 10;
const MAX_TITLE_CHARS: usize = 200;

/// By the name of their parameter.
pub type Values = HashMap<String, String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    title: String,
    #[serde(default)]
    description: String,
    #[serde(default)]
    prompt: String,
    #[serde(default)]
    parameters: Vec<WrittenParameter>,
    #[serde(default)]
    agent: String,
    #[serde(default)]
    repos: Vec<String>,
    #[serde(default)]
    skills: Vec<String>,
    #[serde(default)]
    labels: Vec<String>,
    priority: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(default)]
    url: String,
    #[serde(default)]
    hints: BTreeMap<String, String>,
    #[serde(default)]
    phases: Vec<Phase>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WrittenParameter {
    name: String,
    label: Option<String>,
    hint: String,
    #[serde(rename = "type")]
    kind: Option<String>,
    options: Vec<String>,
    default: String,
    optional: bool,
}

impl WrittenParameter {
    pub fn read(self) -> Result<Parameter, Invalid> {
        let Self { name, label, hint, kind, options, default, optional } = self;
        check_name(&name)?;
        let kind = match kind {
            Some(kind) => kind.parse().map_err(unknown("a parameter's type"))?,
            None if options.is_empty() => ParameterKind::Text,
            None => ParameterKind::Choice,
        };
        if (kind == ParameterKind::Choice) == options.is_empty() {
            return Err(Invalid(format!(
                "the parameter `{name}`: give `options` to a choice, and only to one"
            )));
        }
        let label = label.unwrap_or_else(|| name.clone());
        let mut parameter = Parameter {
            name,
            label,
            hint,
            kind: kind.into(),
            options,
            preset: String::new(),
            required: false,
        };
        parameter.preset = value(&parameter, &default)?;
        Ok(Parameter { required: !optional, ..parameter })
    }
}

fn unknown(field: &'static str) -> impl Fn(UnknownName) -> Invalid {
    move |error| Invalid(format!("{field}: {error}"))
}

/// Without its key and its revision.
pub fn read(document: &str) -> Result<Workflow, Invalid> {
    let written: Written = serde_saphyr::from_str(document.trim_start_matches('\u{feff}'))
        .map_err(|error| Invalid(format!("the workflow cannot be read: {}", error.without_snippet())))?;
    let Written {
        title,
        description,
        mut prompt,
        parameters,
        agent,
        repos,
        skills,
        labels,
        priority,
        mut kind,
        ..
    } = written;
    let playbook = Playbook { url: written.url, hints: written.hints, phases: written.phases };
    if !playbook.is_empty() {
        if !kind.get_or_insert(TaskKind::Web.to_string()).eq_ignore_ascii_case(TaskKind::Web.name()) {
            return Err(Invalid("`url`, `hints` and `phases` are for the type web: remove `type`".into()));
        }
        prompt = format!("{}{}", prompt.trim_end(), playbook.instructions()?).trim_start().to_owned();
    }
    if title.trim().is_empty() {
        return Err(Invalid("the workflow's `title` is empty: write the title of its tasks".into()));
    } else if parameters.len() > MAX_PARAMETERS {
        return Err(Invalid(format!("the workflow has more than {MAX_PARAMETERS} parameters: remove some")));
    }
    let parameters: Vec<_> = parameters.into_iter().map(WrittenParameter::read).collect::<Result<_, _>>()?;
    let mut blanks = Values::new();
    for Parameter { name, .. } in &parameters {
        if blanks.insert(name.clone(), String::new()).is_some() {
            return Err(Invalid(format!("the parameter `{name}` is there twice: rename one")));
        }
    }
    fill(&title, &blanks)?;
    fill(&prompt, &blanks)?;

    let mut task =
        CreateTask { title, description: prompt, agent, repos, skills, labels, ..Default::default() };
    if let Some(priority) = priority {
        task.set_priority(priority.parse::<Priority>().map_err(unknown("priority"))?);
    }
    if let Some(kind) = kind {
        task.set_kind(kind.parse::<TaskKind>().map_err(unknown("type"))?);
    }
    Ok(Workflow { description, parameters, task: Some(task), ..Default::default() })
}

pub fn task(workflow: Workflow, given: &Values) -> Result<CreateTask, Invalid> {
    let (values, task) = (values(&workflow.parameters, given)?, workflow.task.unwrap_or_default());
    let title = Vec::from_iter(fill(&task.title, &values)?.split_whitespace()).join(" ");
    let title = title.chars().take(MAX_TITLE_CHARS).collect();
    Ok(CreateTask { title, description: fill(&task.description, &values)?, ..task })
}

/// A checked value for each parameter.
pub fn values(parameters: &[Parameter], given: &Values) -> Result<Values, Invalid> {
    let names = Vec::from_iter(parameters.iter().map(|parameter| parameter.name.as_str()));
    if let Some(stray) = given.keys().filter(|name| !names.contains(&name.as_str())).min() {
        let fix = if names.is_empty() { "leave it out".into() } else { format!("use {}", names.join(", ")) };
        return Err(Invalid(format!("there is no parameter `{stray:.80}`: {fix}")));
    }
    let checked = |parameter: &Parameter| {
        let text = given.get(&parameter.name).unwrap_or(&parameter.preset);
        Ok((parameter.name.clone(), value(parameter, text)?))
    };
    parameters.iter().map(checked).collect()
}

fn value(parameter: &Parameter, given: &str) -> Result<String, Invalid> {
    let (Parameter { name, options, required, .. }, text) = (parameter, given.trim());
    let refuse = |fix: String| Invalid(format!("`{name}` cannot be \"{text:.80}\": {fix}"));
    match parameter.kind() {
        _ if text.is_empty() && *required => Err(Invalid(format!("`{name}` has no value: give one"))),
        _ if text.is_empty() => Ok(String::new()),
        ParameterKind::Number if !text.parse().is_ok_and(f64::is_finite) => {
            Err(refuse("give a number".into()))
        }
        ParameterKind::Choice => {
            let chosen = options.iter().find(|option| option.to_lowercase() == text.to_lowercase());
            chosen.cloned().ok_or_else(|| refuse(format!("choose one of {}", options.join(", "))))
        }
        // The first line's indentation may matter, as in code.
        ParameterKind::Textarea => Ok(given.trim_end().to_owned()),
        _ => Ok(text.to_owned()),
    }
}

/// One pass, so a value is never read as a placeholder. Braces around anything but a name stay as they are.
fn fill(text: &str, values: &Values) -> Result<String, Invalid> {
    let mut pieces = text.split("{{");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let placeholder = piece.split_once("}}").map(|(name, rest)| (name.trim(), rest));
        match placeholder.filter(|(name, _)| check_name(name).is_ok()) {
            Some((name, rest)) => {
                let undeclared = || Invalid(format!("`{name}` is not a parameter: add it to `parameters`"));
                filled.extend([values.get(name).ok_or_else(undeclared)?.as_str(), rest]);
            }
            None => filled.extend(["{{", piece]),
        }
        if filled.len() > MAX_FILLED_BYTES {
            break;
        }
    }
    if filled.len() > MAX_FILLED_BYTES {
        return Err(Invalid(format!("the task's text is over {} KiB: shorten it", MAX_FILLED_BYTES >> 10)));
    }
    Ok(filled)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const FILE: &str = "title: Bump {{ package }}\nprompt: |\n  <{{package}}> ${{ github.sha }} {{tries}} {{to}}\n\
        parameters:\n  - name: package\n  - {name: tries, type: number, default: 3}\n  \
        - {name: to, options: [minor, major], default: Minor}\n";

    fn launch(document: &str, given: &[(&str, &str)]) -> Result<CreateTask, Invalid> {
        task(read(document)?, &given.iter().map(|&(name, value)| (name.into(), value.into())).collect())
    }

    #[test]
    fn a_file_as_an_editor_saved_it_reads_like_a_clean_one() {
        assert_eq!(
            read(&format!("\u{feff}\r\n{}", FILE.replace('\n', "\r\n"))).unwrap(),
            read(FILE).unwrap()
        );
    }

    #[test]
    fn a_refusal_names_what_is_wrong() {
        let huge = "x".repeat(MAX_FILLED_BYTES);
        for (refused, words) in [
            (launch("title: a {{b}}", &[]), "`b` is not a parameter"),
            (launch("title: a\npromt: b", &[]), "promt"),
            (launch("title: a\nparameters: [{name: b}, {name: b}]", &[]), "`b` is there twice"),
            (launch("title: a\ntype: coding\nurl: b", &[]), "are for the type web"),
            (
                launch("title: a\nphases: [{name: b, steps: [{action: jump}]}]", &[]),
                "step 1 of the phase `b`",
            ),
            (
                launch("title: a\nphases: [{name: b, steps: [{action: type, target: c}]}]", &[]),
                "give a `value`",
            ),
            (launch(FILE, &[]), "`package` has no value"),
            (launch(FILE, &[("pakage", "a")]), "use package, tries, to"),
            (launch(FILE, &[("package", "a"), ("tries", "NaN")]), "give a number"),
            (launch(FILE, &[("package", "a"), ("to", "patch")]), "one of minor, major"),
            (launch(FILE, &[("package", huge.as_str())]), "256 KiB"),
        ] {
            let refusal = refused.unwrap_err().0;
            assert!(refusal.contains(words), "{refusal}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_value_arrives_as_it_was_typed(value in "(\\{\\{to\\}\\}|[{}a$é]){1,12}") {
            let task = launch(FILE, &[("package", value.as_str())]).unwrap();
            assert_eq!(task.description, ["<", value.as_str(), "> ${{ github.sha }} 3 minor\n"].concat());
        }
    }
}
