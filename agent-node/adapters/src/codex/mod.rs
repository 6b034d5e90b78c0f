//! Codex, through `codex app-server`. Its hooks fail open, so none is used: the gate answers its approval requests.

mod agents;
mod answers;
mod calls;
mod launch;
mod own_tools;
mod requests;
mod shape;
mod shell;
mod stream;
#[cfg(test)]
mod tests;
mod turns;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use async_trait::async_trait;
use belay_proto::price::Price;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use self::{launch::Config, shell::Shell, stream::Stream, turns::Turns};
use crate::{
    Adapter, Conversation, Error, Output, Profile, Provider, Setup,
    driver::drive,
    instructions,
    process::Process,
    rpc::{self, Message},
    tools::{items, text},
};

const TITLE: &str = "Codex";

static PROFILE: Profile = Profile {
    title: TITLE,
    program: Some("codex"),
    install_hint: "npm install -g @openai/codex",
    tested_version: "0.177.4",
    fully_gated: true,
    leaves_commands_running: true,
    provider: Some(Provider::OPENAI),
    scratch: &[],
    readable: &[],
};

pub struct Codex;

#[async_trait]
impl Adapter for Codex {
    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    async fn start(&self, setup: Setup, out: mpsc::Sender<Output>) -> Result<Box<dyn Conversation>, Error> {
        let shell = Shell::of(&setup.cell);
        let config = Config::new(&setup, &shell);
        config.save(setup.cell.agent_dir_on_host()).await?;
        let mut process = Process::spawn(&setup.cell, TITLE, launch::program(&setup)).await?;

        let client = json!({"name": "belay", "version": env!("CARGO_PKG_VERSION")});
        let hello = json!({"clientInfo": client, "capabilities": {"experimentalApi": true}});
        let introduction = ask(&mut process, "initialize", &hello).await?.map_err(not_started)?;
        process.effects.send(&rpc::notification("initialized", json!({})));
        // Before there is a thread, since starting one runs the MCP servers that the settings name.
        let layers = json!({"includeLayers": true, "cwd": setup.cwd});
        config.verify(&ask(&mut process, "config/read", &layers).await?.map_err(launch::ungated)?)?;

        if let Some(skills) = &setup.skills {
            ask(&mut process, "skills/extraRoots/set", &json!({"extraRoots": [skills]}))
                .await?
                .map_err(not_started)?;
        }
        let (thread, state) = open_thread(&mut process, &setup).await?;
        launch::verify_thread(&thread)?;
        let id = text(&thread["thread"]["id"]).to_owned();
        let listed = ask(&mut process, "model/list", &json!({})).await?.unwrap_or_default();
        let models = items(&listed["data"]).iter().map(|model| text(&model["model"]).into()).collect();

        process.effects.output(Output::Resumable(state));
        let version = text(&introduction["userAgent"]).split(['/', ' ']).nth(1).unwrap_or_default();
        process.effects.flag_version(&PROFILE, version);
        let turns = Turns::new(id, Price::listed(text(&thread["model"])));
        Ok(drive(process, Stream::new(format!("{TITLE} {version}"), turns, setup.cwd, shell), models, out))
    }
}

/// Returns the thread, and the state to resume from: its id and a digest of its instructions.
async fn open_thread(process: &mut Process, setup: &Setup) -> Result<(Value, String), Error> {
    let mut params = launch::thread(setup, &instructions::system_prompt(setup).await);
    let instructions = text(&params["developerInstructions"]).to_owned();
    let digest = BuildHasherDefault::<DefaultHasher>::new().hash_one(&instructions).to_string();
    if let Some(state) = &setup.resume {
        let (id, told) = state.split_once(' ').unwrap_or((state, ""));
        let mut params = params.clone();
        (params["threadId"], params["excludeTurns"]) = (id.into(), true.into());
        match ask(process, "thread/resume", &params).await? {
            Ok(thread) => {
                // A resumed thread keeps the instructions that it began with.
                if told != digest {
                    let update = format!("These instructions replace the earlier ones.\n\n{instructions}");
                    let update = requests::injection(id, "developer", &update);
                    ask(process, "thread/inject_items", &update).await?.map_err(not_started)?;
                }
                return Ok((thread, format!("{id} {digest}")));
            }
            // A kill before the first turn leaves nothing on disk.
            Err(cause) if cause.contains("no rollout found") || cause.contains("invalid session id") => {
                process.effects.forgot();
            }
            Err(cause) => return Err(not_started(cause)),
        }
    }
    params["dynamicTools"] = own_tools::declarations();
    let thread = ask(process, "thread/start", &params).await?.map_err(not_started)?;
    let state = format!("{} {digest}", text(&thread["thread"]["id"]));
    Ok((thread, state))
}

fn not_started(cause: String) -> Error {
    Error::Handshake(format!("{TITLE} did not start: {cause}"))
}

/// Makes a request before the first turn, and returns the result or the program's complaint.
async fn ask(process: &mut Process, method: &str, params: &Value) -> Result<Result<Value, String>, Error> {
    process.effects.send(&rpc::request(method, method, params));
    let reply = process.reply(|line, effects| {
        let message: Message = serde_json::from_str(&line.text).ok()?;
        let id = message.id.as_ref()?;
        if message.method.is_some() {
            requests::refuse(id, effects);
            return None;
        }
        (id == method).then(|| message.result())
    });
    reply.await
}
