//! The dialog that adds an agent or edits one.

use belay_proto::{
    Agent, Backend, Empty, ItemKind, LoginKind, PermissionMode, PutLogin, Secret, query, reply,
};
use leptos::prelude::*;

use super::{PARTLY_GATED, chatgpt};
use crate::{
    app::{
        api::{ask_own, ask_sealed, call},
        catalog,
        store::STORE,
        widgets::{
            Icon, Job, Tone, button, check, close_dialog, dialog, field, form, notice, select, text_area,
            text_input, when,
        },
    },
    format::{self, entries, plural},
};

#[derive(Clone, Copy)]
struct Draft {
    id: RwSignal<String>,
    revision: RwSignal<u64>,
    personal: RwSignal<bool>,
    name: RwSignal<String>,
    backend: RwSignal<String>,
    model: RwSignal<String>,
    base_url: RwSignal<String>,
    command: RwSignal<String>,
    mode: RwSignal<String>,
    secrets: RwSignal<Vec<String>>,
    mcp_servers: RwSignal<Vec<String>>,
    /// One to a line.
    only_mcp_tools: RwSignal<String>,
    disabled_mcp_tools: RwSignal<String>,
    skills: RwSignal<Vec<String>>,
    system_prompt: RwSignal<String>,
    key: RwSignal<String>,
    subscription: RwSignal<bool>,
}

impl Draft {
    fn of(agent: Agent) -> Self {
        Self {
            backend: RwSignal::new(agent.backend().name().into()),
            mode: RwSignal::new(agent.permission_mode().name().into()),
            id: RwSignal::new(agent.id),
            revision: RwSignal::new(agent.revision),
            personal: RwSignal::new(agent.personal),
            name: RwSignal::new(agent.name),
            model: RwSignal::new(agent.model),
            base_url: RwSignal::new(agent.base_url),
            command: RwSignal::new(agent.command.join("\n")),
            secrets: RwSignal::new(agent.secrets),
            mcp_servers: RwSignal::new(agent.mcp_servers),
            only_mcp_tools: RwSignal::new(agent.only_mcp_tools.join("\n")),
            disabled_mcp_tools: RwSignal::new(agent.disabled_mcp_tools.join("\n")),
            skills: RwSignal::new(agent.skills),
            system_prompt: RwSignal::new(agent.system_prompt),
            key: RwSignal::default(),
            subscription: RwSignal::default(),
        }
    }

    fn has_mcp(self) -> bool {
        let tools = [self.only_mcp_tools, self.disabled_mcp_tools];
        !self.mcp_servers.read().is_empty() || tools.iter().any(|tools| !tools.read().is_empty())
    }

    fn is_acp(self) -> bool {
        *self.backend.read() == Backend::Acp.name()
    }

    fn is_claude(self) -> bool {
        self.backend.read().parse().is_ok_and(Backend::is_claude)
    }

    fn agent(self) -> Agent {
        Agent {
            id: self.id.get(),
            revision: self.revision.get(),
            personal: self.personal.get(),
            name: self.name.read().trim().into(),
            backend: self.backend.read().parse::<Backend>().unwrap_or_default().into(),
            model: self.model.read().trim().into(),
            base_url: self.base_url.read().trim().into(),
            command: if self.is_acp() { entries(&self.command.read()) } else { Vec::new() },
            permission_mode: self.mode.read().parse::<PermissionMode>().unwrap_or_default().into(),
            secrets: self.secrets.get(),
            mcp_servers: self.mcp_servers.get(),
            only_mcp_tools: entries(&self.only_mcp_tools.read()),
            disabled_mcp_tools: entries(&self.disabled_mcp_tools.read()),
            skills: self.skills.get(),
            system_prompt: self.system_prompt.get(),
            ..Default::default()
        }
    }

    fn save(self) -> impl Future<Output = Result<Agent, String>> {
        let (agent, key) = (self.agent(), self.key.read().trim().to_owned());
        let kind = if self.is_claude() && self.subscription.get() {
            LoginKind::Subscription
        } else {
            LoginKind::ApiKey
        };
        async move {
            let saved: Agent = call("Agents/Save", &agent).await?;
            // If storing the key fails, the next try edits this agent and does not add another.
            self.id.set(saved.id.clone());
            self.revision.set(saved.revision);
            if !key.is_empty() {
                let (agent, kind) = (Some(saved.clone()), kind.into());
                ask_sealed(&key, |sealed_value| {
                    query::Body::PutLogin(PutLogin { agent, kind, sealed_value })
                })
                .await?;
                self.key.set(String::new());
            }
            Ok(saved)
        }
    }
}

pub fn editor(agent: Agent, on_close: impl Fn() + 'static) -> AnyView {
    let title = if agent.id.is_empty() { "Add agent" } else { "Edit agent" };
    let (draft, job, models) = (Draft::of(agent), Job::default(), RwSignal::new(None::<Vec<String>>));
    let save = move || {
        let saving = draft.save();
        job.run(async { saving.await.map(|_| close_dialog()) });
    };
    let test = move || {
        // The node keeps a key for a saved agent only.
        let (agent, saving) = (draft.agent(), (!draft.key.read().is_empty()).then(|| draft.save()));
        models.set(None);
        job.run(async move {
            let agent = match saving {
                Some(saving) => saving.await?,
                None => agent,
            };
            if let Some(reply::Body::Models(list)) = ask_own(query::Body::TestAgent(agent)).await? {
                models.set(Some(list.models));
            }
            Ok(())
        });
    };
    let tested = move || {
        let count = models.read().as_ref()?.len();
        Some(notice(
            Tone::Good,
            &format!("Connected. The Model field now suggests {}.", plural(count, "model")),
        ))
    };
    let backends =
        Backend::ALL.iter().map(|&backend| (backend.name().into(), format::backend(backend).into()));
    let modes = PermissionMode::ALL.iter().map(|&mode| (mode.name().into(), describe(mode).into()));
    let acp = move || {
        let warning =
            format!("An ACP program is {PARTLY_GATED}: it chooses which of its calls it asks about.");
        let hint = "The program, then each argument, one a line.";
        (field("Command", hint, text_area("command", "", draft.command)), notice(Tone::Warning, &warning))
            .into_any()
    };
    let pair = |left: AnyView, right: AnyView| view! { <div class="pair">{left} {right}</div> }.into_any();
    let footer = view! {
        <footer>
            <span class="row grow">{button("Test connection", "", test)} {when(move || job.is_running(), || Icon::Spinner.view())}</span>
            {button("Cancel", "quiet", close_dialog)} {job.submit("Save", "primary")}
        </footer>
    };
    let fields = vec![
        pair(
            field("Name", "", text_input("text", "name", "", draft.name)),
            field("Program", "", select("backend", backends.collect::<Vec<_>>().into(), draft.backend)),
        ),
        when(move || draft.id.read().is_empty(), move || personal(draft.personal)),
        when(move || draft.is_acp(), acp),
        pair(
            field("Model", "", model_input(draft.model, models)),
            field(
                "Base URL",
                "",
                text_input("text", "base_url", "The provider's own; no /v1", draft.base_url),
            ),
        ),
        key_field(draft, job),
        field("Mode", "", select("mode", modes.collect::<Vec<_>>().into(), draft.mode)),
        granted_secrets(draft.secrets),
        catalog::picker(ItemKind::McpServer, "MCP servers", "", draft.mcp_servers),
        when(move || draft.has_mcp(), move || mcp_tools(draft)),
        catalog::picker(ItemKind::Skill, "Skills", "With none chosen, it gets all.", draft.skills),
        field(
            "System prompt",
            "",
            text_area("system_prompt", "Added to the program's own", draft.system_prompt),
        ),
        job.error(),
        tested.into_any(),
        footer.into_any(),
    ];
    dialog(title, on_close, form("stack", save, fields))
}

fn personal(chosen: RwSignal<bool>) -> AnyView {
    let hint = "Nobody else sees or uses it. This cannot be changed later.";
    check(None, "Only for me".into(), hint.into(), chosen.into(), Callback::new(move |on| chosen.set(on)))
}

fn describe(mode: PermissionMode) -> &'static str {
    match mode {
        PermissionMode::Ask => "Ask: when the policy says so",
        PermissionMode::Allow => "Allow: ask only to leave the sandbox",
        PermissionMode::Plan => "Plan: write nothing until a plan is accepted",
    }
}

fn model_input(model: RwSignal<String>, models: RwSignal<Option<Vec<String>>>) -> AnyView {
    let options = move || {
        models.get().into_iter().flatten().map(|model| view! { <option value=model></option> }).collect_view()
    };
    view! {
        <input
            name="model"
            list="models"
            placeholder="The program's default"
            autocomplete="off"
            prop:value=model
            on:input=move |event| model.set(event_target_value(&event))
        />
        <datalist id="models">{options}</datalist>
    }
    .into_any()
}

fn mcp_tools(draft: Draft) -> AnyView {
    let only = text_area("only_mcp_tools", "server/tool", draft.only_mcp_tools);
    let disabled = text_area("disabled_mcp_tools", "server/tool", draft.disabled_mcp_tools);
    let only = field(
        "Only these tools",
        "One to a line. A server that is not named here keeps all of its own.",
        only,
    );
    view! { <div class="pair">{only} {field("Never these tools", "One to a line.", disabled)}</div> }
        .into_any()
}

fn key_field(draft: Draft, job: Job) -> AnyView {
    let remove = move || {
        let query = query::Body::RemoveLogin(draft.id.get());
        job.run(async { Ok(ask_own(query).await.map(drop)?) });
    };
    let stored = move || {
        let text = "A key is stored. Type it again if you change the program or the base URL.";
        view! { <div class="row"><small class="grow">{text}</small>{button("Remove key", "quiet small", remove)}</div> }.into_any()
    };
    let hint = "Sealed in this browser, so only the node can read it. Testing a new key saves the agent.";
    let input = field("API key", hint, text_input("password", "key", "", draft.key));
    let subscription = move || {
        let (label, hint) = ("This is a Claude subscription's token", "Make one with claude setup-token.");
        let choose = Callback::new(move |on| draft.subscription.set(on));
        check(None, label.into(), hint.into(), draft.subscription.into(), choose)
    };
    let chatgpt = move || chatgpt::sign_in(move || Box::pin(draft.save()));
    vec![
        input,
        when(move || draft.is_claude(), subscription),
        when(move || !draft.is_claude() && !draft.is_acp(), chatgpt),
        when(move || STORE.has_login(&draft.id.read()), stored),
    ]
    .into_any()
}

fn granted_secrets(granted: RwSignal<Vec<String>>) -> AnyView {
    // Those already granted are listed even when the node is away, or no longer has them.
    let known = granted.get_untracked().into_iter().map(|name| Secret { name, ..Default::default() });
    let (job, secrets) = (Job::default(), RwSignal::new(known.collect::<Vec<_>>()));
    job.run(async move {
        if let Some(reply::Body::Secrets(list)) = ask_own(query::Body::ListSecrets(Empty {})).await? {
            secrets.update(|known| {
                known.retain(|held| list.secrets.iter().all(|secret| secret.name != held.name));
                known.extend(list.secrets);
            });
        }
        Ok(())
    });
    let choice = move |Secret { name, description, .. }| catalog::choice(name, description, granted);
    let choices = move || match secrets.get() {
        secrets if secrets.is_empty() => {
            view! { <small>"The node has no secrets. Add them in Settings."</small> }.into_any()
        }
        secrets => secrets.into_iter().map(choice).collect_view().into_any(),
    };
    view! { <fieldset><legend>"Secrets for its commands"</legend>{choices} {job.error()}</fieldset> }
        .into_any()
}
