//! The task form's fields for what follows when the agent finishes.

use belay_proto::{MAX_RUN_ATTEMPTS, RunPlan, Task};
use leptos::prelude::*;

use crate::app::{
    store::STORE,
    widgets::{field, select, text_input, when},
};

const VERIFY: &str = "verify";
const REVIEW: &str = "review";

#[derive(Clone, Copy)]
pub struct Fields {
    /// The last phase; empty for no run.
    through: RwSignal<String>,
    reviewer: RwSignal<String>,
    attempts: RwSignal<String>,
    look_at: RwSignal<String>,
    before: StoredValue<RunPlan>,
}

impl Fields {
    pub fn new(task: &Task) -> Self {
        let run = task.run.clone().unwrap_or_default();
        let plan = RunPlan { attempts: run.attempts(), ..run.plan.unwrap_or_default() };
        let through = match (plan.verify, plan.review) {
            (_, true) => REVIEW,
            (true, false) => VERIFY,
            (false, false) => "",
        };
        Self {
            through: RwSignal::new(through.into()),
            reviewer: RwSignal::new(plan.reviewer.clone()),
            attempts: RwSignal::new(plan.attempts.to_string()),
            look_at: RwSignal::new(plan.look_at.clone()),
            before: StoredValue::new(plan),
        }
    }

    /// None unless this person changed it.
    pub fn changes(self) -> Option<RunPlan> {
        let review = self.through.get() == REVIEW;
        let plan = RunPlan {
            verify: !self.through.get().is_empty(),
            review,
            reviewer: if review { self.reviewer.get() } else { String::new() },
            attempts: self.attempts.get().parse().unwrap_or_default(),
            look_at: if review { self.look_at.get() } else { String::new() },
        };
        Some(plan).filter(|plan| *plan != self.before.get_value())
    }

    pub fn view(self) -> AnyView {
        let phases = [("", "Hand it to me"), (VERIFY, "Verify"), (REVIEW, "Verify, then review")];
        let phases =
            Signal::stored(phases.map(|(value, label)| (value.to_owned(), label.to_owned())).to_vec());
        let counts =
            Signal::stored(Vec::from_iter((1..=MAX_RUN_ATTEMPTS).map(|n| (n.to_string(), n.to_string()))));
        let reviewers = Signal::derive(|| {
            let agents = STORE.agents.get().into_iter().map(|agent| (agent.id, agent.name));
            [(String::new(), "The task's agent".into())].into_iter().chain(agents).collect::<Vec<_>>()
        });
        let reviewer = move || field("Reviewer", "", select("reviewer", reviewers, self.reviewer));
        let app = move || {
            let hint = "The reviewer opens it in a browser, in the task's sandbox.";
            field("App to look at", hint, text_input("url", "look_at", "http://localhost:3000", self.look_at))
        };
        let details = move || {
            view! {
                <div class="pair">
                    {field("Attempts", "", select("attempts", counts, self.attempts))}
                    {when(move || *self.through.read() == REVIEW, reviewer)}
                </div>
                {when(move || *self.through.read() == REVIEW, app)}
            }
            .into_any()
        };
        let hint = "To verify, the node runs the checks in the repository's .belay/config.yaml.";
        view! {
            {field("When the agent finishes", hint, select("run", phases, self.through))}
            {when(move || !self.through.read().is_empty(), details)}
        }
        .into_any()
    }
}
