//! Signs an agent in to a ChatGPT subscription, with a code. The tokens go from OpenAI straight to the node.

use belay_proto::{Agent, DeviceCode, query, reply};
use futures::future::LocalBoxFuture;
use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;

use crate::{
    app::{
        api::ask_own,
        forge::outside_link,
        widgets::{Icon, Job, Tone, button, copy_field, notice},
    },
    grpc_web::CallError,
};

const POLL_MS: u32 = 1000;

#[derive(Clone)]
enum Stage {
    Idle,
    Starting,
    Waiting(DeviceCode),
    Done,
}

/// `save` stores the agent first, since the node keeps a login for a saved agent only.
pub fn sign_in(save: impl Fn() -> LocalBoxFuture<'static, Result<Agent, String>> + 'static) -> AnyView {
    let (job, stage) = (Job::default(), RwSignal::new(Stage::Idle));
    let begin = move || {
        let saving = save();
        job.run(async move {
            stage.set(Stage::Starting);
            let outcome = async { follow(saving.await?, stage).await }.await;
            stage.try_set(if outcome.is_ok() { Stage::Done } else { Stage::Idle });
            outcome
        });
    };
    let waiting = |text| view! { <div class="activity" role="status">{Icon::Spinner.view()} {text}</div> };
    let progress = move || match stage.get() {
        Stage::Idle => ().into_any(),
        Stage::Starting => waiting("Asking for a code…").into_any(),
        Stage::Waiting(DeviceCode { url, code }) => view! {
            <p>"Open "{outside_link(url.clone(), url)}" and enter this code. Give it to nobody else."</p>
            {copy_field("One-time code", code)}
            {waiting("Waiting for you to sign in…")}
        }
        .into_any(),
        Stage::Done => notice(Tone::Good, "Signed in to ChatGPT."),
    };
    view! {
        <div class="row">
            <small class="grow">"Or use a subscription. This saves the agent."</small>
            {button("Sign in with ChatGPT", "small", begin)}
        </div>
        {progress} {job.error()}
    }
    .into_any()
}

async fn follow(agent: Agent, stage: RwSignal<Stage>) -> Result<(), String> {
    let id = agent.id.clone();
    if let Some(reply::Body::DeviceCode(code)) = ask_own(query::Body::BeginChatgptLogin(agent)).await? {
        stage.try_set(Stage::Waiting(code));
    }
    while !stage.is_disposed() {
        TimeoutFuture::new(POLL_MS).await;
        match ask_own(query::Body::PollChatgptLogin(id.clone())).await {
            Ok(Some(reply::Body::SignedIn(true))) => break,
            // A phone cuts this page off while the person signs in on another.
            Ok(_) | Err(CallError::Unreachable) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
