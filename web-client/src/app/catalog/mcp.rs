//! The dialog that tests an MCP server on the caller's node, and asks for what the node lacks.

use belay_proto::{Empty, McpCredential, McpQuery, McpReport, mcp_query::Action, query, reply};
use leptos::{prelude::*, task::spawn_local};

use crate::app::{
    api::{ask_own, ask_sealed},
    widgets::{Job, Tone, button, close_dialog, dialog, field, form, loading, notice, text_input},
};

#[derive(Clone, Copy)]
struct Trial {
    name: StoredValue<String>,
    job: Job,
    report: RwSignal<Option<McpReport>>,
}

pub fn question(name: &str, action: Action) -> query::Body {
    query::Body::Mcp(McpQuery { name: name.into(), action: Some(action), ..Default::default() })
}

fn report_in(reply: Option<reply::Body>) -> McpReport {
    if let Some(reply::Body::Mcp(report)) = reply { report } else { McpReport::default() }
}

pub fn without_problem(reply: Option<reply::Body>) -> Result<McpReport, String> {
    let report = report_in(reply);
    if report.problem.is_empty() { Ok(report) } else { Err(report.problem) }
}

impl Trial {
    async fn ask(self, action: Action) -> Result<Option<reply::Body>, String> {
        Ok(ask_own(question(&self.name.try_get_value().unwrap_or_default(), action)).await?)
    }

    async fn test(self) -> Result<(), String> {
        self.report.try_set(Some(report_in(self.ask(Action::Test(Empty {})).await?)));
        Ok(())
    }

    fn act_then_test(self, action: Action) {
        self.job.run(async move {
            let acted = self.ask(action).await;
            self.test().await?;
            without_problem(acted?).map(drop)
        });
    }

    fn begin_sign_in(self) {
        self.job.run(async move {
            self.report.try_set(Some(without_problem(self.ask(Action::SignIn(Empty {})).await?)?));
            spawn_local(self.await_browser());
            Ok(())
        });
    }

    /// A browser on the node's machine comes back to the node by itself.
    async fn await_browser(self) {
        let is_waiting =
            || self.report.try_get_untracked().flatten().is_some_and(|report| !report.sign_in_url.is_empty());
        while is_waiting() {
            let problem = match self.ask(Action::FinishSignIn(String::new())).await.and_then(without_problem)
            {
                Ok(report) if report.signed_in => self.test().await.err(),
                Ok(_) => None,
                Err(problem) => Some(problem),
            };
            if let Some(problem) = problem {
                self.report.try_set(Some(McpReport { problem, needs_sign_in: true, ..Default::default() }));
            }
        }
    }
}

pub fn trial(name: String, on_close: impl Fn() + 'static) -> AnyView {
    let trial = Trial { name: StoredValue::new(name), job: Job::default(), report: RwSignal::new(None) };
    trial.job.run(trial.test());
    let outcome = move || match trial.report.get() {
        None => trial.job.is_running().then(loading).into_any(),
        Some(report) if !report.sign_in_url.is_empty() => signing_in(trial, report.sign_in_url),
        Some(report) if !report.missing.is_empty() => credential(trial, report.missing[0].clone()),
        Some(report) if report.needs_sign_in => (
            notice(Tone::Warning, &report.problem),
            button("Sign in", "primary", move || trial.begin_sign_in()),
        )
            .into_any(),
        Some(report) if !report.problem.is_empty() => notice(Tone::Error, &report.problem),
        Some(report) => tools(report),
    };
    let sign_out = move || {
        let signed_in = trial.report.read().as_ref().is_some_and(|report| report.signed_in);
        signed_in.then(|| button("Sign out", "quiet", move || trial.act_then_test(Action::SignOut(Empty {}))))
    };
    let content = view! {
        <div class="stack">
            <p class="muted why"><code>{trial.name.get_value()}</code>", from your node"</p>
            {outcome} {trial.job.error()}
            <footer><span class="grow">{sign_out}</span>{button("Close", "", close_dialog)}</footer>
        </div>
    };
    dialog("Test MCP server", on_close, content.into_any())
}

fn tools(report: McpReport) -> AnyView {
    let works = format!("It works, and has {}.", crate::format::plural(report.tools.len(), "tool"));
    let rows = report.tools.into_iter().map(|tool| {
        view! { <li class="entry"><div class="grow"><strong>{tool.name}</strong><small class="summary">{tool.description}</small></div></li> }
    });
    view! { {notice(Tone::Plain, &works)} <ul class="list">{rows.collect_view()}</ul> }.into_any()
}

fn credential(trial: Trial, variable: String) -> AnyView {
    let (value, needs) = (RwSignal::new(String::new()), format!("Your node has no value for `{variable}`."));
    let save = move || {
        let (name, variable, value) = (trial.name.get_value(), variable.clone(), value.get());
        trial.job.run(async move {
            let put = |sealed_value| {
                question(&name, Action::PutCredential(McpCredential { variable, sealed_value }))
            };
            without_problem(ask_sealed(&value, put).await?)?;
            trial.test().await
        });
    };
    let hint = "Sealed in this browser, so only the node can read it.";
    let input = field("Value", hint, text_input("password", "value", "", value));
    form(
        "stack",
        save,
        vec![notice(Tone::Warning, &needs), input, trial.job.submit("Store and test", "primary")],
    )
}

fn signing_in(trial: Trial, page: String) -> AnyView {
    let address = RwSignal::new(String::new());
    let finish = move || {
        let action = Action::FinishSignIn(address.get());
        trial.job.run(async move { without_problem(trial.ask(action).await?).map(drop) });
    };
    let link = view! { <a href=page target="_blank" rel="noopener noreferrer">"Open the provider's sign-in page"</a> };
    let hint = "Only if this browser is not on the node's machine: the last page will not load, so paste its address.";
    let pasted =
        field("Address", hint, text_input("url", "address", "http://127.0.0.1:…/callback?code=…", address));
    form("stack", finish, vec![link.into_any(), pasted, trial.job.submit("Finish", "")])
}
