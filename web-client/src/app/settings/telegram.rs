//! The tenant's Telegram bot, and this person's chats with it.

use belay_proto::{BotToken, ChatLinkCode, Empty, Role, TelegramStatus};
use leptos::prelude::*;

use super::{section, sure};
use crate::app::{
    api::call,
    store::STORE,
    widgets::{Job, Tone, button, copy_field, field, form, notice, text_input, when},
};

pub fn telegram() -> AnyView {
    let (job, status) = (Job::default(), RwSignal::new(TelegramStatus::default()));
    let (token, link) = (RwSignal::new(String::new()), RwSignal::new(None::<ChatLinkCode>));
    // The methods that take nothing read an empty token as that.
    let act = move |method: &'static str, given: String| {
        job.run(async move {
            status.set(call(method, &BotToken { token: given }).await?);
            token.set(String::new());
            link.set(None);
            Ok(())
        });
    };
    Effect::new(move || act("Telegram/Status", String::new()));
    let create = move || {
        job.run(async move {
            link.set(Some(call("Telegram/CreateLink", &Empty {}).await?));
            Ok(())
        });
    };
    let state = move || {
        let TelegramStatus { bot, problem, chats } = status.get();
        let text = match (bot.as_str(), chats.join(", ").as_str()) {
            ("", _) => "There is no bot yet. An admin adds one here.".to_owned(),
            (_, "") => format!("The bot is @{bot}. No chat is linked to you."),
            (_, linked) => format!("The bot is @{bot}. Linked to you: {linked}."),
        };
        let remove = move || {
            if sure("Remove the bot, and end everyone's links?") {
                act("Telegram/RemoveBot", String::new());
            }
        };
        view! {
            <p>{text}</p>
            {(!problem.is_empty()).then(|| notice(Tone::Warning, &problem))}
            <div class="marks">
                {(!bot.is_empty()).then(|| button("Link a chat", "small", create))}
                {(!chats.is_empty()).then(|| button("Unlink", "quiet small", move || act("Telegram/Unlink", String::new())))}
                {(!bot.is_empty() && STORE.role() == Role::Admin).then(|| button("Remove the bot", "quiet small", remove))}
            </div>
        }
    };
    let code = move || {
        let ChatLinkCode { code, url, .. } = link.get()?;
        Some(view! {
            {copy_field("Send this to the bot", format!("/start {code}"))}
            <small>"Send it to the bot. It works once, for 10 minutes. Whoever uses it acts as you."</small>
            <div class="marks">
                <a class="button small" href=url target="_blank" rel="noreferrer">"Open in Telegram"</a>
                {button("I have sent it", "quiet small", move || act("Telegram/Status", String::new()))}
            </div>
        })
    };
    let set_up = move || {
        let hint = "From @BotFather. It is never shown again. Another bot than before ends everyone's links.";
        let input = field("Bot token", hint, text_input("password", "bot-token", "", token));
        let save = view! { <div class="row">{job.submit("Save the token", "small")}</div> }.into_any();
        form("stack", move || act("Telegram/SetBot", token.get()), vec![input, save])
    };
    section(
        "Telegram",
        "Answer requests and talk to agents from a chat. The server needs no public address.",
        ().into_any(),
        (job.error(), state, code, when(|| STORE.role() == Role::Admin, set_up)).into_any(),
    )
}
