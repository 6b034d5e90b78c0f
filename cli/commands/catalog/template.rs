//! `belay template`.

use anyhow::Result;
use belay_proto::{Empty, InstallTemplate, Parameter, Template, installation::Part};
use clap::Subcommand;
use serde_json::{Value, json};

use super::{Scope, workflow::pair};
use crate::{
    client::Client,
    commands::task::locate,
    output::{Format, table},
};

#[derive(Subcommand)]
pub enum Command {
    /// List the templates, with their questions
    List,
    /// Add a template's agents, skills, workflows and, with --team, its policy; nothing is replaced
    Install {
        name: String,
        /// An answer, in place of the default
        #[arg(value_name = "QUESTION=ANSWER", value_parser = pair)]
        answers: Vec<(String, String)>,
        /// A repository for its workflows; may be repeated
        #[arg(long = "repo", value_name = "PATH|URL")]
        repos: Vec<String>,
        /// The agent whose program, model and login its agents take, in place of the default one
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
        #[command(flatten)]
        scope: Scope,
    },
}

impl Command {
    pub async fn run(self, client: &Client, format: Format) -> Result<()> {
        match self {
            Self::List => {
                let templates = client.templates().list(Empty {}).await?.into_inner().templates;
                let text = Vec::from_iter(templates.iter().map(describe)).join("\n");
                format.show(templates.iter().map(to_json).collect::<Value>(), text)
            }
            Self::Install { name, answers, repos, agent, scope } => {
                let (answers, agent) = (answers.into_iter().collect(), agent.unwrap_or_default());
                let wanted =
                    InstallTemplate { name, answers, agent, repos: locate(&repos)?, personal: !scope.team };
                install(client, wanted, format).await
            }
        }
    }
}

pub async fn install(client: &Client, wanted: InstallTemplate, format: Format) -> Result<()> {
    let parts = client.templates().install(wanted).await?.into_inner().parts;
    let to_json = |part: &Part| {
        let added = part.why_skipped.is_empty();
        json!({ "kind": part.kind().name(), "name": part.name, "added": added, "reason": part.why_skipped })
    };
    let row = |part: &Part| {
        let outcome = if part.why_skipped.is_empty() {
            "added".into()
        } else {
            format!("skipped: {}", part.why_skipped)
        };
        [part.kind().to_string(), part.name.clone(), outcome]
    };
    let text = table(["KIND", "NAME", "OUTCOME"], parts.iter().map(row), "");
    format.show(parts.iter().map(to_json).collect::<Value>(), text)
}

fn describe(template: &Template) -> String {
    let question =
        |it: &Parameter| format!("  {}={}  {} [{}]\n", it.name, it.options.join("|"), it.label, it.preset);
    let questions: String = template.questions.iter().map(question).collect();
    format!("{}: {}\n{questions}", template.name, template.description)
}

fn to_json(template: &Template) -> Value {
    let question = |it: &Parameter| json!({ "name": it.name, "text": it.label, "options": it.options, "default": it.preset });
    let questions: Value = template.questions.iter().map(question).collect();
    json!({ "name": template.name, "description": template.description, "questions": questions })
}
