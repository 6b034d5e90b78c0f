//! Starts the worker for a turn, passes audio to it, and ends it when it has been idle.

use std::{io, path::PathBuf, process::Stdio, time::Duration};

use belay_proto::{Heard, VoiceAudio};
use belay_voice::Shelf;
use futures::{SinkExt, StreamExt};
use prost::Message;
use tokio::{
    process::{Child, ChildStdin, ChildStdout, Command},
    sync::{mpsc, oneshot},
    time::{sleep, timeout},
};
use tokio_util::codec::{FramedRead, FramedWrite, LengthDelimitedCodec};

use super::worker::stale;
use crate::{Error, Result, machine::Machine};

/// Less than the server waits for a reply.
const PATIENCE: Duration = Duration::from_secs(55);

pub type Piece = (VoiceAudio, oneshot::Sender<Result<Heard>>);

struct Tender {
    helper: PathBuf,
    home: PathBuf,
    language: String,
    worker: Option<Worker>,
}

struct Worker {
    model: String,
    child: Child,
    input: FramedWrite<ChildStdin, LengthDelimitedCodec>,
    output: FramedRead<ChildStdout, LengthDelimitedCodec>,
}

pub fn tend(machine: &Machine) -> mpsc::Sender<Piece> {
    let (sender, mut pieces) = mpsc::channel::<Piece>(16);
    let idle = Duration::from_secs(machine.settings.voice_idle_secs);
    let mut tender = Tender {
        helper: machine.helper.clone(),
        home: machine.home.clone(),
        language: machine.settings.voice_language.clone(),
        worker: None,
    };
    tokio::spawn(async move {
        loop {
            tokio::select! {
                piece = pieces.recv() => {
                    let Some((audio, reply)) = piece else { return };
                    reply.send(tender.pass_on(audio).await).ok();
                }
                () = sleep(idle), if tender.worker.is_some() && !idle.is_zero() => tender.worker = None,
            }
        }
    });
    sender
}

impl Tender {
    async fn pass_on(&mut self, audio: VoiceAudio) -> Result<Heard> {
        let mut worker = self.worker.take();
        if audio.number == 0 {
            let model = Shelf::in_home(&self.home).in_use()?.name;
            worker.take_if(|worker| worker.model != model || !matches!(worker.child.try_wait(), Ok(None)));
            if worker.is_none() {
                worker = Some(self.start(model).map_err(Error::file(&self.helper))?);
            }
        }
        let Some(mut worker) = worker else { return Ok(stale(&audio)) };
        let too_slow = |_| {
            let fix = "install a smaller one with `belay voice model install tiny`";
            Error::Refused(format!("the speech model took over {} s on this node; {fix}", PATIENCE.as_secs()))
        };
        match timeout(PATIENCE, worker.exchange(&audio)).await.map_err(too_slow)? {
            Some(heard) => {
                self.worker = Some(worker);
                Ok(heard)
            }
            None => Err(Error::Refused(worker.last_words().await)),
        }
    }

    fn start(&self, model: String) -> io::Result<Worker> {
        let mut command = Command::new(&self.helper);
        command.args(["voice", "worker", "--"]).arg(&self.home).args([&model, &self.language]);
        command.envs(belay_voice::missing_variables()).kill_on_drop(true);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let codec = LengthDelimitedCodec::new;
        Ok(Worker {
            model,
            child,
            input: FramedWrite::new(input, codec()),
            output: FramedRead::new(output, codec()),
        })
    }
}

impl Worker {
    async fn exchange(&mut self, audio: &VoiceAudio) -> Option<Heard> {
        self.input.send(audio.encode_to_vec().as_slice()).await.ok()?;
        Heard::decode(self.output.next().await?.ok()?).ok()
    }

    /// Why it ended.
    async fn last_words(self) -> String {
        drop(self.input);
        let printed = self.child.wait_with_output().await.map(|output| output.stderr).unwrap_or_default();
        match String::from_utf8_lossy(&printed).trim().strip_prefix("error: ") {
            Some(why) => why.into(),
            None => {
                "the speech worker ended unexpectedly; check that the node has free memory, and try again"
                    .into()
            }
        }
    }
}
