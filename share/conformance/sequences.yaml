description: Every type of input, several outputs, and a label for each token, for bench-host check
input: [11]
input_type: tokens
vocabulary: 19
inputs:
  mask: {type: mask, shape: [in_w]}
  features: {type: values, shape: [3, in_w]}
outputs: [scores, pooled]

layers:
  - embedding: {name: words, count: vocabulary, out: 16}
  - linear: {name: mixed, from: features, out: 16, flatten: false}
  - add: {name: both, from: [words, mixed]}
  - linear: {name: qkv, out: 48, flatten: false}
  - attention: {name: attended, from: [qkv, mask], heads: 2, causal: true}
  - add: {from: [both, attended]}
  - layer_norm: {name: hidden}
  - linear: {name: scores, out: vocabulary, flatten: false}
  - mean: {from: hidden}
  - linear: {name: pooled, out: 5}
