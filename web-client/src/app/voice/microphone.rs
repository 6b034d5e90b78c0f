//! The microphone, which is open for as long as this value lives.

use futures::channel::mpsc::{UnboundedReceiver, unbounded};
use js_sys::Uint8Array;
use leptos::prelude::window;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    AudioContext, AudioWorkletNode, DomException, MediaStream, MediaStreamConstraints, MediaStreamTrack,
    MessageEvent, MessagePort,
};

use crate::app::address;

pub struct Microphone {
    context: AudioContext,
    port: Option<MessagePort>,
    stream: Option<MediaStream>,
    on_chunk: Closure<dyn Fn(MessageEvent)>,
}

impl Microphone {
    /// Also gives its chunks, which end when it closes.
    pub async fn open() -> Result<(Self, UnboundedReceiver<Vec<u8>>), String> {
        if !window().is_secure_context() {
            return Err(
                "Browsers offer the microphone only over HTTPS and on localhost. Open Belay there.".into()
            );
        }
        let (sender, chunks) = unbounded();
        let on_chunk = Closure::<dyn Fn(MessageEvent)>::new(move |chunk: MessageEvent| {
            sender.unbounded_send(Uint8Array::new(&chunk.data()).to_vec()).ok();
        });
        let mut microphone =
            Self { context: AudioContext::new().map_err(explain)?, port: None, stream: None, on_chunk };
        microphone.connect().await.map_err(explain)?;
        Ok((microphone, chunks))
    }

    async fn connect(&mut self) -> Result<(), JsValue> {
        // The worklet comes first, so that no word is lost while it loads.
        let module = address::href(&format!("/_/{}/microphone.js", *address::BUILD));
        JsFuture::from(self.context.audio_worklet()?.add_module(&module)?).await?;
        let worklet = AudioWorkletNode::new(&self.context, "microphone")?;
        self.port.insert(worklet.port()?).set_onmessage(Some(self.on_chunk.as_ref().unchecked_ref()));

        let wanted = MediaStreamConstraints::new();
        wanted.set_audio(&JsValue::TRUE);
        let asked = window().navigator().media_devices()?.get_user_media_with_constraints(&wanted)?;
        let stream = self.stream.insert(JsFuture::from(asked).await?.unchecked_into());
        self.context.create_media_stream_source(stream)?.connect_with_audio_node(&worklet)?;
        // It plays nothing, but some browsers run only what leads to an output.
        worklet.connect_with_audio_node(&self.context.destination())?;
        self.context.resume().map(drop)
    }
}

impl Drop for Microphone {
    fn drop(&mut self) {
        self.port.iter().for_each(|port| port.set_onmessage(None));
        for track in self.stream.iter().flat_map(MediaStream::get_tracks) {
            track.unchecked_into::<MediaStreamTrack>().stop();
        }
        self.context.close().ok();
    }
}

fn explain(error: JsValue) -> String {
    let error: DomException = error.unchecked_into();
    match error.name().as_str() {
        "NotAllowedError" => {
            "The microphone is blocked. Allow it for this site, and for the browser in the system's \
            settings, then try again."
                .into()
        }
        "NotFoundError" => "No microphone was found. Connect one, then try again.".into(),
        "NotReadableError" => {
            "The microphone does not start. Close other programs that use it, then try again.".into()
        }
        _ => format!("The microphone did not open: {}. Reload the page, then try again.", error.message()),
    }
}
