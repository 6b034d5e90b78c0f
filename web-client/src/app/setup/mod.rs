//! The set-up wizard: agents, a repository, a template and a phone.

mod template;

use belay_proto::{Empty, Pairing, Program, query::Body};
use leptos::prelude::*;

use super::{
    address, agents,
    api::{ask_own, call},
    forge::repository_picker,
    settings::{devices::qr_code, forges::forges},
    store::STORE,
    widgets::{Job, Tone, button, field, notice, page, text_area},
};
use crate::format;

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Agents,
    Repository,
    Template,
    Phone,
}

/// Its place among the steps.
const REPOSITORY: usize = Step::Repository as usize;

const STEPS: [(Step, &str, &str); 4] = [
    (Step::Agents, "Agents", "Belay looks for Claude Code, Codex and OpenCode on your node's PATH."),
    (Step::Repository, "Repository", "The template's workflows work here, each task on a branch of its own."),
    (
        Step::Template,
        "Template",
        "Agents, skills, workflows and a policy to begin with. Nothing that you have is replaced.",
    ),
    (Step::Phone, "Phone", "Scan a code to sign your phone in, and answer agents' requests from there."),
];

pub fn screen() -> AnyView {
    let (at, repos) = (RwSignal::new(0_usize), RwSignal::new(String::new()));
    let (reaching, reached) = (Job::default(), StoredValue::new(Vec::new()));
    // No way leads past the repositories until the node has read each.
    let go = move |next: usize| {
        let mut unread = format::entries(&repos.get());
        unread.retain(|repo| !reached.read_value().contains(repo));
        if next <= REPOSITORY || unread.is_empty() {
            return at.set(next);
        }
        if at.get() != REPOSITORY {
            at.set(REPOSITORY);
        }
        reaching.run(async move {
            for repo in unread {
                ask_own(Body::ReachRepository(repo.clone())).await?;
                reached.try_update_value(|reached| reached.push(repo));
            }
            at.try_set(next);
            Ok(())
        });
    };
    let tab = move |(index, (_, label, _)): (usize, (Step, &'static str, &str))| {
        let current = move || (at.get() == index).then_some("step");
        view! { <li><button type="button" class="quiet" aria-current=current on:click=move |_| go(index)>{label}</button></li> }
    };
    let step = move || {
        let index = at.get();
        let (step, title, about) = STEPS[index];
        let content = untrack(|| match step {
            Step::Agents => (programs, agents::list()).into_any(),
            Step::Repository => repository(repos, reaching),
            Step::Template => template::step(repos),
            Step::Phone => phone(),
        });
        let back = index.checked_sub(1).map(|earlier| button("Back", "quiet", move || go(earlier)));
        let onward = match step {
            Step::Phone => {
                view! { <a class="button primary" href=address::href("/workflows")>"Finish"</a> }.into_any()
            }
            Step::Template => button("Next", "", move || go(index + 1)),
            Step::Agents | Step::Repository => button("Next", "primary", move || go(index + 1)),
        };
        view! {
            <div><h2>{title}</h2><p class="muted">{about}</p></div>
            {content}
            <div class="row onward"><span class="grow">{back}</span>{onward}</div>
        }
    };
    let tabs = STEPS.into_iter().enumerate().map(tab).collect_view();
    let content = view! { <div class="column wizard"><ol class="steps">{tabs}</ol>{step}</div> };
    page("Set up", ().into_any(), content.into_any())
}

fn programs() -> AnyView {
    let Some(node) = STORE.own_node().filter(|node| node.online).and_then(|node| node.inventory) else {
        return notice(
            Tone::Warning,
            "You have no node online. Run `belay login` and `belay node` on your machine.",
        );
    };
    if node.programs.is_empty() {
        let text =
            format!("None was found on {}. Install one and restart Belay, or add an ACP program.", node.name);
        return notice(Tone::Warning, &text);
    }
    let found = |it: &Program| format!("{} {}", format::backend(it.backend()), it.version);
    let found = Vec::from_iter(node.programs.iter().map(found)).join(", ");
    notice(Tone::Good, &format!("Found on {}: {found}", node.name))
}

fn repository(repos: RwSignal<String>, reaching: Job) -> AnyView {
    let hint = "A path on your node or a URL, one a line. Next checks that the node can read each.";
    let input = field("Repositories", hint, text_area("repos", "/home/me/code/shop", repos));
    let accounts = STORE.own_node().map(|_| forges());
    (input, reaching.error(), repository_picker(repos), accounts).into_any()
}

fn phone() -> AnyView {
    let (job, pairing) = (Job::default(), RwSignal::new(None::<Pairing>));
    let pair = move || {
        job.run(async move {
            pairing.set(Some(call("Accounts/PairPhone", &Empty {}).await?));
            Ok(())
        });
    };
    let code = move || pairing.get().map(qr_code);
    view! { <div>{button("Show a code", "", pair)}</div> {job.error()} {code} }.into_any()
}
