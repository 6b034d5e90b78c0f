//! The flags that ask for an orchestrated run, and how a run and a task's errands are printed.

use belay_proto::{Errand, Run, RunPhase, RunPlan, RunStep, StepOutcome, Task};
use clap::Args;
use serde_json::{Value, json};

#[derive(Args, Default)]
pub struct Flags {
    /// When the agent finishes, have the node run the repository's checks, and send failures back
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    verify: Option<bool>,
    /// Verify, then have a fresh, read-only session review the work
    #[arg(long)]
    review: bool,
    /// The agent that reviews, if not the task's own
    #[arg(long, value_name = "NAME", requires = "review")]
    reviewer: Option<String>,
    /// Review, with a browser on the app that the agent leaves running at this address
    #[arg(long, value_name = "URL")]
    look_at: Option<String>,
    /// How often the agent may try before a person is called [default: 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    attempts: Option<u32>,
}

impl Flags {
    pub fn plan(&self) -> Option<RunPlan> {
        (self.verify.is_some() || self.review || self.look_at.is_some() || self.attempts.is_some()).then(
            || RunPlan {
                verify: self.verify.unwrap_or(true),
                review: self.review,
                reviewer: self.reviewer.clone().unwrap_or_default(),
                attempts: self.attempts.unwrap_or_default(),
                look_at: self.look_at.clone().unwrap_or_default(),
            },
        )
    }
}

pub fn run_json(task: &Task) -> Option<Value> {
    let run = task.run.as_ref()?;
    let step = |step: &RunStep| {
        json!({
            "phase": step.phase().name(),
            "attempt": step.attempt,
            "outcome": step.outcome().name(),
            "cost_usd": step.cost_usd,
            "evidence": step.evidence,
            "session_id": step.session_id,
        })
    };
    Some(json!({
        "phase": run.phase().name(),
        "verified": task.is_verified(),
        "review": run.has_review(),
        "look_at": task.look_at(),
        "attempt": run.attempt,
        "attempts": run.attempts(),
        "cost_usd": { "implement": run.implement_cost_usd, "review": run.review_cost_usd },
        "steps": run.steps.iter().map(step).collect::<Value>(),
    }))
}

pub fn errands_json(task: &Task) -> Value {
    let errand = |errand: &Errand| {
        json!({
            "purpose": errand.purpose().name(),
            "state": errand.state().name(),
            "error": errand.error,
            "reason": errand.reason,
            "agent_id": errand.agent_id,
            "session_id": errand.session_id,
            "cost_usd": errand.cost_usd,
        })
    };
    task.errands.iter().map(errand).collect()
}

/// Lines for `belay task show`: each errand and step, then the evidence that decided the run.
pub fn describe(task: &Task) -> String {
    let errand = |errand: &Errand| {
        let state = if errand.reason.is_empty() { errand.state().name() } else { &errand.reason };
        format!("Errand      {} {state}, ${:.4}\n", errand.purpose(), errand.cost_usd)
    };
    task.errands.iter().map(errand).chain(task.run.as_ref().map(steps)).collect()
}

pub fn steps(run: &Run) -> String {
    let (implement, review) = (run.implement_cost_usd, run.review_cost_usd);
    let mut text = format!("Run         {}; implement ${implement:.4}, review ${review:.4}\n", run.phase());
    for step in &run.steps {
        let done = (step.phase(), step.outcome()) == (RunPhase::Implement, StepOutcome::Passed);
        let outcome = if done { "done" } else { step.outcome().name() };
        text += &format!("  {:<2} {:<10} {outcome:<10} ${:.4}\n", step.attempt, step.phase(), step.cost_usd);
    }
    let evidence = run.steps.last().into_iter().flat_map(|step| step.evidence.lines());
    text + &evidence.map(|line| format!("     {line}\n")).collect::<String>()
}
