//! The log-mel spectrogram that Whisper was trained on.

use std::{f32::consts::PI, sync::Arc};

use candle_core::{Device, Error, Result, Tensor};
use realfft::{RealFftPlanner, RealToComplex};

use crate::RATE;

const FRAME: usize = 400;
const HOP: usize = 160;
const BINS: usize = FRAME / 2 + 1;

pub struct Spectrograph {
    fft: Arc<dyn RealToComplex<f32>>,
    hann: Vec<f32>,
    filters: Tensor,
}

impl Spectrograph {
    pub fn new(bands: usize) -> Result<Self> {
        Ok(Self {
            fft: RealFftPlanner::new().plan_fft_forward(FRAME),
            hann: (0..FRAME).map(|at| (PI * at as f32 / FRAME as f32).sin().powi(2)).collect(),
            filters: Tensor::from_vec(filters(bands), (bands, BINS), &Device::Cpu)?,
        })
    }

    /// Of `audio`, with silence after it up to `window` samples.
    pub fn of(&self, audio: &[f32], window: usize) -> Result<Tensor> {
        let padded = [&[0.0; FRAME / 2][..], audio, &[0.0; FRAME]].concat();
        let (mut input, mut output) = (self.fft.make_input_vec(), self.fft.make_output_vec());
        let mut power = vec![0.0; window / HOP * BINS];
        for (frame, power) in padded.windows(FRAME).step_by(HOP).zip(power.chunks_mut(BINS)) {
            for ((input, sample), weight) in input.iter_mut().zip(frame).zip(&self.hann) {
                *input = sample * weight;
            }
            self.fft.process(&mut input, &mut output).map_err(Error::wrap)?;
            power.iter_mut().zip(&output).for_each(|(power, bin)| *power = bin.norm_sqr());
        }
        let power = Tensor::from_vec(power, (window / HOP, BINS), &Device::Cpu)?;
        let log = (self.filters.matmul(&power.t()?)?.maximum(1e-10_f32)?.log()? / std::f64::consts::LN_10)?;
        log.maximum(log.max_all()?.to_scalar::<f32>()? - 8.0)?.affine(0.25, 1.0)
    }
}

/// Triangles of equal area on Slaney's mel scale, which is linear up to 1 kHz (15 mel) and logarithmic above.
fn filters(bands: usize) -> Vec<f32> {
    let (step, highest) = (6.4_f32.ln() / 27.0, RATE as f32 / 2.0);
    let top = 15.0 + (highest / 1000.0).ln() / step;
    let hertz = |mel: f32| if mel < 15.0 { mel * 200.0 / 3.0 } else { 1000.0 * ((mel - 15.0) * step).exp() };
    let triangle = |band: usize| {
        let [low, peak, high] = [0, 1, 2].map(|edge| hertz(top * (band + edge) as f32 / (bands + 1) as f32));
        (0..BINS).map(move |bin| {
            let at = (bin * RATE / FRAME) as f32;
            ((at - low) / (peak - low)).min((high - at) / (high - peak)).max(0.0) * 2.0 / (high - low)
        })
    };
    (0..bands).flat_map(triangle).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_filters_are_those_that_whisper_publishes() {
        let filters = super::filters(80);
        // From `mel_filters` in openai/whisper-tiny's preprocessor_config.json.
        for (band, bin, published) in [(0, 1, 0.024863), (0, 2, 0.0), (40, 43, 0.014736), (79, 192, 0.003165)]
        {
            assert!((filters[band * super::BINS + bin] - published).abs() < 1e-6, "band {band}, bin {bin}");
        }
    }
}
