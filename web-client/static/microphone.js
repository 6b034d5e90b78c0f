// An audio worklet that posts the microphone's sound in chunks of 100 ms: 16 kHz, mono, signed 16-bit. It resamples
// by itself, since not every browser joins a microphone to an AudioContext of another rate.

/**
 * @typedef {object} WorkletScope
 * @property {new () => {port: MessagePort}} AudioWorkletProcessor
 * @property {(name: string, processor: new () => object) => void} registerProcessor
 * @property {number} sampleRate
 */
const scope = /** @type {WorkletScope} */ (/** @type {unknown} */ (globalThis));

const RATE = 16000;
const CHUNK = RATE / 10;
/** These two are in input samples: from one output sample to the next, and from the filter's middle to its end. */
const STEP = scope.sampleRate / RATE;
const REACH = 8 * Math.max(STEP, 1);

/**
 * A low-pass filter: sinc in a Hann window.
 * @param {number} offset
 */
function weight(offset) {
  const width = Math.max(STEP, 1);
  const angle = (Math.PI * offset) / width;
  return ((angle ? Math.sin(angle) / angle : 1) * Math.cos((Math.PI * offset) / REACH / 2) ** 2) / width;
}

class Microphone extends scope.AudioWorkletProcessor {
  /** @type {number[]} */
  input = [];
  /** Where in `input` the next output sample lies. */
  at = REACH;
  chunk = new Int16Array(CHUNK);
  filled = 0;

  /** @param {Float32Array[][]} inputs */
  process([channels]) {
    channels[0]?.forEach((_, at) => {
      this.input.push(channels.reduce((sum, channel) => sum + channel[at], 0) / channels.length);
    });
    for (; this.at + REACH < this.input.length; this.at += STEP) {
      let sample = 0;
      for (let near = Math.ceil(this.at - REACH); near <= this.at + REACH; near++) {
        sample += this.input[near] * weight(near - this.at);
      }
      this.chunk[this.filled++] = Math.max(-1, Math.min(1, sample)) * 32767;
      if (this.filled === CHUNK) {
        this.port.postMessage(this.chunk.buffer);
        this.filled = 0;
      }
    }
    const used = Math.floor(this.at - REACH);
    this.input.splice(0, used);
    this.at -= used;
    return true;
  }
}

scope.registerProcessor("microphone", Microphone);
