//! Conversations: the page that begins one, and what the task screen adds for one. The server reads the commands.

use belay_proto::{ChatMessage, ChatOffer, ChatPlace, ChatReply, Empty, FileContent, Task, TaskList};
use js_sys::{Array, Uint8Array};
use leptos::prelude::*;
use leptos_router::hooks::use_navigate;

use super::{
    address,
    api::call,
    drafts,
    store::STORE,
    widgets::{
        Icon, Job, ago, button, download, field, form, page, reading::reading, select, text_area, text_input,
    },
};

const DRAFT: &str = "new conversation";

/// One screen's exchange with the server.
#[derive(Clone, Copy)]
pub struct Talk {
    /// The conversation's id; empty on the page that begins one.
    id: StoredValue<String>,
    reply: RwSignal<ChatReply>,
    job: Job,
    go: Callback<String>,
}

impl Talk {
    pub fn new(id: String) -> Self {
        let navigate = StoredValue::new_local(use_navigate());
        let go = Callback::new(move |path: String| navigate.get_value()(&path, Default::default()));
        Self { id: StoredValue::new(id), reply: RwSignal::default(), job: Job::default(), go }
    }

    pub async fn say(self, message: ChatMessage) -> Result<(), String> {
        let id = self.id.try_get_value().unwrap_or_default();
        let mut reply: ChatReply = call("Chat/Say", &ChatMessage { id: id.clone(), ..message }).await?;
        if let Some(FileContent { name, content }) = reply.file.take() {
            download(&name, &Array::of1(&Uint8Array::from(&*content)))
                .map_err(|_| "The browser refused the file.")?;
        }
        let front = reply.front.take();
        let other = front.as_ref().filter(|task| task.id != id).map(|task| format!("/tasks/{}", task.id));
        self.reply.try_set(reply);
        STORE.put_tasks(front);
        other.and_then(|path| self.go.try_run(path));
        Ok(())
    }

    fn command(self, text: String) {
        self.job.run(self.say(ChatMessage { text, ..Default::default() }));
    }

    pub fn button(self, label: &'static str, class: &'static str, command: &'static str) -> AnyView {
        button(label, class, move || self.command(command.into()))
    }

    /// What the last command came to.
    pub fn reply(self) -> AnyView {
        let offer = move |ChatOffer { label, command }| {
            view! { <button class="small" on:click=move |_| self.command(command.clone())>{label}</button> }
        };
        let shown = move || {
            let ChatReply { text, code, offers, .. } = self.reply.get();
            (!text.is_empty() || !code.is_empty()).then(|| {
                view! {
                    <div class="reply" role="status" tabindex="0">
                        <p>{text}</p>
                        <pre>{code}</pre>
                        <div class="marks">
                            {offers.into_iter().map(offer).collect_view()}
                            {button("Dismiss", "quiet small", move || self.reply.set(ChatReply::default()))}
                        </div>
                    </div>
                }
            })
        };
        (self.job.error(), shown).into_any()
    }
}

pub fn screen() -> AnyView {
    let (talk, text) = (Talk::new(String::new()), drafts::kept(DRAFT));
    let [kind, place, agent] = [(); 3].map(|()| RwSignal::new(String::new()));
    let begin = move || {
        let (given, mut wanted) =
            (place.read().trim().to_owned(), ChatPlace { agent: agent.get(), ..Default::default() });
        match kind.read().as_str() {
            "" => wanted.repos.extend(Some(given).filter(|repo| !repo.is_empty())),
            _ => wanted.directory = given,
        }
        let message = ChatMessage { text: text.get(), place: Some(wanted), ..Default::default() };
        talk.job.run(async move {
            talk.say(message).await?;
            drafts::forget(DRAFT);
            text.try_set(String::new());
            Ok(())
        });
    };
    let kinds = [("", "A worktree of a repository"), ("directory", "An approved directory, directly")];
    let kinds = Signal::stored(kinds.map(|(value, label)| (value.to_owned(), label.to_owned())).to_vec());
    let agents = Signal::derive(|| {
        let named = STORE.agents.get().into_iter().map(|agent| (agent.id, agent.name));
        [(String::new(), "The default".to_owned())].into_iter().chain(named).collect::<Vec<_>>()
    });
    let hint = "On your node. Leave it empty for an empty folder; /dir lists the approved directories.";
    let fields = vec![
        field(
            "Message",
            "Only you see a conversation. /help lists the commands.",
            text_area("message", "Ask, or have something done…", text),
        ),
        field("Work in", "", select("kind", kinds, kind)),
        field("Path or URL", hint, text_input("text", "place", "", place)),
        field("Agent", "", select("agent", agents, agent)),
        talk.reply(),
        view! { <div class="row">{talk.job.submit("Begin", "primary")}</div> }.into_any(),
    ];
    let content = view! { <div class="column">{form("stack", begin, fields)} <h2>"Open conversations"</h2> {list()}</div> };
    page("Chat", ().into_any(), content.into_any())
}

/// It takes the place of a task's details. Its buttons are answered below the transcript.
pub fn aside(task: Memo<Task>, talk: Talk, show_transcript: impl Fn() + Send + 'static) -> AnyView {
    let about = move || {
        task.with(|task| {
            format!(
                "It works {}. Mode: {}.",
                task.whereabouts(),
                task.chosen_mode().unwrap_or("the agent's own")
            )
        })
    };
    view! {
        <aside class="details" aria-label="Details">
            <section>
                <p class="muted">{about}</p>
                <div class="marks" on:click=move |_| show_transcript()>
                    {talk.button("Plan", "small", "/plan")} {talk.button("Edit", "small", "/edit")}
                    {talk.button("Auto", "small", "/auto")} {talk.button("Commands", "quiet small", "/help")}
                    {talk.button("End", "quiet small", "/session end")}
                </div>
            </section>
            <section><h3>"Conversations"</h3> {list()}</section>
        </aside>
    }
    .into_any()
}

fn list() -> AnyView {
    let read = reading(|| async {
        STORE.keep_tasks(call::<TaskList>("Chat/List", &Empty {}).await?.tasks);
        Ok(())
    });
    let open = Memo::new(|_| {
        let mut open =
            Vec::from_iter(STORE.tasks.read().values().filter(|task| task.is_open_conversation()).cloned());
        open.sort_by_key(|task| -task.created_at);
        open
    });
    let row = |task: Task| {
        view! {
            <li>
                <a class="task-link" href=address::href(&format!("/tasks/{}", task.id))>
                    {Icon::Chat.view()} <span class="clip grow">{task.numbered_title()}</span>
                </a>
                <small>{task.activity()}" · "{ago(task.updated_at)}</small>
            </li>
        }
        .into_any()
    };
    (move || {
        let if_none = match &*read.read() {
            Some(Ok(())) => "None is open.",
            Some(Err(_)) => "They cannot be read just now.",
            None => "Loading…",
        };
        super::settings::list(open.get().into_iter().map(row).collect(), if_none)
    })
    .into_any()
}
