//! The part of a task's details that says what happens to it without a person.

use belay_proto::{Automation, Role, Task, UpdateTask};
use leptos::prelude::*;

use crate::app::{
    address,
    api::change_task,
    later::Later,
    store::STORE,
    widgets::{Job, button, check, when},
};

pub fn automation(task: Memo<Task>) -> AnyView {
    let (job, repeating, answered) = (Job::default(), RwSignal::new(false), Trigger::new());
    let switch =
        move |label: &str, hint: &str, is_on: fn(&Task) -> bool, wanted: fn(Option<bool>) -> Automation| {
            let set = move |on| {
                let id = task.read_untracked().id.clone();
                let update = UpdateTask { id, automation: Some(wanted(Some(on))), ..Default::default() };
                job.run(async move {
                    let saved = change_task("Tasks/Update", &update).await;
                    // This also puts a refused choice back.
                    answered.notify();
                    Ok(saved.map(drop)?)
                });
            };
            let checked = Signal::derive(move || {
                answered.track();
                is_on(&task.read())
            });
            check(None, label.into(), hint.into(), checked, Callback::new(set))
        };
    let is_fresh = move || task.read().session_ids.is_empty();
    let auto_start = move || {
        let wanted = |auto_start| Automation { auto_start, ..Default::default() };
        switch("Start by itself", "Even with auto-run off", |task| task.auto_start, wanted)
    };
    let after_verified = move || {
        let wanted = |after_verified| Automation { after_verified, ..Default::default() };
        switch(
            "Build on verified work",
            "Branch from a dependency once it is verified",
            |task| task.after_verified,
            wanted,
        )
    };
    let auto_complete = move || {
        let wanted = |auto_complete| Automation { auto_complete, ..Default::default() };
        switch("Complete without review", "", |task| task.auto_complete, wanted)
    };
    let message = move || {
        let text = task.read().queued_message.clone();
        (!text.is_empty()).then(|| view! { <p><small>"To be sent when it starts: "</small>{text}</p> })
    };
    let repeat = move || match task.read().series.is_some() {
        true => view! { <a href=address::href("/schedule")>"Made by a recurrence"</a> }.into_any(),
        false => button("Repeat…", "small", move || repeating.set(true)),
    };
    let content = move || {
        view! {
            <section class="automation" aria-label="Automation">
                <h3>"Automation"</h3>
                {message}
                {when(is_fresh, auto_start)}
                {when(move || is_fresh() && !task.read().after.is_empty(), after_verified)}
                {auto_complete()}
                <div>{repeat}</div>
                {job.error()}
            </section>
        }
        .into_any()
    };
    let form = move || Later::Repeat(task, repeating).view();
    (
        when(move || STORE.role() != Role::Viewer && !task.read().deleted, content),
        when(move || repeating.get(), form),
    )
        .into_any()
}
