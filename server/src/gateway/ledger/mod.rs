//! One tenant's books on one replica: stores usage in batches, and leases budget so that requests need not ask.
//!
//! A request first reserves the most that it can cost. It takes that from the spare part of the replica's lease, or
//! else waits for a round. A round admits it if anything at all is free, and leases the whole reservation even where
//! that overdraws the budget. Then nothing is free for any replica, so at most one request crosses the line.

mod clerk;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{
    sync::{mpsc, oneshot, watch},
    time::{Instant, timeout},
};

use self::clerk::Clerk;
use super::{
    budgets::{Account, Money},
    usage::Entry,
};
use crate::{app::App, ids::TenantId};

/// How long a request waits for those in flight to turn out cheaper than they reserved.
const PATIENCE: Duration = Duration::from_secs(60);
const FLUSH_WAIT: Duration = Duration::from_secs(10);
const CUT_OFF_WAIT: Duration = Duration::from_millis(500);
/// With this much usage unstored, the database is taken to be away and requests are refused.
const MOST_UNSTORED: usize = 100_000;

#[derive(Default)]
pub struct Ledgers(Mutex<HashMap<TenantId, Arc<Ledger>>>);

pub struct Ledger {
    books: Mutex<Books>,
    inbox: mpsc::UnboundedSender<Message>,
    /// Turns true at shutdown. Each request in flight has a receiver until it is settled.
    closing: watch::Sender<bool>,
}

#[derive(Default)]
struct Books {
    leases: HashMap<String, Lease>,
    unstored: usize,
}

struct Lease {
    limit: Money,
    /// Reserved by requests that are in flight, or whose cost is not stored yet.
    held: Money,
    spare: Money,
    used_at: Instant,
}

pub enum Denied {
    Spent(Account),
    /// What is left is reserved, or the database is away.
    Busy,
}

/// Frees its part of each budget when dropped.
pub struct Reservation {
    ledger: Arc<Ledger>,
    accounts: Vec<Account>,
    amount: Money,
}

struct Claim {
    accounts: Vec<Account>,
    amount: Money,
    answer: oneshot::Sender<Result<Reservation, Denied>>,
}

enum Message {
    Used(Box<Entry>, Reservation),
    Claim(Claim),
    Flush(oneshot::Sender<()>),
}

fn locked<T>(state: &Mutex<T>) -> MutexGuard<'_, T> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Ledgers {
    pub(super) fn of(&self, app: &App, tenant: &TenantId) -> Arc<Ledger> {
        let open = || {
            let (inbox, messages) = mpsc::unbounded_channel();
            let ledger =
                Arc::new(Ledger { books: Mutex::default(), inbox, closing: watch::Sender::new(false) });
            tokio::spawn(Clerk::new(app, tenant, &ledger).work(messages));
            ledger
        };
        locked(&self.0).entry(tenant.clone()).or_insert_with(open).clone()
    }

    /// Returns once this replica has stored the usage of the tenant's finished requests.
    pub(super) async fn flush(&self, tenant: &TenantId) {
        let (done, stored) = oneshot::channel();
        let sent = locked(&self.0).get(tenant).map(|ledger| ledger.inbox.send(Message::Flush(done)).is_ok());
        if sent == Some(true) {
            timeout(FLUSH_WAIT, stored).await.ok();
        }
    }

    /// Cuts off the requests in flight, and stores what they and all before them have used.
    pub async fn close_all(&self) {
        let ledgers = locked(&self.0).clone();
        let closing = ledgers.into_iter().map(|(tenant, ledger)| async move {
            ledger.closing.send_replace(true);
            timeout(CUT_OFF_WAIT, ledger.closing.closed()).await.ok();
            self.flush(&tenant).await;
        });
        futures::future::join_all(closing).await;
    }
}

impl Ledger {
    pub async fn reserve(
        self: &Arc<Self>,
        accounts: Vec<Account>,
        amount: Money,
    ) -> Result<Reservation, Denied> {
        {
            let mut books = locked(&self.books);
            if books.unstored >= MOST_UNSTORED {
                return Err(Denied::Busy);
            }
            let is_covered = |account: &Account| {
                let lease = books.leases.get(&account.name);
                lease.is_some_and(|lease| Some(lease.limit) == account.limit && lease.spare > amount)
            };
            if limited(&accounts).all(is_covered) {
                return Ok(self.hold(&mut books, accounts, amount));
            }
        }
        let (answer, answered) = oneshot::channel();
        self.inbox.send(Message::Claim(Claim { accounts, amount, answer })).ok();
        timeout(PATIENCE, answered).await.ok().and_then(Result::ok).unwrap_or(Err(Denied::Busy))
    }

    fn hold(self: &Arc<Self>, books: &mut Books, accounts: Vec<Account>, amount: Money) -> Reservation {
        for account in limited(&accounts) {
            if let Some(lease) = books.leases.get_mut(&account.name) {
                (lease.held, lease.used_at) = (lease.held + amount, Instant::now());
                lease.spare = (lease.spare - amount).max(0);
            }
        }
        Reservation { ledger: self.clone(), accounts, amount }
    }
}

fn limited(accounts: &[Account]) -> impl Iterator<Item = &Account> {
    accounts.iter().filter(|account| account.limit.is_some())
}

impl Reservation {
    /// A shutdown waits for this to be dropped.
    pub fn closing(&self) -> watch::Receiver<bool> {
        self.ledger.closing.subscribe()
    }

    /// It is held until the cost is stored.
    pub fn settle(self, entry: Entry) {
        let ledger = self.ledger.clone();
        locked(&ledger.books).unstored += 1;
        ledger.inbox.send(Message::Used(Box::new(entry), self)).ok();
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut books = locked(&self.ledger.books);
        for account in limited(&self.accounts) {
            books.leases.entry(account.name.clone()).and_modify(|lease| lease.held -= self.amount);
        }
    }
}
