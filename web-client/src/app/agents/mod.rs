//! The agents that tasks can be given to.

mod chatgpt;
mod editor;

use belay_proto::{Agent, AgentState, Backend, Empty, Ref, query};
use leptos::prelude::*;

use super::{
    api::{ask_own, call},
    store::STORE,
    widgets::{Icon, Job, Tone, badge, button, empty, notice, page},
};
use crate::format;

/// An ACP program chooses which of its calls it asks about.
pub const PARTLY_GATED: &str = "sandboxed, not fully gated";

pub fn screen() -> AnyView {
    let (add, list) = parts();
    page("Agents", add, view! { <div class="column">{list}</div> }.into_any())
}

/// For the set-up wizard.
pub fn list() -> AnyView {
    let (add, list) = parts();
    view! { {list} <div>{add}</div> }.into_any()
}

/// The button that adds an agent, and the list with its editor.
fn parts() -> (AnyView, AnyView) {
    let (job, editing) = (Job::default(), RwSignal::new(None::<Agent>));
    let add = move || {
        let new = || Agent { backend: Backend::ClaudeCode.into(), ..Default::default() };
        button("Add agent", "primary", move || editing.set(Some(new())))
    };
    let list = move || {
        match STORE.agents.get() {
        agents if agents.is_empty() => {
            let text = "An agent is Claude Code, Codex, OpenCode or an ACP program on your node, with its model and settings.";
            empty(Icon::Agent, "No agents yet", text, add())
        }
        agents => {
            view! { <ul class="list">{agents.into_iter().map(|agent| row(agent, editing, job)).collect_view()}</ul> }.into_any()
        }
    }
    };
    let editor =
        move || editing.get().map(|agent| untrack(|| editor::editor(agent, move || editing.set(None))));
    (add(), (job.error(), list, editor).into_any())
}

fn row(agent: Agent, editing: RwSignal<Option<Agent>>, job: Job) -> AnyView {
    let held = StoredValue::new(agent.clone());
    let make_default = move || {
        let agent = Ref { id: held.get_value().id };
        job.run(async move { Ok(call::<Agent>("Agents/MakeDefault", &agent).await.map(drop)?) });
    };
    let delete = move || {
        let Agent { id, name, .. } = held.get_value();
        if window().confirm_with_message(&format!("Delete the agent {name} and its stored key?")) != Ok(true)
        {
            return;
        }
        let has_login = STORE.has_login(&id);
        job.run(async move {
            call::<Empty>("Agents/Delete", &Ref { id: id.clone() }).await?;
            if has_login {
                ask_own(query::Body::RemoveLogin(id)).await?;
            }
            Ok(())
        });
    };
    let tone = match agent.state() {
        AgentState::Idle => Tone::Plain,
        AgentState::Working => Tone::Good,
        AgentState::Error => Tone::Warning,
    };
    let mode = format!("{} mode", agent.permission_mode());
    let key = if STORE.has_login(&agent.id) { "key stored" } else { "" };
    let mut about = vec![format::backend(agent.backend()), &agent.model, &mode, key];
    about.retain(|fact| !fact.is_empty());
    view! {
        <li class="stack" aria-label=agent.name.clone()>
            <div class="entry">
                <div class="grow">
                    <div class="marks">
                        <strong>{agent.name.clone()}</strong>
                        {badge(tone, format::agent_state(agent.state()))}
                        {agent.personal.then(|| badge(Tone::Plain, "personal"))}
                        {agent.is_default.then(|| badge(Tone::Plain, "default"))}
                        {(agent.backend() == Backend::Acp).then(|| badge(Tone::Warning, PARTLY_GATED))}
                    </div>
                    <small>{about.join(" · ")}</small>
                </div>
                <div class="row">
                    {(!agent.is_default && !agent.personal).then(|| button("Make default", "quiet small", make_default))}
                    {button("Delete", "quiet small", delete)}
                    {button("Edit", "small", move || editing.set(Some(held.get_value())))}
                </div>
            </div>
            {(!agent.problem.is_empty()).then(|| notice(Tone::Plain, &agent.problem))}
        </li>
    }
    .into_any()
}
