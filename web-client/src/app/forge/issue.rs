//! The issue that a task came from.

use belay_proto::{Empty, IssueComment, IssueLink, IssueRemark, Task};
use leptos::prelude::*;

use super::outside_link;
use crate::{
    app::{
        api::call,
        store::STORE,
        widgets::{
            Job, Tone, button, close_dialog, dialog, disclosure, field, form, notice, revealed, text_area,
            when,
        },
    },
    format::plural,
};

pub fn section(task: Memo<Task>) -> AnyView {
    let (issue, writing) = (Memo::new(move |_| task.read().issue.clone()), RwSignal::new(false));
    let show = move |IssueLink { source_id, number, url, diverged, remarks }| {
        let is_mine = !source_id.is_empty() && task.read_untracked().creator_id == STORE.me.read().id;
        let apart = format!("changed both here and on the issue, and kept as here: {}", diverged.join(", "));
        view! {
            <section aria-label="Issue">
                <div class="row">
                    <strong class="grow">{outside_link(url, format!("Issue #{number}"))}</strong>
                    {is_mine.then(|| button("Comment", "quiet small", move || writing.set(true)))}
                </div>
                {source_id.is_empty().then(|| view! { <small>"No longer synced."</small> })}
                {(!diverged.is_empty()).then(|| notice(Tone::Warning, &apart))}
                {(!remarks.is_empty()).then(|| discussion(remarks))}
            </section>
        }
    };
    (move || issue.get().map(show), when(move || writing.get(), move || comment(task.get().id, writing)))
        .into_any()
}

fn discussion(remarks: Vec<IssueRemark>) -> AnyView {
    let summary = plural(remarks.len(), "comment").into_any();
    let show = |remark: &IssueRemark| {
        view! { <p><strong>{remark.author.clone()}</strong>" "{revealed(&remark.text)}</p> }
    };
    disclosure("", false, summary, move || remarks.iter().map(show).collect_view().into_any())
}

fn comment(id: String, open: RwSignal<bool>) -> AnyView {
    let (job, text) = (Job::default(), RwSignal::new(String::new()));
    let send = move || {
        let comment = IssueComment { id: id.clone(), text: text.get() };
        job.run(
            async move { Ok(call("TaskSources/Comment", &comment).await.map(|Empty {}| close_dialog())?) },
        );
    };
    let fields = vec![
        field("Comment", "It is posted in your name.", text_area("description", "", text)),
        job.error(),
        view! { <footer>{button("Cancel", "quiet", close_dialog)} {job.submit("Post", "primary")}</footer> }
            .into_any(),
    ];
    dialog("Comment on the issue", move || open.set(false), form("stack", send, fields))
}
