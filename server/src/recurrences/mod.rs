//! The Recurrences service: tasks that are made on a timetable.

mod due;
mod store;
mod template;
#[cfg(test)]
mod tests;
mod timetable;

use belay_proto::{
    CreateTask, Empty, Recurrence, RecurrenceList, Ref, Role, Timetable, TimetablePreview,
    recurrences_server::Recurrences,
};
use tonic::{Request, Response};

pub use self::due::MakeDue;
use self::{template::Template, timetable::Calendar};
use crate::{
    app::App,
    auth::Caller,
    background::jobs,
    db::Store,
    error::{Failure, Result, Rpc},
    ids::{new_id, now},
    limits,
};

/// These two keep the list within one message.
const MOST_RECURRENCES: i64 = 200;
const DESCRIPTION_BYTES: usize = 64 << 10;

#[tonic::async_trait]
impl Recurrences for App {
    async fn list(&self, request: Request<Empty>) -> Rpc<RecurrenceList> {
        let (caller, _) = Caller::of(request)?;
        let visible = store::visible(&mut self.db.read(&caller.tenant).await?, &caller).await?;
        Ok(Response::new(RecurrenceList { recurrences: visible.into_iter().map(shown).collect() }))
    }

    async fn save(&self, request: Request<Recurrence>) -> Rpc<Recurrence> {
        let (caller, wanted) = Caller::of(request)?;
        Ok(Response::new(shown(save(self, &caller, wanted).await?)))
    }

    async fn preview(&self, request: Request<Timetable>) -> Rpc<TimetablePreview> {
        Ok(Response::new(upcoming(request.get_ref())?.preview(now())))
    }

    async fn pause(&self, request: Request<Ref>) -> Rpc<Recurrence> {
        set_paused(self, request, true).await
    }

    async fn resume(&self, request: Request<Ref>) -> Rpc<Recurrence> {
        set_paused(self, request, false).await
    }

    async fn delete(&self, request: Request<Ref>) -> Rpc<Empty> {
        let (caller, given) = Caller::of(request)?;
        let mut write = self.write(&caller.tenant).await?;
        let id = find_to_end(&mut write, &caller, &given.id).await?.id;
        remove(&mut write, &id).await?;
        write.commit().await?;
        Ok(Response::new(Empty {}))
    }
}

pub async fn save(app: &App, caller: &Caller, wanted: Recurrence) -> Result<Recurrence> {
    let mut timetable = wanted.timetable.unwrap_or_default();
    limits::text("the timetable", &format!("{timetable:?}"), limits::LINE)?;
    timetable.starts = upcoming(&timetable)?.starts().to_string();
    let mut template = if wanted.task_id.is_empty() {
        let trial = &mut app.write(&caller.tenant).await?;
        let task = Template::typed(trial, caller, wanted.template.unwrap_or_default()).await?;
        Template { task, subtasks: Vec::new() }
    } else {
        Template::copied(&mut app.db.read(&caller.tenant).await?, caller, &wanted.task_id).await?
    };
    limits::text("the description", &template.task.description, DESCRIPTION_BYTES)?;

    let mut write = app.write(&caller.tenant).await?;
    let before = if !wanted.id.is_empty() {
        find_own(&mut write, caller, &wanted.id).await?
    } else if store::count(&mut write).await? < MOST_RECURRENCES {
        Recurrence { id: new_id(), creator_id: caller.id.clone(), ..Default::default() }
    } else {
        return Err(Failure::not_now(format!(
            "a tenant can have {MOST_RECURRENCES} recurrences: remove one"
        )));
    };
    // Clients never get these two, so they cannot send them back.
    if wanted.task_id.is_empty() {
        let kept = store::template(&mut write, &before.id).await?;
        template.subtasks = kept.subtasks;
        if template.task.attachments.is_empty() {
            template.task.attachments = kept.task.attachments;
        }
    }
    template.require_small()?;
    let is_retimed = before.timetable.as_ref() != Some(&timetable);
    let mut recurrence = Recurrence {
        template: Some(CreateTask { attachments: Vec::new(), ..template.task.clone() }),
        timetable: Some(timetable),
        auto_start: wanted.auto_start,
        catch_up: wanted.catch_up,
        overlap: wanted.overlap,
        ..before
    };
    if is_retimed {
        wind(&mut write, &mut recurrence).await?;
    }
    store::put(&mut write, &recurrence, &template).await?;
    write.commit().await?;
    Ok(recurrence)
}

async fn set_paused(app: &App, request: Request<Ref>, paused: bool) -> Rpc<Recurrence> {
    let (caller, Ref { id }) = Caller::of(request)?;
    let mut write = app.write(&caller.tenant).await?;
    let mut recurrence = if paused {
        find_to_end(&mut write, &caller, &id).await?
    } else {
        find_own(&mut write, &caller, &id).await?
    };
    if std::mem::replace(&mut recurrence.paused, paused) != paused {
        wind(&mut write, &mut recurrence).await?;
        store::update(&mut write, &recurrence).await?;
        write.commit().await?;
    }
    Ok(Response::new(shown(recurrence)))
}

/// For someone who has left the tenant. An admin decides about those that the team sees; nobody sees the others.
pub async fn end_those_of(store: &mut Store, person: &str) -> Result<()> {
    for recurrence in store::all(store).await? {
        if recurrence.creator_id != person {
            continue;
        }
        if store::is_private(&recurrence) {
            remove(store, &recurrence.id).await?;
        } else {
            jobs::cancel(store, &MakeDue, &recurrence.id).await?;
            store::update(store, &Recurrence { paused: true, next_at: 0, ..recurrence }).await?;
        }
    }
    Ok(())
}

async fn remove(store: &mut Store, id: &str) -> Result<()> {
    store::remove(store, id).await?;
    jobs::cancel(store, &MakeDue, id).await
}

/// Sets the timer for the first due time from now on.
async fn wind(store: &mut Store, recurrence: &mut Recurrence) -> Result<()> {
    let calendar = Calendar::read(&recurrence.timetable.clone().unwrap_or_default(), now())?;
    // Even if this server's clock is behind that of the one that made the latest task.
    let latest = recurrence.occurrences.first().map_or(0, |occurrence| occurrence.due_at);
    let next = calendar.after(now().max(latest)).next().filter(|_| !recurrence.paused);
    recurrence.next_at = next.unwrap_or_default();
    match next {
        Some(due_at) => jobs::set(store, &MakeDue, &recurrence.id, due_at).await,
        None => jobs::cancel(store, &MakeDue, &recurrence.id).await,
    }
}

fn upcoming(timetable: &Timetable) -> Result<Calendar> {
    let calendar = Calendar::read(timetable, now())?;
    if calendar.after(now()).next().is_none() {
        return Err(Failure::invalid(
            "the timetable is never due: check its cron expression and its end date",
        ));
    }
    Ok(calendar)
}

fn shown(mut recurrence: Recurrence) -> Recurrence {
    let calendar = recurrence.timetable.as_ref().and_then(|timetable| Calendar::read(timetable, now()).ok());
    recurrence.preview = calendar.map(|calendar| calendar.preview(now()));
    recurrence
}

/// Its tasks run in its creator's name, so nobody else may say what they do.
async fn find_own(store: &mut Store, caller: &Caller, id: &str) -> Result<Recurrence> {
    let recurrence = store::find(store, caller, id).await?;
    let refusal = || Failure::forbidden("the recurrence is someone else's: ask its creator");
    (recurrence.creator_id == caller.id).then_some(recurrence).ok_or_else(refusal)
}

async fn find_to_end(store: &mut Store, caller: &Caller, id: &str) -> Result<Recurrence> {
    if caller.role == Role::Admin {
        store::find(store, caller, id).await
    } else {
        find_own(store, caller, id).await
    }
}
