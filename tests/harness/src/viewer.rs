//! A client of the WebSocket at /live, signed in as the owner.

use belay_proto::{ClientFrame, Cursor, Event, ServerFrame, client_frame, server_frame};
use futures::{SinkExt, Stream, StreamExt};
use prost::Message as _;
use tokio::net::TcpSocket;
use tokio_tungstenite::tungstenite::{self, Message, client::IntoClientRequest, protocol::WebSocketConfig};

use crate::Belay;

pub struct Viewer {
    address: String,
    token: String,
    socket: TcpSocket,
}

impl Viewer {
    pub fn of(belay: &Belay) -> Self {
        let address = belay.url().replace("http://", "");
        Self { address, token: belay.token(), socket: TcpSocket::new_v4().unwrap() }
    }

    /// The system then holds only a few kilobytes that it has not read.
    pub fn with_small_buffer(self) -> Self {
        self.socket.set_recv_buffer_size(2048).unwrap();
        self
    }

    /// Follows these sessions. An item is one frame's events, and is empty for any other frame.
    pub async fn open(
        self,
        cursors: Vec<Cursor>,
    ) -> Result<impl Stream<Item = Vec<Event>> + Unpin + Send + use<>, tungstenite::Error> {
        let mut request = format!("ws://{}/live", self.address).into_client_request()?;
        request.headers_mut().insert("authorization", format!("Bearer {}", self.token).parse().unwrap());
        let stream = self.socket.connect(self.address.parse().unwrap()).await?;
        stream.set_nodelay(true)?;
        // Each read first clears the buffer, which by default has 128 kB.
        let config = WebSocketConfig::default().read_buffer_size(4096);
        let (mut socket, _) =
            tokio_tungstenite::client_async_with_config(request, stream, Some(config)).await?;
        for cursor in cursors {
            let follow = ClientFrame { body: Some(client_frame::Body::Follow(cursor)) };
            socket.send(Message::binary(follow.encode_to_vec())).await?;
        }
        Ok(socket.map(|message| match ServerFrame::decode(message.unwrap().into_data()).unwrap().body {
            Some(server_frame::Body::Events(batch)) => batch.events,
            _ => Vec::new(),
        }))
    }
}
