//! Calls the Bot API within its limits. Its URLs hold the token, so no error repeats one.

use std::time::Duration;

use belay_proto::{FileContent, MAX_ATTACHMENT_BYTES};
use reqwest::{
    Client, RequestBuilder,
    multipart::{Form, Part},
};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep_until},
};
use tonic::Code;

use super::wire::{self, Envelope};
use crate::{
    app::App,
    chat::COMMANDS,
    connectors::{Connector, Limits, Note, Update, Upload},
    error::{Failure, Result},
    outbound::root_cause,
};

/// A message has up to 4,096 characters, and a chat takes one message a second.
const LIMITS: Limits = Limits { text: 4096, pause: Duration::from_secs(1) };
/// A bot may send 30 messages a second in all.
const GAP: Duration = Duration::from_millis(35);
const ACKNOWLEDGEMENT_CHARS: usize = 200;
const POLL_SECS: u64 = 25;
const PATIENCE: Duration = Duration::from_secs(45);
const FILE_PATIENCE: Duration = Duration::from_secs(180);
const LONGEST_WAIT_SECS: u64 = 24 * 3600;

pub struct BotApi {
    client: Client,
    origin: String,
    token: SecretString,
    /// No call goes out before this time.
    next_call: Mutex<Instant>,
}

impl BotApi {
    pub fn new(app: &App, token: SecretString) -> Result<Self> {
        let origin = app.access.telegram_api_url.trim_end_matches('/').to_owned();
        let client = app.outbound.for_streams(&origin, true).map_err(Failure::not_now)?;
        Ok(Self { client, origin, token, next_call: Mutex::new(Instant::now()) })
    }

    /// The bot's id and username.
    pub async fn identify(&self) -> Result<(String, String)> {
        let me = result_of(self.exchange(self.request("getMe")).await?)?;
        let identity = me["id"].as_i64().zip(me["username"].as_str());
        identity.map(|(id, name)| (id.to_string(), name.to_owned())).ok_or_else(|| away("it named no bot"))
    }

    fn request(&self, method: &str) -> RequestBuilder {
        self.client
            .post(format!("{}/bot{}/{method}", self.origin, self.token.expose_secret()))
            .timeout(PATIENCE)
    }

    async fn exchange(&self, request: RequestBuilder) -> Result<Envelope> {
        let response = request.send().await.map_err(lost)?;
        let status = response.status();
        let mut envelope: Envelope =
            response.json().await.map_err(|_| away(&format!("it answered {status}")))?;
        envelope.description = envelope.description.replace(self.token.expose_secret(), "***");
        Ok(envelope)
    }

    /// A 429 holds back all of the bot's calls for as long as it says, and this one is then made again.
    async fn call_with(&self, gap: Duration, request: impl Fn() -> RequestBuilder) -> Result<Value> {
        loop {
            self.take_turn(gap).await;
            let envelope = self.exchange(request()).await?;
            let Some(secs) = envelope.parameters["retry_after"].as_u64() else { return result_of(envelope) };
            let mut next_call = self.next_call.lock().await;
            *next_call =
                (Instant::now() + Duration::from_secs(secs.clamp(1, LONGEST_WAIT_SECS))).max(*next_call);
        }
    }

    async fn take_turn(&self, gap: Duration) {
        loop {
            let mut next_call = self.next_call.lock().await;
            let (now, at) = (Instant::now(), *next_call);
            if at <= now {
                *next_call = now + gap;
                return;
            }
            drop(next_call);
            sleep_until(at).await;
        }
    }

    async fn call(&self, method: &str, parameters: Value) -> Result<Value> {
        let gap = if method.starts_with("get") { Duration::ZERO } else { GAP };
        self.call_with(gap, || self.request(method).json(&parameters)).await
    }
}

fn result_of(Envelope { ok, result, error_code, description, .. }: Envelope) -> Result<Value> {
    match error_code {
        _ if ok => Ok(result),
        400 | 403 | 413 => Err(Failure::not_now(format!("Telegram refused: {description:.300}"))),
        401 | 404 => {
            Err(Failure::invalid("Telegram does not know the bot's token: get a new one from @BotFather"))
        }
        409 => Err(away(&format!(
            "something else takes this bot's updates; give Belay its own ({description:.200})"
        ))),
        _ => Err(away(&format!("{description:.300}"))),
    }
}

fn away(cause: &str) -> Failure {
    Failure::Refused(Code::Unavailable, format!("cannot use Telegram: {cause}"))
}

fn lost(error: reqwest::Error) -> Failure {
    away(&root_cause(&error))
}

#[tonic::async_trait]
impl Connector for BotApi {
    fn limits(&self) -> Limits {
        LIMITS
    }

    async fn prepare(&self) -> Result<()> {
        let commands =
            COMMANDS.iter().map(|command| json!({"command": command.name, "description": command.about}));
        let parameters = json!({"commands": Vec::from_iter(commands)});
        self.call("setMyCommands", parameters).await.map(drop)
    }

    async fn receive(&self, from: Option<i64>) -> Result<Vec<Update>> {
        let kinds = ["message", "callback_query"];
        let parameters = json!({"offset": from.unwrap_or(0), "timeout": POLL_SECS, "allowed_updates": kinds});
        let updates = self.call("getUpdates", parameters).await?;
        Ok(updates.as_array().into_iter().flatten().filter_map(wire::update).collect())
    }

    async fn post(&self, chat: &str, note: &Note) -> Result<String> {
        Ok(self.call("sendMessage", wire::content(chat, note)).await?["message_id"].to_string())
    }

    async fn edit(&self, chat: &str, message: &str, note: &Note) -> Result<()> {
        let mut parameters = wire::content(chat, note);
        parameters["message_id"] = message.parse::<i64>().unwrap_or_default().into();
        match self.call("editMessageText", parameters).await {
            Err(Failure::Refused(_, why)) if why.contains("message is not modified") => Ok(()),
            edited => edited.map(drop),
        }
    }

    async fn post_file(&self, chat: &str, file: &FileContent) -> Result<()> {
        let request = || {
            let document = Part::bytes(file.content.clone()).file_name(file.name.clone());
            let form = Form::new().text("chat_id", chat.to_owned()).part("document", document);
            self.request("sendDocument").timeout(FILE_PATIENCE).multipart(form)
        };
        self.call_with(GAP, request).await.map(drop)
    }

    async fn fetch(&self, upload: &Upload) -> Result<Vec<u8>> {
        let file = self.call("getFile", json!({"file_id": upload.id})).await?;
        let path = file["file_path"].as_str().ok_or_else(|| away("it no longer has the file"))?;
        let url = format!("{}/file/bot{}/{path}", self.origin, self.token.expose_secret());
        let mut response = self.client.get(url).timeout(FILE_PATIENCE).send().await.map_err(lost)?;
        if !response.status().is_success() {
            return Err(away(&format!("it answered {} for the file", response.status())));
        }
        // The size that came with it is optional. What is over the limit gets refused as any attachment does.
        let mut content = Vec::new();
        while content.len() <= MAX_ATTACHMENT_BYTES
            && let Some(chunk) = response.chunk().await.map_err(lost)?
        {
            content.extend_from_slice(&chunk);
        }
        Ok(content)
    }

    async fn acknowledge(&self, press: &str, outcome: &str) -> Result<()> {
        let text = format!("{outcome:.ACKNOWLEDGEMENT_CHARS$}");
        self.call("answerCallbackQuery", json!({"callback_query_id": press, "text": text})).await.map(drop)
    }
}
