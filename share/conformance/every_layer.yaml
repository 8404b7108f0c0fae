description: Every layer and every fused pattern, for bench-host check
input: [3, 13, 11]
inputs:
  tokens: {type: tokens, shape: [in_h, in_w], vocabulary: 9}
  mask: {type: mask, shape: [in_w]}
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
  conv_transpose_1: {layers: [conv_transpose: {out: 3, kernel: 2, stride: 2, bias: true}, linear: {out: 2}]}
  conv_transpose_2: {layers: [conv_transpose: {out: in, groups: in, kernel: [3, 4], stride: [1, 2], pad: [2, 1], dilation: [2, 1], output_pad: [0, 1]}, linear: {out: 2}]}
  linear_1: {layers: [linear: {out: in + 2}, linear: {out: 2}]}
  attention_1: {layers: [reshape: {to: [in, 1, in_h * in_w]}, conv: {out: 96, kernel: 1}, attention: {heads: 2, causal: true}, linear: {out: 2}]}
  attention_2: {layers: [conv: {name: k, out: 15, kernel: 1}, sigmoid: {name: v}, conv: {name: q, from: input, out: 15, kernel: [1, 3]}, attention: {from: [q, k, v, mask], heads: 3, scale: 0.3}, linear: {out: 2}]}
  matmul_1: {layers: [conv: {name: b, out: in, kernel: [1, 3]}, matmul: {from: [input, b], transpose_b: true}, softmax: {name: p}, matmul: {from: [p, b]}, linear: {out: 2}]}
  matmul_2: {layers: [conv: {name: a, out: 5, kernel: 1}, matmul: {name: b, from: [a, input], transpose_a: true}, matmul: {from: [b, a], transpose_a: true, transpose_b: true}, linear: {out: 2}]}
  embedding_1: {layers: [embedding: {name: b, from: tokens, count: 9, out: in}, add: {from: [input, b]}, linear: {out: 2}]}
  parameter_1: {layers: [parameter: {name: b, shape: [1, in_h, 1], init: 0.5}, subtract: {from: [input, b]}, linear: {out: 2}]}
  constant_1: {layers: [constant: {name: b, shape: [in, 1, 1], value: 1.5}, divide: {from: [input, b]}, linear: {out: 2}]}
  batch_norm_1: {layers: [batch_norm: {eps: 0.01, momentum: 0.25}, linear: {out: 2}]}
  layer_norm_1: {layers: [conv: {out: in + 4, kernel: 1}, layer_norm, linear: {out: 2}]}
  layer_norm_2: {layers: [conv: {out: 6, kernel: 1}, layer_norm: {affine: false}, linear: {out: 2}]}
  rms_norm_1: {layers: [conv: {out: in + 4, kernel: 1}, rms_norm: {eps: 0.001}, linear: {out: 2}]}
  group_norm_1: {layers: [conv: {out: 3 * in, kernel: 1}, group_norm: {groups: 3}, linear: {out: 2}]}
  group_norm_2: {layers: [group_norm: {groups: in, bias: false}, linear: {out: 2}]}
  softmax_1: {layers: [softmax, linear: {out: 2}]}
  log_softmax_1: {layers: [log_softmax, linear: {out: 2}]}
  relu_1: {layers: [offset, relu, linear: {out: 2}]}
  leaky_relu_1: {layers: [offset, leaky_relu: {negative_slope: 0.2}, linear: {out: 2}]}
  clip_1: {layers: [offset, clip: {min: -0.125, max: 0.75}, linear: {out: 2}]}
  elu_1: {layers: [offset, elu: {alpha: 1.5, scale: 0.75}, linear: {out: 2}]}
  gelu_1: {layers: [gelu, linear: {out: 2}]}
  gelu_2: {layers: [gelu: {approximate: tanh}, linear: {out: 2}]}
  sigmoid_1: {layers: [sigmoid, linear: {out: 2}]}
  tanh_1: {layers: [tanh, linear: {out: 2}]}
  silu_1: {layers: [silu, linear: {out: 2}]}
  mish_1: {layers: [mish, linear: {out: 2}]}
  softplus_1: {layers: [softplus, linear: {out: 2}]}
  hard_sigmoid_1: {layers: [offset, hard_sigmoid: {alpha: 0.6, beta: 0.4}, linear: {out: 2}]}
  hard_swish_1: {layers: [offset, hard_swish, linear: {out: 2}]}
  affine_1: {layers: [affine: {scale: -0.75, shift: 0.5}, linear: {out: 2}]}
  erf_1: {layers: [erf, linear: {out: 2}]}
  exp_1: {layers: [tanh, exp, linear: {out: 2}]}
  log_1: {layers: [tanh, exp, log, linear: {out: 2}]}
  power_1: {layers: [tanh, exp, power: {exponent: -0.5}, linear: {out: 2}]}
  max_pool_1: {layers: [max_pool: {kernel: [3, 5], stride: [1, 2], pad: [1, 2]}, linear: {out: 2}]}
  max_pool_2: {layers: [max_pool: {kernel: [5, 3], stride: [2, 1], pad: [2, 1]}, linear: {out: 2}]}
  max_pool_3: {layers: [max_pool: {kernel: [2, 3], stride: [1, 2]}, max_pool: {kernel: 2}, linear: {out: 2}]}
  max_pool_4: {layers: [max_pool: {kernel: [4, 3], stride: [3, 2], pad: [1, 0], pad_end: [0, 1], ceil_mode: true}, linear: {out: 2}]}
  avg_pool_1: {layers: [avg_pool: {kernel: [3, 5], stride: [1, 2], pad: [1, 2]}, linear: {out: 2}]}
  avg_pool_2: {layers: [avg_pool: {kernel: [5, 3], stride: [2, 1], pad: [2, 1]}, linear: {out: 2}]}
  avg_pool_3: {layers: [avg_pool: {kernel: [2, 3], stride: [1, 2]}, avg_pool: {kernel: 2}, linear: {out: 2}]}
  avg_pool_4: {layers: [avg_pool: {kernel: [4, 3], stride: [3, 2], pad: [1, 0], pad_end: [0, 1], ceil_mode: true}, linear: {out: 2}]}
  avg_pool_5: {layers: [avg_pool: {kernel: 4, stride: 2, pad: 1, ceil_mode: true, count_pad: false}, linear: {out: 2}]}
  adaptive_max_pool_1: {layers: [adaptive_max_pool: {size: [5, 3]}, linear: {out: 2}]}
  adaptive_avg_pool_1: {layers: [adaptive_avg_pool: {size: [5, 3]}, linear: {out: 2}]}
  global_avg_pool_1: {layers: [global_avg_pool, linear: {out: 2}]}
  mean_1: {layers: [mean: {over: width}, linear: {out: 2}]}
  add_1: {layers: [sigmoid: {name: b}, add: {from: [input, b, b]}, linear: {out: 2}]}
  add_2: {layers: [parameter: {name: b, shape: [in, 1, in_w]}, add: {from: [b, input]}, linear: {out: 2}]}
  subtract_1: {layers: [reduce: {name: b, to: [1, in_h, in_w], by: mean}, sigmoid: {name: c}, subtract: {from: [c, input]}, linear: {out: 2}]}
  multiply_1: {layers: [sigmoid: {name: b}, multiply: {from: [input, b]}, linear: {out: 2}]}
  multiply_2: {layers: [mean: {name: b}, multiply: {from: [b, input]}, linear: {out: 2}]}
  multiply_3: {layers: [parameter: {name: b, shape: [in, 1, 1]}, multiply: {from: [input, b]}, linear: {out: 2}]}
  divide_1: {layers: [conv: {out: 1, kernel: 1}, tanh, exp: {name: b}, divide: {from: [input, b]}, linear: {out: 2}]}
  where_1: {layers: [constant: {shape: [in, 1, in_w - 2], value: 1}, pad: {name: b, after: [0, 0, 2]}, where: {from: [input, b]}, linear: {out: 2}]}
  where_2: {layers: [conv: {out: 1, kernel: 1}, sigmoid, slice: {axis: height, size: in_h - 4}, pad: {name: b, before: [0, 2, 0], value: -1}, where: {from: [input, b], invert: true}, linear: {out: 2}]}
  prelu_1: {layers: [offset, prelu, linear: {out: 2}]}
  reduce_1: {layers: [reduce: {to: [in, in_h, 1]}, linear: {out: 2}]}
  expand_1: {layers: [mean: {over: height}, expand: {to: [in, 2, in_w]}, linear: {out: 2}]}
  reshape_1: {layers: [reshape: {to: [in_h, in_w, in]}, reshape: {to: [in_w, in, in_h]}, linear: {out: 2}]}
  permute_1: {layers: [permute: {order: [2, 0, 1]}, linear: {out: 2}]}
  permute_2: {layers: [conv: {out: 6, kernel: 1}, permute: {shape: [2, 3, in_h * in_w], order: [1, 0, 2], to: [6, in_h, in_w]}, linear: {out: 2}]}
  dropout_1: {layers: [dropout: {p: 0.25}, linear: {out: 2}]}
  concat_1: {layers: [conv: {name: b, out: 2, kernel: 1}, concat: {from: [b, input, b]}, linear: {out: 2}]}
  concat_2: {layers: [parameter: {name: b, shape: [in, in_h, 1]}, concat: {from: [b, input], axis: width}, linear: {out: 2}]}
  concat_3: {layers: [mean: {name: b, over: height}, concat: {from: [input, b], axis: height}, linear: {out: 2}]}
  slice_1: {layers: [slice: {start: in / 3, size: (in + 1) / 2}, slice: {axis: height, start: 1, step: 3, size: 4}, slice: {axis: width, start: 9, step: -2, size: 5}, linear: {out: 2}]}
  pad_1: {layers: [pad: {before: [1, 0, 2], after: [2, 1, 0], value: 0.5}, linear: {out: 2}]}
  pad_2: {layers: [pad: {before: [0, 2, 1], after: [0, 1, 3], mode: reflect}, pad: {before: [0, 1, 2], mode: edge}, pad: {after: [0, 2, 1], mode: wrap}, linear: {out: 2}]}
  resize_1: {layers: [resize: {size: [5, 7], coordinates: half_pixel}, resize: {scale: [2, 3]}, linear: {out: 2}]}
  resize_2: {layers: [resize: {size: [17, 6], mode: bilinear}, resize: {size: [7, 9], mode: bilinear, coordinates: align_corners}, linear: {out: 2}]}
  resize_3: {layers: [resize: {size: [8, 15], mode: bilinear, coordinates: asymmetric}, linear: {out: 2}]}
  samples: {layers: [conv_1: {from: input}, conv_2: {from: input}, conv_3: {from: input}, conv_4: {from: input}, conv_5: {from: input}, conv_6: {from: input}, conv_7: {from: input}, conv_8: {from: input}, conv_transpose_1: {from: input}, conv_transpose_2: {from: input}, linear_1: {from: input}, attention_1: {from: input}, attention_2: {from: input}, matmul_1: {from: input}, matmul_2: {from: input}, embedding_1: {from: input}, parameter_1: {from: input}, constant_1: {from: input}, batch_norm_1: {from: input}, layer_norm_1: {from: input}, layer_norm_2: {from: input}, rms_norm_1: {from: input}, group_norm_1: {from: input}, group_norm_2: {from: input}, softmax_1: {from: input}, log_softmax_1: {from: input}, relu_1: {from: input}, leaky_relu_1: {from: input}, clip_1: {from: input}, elu_1: {from: input}, gelu_1: {from: input}, gelu_2: {from: input}, sigmoid_1: {from: input}, tanh_1: {from: input}, silu_1: {from: input}, mish_1: {from: input}, softplus_1: {from: input}, hard_sigmoid_1: {from: input}, hard_swish_1: {from: input}, affine_1: {from: input}, erf_1: {from: input}, exp_1: {from: input}, log_1: {from: input}, power_1: {from: input}, max_pool_1: {from: input}, max_pool_2: {from: input}, max_pool_3: {from: input}, max_pool_4: {from: input}, avg_pool_1: {from: input}, avg_pool_2: {from: input}, avg_pool_3: {from: input}, avg_pool_4: {from: input}, avg_pool_5: {from: input}, adaptive_max_pool_1: {from: input}, adaptive_avg_pool_1: {from: input}, global_avg_pool_1: {from: input}, mean_1: {from: input}, add_1: {from: input}, add_2: {from: input}, subtract_1: {from: input}, multiply_1: {from: input}, multiply_2: {from: input}, multiply_3: {from: input}, divide_1: {from: input}, where_1: {from: input}, where_2: {from: input}, prelu_1: {from: input}, reduce_1: {from: input}, expand_1: {from: input}, reshape_1: {from: input}, permute_1: {from: input}, permute_2: {from: input}, dropout_1: {from: input}, concat_1: {from: input}, concat_2: {from: input}, concat_3: {from: input}, slice_1: {from: input}, pad_1: {from: input}, pad_2: {from: input}, resize_1: {from: input}, resize_2: {from: input}, resize_3: {from: input}, add: {from: [conv_1, conv_2, conv_3, conv_4, conv_5, conv_6, conv_7, conv_8, conv_transpose_1, conv_transpose_2, linear_1, attention_1, attention_2, matmul_1, matmul_2, embedding_1, parameter_1, constant_1, batch_norm_1, layer_norm_1, layer_norm_2, rms_norm_1, group_norm_1, group_norm_2, softmax_1, log_softmax_1, relu_1, leaky_relu_1, clip_1, elu_1, gelu_1, gelu_2, sigmoid_1, tanh_1, silu_1, mish_1, softplus_1, hard_sigmoid_1, hard_swish_1, affine_1, erf_1, exp_1, log_1, power_1, max_pool_1, max_pool_2, max_pool_3, max_pool_4, avg_pool_1, avg_pool_2, avg_pool_3, avg_pool_4, avg_pool_5, adaptive_max_pool_1, adaptive_avg_pool_1, global_avg_pool_1, mean_1, add_1, add_2, subtract_1, multiply_1, multiply_2, multiply_3, divide_1, where_1, where_2, prelu_1, reduce_1, expand_1, reshape_1, permute_1, permute_2, dropout_1, concat_1, concat_2, concat_3, slice_1, pad_1, pad_2, resize_1, resize_2, resize_3]}, linear: {out: classes}]}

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
