//! The screens that the first load leaves out. The build moves all code that only `drawer` reaches into a second
//! module, which is fetched when one of them is first opened.

use std::sync::OnceLock;

use belay_proto::Task;
use leptos::prelude::*;
use wasm_split_helpers::{SplitLoaderError, wasm_split};

use super::{
    agents, audit, board, catalog, dashboard, plugins,
    schedule::{
        self,
        recurrence_form::{Source, recurrence_form},
    },
    settings, setup,
    store::STORE,
    task,
    widgets::{Icon, Job, button, empty, loading},
    workflows,
};

#[derive(Clone, Copy)]
pub enum Later {
    Agents,
    Audit,
    Catalog,
    Changes(Memo<Task>),
    Dashboard,
    Deleted,
    Plugins,
    RawOutput(Memo<Task>),
    /// The dialog that makes a task recur, and whether it is open.
    Repeat(Memo<Task>, RwSignal<bool>),
    Schedule,
    Settings,
    Setup,
    Workflows,
}

type Drawer = fn(Later) -> AnyView;

static DRAWER: OnceLock<Drawer> = OnceLock::new();

#[wasm_split(later, fallible)]
fn drawer() -> Result<Drawer, SplitLoaderError> {
    Ok(|screen| match screen {
        Later::Agents => agents::screen(),
        Later::Audit => audit::screen(),
        Later::Catalog => catalog::screen(),
        Later::Changes(task) => task::changes::changes(task),
        Later::Dashboard => dashboard::screen(),
        Later::Deleted => board::deleted(),
        Later::Plugins => plugins::screen(),
        Later::RawOutput(task) => task::raw::sessions(task.get_untracked()),
        Later::Repeat(task, is_open) => {
            recurrence_form(Source::Task(task.get_untracked().id), move || is_open.set(false))
        }
        Later::Schedule => schedule::screen(),
        Later::Settings => settings::screen(),
        Later::Setup => setup::screen(),
        Later::Workflows => workflows::screen(),
    })
}

impl Later {
    pub fn view(self) -> AnyView {
        if let Some(draw) = DRAWER.get() {
            return draw(self);
        }
        let (job, fetched) = (Job::default(), RwSignal::new(None::<Result<Drawer, ()>>));
        // A new connection is the time to try again.
        Effect::new(move || {
            STORE.loads.track();
            if !matches!(fetched.get_untracked(), Some(Ok(_))) {
                job.run(async move {
                    fetched
                        .try_set(Some(drawer().await.map(|draw| *DRAWER.get_or_init(|| draw)).map_err(drop)));
                    Ok(())
                });
            }
        });
        (move || match fetched.get() {
            None => loading(),
            Some(Ok(draw)) => untrack(|| draw(self)),
            Some(Err(())) => {
                let reload = button("Reload", "", || drop(location().reload()));
                empty(
                    Icon::Alert,
                    "This screen did not load",
                    "The server is away, or has been upgraded.",
                    reload,
                )
            }
        })
        .into_any()
    }
}
