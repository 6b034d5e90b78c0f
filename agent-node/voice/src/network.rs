//! Whisper's encoder and decoder. Unlike candle's own, the decoder keeps what it computed for earlier tokens, and
//! the encoder uses every core for all of a layer and can be given up halfway.

use std::{
    num::NonZeroUsize,
    sync::atomic::{AtomicBool, Ordering},
};

use candle_core::{Device, Module, Result, Tensor};
use candle_nn::{
    Conv1d, Conv1dConfig, LayerNorm, Linear, VarBuilder, conv1d, layer_norm, linear, linear_no_bias,
    ops::softmax_last_dim,
};
use rayon::prelude::*;
use serde::Deserialize;

use crate::Error;

/// The encoder's work is shared out in bands of at most this many positions, whose scores fit in the cache.
const BAND: usize = 128;
const EPSILON: f64 = 1e-5;

/// A model's `config.json`.
#[derive(Deserialize)]
pub struct Config {
    pub num_mel_bins: usize,
    pub max_target_positions: usize,
    pub vocab_size: usize,
    max_source_positions: usize,
    d_model: usize,
    encoder_layers: usize,
    encoder_attention_heads: NonZeroUsize,
    encoder_ffn_dim: usize,
    decoder_layers: usize,
    decoder_attention_heads: NonZeroUsize,
    decoder_ffn_dim: usize,
}

/// The keys and values of what a layer attends to, by head.
pub struct Memory(Tensor, Tensor);

struct Attention {
    norm: LayerNorm,
    query: Linear,
    key: Linear,
    value: Linear,
    out: Linear,
    heads: usize,
}

impl Attention {
    fn load(layer: &VarBuilder, name: &str, width: usize, heads: NonZeroUsize) -> Result<Self> {
        let own = layer.pp(name);
        Ok(Self {
            norm: layer_norm(width, EPSILON, layer.pp(format!("{name}_layer_norm")))?,
            query: linear(width, width, own.pp("q_proj"))?,
            key: linear_no_bias(width, width, own.pp("k_proj"))?,
            value: linear(width, width, own.pp("v_proj"))?,
            out: linear(width, width, own.pp("out_proj"))?,
            heads: heads.get(),
        })
    }

    fn by_head(&self, projection: &Linear, x: &Tensor) -> Result<Tensor> {
        projection.forward(x)?.reshape((x.dim(0)?, self.heads, ()))?.transpose(0, 1)?.contiguous()
    }

    fn remember(&self, x: &Tensor) -> Result<Memory> {
        Ok(Memory(self.by_head(&self.key, x)?, self.by_head(&self.value, x)?))
    }

    fn forward(&self, x: &Tensor, Memory(keys, values): &Memory, mask: Option<&Tensor>) -> Result<Tensor> {
        let queries = self.by_head(&self.query, &self.norm.forward(x)?)?;
        let mut scores = (&queries * (queries.dim(2)? as f64).powf(-0.5))?.matmul(&keys.t()?)?;
        if let Some(mask) = mask {
            scores = scores.broadcast_add(mask)?;
        }
        let mixed = softmax_last_dim(&scores)?.matmul(values)?.transpose(0, 1)?.flatten_from(1)?;
        x + self.out.forward(&mixed)?
    }
}

struct Layer {
    attention: Attention,
    norm: LayerNorm,
    widen: Linear,
    narrow: Linear,
}

impl Layer {
    fn load(layer: &VarBuilder, width: usize, heads: NonZeroUsize, inner: usize) -> Result<Self> {
        Ok(Self {
            attention: Attention::load(layer, "self_attn", width, heads)?,
            norm: layer_norm(width, EPSILON, layer.pp("final_layer_norm"))?,
            widen: linear(width, inner, layer.pp("fc1"))?,
            narrow: linear(inner, width, layer.pp("fc2"))?,
        })
    }

    fn remember(&self, x: &Tensor) -> Result<Memory> {
        self.attention.remember(&self.attention.norm.forward(x)?)
    }

    fn feed_forward(&self, x: &Tensor) -> Result<Tensor> {
        x + x.apply(&self.norm)?.apply(&self.widen)?.gelu()?.apply(&self.narrow)?
    }
}

pub struct Encoder {
    convolutions: [Conv1d; 2],
    positions: Tensor,
    layers: Vec<Layer>,
    norm: LayerNorm,
}

impl Encoder {
    pub fn load(weights: &VarBuilder, config: &Config) -> Result<Self> {
        let (own, width) = (weights.pp("model.encoder"), config.d_model);
        let convolution = |name: &str, inputs, stride| {
            conv1d(inputs, width, 3, Conv1dConfig { padding: 1, stride, ..Default::default() }, own.pp(name))
        };
        let layer = |index: usize| {
            let layer = own.pp("layers").pp(index);
            Layer::load(&layer, width, config.encoder_attention_heads, config.encoder_ffn_dim)
        };
        Ok(Self {
            convolutions: [convolution("conv1", config.num_mel_bins, 1)?, convolution("conv2", width, 2)?],
            positions: own.get((config.max_source_positions, width), "embed_positions.weight")?,
            layers: (0..config.encoder_layers).map(layer).collect::<Result<_>>()?,
            norm: layer_norm(width, EPSILON, own.pp("layer_norm"))?,
        })
    }

    pub fn forward(&self, spectrogram: &Tensor, stop: &AtomicBool) -> crate::Result<Tensor> {
        let mut x = spectrogram.unsqueeze(0)?;
        for convolution in &self.convolutions {
            x = convolution.forward(&x)?.gelu()?;
        }
        let length = x.dim(2)?;
        let mut x = (x.squeeze(0)?.t()?.contiguous()? + self.positions.narrow(0, 0, length)?)?;
        let bands = length.div_ceil(BAND).next_multiple_of(rayon::current_num_threads());
        for layer in &self.layers {
            let memory = layer.remember(&x)?;
            let done = x.chunk(bands, 0)?.into_par_iter().map(|band| {
                go_on(stop)?;
                Ok(layer.feed_forward(&layer.attention.forward(&band, &memory, None)?)?)
            });
            x = Tensor::cat(&done.collect::<crate::Result<Vec<_>>>()?, 0)?;
        }
        Ok(self.norm.forward(&x)?)
    }
}

pub fn go_on(stop: &AtomicBool) -> crate::Result<()> {
    if stop.load(Ordering::Relaxed) { Err(Error::Abandoned) } else { Ok(()) }
}

pub struct Decoder {
    tokens: Tensor,
    positions: Tensor,
    /// Each with its attention to the audio.
    layers: Vec<(Layer, Attention)>,
    norm: LayerNorm,
}

/// What the decoder has read so far.
#[derive(Default)]
pub struct Past {
    pub length: usize,
    layers: Vec<Memory>,
}

impl Decoder {
    pub fn load(weights: &VarBuilder, config: &Config) -> Result<Self> {
        let (own, width, heads) =
            (weights.pp("model.decoder"), config.d_model, config.decoder_attention_heads);
        let layer = |index: usize| {
            let layer = own.pp("layers").pp(index);
            let to_audio = Attention::load(&layer, "encoder_attn", width, heads)?;
            Ok((Layer::load(&layer, width, heads, config.decoder_ffn_dim)?, to_audio))
        };
        Ok(Self {
            tokens: own.get((config.vocab_size, width), "embed_tokens.weight")?,
            positions: own.get((config.max_target_positions, width), "embed_positions.weight")?,
            layers: (0..config.decoder_layers).map(layer).collect::<Result<_>>()?,
            norm: layer_norm(width, EPSILON, own.pp("layer_norm"))?,
        })
    }

    /// Takes the encoder's output.
    pub fn remember(&self, audio: &Tensor) -> Result<Vec<Memory>> {
        self.layers.par_iter().map(|(_, to_audio)| to_audio.remember(audio)).collect()
    }

    /// Reads more tokens, and returns the logits of the one that follows them.
    pub fn forward(&self, tokens: &[u32], audio: &[Memory], past: &mut Past) -> Result<Vec<f32>> {
        let (before, count) = (past.length, tokens.len());
        let embedded = self.tokens.index_select(&Tensor::new(tokens, &Device::Cpu)?, 0)?;
        let mut x = (embedded + self.positions.narrow(0, before, count)?)?;
        let mask = (count > 1).then(|| causal_mask(before, count)).transpose()?;
        let mut earlier = std::mem::take(&mut past.layers).into_iter();
        for ((layer, to_audio), audio) in self.layers.iter().zip(audio) {
            let mut own = layer.remember(&x)?;
            if let Some(Memory(keys, values)) = earlier.next() {
                own = Memory(Tensor::cat(&[keys, own.0], 1)?, Tensor::cat(&[values, own.1], 1)?);
            }
            x = layer.attention.forward(&x, &own, mask.as_ref())?;
            x = layer.feed_forward(&to_audio.forward(&x, audio, None)?)?;
            past.layers.push(own);
        }
        past.length += count;
        // The vocabulary is most of the decoder's weights, and candle multiplies by a vector on one core.
        let last = self.norm.forward(&x.narrow(0, count - 1, 1)?)?;
        let shares = self.tokens.chunk(rayon::current_num_threads(), 0)?.into_par_iter();
        let logits = shares.map(|share| last.matmul(&share.t()?)?.squeeze(0)?.to_vec1::<f32>());
        Ok(logits.collect::<Result<Vec<_>>>()?.concat())
    }
}

/// Hides from each new token those that follow it.
fn causal_mask(before: usize, count: usize) -> Result<Tensor> {
    let all = before + count;
    let row = |own: usize| (0..all).map(move |other| if other > own { f32::NEG_INFINITY } else { 0.0 });
    Tensor::from_vec((before..all).flat_map(row).collect::<Vec<f32>>(), (count, all), &Device::Cpu)
}
