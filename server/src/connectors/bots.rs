//! Each tenant's bot: its sealed token, its one poller, and a courier for each of its chats.

use std::{collections::HashMap, path::Path};

use secrecy::{ExposeSecret, SecretString};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::{Line, Update, connect, courier, inbound, links, order::Order};
use crate::{
    app::App,
    background::{pause_after, persist},
    db::Store,
    error::{Failure, Result},
    gateway::Sealer,
    ids::{TenantId, new_id, now},
    wakeups::Topic,
};

/// No update is kept for longer, and after a quiet week their ids may begin anew, below the stored one.
const UPDATE_LIFE_MS: i64 = 24 * 3_600_000;

#[derive(Clone, sqlx::FromRow)]
pub struct Bot {
    tenant_id: String,
    connector: String,
    account: String,
    pub name: String,
    sealed_token: Vec<u8>,
    setting: String,
    next_update: i64,
    updated_at: i64,
    pub problem: String,
}

pub async fn find(store: &mut Store, connector: &str) -> Result<Option<Bot>> {
    store.sql("SELECT * FROM bots WHERE tenant_id = $1 AND connector = $2").bind(connector).row().await
}

/// `account` and `name` are the messenger's word on whose token it is.
pub async fn set(
    app: &App,
    store: &mut Store,
    connector: &str,
    (account, name): (&str, &str),
    token: &SecretString,
) -> Result<()> {
    let taken = "SELECT name FROM bots WHERE tenant_id <> $1 AND connector = $2 AND account = $3";
    if store.sql(taken).bind(connector).bind(account).value::<String>().await?.is_some() {
        return Err(Failure::not_now("another tenant uses this bot: make one for this tenant"));
    }
    if find(store, connector).await?.is_some_and(|old| old.account != account) {
        remove(store, connector).await?;
    }
    let sealed = app.gateway.sealer.seal(&context(&store.tenant().0, connector), token.expose_secret())?;
    let save = "INSERT INTO bots (tenant_id, connector, account, name, sealed_token, setting, next_update, updated_at, problem)
        VALUES ($1, $2, $3, $4, $5, $6, 0, 0, '')
        ON CONFLICT (tenant_id, connector) DO UPDATE SET name = $4, sealed_token = $5, setting = $6, problem = ''";
    store.sql(save).bind(connector).bind(account).text(name).bind(sealed).bind(new_id()).run().await?;
    store.wake(Topic::Bots, "");
    Ok(())
}

/// People linked their chats to this bot, and to no other that an admin may set.
pub async fn remove(store: &mut Store, connector: &str) -> Result<()> {
    links::end_all(store, connector, None).await?;
    store.sql("DELETE FROM bots WHERE tenant_id = $1 AND connector = $2").bind(connector).run().await?;
    store.wake(Topic::Bots, "");
    Ok(())
}

fn context(tenant: &str, connector: &str) -> String {
    format!("bot {tenant} {connector}")
}

/// How many of these rows, each a `tenant_id`, a `connector` and a `sealed_token`, the secret in `home` does not open.
pub fn count_locked(home: &Path, rows: &[(String, String, Vec<u8>)]) -> usize {
    let sealer = Sealer::new(home.to_owned());
    rows.iter().filter(|(tenant, name, sealed)| sealer.open(&context(tenant, name), sealed).is_none()).count()
}

/// Work that runs for as long as its key is wanted.
#[derive(Default)]
struct Crew(HashMap<String, AbortOnDropHandle<()>>);

impl Crew {
    fn keep<F: Future<Output = ()> + Send + 'static>(&mut self, wanted: Vec<(String, F)>) {
        self.0.retain(|key, _| wanted.iter().any(|(other, _)| other == key));
        for (key, work) in wanted {
            self.0.entry(key).or_insert_with(|| AbortOnDropHandle::new(tokio::spawn(work)));
        }
    }
}

pub async fn serve_all(app: &App) -> Result<()> {
    let (mut changed, mut crew) = (app.db.wakeups().subscribe(Topic::Bots, ""), Crew::default());
    loop {
        let bots: Vec<Bot> = app.db.read(&TenantId::NONE).await?.across("SELECT * FROM bots").rows().await?;
        crew.keep(
            bots.into_iter().map(|bot| (bot.setting.clone(), keep_serving(app.clone(), bot))).collect(),
        );
        changed.next().await;
    }
}

async fn keep_serving(app: App, bot: Bot) {
    persist("a chat bot", || serve(&app, &bot)).await
}

async fn serve(app: &App, bot: &Bot) -> Result<()> {
    let (tenant, name) = (TenantId(bot.tenant_id.clone()), bot.connector.clone());
    let Some(token) = app.gateway.sealer.open(&context(&tenant.0, &name), &bot.sealed_token) else {
        let problem =
            "this server's gateway.key does not open the bot's token: copy the key here, or set it anew";
        report(app, &tenant, &name, problem).await?;
        // Tried again, since nothing says when the key has been copied.
        return Err(Failure::not_now(problem));
    };
    let line = Line { connector: connect(app, &name, token.into())?, app: app.clone(), tenant, name };
    tokio::try_join!(poll(&line), send(&line)).map(drop)
}

async fn send(line: &Line) -> Result<()> {
    let (mut changed, mut crew) =
        (line.app.db.wakeups().subscribe(Topic::ChatLinks, &line.tenant.0), Crew::default());
    loop {
        let mut linked = links::all(&mut line.app.db.read(&line.tenant).await?).await?;
        linked.retain(|link| link.connector == line.name);
        let deliver =
            |link: links::Link| (link.device_id.clone(), courier::keep_delivering(line.clone(), link));
        crew.keep(linked.into_iter().map(deliver).collect());
        changed.next().await;
    }
}

async fn poll(line: &Line) -> Result<()> {
    let Line { app, tenant, name, connector } = line;
    let Some(bot) = find(&mut app.db.read(tenant).await?, name).await? else { return Ok(()) };
    let (mut next, mut since, mut failures) = (bot.next_update, bot.updated_at, 0);
    let mut order = Order::default();
    if let Err(failure) = connector.prepare().await {
        tracing::warn!("cannot give the {name} bot its commands: {failure}");
    }
    if !bot.problem.is_empty() {
        report(app, tenant, name, "").await?;
    }
    loop {
        let updates = match connector.receive(Some(next).filter(|_| now() - since < UPDATE_LIFE_MS)).await {
            Ok(updates) => updates,
            Err(failure) => {
                failures += 1;
                if failures == 1 {
                    tracing::warn!("the {name} bot receives nothing, and will try again: {failure}");
                }
                report(app, tenant, name, &failure.to_string()).await?;
                sleep(pause_after(failures.min(8))).await;
                continue;
            }
        };
        if std::mem::take(&mut failures) > 0 {
            report(app, tenant, name, "").await?;
        }
        for Update { id, incoming } in updates {
            let admitted = match incoming {
                Some(incoming) => inbound::recognise(line, incoming).await?,
                None => None,
            };
            (next, since) = (id.saturating_add(1), now());
            let Some((link, act)) = admitted else { continue };
            // Stored first: a crash may then lose this update, but never carries it out twice.
            let mut store = app.db.begin(tenant).await?;
            let advance = "UPDATE bots SET next_update = $3, updated_at = $4
                WHERE tenant_id = $1 AND connector = $2 AND (next_update < $3 OR updated_at <= $5)";
            let advance = store.sql(advance).bind(name).bind(next).bind(since).bind(since - UPDATE_LIFE_MS);
            let is_new = advance.run().await? > 0;
            store.commit().await?;
            // While the lead changes hands, two replicas can get the same update.
            if !is_new {
                continue;
            }
            let (chat, waits) = (link.chat.clone(), inbound::waits_its_turn(&act));
            order.run(chat, waits, inbound::handle(line.clone(), link, act)).await;
        }
    }
}

async fn report(app: &App, tenant: &TenantId, connector: &str, problem: &str) -> Result<()> {
    let mut store = app.db.begin(tenant).await?;
    let save = "UPDATE bots SET problem = $3 WHERE tenant_id = $1 AND connector = $2";
    store.sql(save).bind(connector).text(problem).run().await?;
    store.commit().await
}
