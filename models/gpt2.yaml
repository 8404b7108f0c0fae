description: GPT-2 small without dropout, with its vocabulary padded to 50,304
input: [1024]
input_type: tokens
vocabulary: classes
classes: 50304
params: {width: 768, depth: 12, heads: (width + 63) / 64, positions: 1024}

blocks:
  attn:
    layers:
      - linear: {name: c_attn, out: 3 * width, flatten: false}
      - attention: {heads: heads, causal: true}
      - linear: {name: c_proj, out: width, flatten: false}

  mlp:
    layers:
      - linear: {name: c_fc, out: 4 * width, flatten: false}
      - gelu: {approximate: tanh}
      - linear: {name: c_proj, out: width, flatten: false}

  decoder_layer:
    layers:
      - layer_norm: {name: ln_1}
      - attn
      - add: {name: attended, from: [input, attn]}
      - layer_norm: {name: ln_2}
      - mlp
      - add: {from: [attended, mlp]}

  # A shorter input uses the first of the positions, and a longer one gets more.
  positioned:
    params: {tokens: in_w}
    layers:
      - parameter:
          {name: wpe, shape: [width, 1, positions if positions > tokens else tokens], init: 0.02}
      - slice: {name: used, if: in_w > tokens, axis: width, size: tokens}
      - add: {from: [input, used]}

layers:
  - embedding: {name: wte, count: classes, out: width, init: 0.02}
  - positioned
  - decoder_layer: {name: h, repeat: depth}
  - layer_norm: {name: ln_f}
  - linear: {name: lm_head, out: classes, flatten: false, bias: false, tie: wte.weight}

state_dict:
  # As transformers' GPT2LMHeadModel has it. Old files also hold the causal masks.
  rename:
    ^wte: transformer.wte
    ^positioned: transformer
    ^h: transformer.h
    ^ln_f: transformer.ln_f
  axes: {wpe: wc, c_attn.weight: cn, c_proj.weight: cn, c_fc.weight: cn}
  ignore: [attn.bias, attn.masked_bias]
