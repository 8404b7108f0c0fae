description: ViT-B with patches of 16x16, as in torchvision
input: [3, 224, 224]
classes: 1000
params: {width: 768, depth: 12, heads: (width + 63) / 64}

blocks:
  self_attention:
    layers:
      - linear: {name: in_proj, out: 3 * width, flatten: false, init: xavier_uniform, bias_init: 0}
      - attention: {heads: heads}
      - linear: {name: out_proj, out: width, flatten: false, bias_init: 0}

  mlp:
    layers:
      - linear: {name: fc1, out: 4 * width, flatten: false, init: xavier_uniform, bias_init: 1.0e-6}
      - gelu
      - linear: {name: fc2, out: width, flatten: false, init: xavier_uniform, bias_init: 1.0e-6}

  encoder_layer:
    layers:
      - layer_norm: {name: ln_1, eps: 1.0e-6}
      - self_attention
      - add: {name: attended, from: [input, self_attention]}
      - layer_norm: {name: ln_2, eps: 1.0e-6}
      - mlp
      - add: {from: [attended, mlp]}

  encoder:
    layers:
      - parameter: {name: pos_embedding, shape: [width, 1, in_w], init: 0.02}
      - add: {from: [input, pos_embedding]}
      - encoder_layer: {name: layers, repeat: depth}
      - layer_norm: {name: ln, eps: 1.0e-6}

layers:
  - parameter: {name: class_token, shape: [width, 1, 1]}
  - conv:
      name: conv_proj
      from: input
      out: width
      kernel: 16
      stride: 16
      bias: true
      init: 0.036084 # One over the root of a patch's 768 values.
      bias_init: 0
  - reshape: {name: patches, to: [width, 1, in_h * in_w]}
  - concat: {from: [class_token, patches], axis: width}
  - encoder
  - slice: {axis: width, size: 1}
  - linear: {name: head, out: classes, init: 0, bias_init: 0}

state_dict:
  rename:
    class_token.weight: class_token
    pos_embedding.weight: pos_embedding
    layers.{i}: layers.encoder_layer_{i}
    in_proj.weight: in_proj_weight
    in_proj.bias: in_proj_bias
    fc1: 0
    fc2: 3
    head: heads.head
  axes: {class_token: nwc, pos_embedding: nwc}
