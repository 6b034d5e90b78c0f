//! The terminal of an agent that runs in tmux: a picture of it, and the way in.

use belay_proto::{Backend, Ref, ScreenText, Task, TaskStatus};
use leptos::prelude::*;

use crate::app::{
    api::call,
    store::STORE,
    widgets::{Job, button, copy_field, dialog, when},
};

pub fn section(task: Memo<Task>) -> AnyView {
    let has_one = move || {
        let task = task.read();
        matches!(task.status(), TaskStatus::AgentWorking | TaskStatus::ReadyForReview)
            && STORE
                .agents
                .read()
                .iter()
                .any(|agent| agent.id == task.agent_id && agent.backend() == Backend::Tmux)
    };
    when(has_one, move || {
        let (id, shown) = (task.read_untracked().id.clone(), RwSignal::new(false));
        view! {
            <section>
                <h3>"Terminal" {button("Show screen", "small", move || shown.set(true))}</h3>
                {copy_field("Attach command", format!("belay attach {}", id.get(..8).unwrap_or(&id)))}
            </section>
            {when(move || shown.get(), move || dialog("Terminal", move || shown.set(false), screen(task)))}
        }
        .into_any()
    })
}

fn screen(task: Memo<Task>) -> AnyView {
    let (job, text) = (Job::default(), RwSignal::new(String::new()));
    let load = move || {
        let task = Ref { id: task.read_untracked().id.clone() };
        job.run(async move {
            text.set(call::<ScreenText>("Terminals/Screen", &task).await?.text);
            Ok(())
        });
    };
    Effect::new(move |_| untrack(load));
    view! {
        <pre class="pane" tabindex="0" role="group" aria-label="Screen">{move || text.get()}</pre>
        {job.error()}
        <footer>{button("Refresh", "", load)}</footer>
    }
    .into_any()
}
