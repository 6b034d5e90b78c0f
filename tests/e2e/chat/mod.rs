//! Conversations, in the CLI and in Telegram.

mod conversations;
mod telegram;

use serde_json::{Value, json};

fn script(steps: Value) -> String {
    json!({"steps": steps}).to_string()
}

fn question(text: &str) -> Value {
    let options = ["Red", "Green"].map(|label| json!({"label": label, "description": ""}));
    json!({"ask": [{"question": text, "header": "Colour", "multiSelect": false, "options": options}]})
}
