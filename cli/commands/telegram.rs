//! `belay telegram`.

use anyhow::Result;
use belay_proto::{BotToken, ChatLinkCode, Empty, TelegramStatus};
use clap::Subcommand;
use secrecy::ExposeSecret;
use serde_json::json;

use crate::{client::Client, hidden_input, output::Format};

#[derive(Subcommand)]
pub enum Command {
    /// Give the tenant a bot, with the token from @BotFather on stdin
    Setup,
    /// Show the bot, and your chats with it
    Status,
    /// Print a one-time code that links a chat to you
    Link,
    /// End the links of your chats
    Unlink,
    /// Remove the bot, and end everyone's links
    Remove,
}

impl Command {
    pub async fn run(self, client: &Client, format: Format) -> Result<()> {
        let mut service = client.telegram();
        let status = match self {
            Self::Setup => {
                let token = hidden_input::from_stdin("the bot's token")?.expose_secret().to_owned();
                service.set_bot(BotToken { token }).await?
            }
            Self::Status => service.status(Empty {}).await?,
            Self::Unlink => service.unlink(Empty {}).await?,
            Self::Remove => service.remove_bot(Empty {}).await?,
            Self::Link => {
                let ChatLinkCode { code, url, expires_at } =
                    service.create_link(Empty {}).await?.into_inner();
                let text = format!(
                    "Open {url}\nor send the bot: /start {code}\nIt works once, for 10 minutes. Whoever uses it acts as you."
                );
                return format.show(json!({"code": code, "url": url, "expires_at": expires_at}), text);
            }
        };
        let TelegramStatus { bot, problem, chats } = status.into_inner();
        let text = match (bot.as_str(), chats.join(", ").as_str()) {
            ("", _) => "There is no bot. An admin adds one with `belay telegram setup`.".to_owned(),
            (_, "") => format!("The bot is @{bot}. `belay telegram link` links a chat to you.\n{problem}"),
            (_, linked) => format!("The bot is @{bot}. Linked to you: {linked}.\n{problem}"),
        };
        format.show(json!({"bot": bot, "problem": problem, "chats": chats}), text)
    }
}
