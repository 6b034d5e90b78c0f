//! OpenCode, as one `opencode serve` per session, driven through Belay's plugin (`gate.js`).

mod calls;
mod launch;
mod link;
mod shape;
mod stream;
#[cfg(test)]
mod tests;
mod turns;

use async_trait::async_trait;
use belay_proto::{NoticeLevel, price::Price};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use uuid::Uuid;

use self::{
    link::{ask, get, post},
    stream::Stream,
    turns::Turns,
};
use crate::{
    Adapter, Conversation, Error, Output, Profile, Provider, Setup,
    driver::drive,
    instructions,
    process::Process,
    tools::{items, text},
};

const TITLE: &str = "OpenCode";
/// OpenCode's name for the session's model proxy.
const PROVIDER: &str = "belay";
/// Where OpenCode saves the whole of a long output, for the model to read.
const TOOL_OUTPUT: &str = ".local/share/opencode/tool-output";
const PLAN_PROMPT: &str = "\n\nYou begin in plan mode: change nothing until you have called ExitPlanMode and your plan is accepted.";

static PROFILE: Profile = Profile {
    title: TITLE,
    program: Some("opencode"),
    install_hint: "npm install -g opencode-ai",
    tested_version: "1.19.5",
    fully_gated: true,
    leaves_commands_running: false,
    provider: Some(Provider::OPENAI),
    scratch: &[],
    readable: &[TOOL_OUTPUT],
};

pub struct OpenCode;

#[async_trait]
impl Adapter for OpenCode {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    async fn start(&self, setup: Setup, out: mpsc::Sender<Output>) -> Result<Box<dyn Conversation>, Error> {
        launch::refuse_exposed_config(&setup).await?;
        launch::refuse_ambiguous_servers(&setup)?;
        let password = Uuid::new_v4().simple().to_string();
        let mut process = link::open(&setup, &password).await?;
        let system = instructions::system_prompt(&setup).await + if setup.plan { PLAN_PROMPT } else { "" };
        let hello = json!({"id": "hello", "password": password, "cwd": setup.cwd, "system": system});
        let introduction = require(&mut process, hello).await?;
        launch::verify(&introduction, setup.plan, setup.cell.shell())?;

        let health = require(&mut process, get("/global/health")).await?;
        let catalog = require(&mut process, get("/provider")).await?;
        let session = session(&mut process, setup.resume.as_deref()).await?;
        let effects = &mut process.effects;
        effects.output(Output::Resumable(session.clone()));
        let version = text(&health["version"]);
        effects.flag_version(&PROFILE, version);

        let models: Vec<String> = items(&introduction["models"]).iter().map(|id| text(id).into()).collect();
        let mut model = setup.model;
        if model.is_empty() {
            model = default_model(&models, &catalog, &introduction)?;
            effects.notice(NoticeLevel::Info, format!("The agent has no model set, so it uses {model}."));
        }
        let price = Price::listed(&model);
        let stream = Stream::new(format!("{TITLE} {version}"), Turns::new(session, model, price));
        Ok(drive(process, stream, models, out))
    }
}

async fn require(process: &mut Process, frame: Value) -> Result<Value, Error> {
    ask(process, frame).await?.map_err(|cause| Error::Handshake(format!("{TITLE} did not start: {cause}")))
}

/// The id of the saved session, or of a new one.
async fn session(process: &mut Process, saved: Option<&str>) -> Result<String, Error> {
    if let Some(id) = saved {
        let is_id = id.starts_with("ses") && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if is_id && ask(process, get(&format!("/session/{id}"))).await?.is_ok() {
            return Ok(id.to_owned());
        }
        process.effects.forgot();
    }
    // Given no title, OpenCode would ask the model for one.
    let session = require(process, post("session", "/session", json!({"title": "Belay task"}))).await?;
    Ok(text(&session["id"]).to_owned())
}

/// OpenCode's choice among OpenAI's models if the API lists it, and otherwise the first that it lists.
fn default_model(listed: &[String], catalog: &Value, introduction: &Value) -> Result<String, Error> {
    let preferred = listed.iter().find(|id| catalog["default"]["openai"] == **id);
    preferred.or(listed.first()).cloned().ok_or_else(|| {
        Error::Handshake(format!(
            "the agent has no model set, and its model API gave no list to choose from ({}). Check the agent's \
             API key and base URL, or set its model with `--model`",
            introduction["problem"].as_str().unwrap_or("the list is empty")
        ))
    })
}
