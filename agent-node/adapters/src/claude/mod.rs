//! Claude Code, headless, over its stream-json protocol.

mod calls;
mod frame;
mod launch;
mod stream;
#[cfg(test)]
mod tests;
pub mod tmux;
mod turns;

use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::mpsc;
use uuid::Uuid;

use self::{launch::Session, stream::Stream};
use crate::{
    Adapter, Conversation, Dialect, Error, Output, Profile, Provider, Setup,
    driver::drive,
    instructions,
    process::Process,
    tools::{items, text},
};

const TITLE: &str = "Claude Code";
const KEY_VARIABLE: &str = "ANTHROPIC_API_KEY";
const SUBSCRIPTION_VARIABLE: &str = "CLAUDE_CODE_OAUTH_TOKEN";
const BASE_URL_VARIABLE: &str = "ANTHROPIC_BASE_URL";

static PROFILE: Profile = Profile {
    title: TITLE,
    program: Some("claude"),
    install_hint: "npm install -g @anthropic-ai/claude-code",
    tested_version: "2.1.358",
    fully_gated: true,
    leaves_commands_running: false,
    provider: Some(Provider {
        dialect: Dialect::Anthropic,
        origin: "https://api.anthropic.com",
        key_variable: KEY_VARIABLE,
        subscription_variable: Some(SUBSCRIPTION_VARIABLE),
        base_url_variable: BASE_URL_VARIABLE,
    }),
    scratch: &["plans"],
    readable: &["plans", "projects"],
};

pub struct Claude;

#[async_trait]
impl Adapter for Claude {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    async fn start(&self, setup: Setup, out: mpsc::Sender<Output>) -> Result<Box<dyn Conversation>, Error> {
        let system_prompt = instructions::system_prompt(&setup).await;
        launch::link_skills(&setup).await?;
        let saved = setup.resume.as_deref().and_then(|id| Uuid::parse_str(id).ok());
        let mut session = saved.map_or_else(Session::fresh, Session::Resume);
        let (mut process, introduction) = loop {
            let mut process = Process::spawn(&setup.cell, TITLE, launch::program(&setup, session)).await?;
            match (ask(&mut process, launch::initialize(&system_prompt, &setup)).await?, session) {
                (Ok(introduction), _) => break (process, introduction),
                // A kill early in the first turn leaves nothing on disk.
                (Err(cause), Session::Resume(_)) if cause.contains("No conversation found") => {
                    session = Session::fresh();
                }
                (Err(cause), _) => return Err(Error::Handshake(format!("{TITLE} did not start: {cause}"))),
            }
        };
        let settings = ask(&mut process, launch::get_settings()).await?.map_err(launch::ungated)?;
        launch::verify(&introduction, &settings, launch::mode(&setup))?;

        let effects = &mut process.effects;
        if setup.resume.is_some() && matches!(session, Session::New(_)) {
            effects.forgot();
        }
        effects.output(Output::Resumable(session.id()));
        let version = text(&introduction["claude_code_version"]);
        effects.flag_version(&PROFILE, version);
        let models =
            items(&introduction["models"]).iter().map(|model| text(&model["value"]).into()).collect();
        Ok(drive(process, Stream::new(format!("{TITLE} {version}"), session.id()), models, out))
    }
}

/// Makes a control request before the first turn, and returns the response or the program's complaint.
async fn ask(process: &mut Process, request: Value) -> Result<Result<Value, String>, Error> {
    let id = Uuid::new_v4().to_string();
    process.effects.send(&frame::request(&id, request));
    let reply = process.reply(|line, effects| {
        let mut frame: Value = serde_json::from_str(&line.text).ok()?;
        let response = &frame["response"];
        match text(&frame["type"]) {
            "control_response" if response["request_id"] != *id => None,
            "control_response" if response["subtype"] == "success" => {
                Some(Ok(frame["response"]["response"].take()))
            }
            "control_response" => Some(Err(text(&response["error"]).to_owned())),
            "result" => Some(Err(turns::failure(&frame))),
            "control_request" => {
                effects.send(&frame::refusal(text(&frame["request_id"])));
                None
            }
            _ => None,
        }
    });
    reply.await
}
