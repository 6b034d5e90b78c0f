//! The frames of Claude Code's stream-json protocol. Those that come with every token or call are typed and
//! borrow from the line; the rest are read as plain JSON.

use std::{borrow::Cow, path::PathBuf};

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

/// What every frame has. Other fields stay unread, as their types differ from one kind of frame to the next.
#[derive(Deserialize)]
pub struct Frame<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Cow<'a, str>,
    pub subtype: Option<String>,
    pub parent_tool_use_id: Option<String>,
    pub request_id: Option<String>,
    #[serde(borrow)]
    pub event: Option<&'a RawValue>,
    #[serde(borrow)]
    pub message: Option<&'a RawValue>,
    #[serde(borrow)]
    pub request: Option<&'a RawValue>,
    #[serde(default)]
    pub is_api_error_message: bool,
}

/// An event of the Messages API.
#[derive(Deserialize)]
pub struct StreamEvent<'a> {
    #[serde(rename = "type")]
    pub kind: &'a str,
    #[serde(default)]
    pub delta: StreamDelta,
}

#[derive(Deserialize, Default)]
pub struct StreamDelta {
    pub text: Option<String>,
    pub thinking: Option<String>,
}

#[derive(Deserialize)]
pub struct Request<'a> {
    pub subtype: String,
    pub tool_name: Option<String>,
    pub tool_use_id: Option<String>,
    pub agent_id: Option<String>,
    #[serde(borrow)]
    pub input: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub struct HookInput {
    pub cwd: PathBuf,
    pub tool_use_id: String,
}

pub fn read<'a, T: Deserialize<'a>>(field: Option<&'a RawValue>) -> Option<T> {
    serde_json::from_str(field?.get()).ok()
}

pub fn request(id: &str, request: Value) -> Value {
    json!({"type": "control_request", "request_id": id, "request": request})
}

pub fn response(id: &str, response: Value) -> Value {
    json!({"type": "control_response", "response": {"subtype": "success", "request_id": id, "response": response}})
}

pub fn deny(message: &str) -> Value {
    json!({"behavior": "deny", "message": message})
}

pub fn denial(id: &str, message: &str) -> Value {
    response(id, deny(message))
}

pub fn refusal(id: &str) -> Value {
    let error = "Belay does not support this request";
    json!({"type": "control_response", "response": {"subtype": "error", "request_id": id, "error": error}})
}

/// `client_composed` keeps `@path` from inlining a file past the gate, and `uuid` asks for lifecycle frames.
pub fn user_message(uuid: &str, text: &str) -> Value {
    json!({"type": "user", "uuid": uuid, "client_composed": true, "message": {"role": "user", "content": text}})
}
