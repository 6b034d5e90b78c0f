//! An agent program that speaks in lines of JSON on stdio.

use std::{collections::VecDeque, io, mem, sync::Arc, time::Duration};

use belay_sandbox::{Cell, Program, Running};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
    process::ChildStderr,
    sync::Mutex,
    task::JoinHandle,
    time::timeout,
};

use crate::{
    Error, Output,
    lines::{Line, Lines},
    protocol::{Effects, whole_or_size},
};

/// A busy machine can take long to start a large program.
pub const HANDSHAKE_LIMIT: Duration = Duration::from_secs(60);
/// How long a program that has closed its output gets to exit.
const EXIT_LIMIT: Duration = Duration::from_secs(2);
const STDERR_BYTES: usize = 2 << 10;
const RAW_BYTES: usize = 64 << 10;
/// How many lines of a handshake are kept for debugging; a resumed session may replay thousands.
const HANDSHAKE_LINES: usize = 32;

type Input = Box<dyn AsyncWrite + Send + Unpin>;

pub struct Process {
    name: String,
    pub stdin: Input,
    pub lines: Lines<Box<dyn AsyncRead + Send + Unpin>>,
    /// Locked only while the program is ending.
    pub child: Arc<Mutex<Running>>,
    pub effects: Effects,
    stderr: JoinHandle<String>,
}

impl Process {
    pub async fn spawn(cell: &Cell, name: &str, program: Program) -> Result<Self, Error> {
        let belay_sandbox::Process { stdin, stdout, stderr, child } = cell.spawn(program).await?;
        Ok(Self {
            name: name.to_owned(),
            stdin: Box::new(stdin),
            lines: Lines::new(Box::new(stdout)),
            child: Arc::new(child.into()),
            effects: Effects::default(),
            stderr: tokio::spawn(tail(stderr)),
        })
    }

    /// Carries on over a socket. What the program prints from now on is dropped.
    pub fn talk_over(&mut self, socket: TcpStream) {
        let (reader, writer) = socket.into_split();
        self.stdin = Box::new(writer);
        let mut printed = mem::replace(&mut self.lines, Lines::new(Box::new(reader)));
        tokio::spawn(async move { while let Ok(Some(_)) = printed.next().await {} });
    }

    /// One step of a handshake: sends what is queued, then shows `find` each line until it has the reply.
    pub async fn reply<T>(
        &mut self,
        mut find: impl FnMut(&Line, &mut Effects) -> Option<T>,
    ) -> Result<T, Error> {
        let search = async {
            loop {
                // A program that has exited cannot be written to, but its output says why.
                let _ = self.stdin.write_all(self.effects.input.make_contiguous()).await;
                self.effects.input.clear();
                let line = self.lines.next().await.ok()??;
                let found = find(&line, &mut self.effects);
                if self.effects.outputs.len() < HANDSHAKE_LINES {
                    self.effects.output(raw(line));
                }
                if found.is_some() {
                    return found;
                }
            }
        };
        match timeout(HANDSHAKE_LIMIT, search).await {
            Ok(Some(found)) => Ok(found),
            Ok(None) => Err(Error::Handshake(self.exit_cause().await)),
            Err(_) => {
                self.child.lock().await.stop().await;
                let (name, limit) = (self.name.clone(), HANDSHAKE_LIMIT.as_secs());
                let fix =
                    "check that the agent's command is right, and that it speaks this backend's protocol";
                Err(Error::Handshake(format!(
                    "{name} did not answer in {limit} s; {fix}{}",
                    self.stderr().await
                )))
            }
        }
    }

    /// Call once, when the program's output has ended.
    pub async fn exit_cause(&mut self) -> String {
        let mut child = self.child.lock().await;
        let how = match timeout(EXIT_LIMIT, child.wait()).await.map(|status| status.ok()?.code()) {
            Ok(Some(code @ 129..=192)) => format!("was killed by signal {}", code - 128),
            Ok(Some(code)) => format!("exited with status {code}"),
            Ok(None) => "was killed".into(),
            Err(_) => {
                child.stop().await;
                "closed its output".into()
            }
        };
        drop(child);
        let stderr = self.stderr().await;
        format!("{} {how}{stderr}", self.name)
    }

    async fn stderr(&mut self) -> String {
        match timeout(EXIT_LIMIT, &mut self.stderr).await {
            Ok(Ok(text)) if !text.is_empty() => format!(". It said: {text}"),
            _ => String::new(),
        }
    }
}

/// Writes some of `input`. Cancelling it loses nothing.
pub async fn write_some(stdin: &mut Input, input: &mut VecDeque<u8>) -> io::Result<()> {
    let written = stdin.write(input.as_slices().0).await?;
    input.drain(..written);
    Ok(())
}

pub fn raw(line: Line) -> Output {
    Output::Raw(whole_or_size(line.text, RAW_BYTES))
}

async fn tail(mut stderr: ChildStderr) -> String {
    let (mut kept, mut buffer, mut cut) = (Vec::new(), [0; STDERR_BYTES], false);
    while let Ok(read @ 1..) = stderr.read(&mut buffer).await {
        kept.extend_from_slice(&buffer[..read]);
        cut |= kept.drain(..kept.len().saturating_sub(STDERR_BYTES)).len() > 0;
    }
    let text = String::from_utf8_lossy(&kept);
    // The cut word goes, as half of a secret would escape masking.
    text.trim_start_matches(|character: char| cut && !character.is_whitespace()).trim().to_owned()
}
