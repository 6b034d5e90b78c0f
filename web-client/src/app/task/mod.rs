//! One task: its details beside its transcript or its changes. On a phone all three are tabs.

mod attachments;
pub mod changes;
mod composer;
mod details;
pub mod files;
pub mod history;
mod outputs;
pub mod raw;
mod rows;
mod run;
mod scroll;
mod session;
mod subtasks;
mod terminal;
mod tools;
mod window;

use belay_proto::{Ref, Task, TaskRevision, TaskStatus, Todos};
use leptos::prelude::*;
use leptos_router::hooks::use_params_map;

use self::scroll::Scroll;
use super::{
    address,
    api::change_task,
    approval,
    chat::{self, Talk},
    later::Later,
    store::STORE,
    widgets::{Icon, Job, Tone, button, empty, loading, notice, status_icon, when},
};
use crate::{format::sentence, transcript::Key};

#[derive(Clone, Copy, PartialEq)]
enum Tab {
    Details,
    Transcript,
    Changes,
}

/// What the parts of the screen share.
#[derive(Clone, Copy)]
struct Open {
    task: Memo<Task>,
    /// The newest list in the loaded transcript, after its time.
    todos: RwSignal<(i64, Todos)>,
    scroll: Scroll,
    /// The session and row that a search is to show.
    sought: RwSignal<Option<(String, Key)>>,
    action: Job,
    /// Only in a conversation.
    talk: Option<Talk>,
}

impl Open {
    /// A button that calls one of the task's methods, shown while `applies`.
    fn action(
        self,
        label: &'static str,
        class: &'static str,
        method: &'static str,
        applies: fn(&Task) -> bool,
    ) -> AnyView {
        let act = move || {
            // The methods that take a `Ref` read this as one.
            let task = self.task.with(|task| TaskRevision { id: task.id.clone(), revision: task.revision });
            self.action.run(async move { Ok(change_task(method, &task).await.map(drop)?) });
        };
        when(move || applies(&self.task.read()), move || button(label, class, act))
    }
}

pub fn screen() -> AnyView {
    let params = use_params_map();
    let id = Memo::new(move |_| params.read().get("id").unwrap_or_default());
    (move || find(id.get())).into_any()
}

/// The store lacks most tasks, and knows none by a prefix of its id.
fn find(id: String) -> AnyView {
    let (job, found) =
        (Job::default(), RwSignal::new(STORE.tasks.read_untracked().contains_key(&id).then(|| id.clone())));
    Effect::new(move || {
        STORE.loads.track();
        let task = Ref { id: id.clone() };
        if !STORE.tasks.read_untracked().contains_key(&id) {
            job.run(async move {
                found.set(Some(change_task("Tasks/Get", &task).await?.id));
                Ok(())
            });
        }
    });
    let found = Memo::new(move |_| found.get());
    (move || match found.get() {
        Some(id) => {
            // A conversation that becomes a task is laid out anew.
            let task = STORE.task(id);
            let is_conversation = Memo::new(move |_| task.read().is_conversation());
            (move || {
                let talk = is_conversation.get().then(|| Talk::new(task.read_untracked().id.clone()));
                untrack(|| layout(task, talk))
            })
            .into_any()
        }
        None if job.is_running() => loading(),
        None => {
            let back =
                view! { {job.error()} <a class="button" href=address::href("/")>"Go to the board"</a> };
            empty(Icon::Search, "This task cannot be shown", "", back.into_any())
        }
    })
    .into_any()
}

fn layout(task: Memo<Task>, talk: Option<Talk>) -> AnyView {
    let open = Open {
        task,
        todos: RwSignal::default(),
        scroll: Scroll::new(),
        sought: RwSignal::default(),
        action: Job::default(),
        talk,
    };
    let tab = RwSignal::new(Tab::Transcript);
    let back =
        if talk.is_some() { ("/chat", "Back to the conversations") } else { ("/", "Back to the board") };
    let pending = move || task.read().pending_approvals;
    let tab_button = move |own: Tab, label: &'static str| {
        let count = when(
            move || own == Tab::Transcript && pending() > 0,
            move || view! { <span class="count">{pending}</span> }.into_any(),
        );
        view! {
            <button data-tab=label aria-pressed=move || (tab.get() == own).to_string() on:click=move |_| tab.set(own)>
                {label} {count}
            </button>
        }
    };
    view! {
        <header class="bar">
            <a class="button quiet square" href=address::href(back.0) aria-label=back.1>{Icon::Back.view()}</a>
            {move || status_icon(task.read().status())}
            <h1 class="clip grow">{move || task.read().title.clone()}</h1>
            {header_actions(open)}
        </header>
        <div class="banner">
            {open.action.error()}
            {when(move || task.read().deleted, || notice(Tone::Plain, "This task is deleted. Restore it to work on it again."))}
        </div>
        <div class="task" class:on-details=move || tab.get() == Tab::Details class:on-changes=move || tab.get() == Tab::Changes>
            <div class="tabs" role="group" aria-label="View">
                {tab_button(Tab::Transcript, "Transcript")} {tab_button(Tab::Changes, "Changes")} {tab_button(Tab::Details, "Details")}
            </div>
            {talk.map_or_else(|| details::details(open), |talk| chat::aside(task, talk, move || tab.set(Tab::Transcript)))}
            {conversation(open)}
            {when(move || tab.get() == Tab::Changes, move || Later::Changes(task).view())}
        </div>
    }
    .into_any()
}

fn header_actions(open: Open) -> Vec<AnyView> {
    fn is(task: &Task, statuses: &[TaskStatus]) -> bool {
        !task.deleted && statuses.contains(&task.status())
    }
    if let Some(talk) = open.talk {
        return vec![
            open.action("Stop", "", "Tasks/Stop", Task::is_in_hand),
            when(move || !open.task.read().deleted, move || talk.button("Make it a task", "", "/task")),
            open.action("Restore", "primary", "Tasks/Restore", |task| task.deleted),
        ];
    }
    vec![
        open.action("Triage", "", "Tasks/Triage", |task| {
            is(task, &[TaskStatus::NotStarted]) && task.session_ids.is_empty()
        }),
        open.action("Start", "primary", "Tasks/StartAsSeen", |task| is(task, &[TaskStatus::NotStarted])),
        open.action("Start again", "", "Tasks/StartAsSeen", |task| {
            is(task, &[TaskStatus::Failed, TaskStatus::Cancelled])
        }),
        open.action("Stop", "", "Tasks/Stop", Task::is_in_hand),
        open.action("Complete", "primary", "Tasks/Complete", |task| is(task, &[TaskStatus::ReadyForReview])),
        open.action("Restore", "primary", "Tasks/Restore", |task| task.deleted),
    ]
}

fn conversation(open: Open) -> AnyView {
    let task = open.task;
    let sessions = Memo::new(move |_| task.read().session_ids.clone());
    let unstarted = move || {
        let text = match open.talk {
            Some(_) => "Write to the agent below. `/help` lists the commands.",
            None => "Start the task, and what the agent says and does appears here as it happens.",
        };
        empty(Icon::Agent, "No transcript yet", text, ().into_any())
    };
    let state =
        Memo::new(move |_| task.with(|task| (task.status(), task.reason.clone(), task.pending_approvals)));
    let activity = move || match state.get() {
        (TaskStatus::Failed, reason, _) => Some(notice(Tone::Error, &reason)),
        (status, reason, 0) if status.is_working() => {
            let (icon, text) = if reason.is_empty() {
                (Icon::Spinner, "Working…".into())
            } else {
                (Icon::Clock, sentence(&reason))
            };
            Some(view! { <div class="activity" role="status">{icon.view()} {text}</div> }.into_any())
        }
        _ => None,
    };
    let content = view! {
        {when(move || sessions.read().is_empty() && task.read().errands.is_empty(), unstarted)}
        <For each=move || sessions.get() key=String::clone children=move |id| session::session(id, open) />
        {run::errands(open)}
        {activity}
        {open.talk.is_none().then(|| super::catalog::rating(task))}
        {approval::cards(task.read_untracked().id.clone())}
    };
    let jump = when(
        move || !open.scroll.is_stuck(),
        move || button("Jump to latest", "jump small", move || open.scroll.stick()),
    );
    view! {
        <section class="conversation" aria-label="Transcript" data-open-task=task.read_untracked().id.clone()>
            {when(move || !sessions.read().is_empty(), move || tools::tools(open))}
            {open.scroll.view(content.into_any())}
            <div class="dock">{jump} {open.talk.map(Talk::reply)} {when(move || !task.read().deleted, move || composer::composer(open))}</div>
        </section>
    }
    .into_any()
}
