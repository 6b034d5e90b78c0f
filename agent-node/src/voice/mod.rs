//! Speech to text for the owner's browser. The model lives in a worker process, which exists only around its use,
//! so that all of its memory goes back to the system.

mod process;
mod worker;

use std::{
    path::Path,
    sync::{Mutex, OnceLock, PoisonError},
};

use belay_proto::{Heard, Reply, VoiceAudio, VoiceQuery, reply::Body, voice_query::Body as Asked};
use belay_voice::{RATE, Shelf};
use tokio::sync::{mpsc, oneshot};

pub use self::worker::run as run_worker;
use crate::{Error, Result, machine::Machine};

const LONGEST_PIECE_SECS: usize = 30;
const LONGEST_ID: usize = 64;

#[derive(Default)]
pub struct Voice {
    pieces: OnceLock<mpsc::Sender<process::Piece>>,
    /// The id of the page that the owner used last.
    page: Mutex<Option<String>>,
}

/// Empty if there is none.
pub fn model_name(home: &Path) -> String {
    Shelf::in_home(home).in_use().map(|model| model.name).unwrap_or_default()
}

pub async fn answer(machine: &Machine, query: VoiceQuery) -> Result<Reply> {
    let page = || machine.voice.page.lock().unwrap_or_else(PoisonError::into_inner);
    let body = match query.body {
        Some(Asked::Audio(audio)) => {
            Some(Body::Heard(hear(machine, audio).await.inspect_err(|_| refresh(machine))?))
        }
        Some(Asked::Refresh(_)) => {
            refresh(machine);
            None
        }
        Some(Asked::Attend(id)) => {
            check_id(&id)?;
            *page() = Some(id);
            None
        }
        Some(Asked::Toggle(_)) => {
            Shelf::in_home(&machine.home).in_use()?;
            let why = "no page is there to listen; open Belay in a desktop browser";
            Some(Body::Text(page().clone().ok_or_else(|| Error::Refused(why.into()))?))
        }
        None => return Err(Error::Refused("this node does not know the query; upgrade Belay there".into())),
    };
    Ok(Reply { body })
}

fn refresh(machine: &Machine) {
    let name = model_name(&machine.home);
    machine
        .inventory
        .send_if_modified(|about| std::mem::replace(&mut about.voice_model, name.clone()) != name);
}

fn check_id(id: &str) -> Result<()> {
    let why = || Error::Refused(format!("the id of a turn or a page has 1 to {LONGEST_ID} bytes"));
    (1..=LONGEST_ID).contains(&id.len()).then_some(()).ok_or_else(why)
}

async fn hear(machine: &Machine, audio: VoiceAudio) -> Result<Heard> {
    check_id(&audio.turn_id)?;
    if audio.pcm.len() > LONGEST_PIECE_SECS * RATE * 2 || !audio.pcm.len().is_multiple_of(2) {
        let why =
            format!("a piece of audio is whole 16-bit samples, and at most {LONGEST_PIECE_SECS} s of them");
        return Err(Error::Refused(why));
    }
    let (reply, heard) = oneshot::channel();
    let pieces = machine.voice.pieces.get_or_init(|| process::tend(machine));
    let busy = |_| Error::Refused("the node has too much audio waiting; try again".into());
    pieces.try_send((audio, reply)).map_err(busy)?;
    heard.await.map_err(|_| Error::ShuttingDown)?
}
