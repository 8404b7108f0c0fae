description: Every layer and every fused pattern, for bench-host check
input: [3, 13, 11]
classes: 7
params: {channels: 3, with_samples: true}
blocks:
  residual:
    params: {stride: 1}
    layers:
      - conv: {out: channels, kernel: 3, stride: stride, pad: 1}
      - batch_norm: {name: bn1}
      - relu
      - conv: {out: channels, kernel: 3, pad: 1}
      - batch_norm: {name: bn2}
      - conv: {name: narrow, from: input, if: stride > 1, out: channels, kernel: 1, stride: stride}
      - batch_norm: {name: shortcut, if: stride > 1}
      - add: {from: [bn2, shortcut]}
      - relu
  dense:
    layers:
      - batch_norm
      - relu
      - conv: {name: grown, out: channels, kernel: [1, 3], pad: [0, 1]}
      - concat: {from: [input, grown]}
  gated:
    layers:
      - mean
      - silu
      - conv: {out: in, kernel: 1, bias: true}
      - hard_sigmoid: {name: gate, alpha: 0.6, beta: 0.4}
      - multiply: {name: excited, from: [input, gate]}
      - hard_swish: {name: swished}
      - add: {from: [input, swished]}
  # Gives an activation a bias of its own, with which verification can move it off its kinks.
  offset: {layers: [conv: {out: in, kernel: 1, bias: true}]}
  # The samples are generated from core/ops.
  conv_1: {layers: [conv: {out: 3 * in, kernel: 1}, conv: {out: in, kernel: 1, groups: 3}, linear: {out: 2}]}
  conv_2: {layers: [conv: {out: in, kernel: 3, pad: 1, groups: in, bias: true}, conv: {out: in, kernel: 3, pad: 2, dilation: 2, bias: true}, linear: {out: 2}]}
  conv_3: {layers: [conv: {out: in, kernel: 3, pad: [0, 1]}, conv: {out: 2 * in, kernel: 1, pad: [0, 1]}, conv: {out: in / 2, groups: in / 2, kernel: [3, 5], stride: [1, 2], pad: [1, 4], dilation: [1, 2]}, linear: {out: 2}]}
  conv_4: {layers: [conv: {out: in, kernel: [1, 3], pad: [0, 1]}, conv: {out: in, kernel: 3, stride: [1, 2], pad: 1}, linear: {out: 2}]}
  conv_5: {layers: [conv: {out: in, kernel: 3, pad: [1, 2], dilation: [1, 2]}, conv: {out: in, kernel: 1, stride: [1, 2]}, conv: {out: in, groups: in, kernel: 3, stride: [1, 2], pad: 1}, linear: {out: 2}]}
  conv_6: {layers: [conv: {out: in, kernel: 3, pad: [1, 0]}, conv: {out: 2 * in, kernel: 1, pad: [1, 0]}, conv: {out: in / 2, groups: in / 2, kernel: [5, 3], stride: [2, 1], pad: [4, 1], dilation: [2, 1]}, linear: {out: 2}]}
  conv_7: {layers: [conv: {out: in, kernel: [3, 1], pad: [1, 0]}, conv: {out: in, kernel: 3, stride: [2, 1], pad: 1}, linear: {out: 2}]}
  conv_8: {layers: [conv: {out: in, kernel: 3, pad: [2, 1], dilation: [2, 1]}, conv: {out: in, kernel: 1, stride: [2, 1]}, conv: {out: in, groups: in, kernel: 3, stride: [2, 1], pad: 1}, linear: {out: 2}]}
  linear_1: {layers: [linear: {out: in + 2}, linear: {out: 2}]}
  batch_norm_1: {layers: [batch_norm: {eps: 0.01, momentum: 0.25}, linear: {out: 2}]}
  softmax_1: {layers: [softmax, linear: {out: 2}]}
  relu_1: {layers: [offset, relu, linear: {out: 2}]}
  clip_1: {layers: [offset, clip: {min: -0.125, max: 0.75}, linear: {out: 2}]}
  sigmoid_1: {layers: [sigmoid, linear: {out: 2}]}
  silu_1: {layers: [silu, linear: {out: 2}]}
  hard_sigmoid_1: {layers: [offset, hard_sigmoid: {alpha: 0.6, beta: 0.4}, linear: {out: 2}]}
  hard_swish_1: {layers: [offset, hard_swish, linear: {out: 2}]}
  leaky_relu_1: {layers: [offset, leaky_relu: {negative_slope: 0.2}, linear: {out: 2}]}
  gelu_1: {layers: [gelu, linear: {out: 2}]}
  gelu_2: {layers: [gelu: {approximate: tanh}, linear: {out: 2}]}
  max_pool_1: {layers: [max_pool: {kernel: [3, 5], stride: [1, 2], pad: [1, 2]}, linear: {out: 2}]}
  max_pool_2: {layers: [max_pool: {kernel: [5, 3], stride: [2, 1], pad: [2, 1]}, linear: {out: 2}]}
  max_pool_3: {layers: [max_pool: {kernel: [2, 3], stride: [1, 2]}, max_pool: {kernel: 2}, linear: {out: 2}]}
  avg_pool_1: {layers: [avg_pool: {kernel: [3, 5], stride: [1, 2], pad: [1, 2]}, linear: {out: 2}]}
  avg_pool_2: {layers: [avg_pool: {kernel: [5, 3], stride: [2, 1], pad: [2, 1]}, linear: {out: 2}]}
  avg_pool_3: {layers: [avg_pool: {kernel: [2, 3], stride: [1, 2]}, avg_pool: {kernel: 2}, linear: {out: 2}]}
  adaptive_max_pool_1: {layers: [adaptive_max_pool: {size: [5, 3]}, linear: {out: 2}]}
  adaptive_avg_pool_1: {layers: [adaptive_avg_pool: {size: [5, 3]}, linear: {out: 2}]}
  global_avg_pool_1: {layers: [global_avg_pool, linear: {out: 2}]}
  mean_1: {layers: [mean: {over: width}, linear: {out: 2}]}
  add_1: {layers: [sigmoid: {name: b}, add: {from: [input, b, b]}, linear: {out: 2}]}
  multiply_1: {layers: [sigmoid: {name: b}, multiply: {from: [input, b]}, linear: {out: 2}]}
  multiply_2: {layers: [mean: {name: b}, multiply: {from: [b, input]}, linear: {out: 2}]}
  concat_1: {layers: [conv: {name: b, out: 2, kernel: 1}, concat: {from: [b, input, b]}, linear: {out: 2}]}
  reshape_1: {layers: [reshape: {to: [in_h, in_w, in]}, reshape: {to: [in_w, in, in_h]}, linear: {out: 2}]}
  dropout_1: {layers: [dropout: {p: 0.25}, linear: {out: 2}]}
  samples: {layers: [conv_1: {from: input}, conv_2: {from: input}, conv_3: {from: input}, conv_4: {from: input}, conv_5: {from: input}, conv_6: {from: input}, conv_7: {from: input}, conv_8: {from: input}, linear_1: {from: input}, batch_norm_1: {from: input}, softmax_1: {from: input}, relu_1: {from: input}, clip_1: {from: input}, sigmoid_1: {from: input}, silu_1: {from: input}, hard_sigmoid_1: {from: input}, hard_swish_1: {from: input}, leaky_relu_1: {from: input}, gelu_1: {from: input}, gelu_2: {from: input}, max_pool_1: {from: input}, max_pool_2: {from: input}, max_pool_3: {from: input}, avg_pool_1: {from: input}, avg_pool_2: {from: input}, avg_pool_3: {from: input}, adaptive_max_pool_1: {from: input}, adaptive_avg_pool_1: {from: input}, global_avg_pool_1: {from: input}, mean_1: {from: input}, add_1: {from: input}, multiply_1: {from: input}, multiply_2: {from: input}, concat_1: {from: input}, reshape_1: {from: input}, dropout_1: {from: input}, add: {from: [conv_1, conv_2, conv_3, conv_4, conv_5, conv_6, conv_7, conv_8, linear_1, batch_norm_1, softmax_1, relu_1, clip_1, sigmoid_1, silu_1, hard_sigmoid_1, hard_swish_1, leaky_relu_1, gelu_1, gelu_2, max_pool_1, max_pool_2, max_pool_3, avg_pool_1, avg_pool_2, avg_pool_3, adaptive_max_pool_1, adaptive_avg_pool_1, global_avg_pool_1, mean_1, add_1, multiply_1, multiply_2, concat_1, reshape_1, dropout_1]}, linear: {out: classes}]}

layers:
  - conv: {name: stem, out: channels, kernel: 5, pad: 2, bias: true}
  - batch_norm
  - relu
  - gated: {name: gated}
  - residual: {name: same}
  - residual: {name: halved, stride: 2}
  - max_pool: {kernel: 3, stride: 1, pad: 1}
  - dense: {repeat: 2}
  - batch_norm: {name: joined}
  - conv: {name: dilated, out: channels, kernel: 3, pad: 2, dilation: 2, bias: true}
  - relu: {name: bare}
  - avg_pool: {name: smooth, kernel: 3, stride: 1, pad: 1}
  - add: {from: [bare, smooth]}
  - avg_pool: {kernel: [2, 3], stride: [1, 2]}
  - max_pool: {kernel: 2, stride: [2, 1]}
  - dropout: {p: 0.25}
  - linear: {name: hidden, out: channels + 2, bias: false}
  - linear: {name: fc, out: classes}
  - samples: {name: sampled, from: gated, if: with_samples}
  - add: {from: [fc, sampled], if: with_samples}
  - softmax
