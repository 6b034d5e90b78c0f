//! A task's run, step by step with its cost and evidence, and the transcripts of its errands.

use belay_proto::{Errand, ErrandState, Run, RunPhase, RunStep, StepOutcome};
use leptos::prelude::*;

use super::{Open, session};
use crate::{
    app::{
        store::STORE,
        widgets::{Tone, badge, disclosure, revealed},
    },
    format::{cost, duration},
};

pub fn steps(open: Open) -> AnyView {
    let run = Memo::new(move |_| open.task.read().run.clone());
    let section = move |run: Run| {
        let (tone, state) = match run.phase() {
            RunPhase::Passed if open.task.read().is_verified() => (Tone::Good, "Verified".into()),
            RunPhase::Escalated => (Tone::Error, "Needs a person".into()),
            RunPhase::Pending | RunPhase::Passed => (Tone::Plain, "Not verified yet".into()),
            _ => (Tone::Plain, format!("Attempt {} of {}", run.attempt, run.attempts())),
        };
        let totals = (run.implement_cost_usd + run.review_cost_usd > 0.0).then(|| {
            let review = run.has_review().then(|| format!(" · review {}", cost(run.review_cost_usd)));
            view! { <small>"Implement " {cost(run.implement_cost_usd)} {review}</small> }
        });
        view! {
            <section class="run">
                <h3>{if run.has_review() { "Verify and review" } else { "Verify" }} {badge(tone, &state)}</h3>
                {run.steps.into_iter().map(step).collect_view()}
                {totals}
            </section>
        }
    };
    (move || run.get().map(section)).into_any()
}

fn step(step: RunStep) -> AnyView {
    let (tone, outcome) = match (step.outcome(), step.phase()) {
        (StepOutcome::Open, _) => (Tone::Plain, "Running"),
        (StepOutcome::Abandoned, _) => (Tone::Plain, "No result"),
        (StepOutcome::Passed, RunPhase::Implement) => (Tone::Plain, "Done"),
        (StepOutcome::Passed, _) => (Tone::Good, "Passed"),
        (StepOutcome::Failed, _) => (Tone::Error, "Failed"),
    };
    let spent = match u64::try_from(step.ended_at - step.started_at) {
        _ if step.cost_usd > 0.0 => cost(step.cost_usd),
        Ok(ms) => duration(ms),
        Err(_) => String::new(),
    };
    let line = view! {
        <span class="grow name">{format!("{} {}", step.phase(), step.attempt)}</span>
        <small>{spent}</small>
        {badge(tone, outcome)}
    };
    if step.evidence.is_empty() {
        return view! { <div class="plain-step">{line}</div> }.into_any();
    }
    disclosure("run-step", false, line.into_any(), move || {
        view! { <pre class="output" tabindex="0">{revealed(&step.evidence)}</pre> }.into_any()
    })
}

/// Folded, so that a transcript is loaded only for whoever asks.
pub fn errands(open: Open) -> AnyView {
    let ids = move || Vec::from_iter(open.task.read().errands.iter().map(|errand| errand.session_id.clone()));
    let folded = move |id: String| {
        let own = id.clone();
        let errand =
            Memo::new(move |_| open.task.read().errands.iter().find(|e| e.session_id == own).cloned());
        let summary = move || errand.get().map(errand_line);
        disclosure("step errand", false, summary.into_any(), move || session::session(id.clone(), open))
    };
    view! { <For each=ids key=String::clone children=folded /> }.into_any()
}

fn errand_line(errand: Errand) -> AnyView {
    let agents = STORE.agents.read();
    let agent = agents.iter().find(|agent| agent.id == errand.agent_id).map(|agent| agent.name.clone());
    let spent = (errand.cost_usd > 0.0).then(|| cost(errand.cost_usd));
    let error = [&errand.error, &errand.reason].into_iter().find(|text| !text.is_empty()).cloned();
    let facts = Vec::from_iter([agent, spent, error].into_iter().flatten()).join(" · ");
    let state = match errand.state() {
        ErrandState::Finished => None,
        ErrandState::Failed => Some(badge(Tone::Error, "Failed")),
        ErrandState::Running if !errand.reason.is_empty() => Some(badge(Tone::Plain, "Queued")),
        ErrandState::Running => Some(badge(Tone::Plain, "Running")),
        ErrandState::Cancelled => Some(badge(Tone::Plain, "Cancelled")),
    };
    let purpose = errand.purpose().name().replace('-', " ");
    view! { <strong class="name">{purpose} " session"</strong> <span class="clip grow">{facts}</span> {state} }
        .into_any()
}
