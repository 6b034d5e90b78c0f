//! Shows people the terminal of a session that has one: as text through the server, or live on this machine.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use belay_adapters::{Style, Terminal};
use belay_proto::{TerminalInput, terminal_input::Kind};
use belay_secrets::Masker;
use futures::{SinkExt, StreamExt};
use prost::{Message, bytes::Bytes};
use tokio::{
    net::{UnixListener, UnixStream},
    sync::{oneshot, watch},
    time::{sleep, timeout},
};
use tokio_util::codec::{Framed, LengthDelimitedCodec};

use crate::{
    Error, Result,
    machine::Machine,
    router::Sessions,
    session::{IfAbsent, Input},
};

/// How long a ticket's socket waits for its one connection.
const TICKET_LIFE: Duration = Duration::from_secs(30);
/// The least time between two pictures.
const FRAME: Duration = Duration::from_millis(15);

/// Each frame is a `TerminalInput` towards the node, and a `TerminalView` from it.
pub type Wire = Framed<UnixStream, LengthDelimitedCodec>;

/// Takes up a ticket of the node that runs on this Belay home.
pub async fn connect(home: &Path, ticket: &str) -> io::Result<Wire> {
    // It has come through the server, and must name nothing else.
    let ticket = u32::from_str_radix(ticket, 16).map_err(io::Error::other)?;
    Ok(Framed::new(UnixStream::connect(socket(home, ticket)).await?, LengthDelimitedCodec::new()))
}

/// Only the owner can enter Belay's home, and no sandbox shows it.
fn socket(home: &Path, ticket: u32) -> PathBuf {
    crate::own_folder(home).join(format!("{ticket:x}.sock"))
}

async fn find(sessions: &Sessions, session_id: String, if_absent: IfAbsent) -> Result<Terminal> {
    let (reply, terminal) = oneshot::channel();
    sessions.send(session_id, Input::Terminal(if_absent, reply)).await?;
    terminal.await.map_err(|_| Error::ShuttingDown)?.map_err(Error::Refused)
}

pub(crate) async fn screen(machine: &Machine, sessions: &Sessions, session_id: String) -> Result<String> {
    let view = find(sessions, session_id, IfAbsent::Refuse).await?.look(Style::Plain).await?;
    Ok(masked(&machine.masker.borrow(), &view.lines))
}

/// The program indents a line that it wraps, which would hide a secret from the masker.
fn masked(masker: &Masker, lines: &[String]) -> String {
    let flush = Vec::from_iter(lines.iter().map(|line| line.trim())).join("\n");
    let text = match masker.mask(&flush) {
        masked if masked == flush => masker.mask(&lines.join("\n")).into_owned(),
        masked => masked.into_owned(),
    };
    text.trim_matches('\n').to_owned()
}

/// Returns a ticket for [`connect`].
pub(crate) async fn open(machine: &Machine, sessions: &Sessions, session_id: String) -> Result<String> {
    let terminal = find(sessions, session_id, IfAbsent::Start).await?;
    let (drawn, ticket) = (terminal.attach(), uuid::Uuid::new_v4().as_fields().0);
    let path = socket(&machine.home, ticket);
    let listener = UnixListener::bind(&path).map_err(Error::file(&path))?;
    tokio::spawn(async move {
        let accepted = timeout(TICKET_LIFE, listener.accept()).await;
        drop(listener);
        _ = tokio::fs::remove_file(path).await;
        if let Ok(Ok((stream, _))) = accepted {
            serve(&terminal, drawn, Framed::new(stream, LengthDelimitedCodec::new())).await;
        }
    });
    Ok(format!("{ticket:x}"))
}

async fn serve(terminal: &Terminal, mut drawn: watch::Receiver<()>, wire: Wire) {
    let (mut views, mut inputs) = wire.split::<Bytes>();
    let show = async {
        while let Ok(view) = terminal.look(Style::Coloured).await
            && views.send(view.encode_to_vec().into()).await.is_ok()
        {
            sleep(FRAME).await;
            _ = drawn.changed().await;
        }
    };
    let listen = async {
        while let Some(Ok(frame)) = inputs.next().await
            && let Ok(input) = TerminalInput::decode(frame)
        {
            _ = terminal.send(input).await;
        }
    };
    tokio::select! {
        () = show => {}
        () = listen => {}
        () = terminal.ended() => {}
    }
    drop(drawn);
    if !terminal.is_attached() {
        _ = terminal.send(TerminalInput { kind: Some(Kind::Size(Terminal::SIZE)) }).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_where_the_program_wraps_it() {
        let masker = Masker::new(["made-up-secret-51c9e0".into()]);
        let lines = |lines: [&str; 2]| lines.map(String::from);
        assert_eq!(
            masked(&masker, &lines(["  it is made-up-se", "     cret-51c9e0 now"])),
            "it is [masked] now"
        );
        assert_eq!(masked(&masker, &lines(["  indented", ""])), "  indented");
    }
}
