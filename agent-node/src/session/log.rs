//! A session's log: masks and numbers events, and commits them with the audit records and the session's state.

use std::{mem, sync::Arc, time::Duration};

use belay_proto::{AuditRecord, Delta, Event, Events, Notice, NoticeLevel, event::Body, fold::Numbering};
use belay_secrets::{Masker, StreamMasker};
use prost::Message;
use tokio::time::Instant;

use super::shape::{fit, shape};
use crate::{
    Error, Result, audit,
    machine::Machine,
    store::{
        Durability, outbox,
        sessions::{self, Saved},
    },
};

/// How many numbers one flush to the disk reserves.
const RESERVE: u64 = 10_000;
/// Text that follows a commit this closely waits out the rest, and shares the next one.
const GATHER: Duration = Duration::from_millis(4);
const DELTA_BYTES: usize = 32 << 10;
const BATCH_BYTES: usize = 256 << 10;
const AUDIT_FIELD_BYTES: usize = 256 << 10;

pub struct Log {
    machine: Arc<Machine>,
    session_id: String,
    numbering: Numbering,
    /// The text block that each agent or sub-agent is in the middle of.
    blocks: Vec<Block>,
    pending: Pending,
    committed: Saved,
    committed_at: Instant,
}

#[derive(Default)]
struct Pending {
    batches: Vec<Events>,
    last_batch_bytes: usize,
    outputs: Vec<(u64, String)>,
    audit: Vec<AuditRecord>,
    state: Option<Saved>,
    durability: Durability,
}

struct Block {
    parent_call_id: String,
    reasoning: bool,
    /// Nothing of it has been logged yet.
    unopened: bool,
    stream: StreamMasker,
}

impl Log {
    pub fn new(machine: Arc<Machine>, session_id: String, saved: &Saved) -> Self {
        let numbering = Numbering::after(saved.reserved_seq);
        Self {
            machine,
            session_id,
            numbering,
            blocks: Vec::new(),
            pending: Pending::default(),
            committed: saved.clone(),
            committed_at: Instant::now(),
        }
    }

    /// Logs what the node itself has to say. It may fall in the middle of the agent's text.
    pub fn add(&mut self, body: Body) {
        self.push(String::new(), body);
    }

    pub fn notice(&mut self, level: NoticeLevel, text: impl Into<String>) {
        self.add(Body::Notice(Notice { level: level.into(), text: text.into(), ..Notice::default() }));
    }

    pub fn add_from_agent(&mut self, parent_call_id: String, body: Body) {
        let open = self.blocks.iter().position(|block| block.parent_call_id == parent_call_id);
        let open = open.map(|at| self.blocks.swap_remove(at));
        let reasoning = matches!(body, Body::Reasoning(_));
        let Some(delta) = body.delta() else {
            open.into_iter().for_each(|block| self.end(block));
            return self.push(parent_call_id, body);
        };
        let mut block = match open {
            Some(block) if block.reasoning == reasoning && !delta.starts_block => block,
            earlier => {
                earlier.into_iter().for_each(|block| self.end(block));
                Block {
                    parent_call_id,
                    reasoning,
                    unopened: delta.starts_block,
                    stream: StreamMasker::default(),
                }
            }
        };
        let safe = block.stream.push(&self.masker(), &delta.text);
        self.push_text(&mut block, &safe);
        self.blocks.push(block);
    }

    /// Logs the text that was held back because it might have begun a secret.
    pub fn end_blocks(&mut self) {
        mem::take(&mut self.blocks).into_iter().for_each(|block| self.end(block));
    }

    pub fn audit(&mut self, mut record: AuditRecord) {
        let masker = self.masker();
        for text in [
            &mut record.tool,
            &mut record.summary,
            &mut record.input_json,
            &mut record.reason,
            &mut record.cwd,
        ] {
            fit(&masker, text, AUDIT_FIELD_BYTES);
        }
        self.pending.audit.push(AuditRecord {
            at: crate::now(),
            session_id: self.session_id.clone(),
            ..record
        });
    }

    /// The next commit must survive a power cut.
    pub fn make_durable(&mut self) {
        self.pending.durability = Durability::PowerCut;
    }

    /// Until when the next commit may wait, which it may only in a flood of text.
    pub fn gathers_until(&self) -> Option<Instant> {
        let Pending { batches, audit, durability: Durability::ProcessDeath, .. } = &self.pending else {
            return None;
        };
        let [batch] = batches.as_slice() else { return None };
        let is_text = audit.is_empty() && batch.events.iter().all(|event| event.delta().is_some());
        Some(self.committed_at + GATHER).filter(|until| is_text && Instant::now() < *until)
    }

    /// While the disk refuses, this waits, and so does the agent: nothing is lost and nothing runs.
    pub async fn commit(&mut self, saved: &mut Saved) -> Result<()> {
        if self.numbering.last() > saved.reserved_seq {
            saved.reserved_seq = self.numbering.last() + RESERVE;
            self.make_durable();
        }
        let mut pending = mem::take(&mut self.pending);
        pending.state = (*saved != self.committed).then(|| saved.clone());
        if pending.batches.is_empty() && pending.audit.is_empty() && pending.state.is_none() {
            return Ok(());
        }
        let pending = Arc::new(pending);
        loop {
            let (to_write, id) = (pending.clone(), self.session_id.clone());
            match self.machine.store.run(pending.durability, move |db| to_write.write(db, &id)).await {
                Ok(()) => break,
                Err(Error::ShuttingDown) => return Err(Error::ShuttingDown),
                Err(error) => {
                    tracing::error!("session {} waits until it can write: {error}", self.session_id)
                }
            }
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
        self.committed_at = Instant::now();
        if !pending.batches.is_empty() {
            self.machine.outbox_grew.notify_one();
        }
        if !pending.audit.is_empty() {
            self.machine.audit_grew.notify_one();
        }
        if let Some(state) = &pending.state {
            self.committed = state.clone();
        }
        Ok(())
    }

    /// The last commit. It gives back the unused numbers, so that the log goes on without a jump.
    pub async fn close(mut self, saved: &mut Saved) -> Result<()> {
        saved.reserved_seq = self.numbering.last();
        self.commit(saved).await
    }

    fn masker(&self) -> Masker {
        self.machine.masker.borrow().clone()
    }

    fn end(&mut self, mut block: Block) {
        let rest = block.stream.flush(&self.masker());
        self.push_text(&mut block, &rest);
    }

    fn push_text(&mut self, block: &mut Block, mut text: &str) {
        while !text.is_empty() {
            let (piece, rest) = text.split_at(text.floor_char_boundary(DELTA_BYTES));
            let delta = Delta { text: piece.into(), offset: 0, starts_block: mem::take(&mut block.unopened) };
            self.push(
                block.parent_call_id.clone(),
                if block.reasoning { Body::Reasoning(delta) } else { Body::Text(delta) },
            );
            text = rest;
        }
    }

    fn push(&mut self, parent_call_id: String, mut body: Body) {
        let whole_output = shape(&self.masker(), &mut body);
        let event = self.numbering.next(crate::now(), parent_call_id, body);
        self.pending.outputs.extend(whole_output.map(|text| (event.seq, text)));
        self.pending.batch(&self.session_id, event);
    }
}

impl Pending {
    fn batch(&mut self, session_id: &str, event: Event) {
        let bytes = event.encoded_len();
        match self.batches.last_mut() {
            Some(batch) if self.last_batch_bytes < BATCH_BYTES => {
                self.last_batch_bytes += bytes;
                belay_proto::fold::fold(&mut batch.events, event);
            }
            _ => {
                self.last_batch_bytes = bytes;
                self.batches.push(Events { session_id: session_id.into(), events: vec![event] });
            }
        }
    }

    fn write(&self, db: &rusqlite::Connection, session_id: &str) -> Result<()> {
        self.batches.iter().try_for_each(|batch| outbox::append(db, batch))?;
        self.outputs.iter().try_for_each(|(seq, text)| outbox::keep_output(db, session_id, *seq, text))?;
        self.audit.iter().try_for_each(|record| audit::append(db, record.clone()))?;
        self.state.iter().try_for_each(|state| sessions::save(db, session_id, state))
    }
}
