//! What the agent's program itself printed, for when the transcript does not explain a fault.

use belay_proto::{Role, Task, query, reply};
use leptos::prelude::*;

use crate::app::{
    api::ask,
    later::Later,
    store::STORE,
    widgets::{Tone, button, dialog, loading, notice, reading::reading, when},
};

/// Only the node's owner may read it.
pub fn raw_output(task: Memo<Task>) -> AnyView {
    let shown = RwSignal::new(false);
    let is_offered = move || {
        let is_owner = STORE.role() != Role::Viewer && task.read().node_owner_id == STORE.me.read().id;
        is_owner && !task.read().session_ids.is_empty()
    };
    let opener = when(is_offered, move || button("Raw output", "quiet", move || shown.set(true)));
    let content = move || dialog("Raw output", move || shown.set(false), Later::RawOutput(task).view());
    (opener, when(move || shown.get(), content)).into_any()
}

pub fn sessions(task: Task) -> AnyView {
    let printed = reading(move || {
        let (node_id, session_ids) = (task.node_id.clone(), task.session_ids.clone());
        async move {
            let mut texts = Vec::new();
            for id in session_ids {
                if let Some(reply::Body::Text(text)) =
                    ask(node_id.clone(), query::Body::RawStream(id)).await?
                {
                    texts.push(text);
                }
            }
            Ok(texts)
        }
    });
    let session = |text: String| {
        let text = if text.is_empty() { "No output".into() } else { text };
        view! { <div class="framed"><pre class="output" tabindex="0">{text}</pre></div> }
    };
    let texts = move || match printed.get() {
        None => loading(),
        Some(Err(error)) => notice(Tone::Error, &error),
        Some(Ok(texts)) => texts.into_iter().map(session).collect_view().into_any(),
    };
    view! {
        <div class="stack padded">
            <small>"The end of what each session's program printed, with secrets masked."</small>
            {texts}
        </div>
    }
    .into_any()
}
