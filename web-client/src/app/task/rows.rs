//! How each row of a transcript looks.

use belay_proto::{
    ApprovalState, NoticeLevel, OutputQuery, Request, Settlement, Todo, TodoState, Todos, ToolCall,
    ToolResult, TurnEnd, query, reply, request::Detail,
};
use leptos::prelude::*;

use super::{session::Session, window::landmark};
use crate::{
    app::{
        api::ask,
        approval,
        widgets::{
            Icon, Job, Tone, button, coloured, copy_from, diff_stat, file_diff_view, kept_disclosure,
            markdown, notice, pretty_json, prose, revealed, when,
        },
    },
    colour::Language,
    diff, format,
    transcript::{Key, Row},
};

/// An edit of up to this many changed lines starts unfolded.
const SHORT_EDIT: usize = 16;

pub fn list(session: Session, keys: Signal<Vec<Key>>) -> AnyView {
    view! { <For each=move || keys.get() key=|key| *key children=move |key| (landmark(session, key), row(session, key)) /> }.into_any()
}

fn row(session: Session, key: Key) -> AnyView {
    let text = move || {
        let read = |row: &Row| match row {
            Row::Text(text) | Row::Reasoning(text) => Some(text.clone()),
            _ => None,
        };
        markdown(Signal::derive(move || session.row(key, read).unwrap_or_default()))
    };
    let Some(row) = untrack(|| session.row(key, |row| Some(row.clone()))) else { return ().into_any() };
    match row {
        Row::User(message) => {
            view! { <div class="message"><small>{message.by}</small><p>{message.text}</p></div> }.into_any()
        }
        Row::Text(_) => text(),
        Row::Reasoning(_) => {
            kept_disclosure("step reasoning", session.fold(key, false), "Reasoning".into_any(), text)
        }
        Row::Call(tool_call, _) => call(session, key, tool_call),
        Row::Ask(request, _) => {
            let settlement = Memo::new(move |_| {
                session.row(key, |row| if let Row::Ask(_, held) = row { held.clone() } else { None })
            });
            // Until it is settled, its card stands for it.
            (move || {
                settlement.get().map(|settlement| {
                    settled(request.clone(), settlement, untrack(|| session.fold(key, false)))
                })
            })
            .into_any()
        }
        Row::Todos(todos) => {
            let summary = view! { <strong>"To-dos"</strong> <span>{progress(&todos)}</span> };
            kept_disclosure("step", session.fold(key, false), summary.into_any(), move || todo_list(&todos))
        }
        Row::TurnEnd(end) => turn_end(session, key, end),
        Row::Notice(said) if said.image_url.starts_with("data:image/") => {
            let picture = view! { <img class="picture" src=said.image_url alt="What the tool showed" /> };
            view! { <div class="stack">{notice(Tone::Plain, &said.text)} {picture}</div> }.into_any()
        }
        Row::Notice(said) => match said.level() {
            NoticeLevel::Info => notice(Tone::Plain, &said.text),
            NoticeLevel::Warning => notice(Tone::Warning, &said.text),
            NoticeLevel::Error => notice(Tone::Error, &said.text),
        },
    }
}

fn call(session: Session, key: Key, call: ToolCall) -> AnyView {
    let result = Memo::new(move |_| {
        session.row(key, |row| if let Row::Call(_, held) = row { held.clone() } else { None })
    });
    let mark = move || match &*result.read() {
        Some((_, result)) if result.is_error => view! { <span class="failed">"failed"</span> }.into_any(),
        Some(_) => Icon::Check.view(),
        None if session.open.task.with(|task| task.status().is_working() && task.reason.is_empty()) => {
            Icon::Spinner.view()
        }
        None => ().into_any(),
    };
    let (added, removed) = diff::count(&call.diff);
    let summary = view! {
        <strong>{call.tool}</strong>
        <span class="clip mono">{revealed(format::within(&call.summary, &session.open.task.read_untracked().worktrees))}</span>
        {(added + removed > 0).then(|| diff_stat(added, removed))}
        {mark}
    };
    let content = move || {
        let input = match (call.diff.as_str(), call.input_json.as_str()) {
            ("", "") => ().into_any(),
            ("", json) => view! { <pre class="input" tabindex="0">{coloured(&pretty_json(json), Language::of("json"))}</pre> }.into_any(),
            (edit, _) => file_diff_view(&call.summary, diff::without_header(edit)),
        };
        let is_edit = !call.diff.is_empty();
        let output = move || {
            result
                .get()
                .filter(|(_, result)| result.is_error || !is_edit)
                .map(|(seq, result)| output(session, seq, result))
        };
        view! { <div class="framed">{input} {output}</div> }.into_any()
    };
    let sub_agent = when(
        move || !session.children(key).is_empty(),
        move || {
            view! { <div class="sub-agent" role="group" aria-label="Sub-agent">{list(session, Signal::derive(move || session.children(key)))}</div> }
                .into_any()
        },
    );
    let unfolded = (1..=SHORT_EDIT).contains(&(added + removed));
    vec![kept_disclosure("step call", session.fold(key, unfolded), summary.into_any(), content), sub_agent]
        .into_any()
}

fn output(session: Session, seq: u64, result: ToolResult) -> AnyView {
    let (job, is_cut, text) =
        (Job::default(), RwSignal::new(result.full_bytes > 0), RwSignal::new(result.output));
    let fetch = move || {
        let node_id = session.open.task.read().node_id.clone();
        let query = query::Body::Output(OutputQuery { session_id: session.id.get_value(), seq });
        job.run(async move {
            if let Some(reply::Body::Text(whole)) = ask(node_id, query).await? {
                text.set(whole);
                is_cut.set(false);
            }
            Ok(())
        });
    };
    let rest = move || {
        let size = format!("Cut from {} kB", result.full_bytes.div_ceil(1000));
        view! { <div class="cut"><small class="grow">{size}</small> {button("Show all", "small", fetch)}</div> }.into_any()
    };
    view! {
        <pre class="output" tabindex="0">{move || Some(text.get()).filter(|text| !text.is_empty()).unwrap_or_else(|| "No output".into())}</pre>
        {when(move || is_cut.get(), rest)} {job.error()}
    }
    .into_any()
}

fn settled(request: Request, settlement: Settlement, shown: RwSignal<bool>) -> AnyView {
    let is_question = matches!(request.detail, Some(Detail::Questions(_)));
    let (class, verdict) = match settlement.state() {
        ApprovalState::Allowed if is_question => ("step allowed", format!("Answered by {}", settlement.by)),
        ApprovalState::Allowed => ("step allowed", format!("Approved by {}", settlement.by)),
        ApprovalState::Denied => ("step denied", format!("Denied by {}", settlement.by)),
        _ => ("step expired", "Expired, and did not run".into()),
    };
    let gist = if settlement.message.is_empty() { &request.summary } else { &settlement.message };
    let summary = view! { <strong>{verdict}</strong> <span class="clip">{revealed(gist)}</span> }.into_any();
    kept_disclosure(class, shown, summary, move || {
        let questions = match &request.detail {
            Some(Detail::Questions(asked)) => {
                asked.questions.iter().map(|question| question.text.as_str()).collect()
            }
            _ => vec![request.reason.as_str()],
        };
        let lines =
            questions.into_iter().chain([settlement.message.as_str()]).filter(|line| !line.is_empty());
        let lines = lines.map(|line| view! { <p class="why">{prose(line)}</p> }).collect_view();
        view! { <div class="stack">{approval::subject(&request)} {lines}</div> }.into_any()
    })
}

fn turn_end(session: Session, key: Key, end: TurnEnd) -> AnyView {
    let figures = format::turn(&end);
    let reader = session.answer_before(key).map(crate::app::voice::reader);
    let copier = session.answer_before(key).map(|answer| {
        let copy = move |click: web_sys::MouseEvent| copy_from(event_target(&click), std::future::ready(Ok(answer.clone())));
        view! { <button class="quiet small square copier" aria-label="Copy the answer" title="Copy the answer" on:click=copy></button> }
    });
    // While it is the reason that the task failed, the end of the transcript says it.
    let error = move || {
        let is_news = !end.error.is_empty() && session.open.task.read().reason != end.error;
        is_news.then(|| view! { <p class="failed">{prose(&end.error)}</p> })
    };
    view! { {error} <div class="turn-end">{figures} {copier} {reader}</div> }.into_any()
}

pub fn progress(todos: &Todos) -> String {
    let done = todos.items.iter().filter(|todo| todo.state() == TodoState::Done).count();
    if todos.items.is_empty() { "cleared".into() } else { format!("{done} of {} done", todos.items.len()) }
}

pub fn todo_list(todos: &Todos) -> AnyView {
    let item = |todo: &Todo| {
        let (icon, state) = match todo.state() {
            TodoState::Pending => (Icon::Circle, "To do"),
            TodoState::InProgress => (Icon::Clock, "In progress"),
            TodoState::Done => (Icon::CircleCheck, "Done"),
        };
        view! { <li data-state=state><span role="img" aria-label=state>{icon.view()}</span>{todo.text.clone()}</li> }
    };
    view! { <ul class="todos">{todos.items.iter().map(item).collect_view()}</ul> }.into_any()
}
